import importlib
import io
import os

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from styleforge import StyleForgeError
from styleforge.media import limits
from styleforge.media.finding import find_images
from styleforge.media.opening import peek
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image, shrink
from styleforge.runtime import memory
from tests.cards import saved


def test_every_kind_of_source_gives_the_same_picture(photo_file):
    with Image.open(photo_file) as image, photo_file.open("rb") as file:
        array = np.array(image)
        for source in (photo_file, str(photo_file), file, image, array, torch.from_numpy(array)):
            assert np.array_equal(read_image(source), array)


@pytest.mark.parametrize("format", ["WEBP", "AVIF", "MPO", "GIF"])
def test_the_first_frame_is_read_whatever_the_file_is_called(tmp_path, format):
    red, blue = (Image.new("RGB", (32, 16), colour) for colour in ("red", "blue"))
    for name in ("a.JPG", "a.png", "a"):
        red.save(tmp_path / name, format, save_all=True, append_images=[blue])
        assert np.abs(np.array(read_image(tmp_path / name), int) - red).max() < 8


def test_a_heic_that_is_cut_short_is_refused(heic):
    data = heic.read_bytes()
    # The file will look like a tiled photo whose first tiles are all there.
    at = data.index(b"mdat") - 4
    with pytest.raises(StyleForgeError, match="cut short"):
        read_image(io.BytesIO(data[:at] + (9999).to_bytes(4, "big") + data[at + 4 :]))


def test_heic(heic):
    image = read_image(heic)
    assert image.size == (48, 64)
    assert np.argmax(image.getpixel((24, 8))) == 0


@pytest.mark.parametrize(
    ("size", "max_side", "result"),
    [((300, 200), 90, (90, 60)), ((3, 500), 50, (1, 50)), ((30, 20), 1024, (30, 20))],
)
def test_max_side_only_shrinks(photo, size, max_side, result):
    assert read_image(photo(*size), max_side).size == result


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda file: file.unlink(), "no such file or directory"),
        (lambda file: file.write_bytes(b""), "it is empty"),
        (lambda file: file.write_text("Dear diary"), "it is not a picture in a known format"),
        (lambda file: file.write_bytes(file.read_bytes()[:900]), "it is cut short or damaged"),
    ],
)
def test_an_unreadable_file_gets_one_sentence(photo_file, spoil, why):
    spoil(photo_file)
    with pytest.raises(StyleForgeError) as raised:
        read_image(photo_file)
    assert str(raised.value) == f"Cannot read photo.png: {why}."


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [14_500, 30_000])
def test_an_enormous_picture_is_refused_from_its_header(side):
    importlib.reload(limits)  # pytest has reset the warning filters
    with pytest.raises(StyleForgeError, match="more than 210 megapixels; save a smaller copy"):
        read_image(io.BytesIO(b"P6 %d %d 255 " % (side, side)))


def test_200_megapixels_pass_and_pillows_own_limit_stays(tmp_path):
    before = Image.MAX_IMAGE_PIXELS
    (tmp_path / "big").write_bytes(b"P6 16320 12240 255 ")
    assert peek(tmp_path / "big").size == (16320, 12240)
    assert before == Image.MAX_IMAGE_PIXELS


def test_an_enormous_file_is_refused(photo_file):
    os.truncate(photo_file, 201 * 2**20)
    with photo_file.open("rb") as file:
        for source in (photo_file, file):
            with pytest.raises(StyleForgeError, match=r"photo\.png: it is larger than 200 MB"):
                read_image(source)


def test_a_picture_too_large_to_decode_here_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda device: 10**8)
    with pytest.raises(StyleForgeError, match="not enough memory; save a smaller copy"):
        read_image(io.BytesIO(b"P6 8000 6000 255 "), 512)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF", "GIF", "AVIF"])
@given(where=st.floats(0, 1), byte=st.integers(0, 255), cut=st.booleans())
def test_damage_never_gives_another_kind_of_error(photo, format, where, byte, cut):
    data = saved(photo(24, 16), format)
    at = int(where * len(data))
    try:
        image = read_image(io.BytesIO(data[:at] + bytes([byte]) + (b"" if cut else data[at + 1 :])))
    except StyleForgeError as error:
        assert str(error).startswith("Cannot read the picture: ")
    else:
        assert image.mode in ("RGB", "RGBA")


@pytest.mark.parametrize(
    "arguments",
    [(np.zeros((4, 4, 3)),), (np.zeros((3, 8, 8), np.uint8),), (b"bytes",), ("x.png", 0)],
)
def test_a_wrong_argument_is_explained(arguments):
    with pytest.raises(StyleForgeError, match=r"must be|An image is"):
        read_image(*arguments)


def test_finding_images_leaves_out_hidden_and_other_files(tmp_path):
    for name in ("b.JPG", "a/c.heic", "notes.txt", "._b.JPG", ".trash/d.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_images(tmp_path) == [tmp_path / "a/c.heic", tmp_path / "b.JPG"]


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
@pytest.mark.parametrize("max_side", [90, 200, 417])
def test_a_jpeg_decoded_small_is_the_whole_one_shrunk(photo, orientation, max_side):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(photo(1301, 867), "JPEG", exif=exif, quality=95)
    quick, whole = (read_image(io.BytesIO(data), side) for side in (max_side, None))
    assert psnr(to_batch(quick), to_batch(shrink(whole, max_side))) > 40


def test_the_callers_own_jpeg_keeps_its_size(photo):
    with Image.open(io.BytesIO(saved(photo(640, 480), "JPEG"))) as image:
        assert read_image(image, 64).size == (64, 48)
        assert image.size == (640, 480)
