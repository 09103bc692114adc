import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from styleforge import StyleForgeError
from styleforge.media.reading import find_images, read_image


def encoded(image, format, **options):
    data = io.BytesIO()
    image.save(data, format, **options)
    return io.BytesIO(data.getvalue())


def test_every_kind_of_source_gives_the_same_picture(photo_file):
    with Image.open(photo_file) as image, photo_file.open("rb") as file:
        array = np.array(image)
        for source in (photo_file, str(photo_file), file, image, array, torch.from_numpy(array)):
            assert np.array_equal(read_image(source), array)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF"])
def test_a_turned_photo_comes_out_upright_and_without_metadata(photo, format):
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = photo(60, 40)
    image = read_image(encoded(upright.transpose(Image.Transpose.ROTATE_90), format, exif=exif))
    assert np.abs(np.array(image, int) - np.array(upright)).mean() < 6
    assert not image.info
    assert not image.getexif()


def test_sixteen_bits_are_scaled():
    grey = Image.fromarray(np.full((2, 2), 32768, np.uint16))
    assert read_image(encoded(grey, "PNG")).getpixel((0, 0)) == (128, 128, 128)


def test_a_transparent_palette_colour_becomes_alpha():
    image = Image.new("P", (2, 1))
    image.putpalette([255, 0, 0, 0, 0, 255])
    image.putpixel((1, 0), 1)
    pixels = np.array(read_image(encoded(image, "PNG", transparency=1)))
    assert pixels.tolist() == [[[255, 0, 0, 255], [0, 0, 255, 0]]]


def test_a_profile_is_applied_unless_it_is_broken():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    red = Image.new("RGB", (1, 1), "red")
    assert read_image(encoded(red, "PNG", icc_profile=swapped)).getpixel((0, 0)) == (0, 0, 255)
    assert read_image(encoded(red, "PNG", icc_profile=b"junk")).getpixel((0, 0)) == (255, 0, 0)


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


def test_an_enormous_picture_is_refused_from_its_header():
    with pytest.raises(StyleForgeError, match=r"more than \d+ megapixels"):
        read_image(io.BytesIO(b"P6 30000 30000 255 "))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF", "GIF", "AVIF"])
@given(where=st.floats(0, 1), byte=st.integers(0, 255), cut=st.booleans())
def test_damage_never_gives_another_kind_of_error(photo, format, where, byte, cut):
    data = encoded(photo(24, 16), format).getvalue()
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
