"""A result's metadata: its colour space, its resolution, and its photo's credits.

It travels in the image's `info`, under the keys that Pillow's `save` takes.
"""

import contextlib
import email.utils
import re
import struct
from typing import Any
from xml.etree import ElementTree

from PIL import Image, IptcImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from styleforge.media.colour import SRGB_PROFILE

SOFTWARE = "StyleForge"
"""Every file that we write names this as its maker, and is known as a result by it."""
MAX_DPI = 2**16 - 1
MAX_TEXT_BYTES = 16_000
"""A JPEG has 64 kB for all of its EXIF."""

_TEXTS = {
    Tag.Artist: ("Author", "creator", (2, 80)),
    Tag.Copyright: ("Copyright", "rights", (2, 116)),
    Tag.ImageDescription: ("Description", "description", (2, 120)),
}
"""Each EXIF tag falls back on a PNG keyword, an XMP property and an IPTC dataset."""
_TAKEN = "Creation Time", "DateTimeOriginal", "DateCreated", "CreateDate", (2, 55)
_DATES = Tag.DateTimeOriginal, Tag.DateTimeDigitized, Tag.OffsetTimeOriginal
_PER_INCH = {2: 1, 3: 2.54}
"""The keys are EXIF's resolution units, inches and centimetres."""

Dpi = tuple[float, float]


def exif_of(image: Image.Image) -> dict[int, Any]:
    """Returns the main EXIF tags and those of the exposure. A viewer ignores broken EXIF too."""
    tags: dict[int, Any] = {}
    with contextlib.suppress(SyntaxError, ValueError, TypeError, struct.error):
        tags |= (exif := image.getexif())
        tags = exif.get_ifd(IFD.Exif) | tags
    return tags


def dpi_of(image: Image.Image, exif: dict[int, Any]) -> Dpi | None:
    """Returns the stated resolution. EXIF's is used where the format's own is only a default.

    Pillow invents one for a JPEG or a TIFF that states none, and many an encoder writes 72.
    """
    info = image.info
    is_made_up = image.format in ("JPEG", "MPO", "TIFF") and not info.get("jfif_unit")
    is_made_up |= info.get("dpi") == (72, 72) and Tag.XResolution in exif
    with contextlib.suppress(KeyError, TypeError, ValueError):
        if "dpi" in info and not is_made_up:
            x, y = map(float, info["dpi"])
        else:
            unit = _PER_INCH[exif.get(Tag.ResolutionUnit, 2)]
            x, y = (unit * float(exif[tag]) for tag in (Tag.XResolution, Tag.YResolution))
        return x, y
    return None


def credits_of(image: Image.Image, exif: dict[int, Any]) -> bytes | None:
    """Returns new EXIF with only the author, the copyright, the description and the date."""
    others, kept = {**_iptc_of(image), **_xmp_of(image), **image.info}, Image.Exif()

    def stand_in(keys: tuple[object, ...]) -> str:
        return next(filter(None, (_text(others.get(key)) for key in keys)), "")

    for tag, keys in _TEXTS.items():
        # Pillow decodes EXIF's text as Latin-1, although most programs write UTF-8.
        own = _text(exif.get(tag)).encode("latin-1", "replace")
        if text := own or stand_in(keys).encode():
            kept[tag] = text[:MAX_TEXT_BYTES]
    if changed := _text(exif.get(Tag.DateTime)):
        kept[Tag.DateTime] = changed[:32]
    dates = {tag: date[:32] for tag in _DATES if (date := _text(exif.get(tag)))}
    if taken := _exif_date(stand_in(_TAKEN)):
        dates.setdefault(Tag.DateTimeOriginal, taken)
    if dates:
        kept[IFD.Exif] = dates
    return kept.tobytes() if kept else None


def result_info(dpi: Dpi | None = None, credits: bytes | None = None) -> dict[Any, Any]:
    is_printable = dpi and all(1 <= each <= MAX_DPI for each in dpi)
    info = {"icc_profile": SRGB_PROFILE, "dpi": is_printable and dpi, "exif": credits}
    return {key: value for key, value in info.items() if value}


def save_options(dpi: Dpi | None, credits: bytes | None) -> dict[str, Any]:
    """Returns the arguments with which Pillow's `save` tags a result."""
    exif = Image.Exif()
    exif.load(credits or b"")
    for tag in _TEXTS.keys() & exif:  # Pillow would write text as ASCII, with question marks.
        exif[tag] = exif[tag].encode("latin-1")
    exif[Tag.Software] = SOFTWARE
    if dpi:  # WebP has no other place for it, and JPEG's other one takes only whole numbers.
        exif.update({Tag.XResolution: dpi[0], Tag.YResolution: dpi[1], Tag.ResolutionUnit: 2})
    return result_info(dpi) | {"exif": exif}


def is_result(image: Image.Image) -> bool:
    """Judges an open picture by its header. Pillow would decode a PNG to look for late EXIF."""
    has_exif = image.format == "TIFF" or "exif" in image.info
    return has_exif and exif_of(image).get(Tag.Software) == SOFTWARE


def _text(value: object) -> str:
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return text.strip(" \0") if isinstance(text, str) else ""


def _iptc_of(image: Any) -> dict[Any, str]:
    found = {}
    with contextlib.suppress(SyntaxError, OSError, ValueError, TypeError, IndexError, struct.error):
        for key, value in (IptcImagePlugin.getiptcinfo(image) or {}).items():
            data = b"; ".join(value) if isinstance(value, list) else value or b""
            text = data.decode(errors="replace")
            found[key] = data.decode("latin-1") if "\ufffd" in text else text
    return found


def _xmp_of(image: Image.Image) -> dict[Any, str]:
    """Returns XMP's properties by their names. Each may be an attribute, an element or a list."""
    found: dict[str, str] = {}
    with contextlib.suppress(ElementTree.ParseError, AttributeError, LookupError, ValueError):
        root = ElementTree.fromstring(image.info.get("xmp", b"").strip(b" \n\0"))
        for description in root.iterfind(".//{*}RDF/{*}Description"):
            found |= description.attrib
            for each in description:
                texts = [text.strip() for text in each.itertext() if text.strip()]
                is_translated = each.find("{*}Alt") is not None
                found[each.tag] = "; ".join(texts[:1] if is_translated else texts)
    return {name.rpartition("}")[2]: text for name, text in found.items()}


def _exif_date(text: str) -> str | None:
    """Converts a date in ISO 8601's form, or in RFC 2822's, which PNG's text may have."""
    if iso := re.match(r"(\d{4})[-:]?(\d\d)[-:]?(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d))?)?", text):
        return "{}:{}:{} {}:{}:{}".format(*iso.groups("00"))
    if mail := email.utils.parsedate(text):
        return "{:04}:{:02}:{:02} {:02}:{:02}:{:02}".format(*mail)
    return None
