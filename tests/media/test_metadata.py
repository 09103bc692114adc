"""A result is fit to print, and tells only what it was asked to about its photo."""

import io
import struct

import pytest
from PIL import Image, ImageCms, PngImagePlugin
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag

from styleforge import StyleForgeError, sheet, stylize, stylize_files
from styleforge.media.writing import encode_image
from tests.cards import card, read, saved

AUTHOR, TAKEN = "Zoë 山田", "2021:07:04 09:30:00"
NAMES = ["a.jpg", "a.png", "a.webp", "a.tif"]
XMP = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:xmp="http://ns.adobe.com/xap/1.0/">
 <rdf:RDF><rdf:Description xmp:CreateDate="2021-07-04T09:30+02:00">
  <dc:creator><rdf:Seq><rdf:li>{AUTHOR}</rdf:li></rdf:Seq></dc:creator>
  <dc:rights><rdf:Alt><rdf:li>CC BY</rdf:li><rdf:li>auf Deutsch</rdf:li></rdf:Alt></dc:rights>
  <dc:description><rdf:Alt><rdf:li>A card</rdf:li></rdf:Alt></dc:description>
 </rdf:Description></rdf:RDF></x:xmpmeta>""".encode()


def from_a_camera(format="JPEG"):
    exif = Image.Exif()
    exif[Tag.Artist], exif[Tag.Copyright] = AUTHOR.encode(), "CC BY"
    exif[Tag.ImageDescription], exif[Tag.Orientation], exif[Tag.Make] = "A card", 6, "Leica"
    exif[IFD.Exif] = {Tag.DateTimeOriginal: TAKEN, Tag.BodySerialNumber: "123"}
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N"}
    loaded = Image.Exif()  # Only this form takes both UTF-8 and nested tags into a TIFF.
    loaded.load(exif.tobytes())
    loaded[Tag.Artist] = AUTHOR.encode()
    return saved(card(), format, exif=loaded)


def with_png_text():
    text = PngImagePlugin.PngInfo()
    for key, value in {"Author": AUTHOR, "Copyright": "CC BY", "Description": "A card"}.items():
        text.add_text(key, value)
    text.add_text("Creation Time", "Sun, 04 Jul 2021 09:30:00 +0200")
    return saved(card(), "PNG", pnginfo=text)


def with_iptc():
    sets = {80: AUTHOR, 116: "CC BY", 120: "A card", 55: "20210704T09:30"}
    data = b"".join(
        struct.pack(">BBBH", 28, 2, n, len(t.encode())) + t.encode() for n, t in sets.items()
    )
    block = b"Photoshop 3.0\x008BIM\4\4\0\0" + struct.pack(">I", len(data)) + data
    return saved(card(), "JPEG", extra=b"\xff\xed" + struct.pack(">H", len(block) + 2) + block)


def written(image, name):
    return Image.open(io.BytesIO(encode_image(image, name)))


def told(image):
    exif = image.getexif()
    tags = {**exif, **exif.get_ifd(IFD.Exif)}
    texts = {Tag(tag).name: text for tag, text in tags.items() if isinstance(text, str)}
    assert not {Tag.Orientation, IFD.GPSInfo} & tags.keys()
    return {name: text.encode("latin-1").decode() for name, text in texts.items()}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "source",
    [
        *map(from_a_camera, ["JPEG", "TIFF", "WEBP"]),
        saved(card(), "JPEG", xmp=XMP),
        with_png_text(),
        with_iptc(),
    ],
    ids=["jpeg", "tiff", "webp", "xmp", "png", "iptc"],
)
def test_the_credits_are_kept_if_asked_for_and_nothing_else_ever(source, name):
    assert told(written(read(source), name)) == {"Software": "StyleForge"}
    assert told(written(read(source, keep_metadata=True), name)) == {
        "Artist": AUTHOR,
        "Copyright": "CC BY",
        "ImageDescription": "A card",
        "DateTimeOriginal": TAKEN,
        "Software": "StyleForge",
    }


def test_a_painting_and_a_sheet_can_be_saved_with_their_info():
    options = {"keep_metadata": True, "stroke": 2, "keep_colors": True}
    photo = io.BytesIO(from_a_camera())
    for result in (stylize(photo, "kiss", **options), sheet(photo, ["kiss"], **options)):
        assert (
            told(Image.open(io.BytesIO(saved(result, "JPEG", **result.info))))["Artist"] == AUTHOR
        )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_the_size_in_print_is_kept_and_the_colours_are_tagged(format, name):
    exif = Image.Exif()
    exif[Tag.Orientation] = 6
    source = saved(card(size=(600, 300)), format, dpi=(300, 100), exif=exif)
    result = written(read(source, max_side=200), name)
    dpi = read(result).info["dpi"]
    assert (result.width / dpi[0], result.height / dpi[1]) == pytest.approx((3, 2), rel=0.02)
    assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(result.info["icc_profile"]))


@pytest.mark.parametrize("source", [from_a_camera(), saved(card(), "TIFF")], ids=["jpeg", "tiff"])
def test_no_resolution_is_made_up(source):
    assert "dpi" not in read(source).info


def test_jpeg_quality(photo_file, tmp_path):
    sizes = [
        stylize_files(photo_file, tmp_path / f"{n}.jpg", "kiss", **options)[0].target.stat().st_size
        for n, options in enumerate([{"quality": 30}, {}, {"quality": 95}, {"quality": 100}])
    ]
    assert sizes[0] < sizes[1] == sizes[2] < sizes[3]
    for wrong in (0, 101, 0.9, "high"):
        with pytest.raises(StyleForgeError, match="quality must be a whole number from 1 to 100"):
            stylize_files(photo_file, tmp_path / "x.jpg", "kiss", quality=wrong)
