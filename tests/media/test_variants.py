"""An awkward file gives the picture that a viewer shows, or a refusal that names its kind."""

import io
import re
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from styleforge import StyleForgeError
from styleforge.media.video.reading import open_clip
from tests import cards
from tests.cards import COLOURS, bands, card, chunk, read, tiff
from tests.clips import image_of

RGB, GREY = np.array(card()), np.array(card().convert("L"))[..., None]


def deep(pixels, dtype):
    scale = 1 / 255 if "f" in dtype else np.iinfo(dtype).max // 255
    return (pixels.astype(float) * scale).astype(dtype)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", ["u1", "i1", "<u2", ">u2", "<i2", "<u4", ">i4", "<f4", ">f4"])
def test_no_tiff_gives_another_picture(dtype):
    for pixels, planar, deflated in np.ndindex(2, 2, 2):
        original = (GREY, RGB)[pixels]
        try:
            shown = read(tiff(deep(original, dtype), planar, deflated))
        except StyleForgeError as error:
            assert re.search(rf"TIFF, with .*{8 * int(dtype[-1])}-bit|greys run from", str(error))
            assert planar or not dtype.endswith(("u1", "u2"))
        else:
            assert abs(np.array(shown, int) - original).max() <= 1


def test_a_rare_tiff_is_described():
    with pytest.raises(StyleForgeError, match="TIFF, with 3 channels of big-endian 32-bit floats"):
        read(tiff(deep(RGB, ">f4")))
    with pytest.raises(StyleForgeError, match="TIFF, with 2 channels of 16-bit integers"):
        read(tiff(deep(GREY.repeat(2, 2), "<u2"), t338=2))


@pytest.mark.parametrize(
    "data",
    [
        tiff(RGB, t254=1, t50706=1),
        tiff(RGB, t254=1, t330=8),
        tiff(deep(GREY, "<u2"), t262=32803),
        tiff(RGB)[:8] + b"CR\2" + tiff(RGB)[11:],
        b"\0\0\0\x18ftypcrx " + bytes(99),
        b"FUJIFILMCCD-RAW " + bytes(99),
    ],
    ids=["dng", "nef", "pef", "cr2", "cr3", "raf"],
)
def test_camera_raw_is_refused_as_such(data):
    with pytest.raises(StyleForgeError, match="camera's RAW file"):
        read(data)


def test_deep_jpegs_are_named():
    data = cards.saved(card(), "JPEG").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c")
    with pytest.raises(StyleForgeError, match="it is a 12-bit JPEG"):
        read(data)
    data = cards.saved(card(), "JPEG2000")
    assert np.array_equal(read(data), card())
    with pytest.raises(StyleForgeError, match="JPEG 2000 with 12 bits"):
        read(data.replace(b"\7\1\1" * 3, b"\x0b\1\1" * 3))


def test_the_alpha_of_planar_grey_is_not_lost():
    with pytest.raises(StyleForgeError, match="2 planar channels"):
        read(tiff(GREY.repeat(2, 2), planar=True, deflated=True, t338=2))


@pytest.mark.parametrize("kind", [1, 3])
def test_a_tiffs_thumbnail_is_passed_over(kind):
    full = card()
    full.encoderinfo = {"tiffinfo": {254: 0}}
    options = {"save_all": True, "append_images": [full], "tiffinfo": {254: kind}}
    assert np.array_equal(read(cards.saved(card(size=(16, 12)), "TIFF", **options)), full)
    assert read(tiff(RGB, t254=1)).size == full.size


def test_a_pil_image_of_wide_numbers():
    for image in (card().convert("I"), Image.fromarray(deep(GREY, "f4")[..., 0])):
        assert abs(np.array(read(image), int) - GREY).max() == 0
    with pytest.raises(StyleForgeError, match=r"its greys run from 86\.56 to 128, where floats"):
        read(card().convert("F"))


def test_an_apngs_poster_is_not_shown_even_through_the_first_frame(tmp_path):
    first, second = card().convert("RGBA"), card(COLOURS[::-1]).convert("RGBA")
    first.paste(0, (0, 0, 16, 48))
    options = {"default_image": True, "append_images": [first, second], "blend": 1}
    Image.new("RGBA", first.size, "black").save(tmp_path / "a.png", save_all=True, **options)
    assert np.array_equal(read(tmp_path / "a.png"), first)
    with open_clip(tmp_path / "a.png") as clip:
        corners = [image_of(frame).getpixel((0, 0)) for frame in clip.frames]
    assert corners == [(255, 255, 255), (128, 128, 128)]


def test_a_png_with_megabytes_of_xmp():
    before = PngImagePlugin.MAX_TEXT_CHUNK
    xmp = chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b" " * 3 * 10**6))
    assert np.array_equal(bands(read(cards.png_with(card(), xmp))), COLOURS)
    assert before == PngImagePlugin.MAX_TEXT_CHUNK


def test_a_pngs_wrong_checksum_is_named():
    with pytest.raises(StyleForgeError, match="the checksum of its tEXt chunk is wrong"):
        read(cards.png_with(card(), chunk(b"tEXt", b"Comment\0new").replace(b"new", b"old")))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_a_file_that_ends_in_its_header_is_called_damaged(format):
    with pytest.raises(StyleForgeError, match="cut short"):
        read(cards.saved(card(), format)[:20])


def test_a_progressive_jpeg_that_ends_at_a_restart_is_refused(photo):
    data = cards.saved(photo(120, 90), "JPEG", progressive=True, restart_marker_blocks=2)
    with pytest.raises(StyleForgeError, match="cut short"):
        read(data[: data.rindex(b"\xff\xd0")])


@pytest.mark.parametrize("max_side", [None, 30])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}, {"subsampling": 0}]
)
def test_a_jpeg_may_lack_its_end_marker_but_no_picture_data(photo, options, max_side):
    data = cards.saved(photo(120, 90), "JPEG", quality=90, **options)
    for lacking in (1, 2):
        assert read(data[:-lacking], max_side=max_side) == read(data, max_side=max_side)
    markers = [found.start() for found in re.finditer(rb"\xff[\xc4\xda\xd0]", data)]
    for end in (*markers, len(data) // 2, len(data) - 40, *([] if max_side else [len(data) - 6])):
        with pytest.raises(StyleForgeError, match="cut short"):
            read(io.BytesIO(data[:end]), max_side=max_side)
