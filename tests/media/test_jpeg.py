"""Which files count as plain, and the flat pictures that clear the GPU's decoder."""

import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from styleforge import StyleForgeError
from styleforge.media import jpeg, nvjpeg, transfers
from styleforge.media.reading import read_image
from tests import cards

SUBSAMPLINGS = {0: (1, 1), 1: (1, 2), 2: (2, 2)}


def saved(image, **options):
    return cards.saved(image, "JPEG", **options)


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"restart_marker_rows": 1}])
def test_a_plain_file_loses_only_its_metadata_and_its_trailer(photo, subsampling, options):
    data = saved(photo(70, 45), subsampling=subsampling, comment="private", **options)
    plain = jpeg.as_plain(data + saved(photo(9, 9)))
    assert plain.geometry == (70, 45, SUBSAMPLINGS[subsampling])
    assert b"private" not in plain.data
    assert plain.data.count(jpeg.END) == 1
    assert read_image(io.BytesIO(plain.data)) == read_image(io.BytesIO(data))


def test_other_kinds_and_damaged_markers_are_not_plain(photo):
    image = photo(70, 45)
    data = saved(image)
    others = [
        saved(image, progressive=True),
        saved(image, keep_rgb=True),
        saved(image, qtables=[[300] * 64] * 2),
        *(saved(image.convert(mode)) for mode in ("L", "CMYK")),
        data[:-40] + b"\xff\xc4" + data[-40:],
        *(data[:length] for length in range(len(data))),
    ]
    assert not any(map(jpeg.as_plain, others))


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS)
@pytest.mark.parametrize("interval", [1, 2, 5])
def test_every_restart_marker_must_be_there_in_its_turn(photo, subsampling, interval):
    data = saved(photo(70, 45), subsampling=subsampling, restart_marker_blocks=interval)
    assert jpeg.as_plain(data)
    for other in (b"", b"\xff\xd2", b"\xff\xd1\xff\xd1"):
        assert not jpeg.as_plain(data.replace(b"\xff\xd1", other, 1))


@pytest.mark.parametrize("subsampling", SUBSAMPLINGS.values())
@pytest.mark.parametrize("size", [(1, 1), (64, 64), (1001, 333)])
def test_a_flat_file_is_whole_and_of_one_colour(subsampling, size):
    geometry = jpeg.Geometry(*size, subsampling)
    data = bytes(jpeg.flat(geometry))
    assert jpeg.as_plain(data).geometry == geometry
    pixels = np.asarray(read_image(io.BytesIO(data)))
    assert pixels.shape == (size[1], size[0], 3)
    assert (pixels == pixels[0, 0]).all()
    assert np.ptp(pixels[0, 0]) > 150


@pytest.mark.parametrize("max_side", [None, 40])
def test_a_cut_file_is_refused_although_it_ends_in_a_marker(photo, max_side):
    data = saved(photo(200, 150))
    with pytest.raises(StyleForgeError, match="cut short"):
        read_image(io.BytesIO(data[: len(data) * 9 // 10] + jpeg.END), max_side)


def test_concurrent_files_are_decoded_one_batch_of_one_geometry_at_a_time(monkeypatch):
    alone, batches = threading.Lock(), []

    def decode(batch):
        assert alone.acquire(blocking=False)
        batches.append([each.file.geometry for each in batch])
        time.sleep(0.002)
        alone.release()
        return [1 / each.file.data for each in batch]

    def read(number):
        file = jpeg.Plain(number, jpeg.Geometry(64 + number % 2, 64, (1, 1)))
        return nvjpeg.decode(file, torch.device("cpu"), None)

    monkeypatch.setattr(nvjpeg, "_decode", decode)
    monkeypatch.setattr(transfers, "side_stream", lambda *_: None)
    with ThreadPoolExecutor(16) as pool:
        failed, *answers = [pool.submit(read, number) for number in range(60)]
    assert isinstance(failed.exception(), ZeroDivisionError)
    assert [each.result() for each in answers] == [1 / number for number in range(1, 60)]
    assert all(len(set(each)) == 1 and len(each) <= nvjpeg.MAX_BATCH for each in batches)
    assert not nvjpeg._waiting
