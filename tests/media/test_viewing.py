"""Files come out as a viewer shows them."""

import io
import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from styleforge.media.reading import read_image
from tests.cards import saved

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}
"""How a camera stores an upright picture under each orientation."""


def shown(image, format, **options):
    return read_image(io.BytesIO(saved(image, format, **options)))


def profile(kind, space, connection, tag, data):
    """An ICC profile of one tag and a white point."""
    white = struct.pack(">3i", 0xF6D6, 0x10000, 0xD32D)
    body = struct.pack(">I4sII4sII", 2, b"wtpt", 156, 20, tag, 176, len(data))
    body += b"XYZ \0\0\0\0" + white + data
    head = struct.pack(
        ">I4xI4s4s4s12x4s", 128 + len(body), 2 << 24, kind, space, connection, b"acsp"
    )
    return (head.ljust(68, b"\0") + white).ljust(128, b"\0") + body


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "TIFF", "AVIF"])
def test_a_turned_photo_comes_out_upright_and_without_metadata(photo, format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N"}
    upright = np.array(photo(60, 40))
    image = shown(Image.fromarray(STORED[orientation](upright)), format, exif=exif.tobytes())
    assert np.abs(np.array(image, int) - upright).mean() < 6
    assert list(image.info) == ["icc_profile"]
    assert not image.getexif()


def test_an_open_image_is_turned_and_left_as_it_is(photo, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo(60, 40).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as opened:
        assert [read_image(opened).size for _ in range(2)] == [(40, 60)] * 2
        assert (opened.size, dict(opened.getexif())) == ((60, 40), dict(exif))


def test_broken_exif_is_ignored(photo):
    assert np.array_equal(shown(photo(9, 7), "PNG", exif=b"Exif\0\0junk"), photo(9, 7))


@pytest.mark.parametrize(
    ("format", "dtype", "value"),
    [
        ("PNG", "<u2", 32768),
        ("TIFF", "<u2", 32768),
        ("TIFF", ">u2", 32768),
        ("PPM", "<u2", 32768),
        ("TIFF", "f4", 0.502),
    ],
)
def test_deep_grey_is_scaled(format, dtype, value):
    grey = Image.fromarray(np.full((2, 2), value, dtype))
    assert shown(grey, format).getpixel((0, 0)) == (128, 128, 128)


def test_sixteen_bits_in_which_zero_is_white():
    grey = Image.fromarray(np.full((2, 2), 0x1000, np.uint16))
    assert shown(grey, "TIFF", tiffinfo={262: 0}).getpixel((0, 0)) == (239, 239, 239)


@pytest.mark.parametrize(
    ("mode", "value", "colour"),
    [
        ("1", 1, (255, 255, 255)),
        ("L", 90, (90, 90, 90)),
        ("P", (10, 200, 30), (10, 200, 30)),
        ("CMYK", (255, 0, 0, 0), (0, 255, 255)),
        ("LA", (90, 40), (90, 90, 90, 40)),
    ],
)
def test_other_modes(mode, value, colour):
    assert shown(Image.new(mode, (2, 2), value), "TIFF").getpixel((0, 0)) == colour


@pytest.mark.parametrize(
    ("pixels", "mode", "clear"),
    [
        (np.array([[0, 1]], np.uint8), "P", 1),
        (np.array([[0, 9]], np.uint8), "L", 9),
        (np.array([[256, 257]], np.uint16), "I;16", 257),
        (np.array([[[0, 0, 0], [1, 2, 3]]], np.uint8), "RGB", (1, 2, 3)),
    ],
)
def test_a_transparent_colour_becomes_alpha(pixels, mode, clear):
    image = shown(Image.fromarray(pixels).convert(mode), "PNG", transparency=clear)
    assert np.array(image)[0, :, 3].tolist() == [255, 0]


def test_a_profile_is_applied_unless_it_is_broken():
    swapped = SRGB.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    red = Image.new("RGBA", (1, 1), (255, 0, 0, 99))
    assert shown(red, "PNG", icc_profile=swapped).getpixel((0, 0)) == (0, 0, 255, 99)
    assert shown(red, "PNG", icc_profile=b"junk").getpixel((0, 0)) == (255, 0, 0, 99)


@pytest.mark.parametrize("half", [np.uint8(128), np.uint16(32896)])
def test_a_grey_profile(half):
    linear = profile(b"mntr", b"GRAY", b"XYZ ", b"kTRC", b"curv" + bytes(8))
    image = shown(Image.fromarray(np.full((1, 1), half)), "PNG", icc_profile=linear)
    assert image.getpixel((0, 0)) == pytest.approx((188, 188, 188), abs=1)


def test_a_cmyk_profile():
    ramp, identity = bytes(range(256)), np.eye(3).flatten() * 65536
    table = struct.pack(">4s4x3Bx9i", b"mft1", 4, 3, 2, *identity.astype(int))
    lightness = [255, *7 * [0], 128, *7 * [0]]  # paper is white, and cyan alone prints mid-grey
    table += 4 * ramp + b"".join(bytes([each, 128, 128]) for each in lightness) + 3 * ramp
    press = profile(b"prtr", b"CMYK", b"Lab ", b"A2B0", table)
    image = shown(Image.new("CMYK", (8, 8), (255, 0, 0, 0)), "JPEG", icc_profile=press)
    assert image.getpixel((0, 0)) == pytest.approx((119, 119, 119), abs=3)
