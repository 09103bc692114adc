"""JPEGs on a GPU: the same pictures as Pillow's, and no part of another file's."""

import io
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageCms

from styleforge import StyleForgeError, paths, stylize, stylize_files
from styleforge.media import jpeg, nvjpeg
from styleforge.media.finding import find_images
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image, read_picture
from styleforge.media.writing import encode_image
from tests.media.test_jpeg import saved

pytestmark = pytest.mark.hopper

GPU = torch.device("cuda", 0)
SIZE = 801, 601


@pytest.fixture(autouse=True)
def _needs_torchcodec():
    pytest.importorskip("torchcodec")


def read(data, **options):
    return read_picture(io.BytesIO(data), GPU, **options)


def agreement(picture, data, **options):
    return psnr(picture.rgb.cpu()[None], to_batch(read_image(io.BytesIO(data), **options)))


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"restart_marker_rows": 1}])
def test_a_plain_file_is_decoded_on_the_gpu(photo, subsampling, options):
    data = saved(photo(*SIZE), quality=90, subsampling=subsampling, **options)
    assert (picture := read(data)).device == GPU
    assert agreement(picture, data) > 60


@pytest.mark.parametrize("file", find_images(paths.PHOTOS), ids=lambda file: file.stem)
def test_clipped_colours_differ_little(file):
    data = saved(read_image(file).resize(SIZE), quality=90)
    assert agreement(read(data), data) > 50


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("max_side", [None, 300])
def test_it_is_turned_shrunk_and_tagged_as_by_pillow(photo, orientation, max_side):
    (exif := Image.Exif()).update({ExifTags.Base.Orientation: orientation, 315: "An author"})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    data = saved(photo(*SIZE), exif=exif, dpi=(300, 150), icc_profile=profile)
    options = {"max_side": max_side, "keep_metadata": True}
    assert (picture := read(data, **options)).device == GPU
    assert agreement(picture, data, **options) > 45
    assert picture.info == read_image(io.BytesIO(data), **options).info


def test_every_other_kind_has_pillows_own_pixels(photo, monkeypatch):
    image = photo(*SIZE)
    others = [saved(image.convert(mode)) for mode in ("L", "CMYK")]
    others += [saved(image, progressive=True), saved(image)[:-2], saved(photo(200, 100))]
    for data in others:
        assert agreement(read(data), data) == float("inf")
    file = io.BytesIO(saved(image))
    assert stylize(file, "kiss", strength=0) == read_image(file)
    monkeypatch.setenv("STYLEFORGE_NVJPEG", "0")
    assert read(saved(image)).device.type == "cpu"


def test_an_encoded_file_is_pillows_but_for_rounding(photo):
    (exif := Image.Exif())[315] = "An author"
    picture = read(saved(photo(*SIZE), exif=exif, dpi=(300, 300)), keep_metadata=True)
    ours, pillows = (encode_image(each, "a.jpg", 80) for each in (picture, picture.image()))
    assert ours != pillows
    assert len(ours) == pytest.approx(len(pillows), rel=0.05)
    one, other = (Image.open(io.BytesIO(data)) for data in (ours, pillows))
    assert (one.info, one.layer) == (other.info, other.layer)
    assert psnr(to_batch(one), to_batch(other)) > 45


def damaged(data, rng):
    """Returns a copy that is damaged in one of many ways, and still ends in its marker."""
    start = data.index(b"\xff\xda") + 14
    near_end = [len(data) - rng.randrange(3, most) for most in (12, 99)]
    at = rng.choice([rng.randrange(start, len(data) - 2), start, *near_end])
    length, table = rng.choice([1, 9, 300, 9000]), rng.randrange(data.index(b"\xff\xdb"), start)
    return rng.choice(
        [
            data[:at] + jpeg.END,
            data[:at] + data[at + length : -2] + jpeg.END,
            data[:at] + bytes(length) + data[at + length : -2] + jpeg.END,
            data[:at] + b"\xff\0" * length + data[at:],
            data[:at] + rng.randbytes(length).replace(b"\xff", b"\0") + data[at:],
            data[:at] + bytes([0xFF, 0xD0 + rng.randrange(8)]) + data[at:],
            data[:table] + rng.randbytes(1) + data[table + 1 :],
        ]
    )


def _noisy(size, colour, rng):
    noise = np.frombuffer(rng.randbytes(3 * size[0] * size[1]), np.uint8) // 4
    return Image.fromarray(noise.reshape(*size[::-1], 3) + np.uint8(colour))


def test_the_decoder_alone_would_show_the_picture_before():
    """This is the leak that the canaries stop, and shows that the next test could see it."""
    from torchcodec.decoders import decode_jpeg

    secret, own = (saved(Image.new("RGB", SIZE, colour)) for colour in ("red", "blue"))
    for data in (secret, own[: len(own) // 2] + jpeg.END):
        planes = decode_jpeg(torch.tensor(list(data), dtype=torch.uint8), device=GPU)
    assert planes[:, -1, -1].tolist() == pytest.approx([255, 0, 0], abs=2)


@pytest.mark.parametrize(("at_once", "as_server"), [(1, False), (7, False), (7, True)])
def test_a_damaged_file_never_depends_on_what_was_decoded_before(photo, at_once, as_server):
    """Outside a server the last MCU is exempt, and damage there may or may not be noticed."""
    if as_server:
        nvjpeg.stop_decoding()
    rng, sizes = random.Random(at_once), [SIZE, (640, 480), (1280, 720)]
    kinds = [
        (size, {"subsampling": subsampling, "restart_marker_blocks": interval})
        for size in sizes
        for subsampling in (0, 1, 2)
        for interval in (0, 5)
    ]
    own = [saved(photo(*size), **options) for size, options in kinds]
    # The secrets are the longer files, so that a read past a file's end would find them too.
    secrets = [
        [saved(_noisy(size, colour, rng), **options) for size, options in kinds]
        for colour in ((190, 0, 0), (0, 190, 0))
    ]

    def outcome(data):
        try:
            picture = read(data)
        except StyleForgeError as error:
            return "refused", str(error)
        pixels = picture.pixels.cpu().numpy()[..., :3]
        if picture.pixels.is_cuda:
            pixels[-17:, -17:] = 0  # Smoothing the chroma reaches one pixel beyond an MCU.
        return picture.device.type, pixels.tobytes()

    seen = set()
    with ThreadPoolExecutor(at_once) as pool:
        for _ in range(280 // at_once):
            chosen = rng.choices(rng.sample(range(len(kinds)), rng.choice([1, 3])), k=at_once)
            before = rng.choice([chosen, rng.choices(range(len(kinds)), k=at_once)])
            files, outcomes = [damaged(own[kind], rng) for kind in chosen], []
            for secret in secrets:
                assert all(pool.map(read, [secret[kind] for kind in before]))
                outcomes.append(list(pool.map(outcome, files)))
            for (one, first), (other, second) in zip(*outcomes, strict=True):
                is_same = first == second  # A failure must not print megabytes.
                assert is_same or (one != other and "cuda" in (one, other))
            seen |= {where for where, _ in outcomes[0]}
    assert seen == {"cpu", "refused"} | (set() if as_server else {"cuda"})


def test_a_folder_is_decoded_in_batches_and_a_cut_file_fails_alone(photo, tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    for index in range(24):
        data = saved(photo(800 + index % 3, 600).rotate(15 * index), subsampling=index % 3)
        data = data[: len(data) // 2] + jpeg.END if index == 9 else data
        (tmp_path / f"in/{index:02}.jpg").write_bytes(data)
    batches, decode = [], nvjpeg._decode
    monkeypatch.setattr(nvjpeg, "_decode", lambda batch: batches.append(batch) or decode(batch))
    outcomes = stylize_files(tmp_path / "in", tmp_path / "out", "kiss", format="png")
    assert max(map(len, batches)) > 1
    assert outcomes.pop(9).error == "Cannot read 09.jpg: it is cut short or damaged."
    for source, target, _, _ in outcomes:
        assert np.array_equal(read_image(target), stylize(source, "kiss"))
