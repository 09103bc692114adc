"""Reads from a picture's header what Pillow does not tell: its colour space, and its kind."""

import contextlib
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from styleforge.media.colour import SRGB, ColourSpace

DAMAGED = "it is cut short or damaged"
_EXPORT = "export it as a JPEG, or as an 8-bit TIFF"
_RAW = f"it is a camera's RAW file; {_EXPORT}"

_SIGNATURES = re.compile(
    rb"""(?P<raw> II\*\0.{4}CR\x02 | ....ftypcrx | IIR[OS] | MMOR | IIU\0 | FUJIFILMCCD-RAW )
       | (?P<tiff> II[*+]\0 | MM\0[*+] ) | (?P<png> \x89PNG )
       | (?P<jpeg> \xff\xd8\xff ) | RIFF....WEBP | ....ftyp(avi[fs]|hei[cx]|m[is]f1) | GIF8[79]a
       | \0\0\0\x0cjP""",
    re.VERBOSE | re.DOTALL,
)
"""`raw` matches CR2, CR3, ORF, RW2 and RAF. Other RAW formats have TIFF's signature."""
_SENSOR_DATA = (32803, 34892)
"""The photometric interpretations of a colour filter array, and of linear RAW."""


def stated_colours(image: Image.Image) -> ColourSpace | bytes:
    """Returns a still's colour space or ICC profile, by the precedence that PNG specifies."""
    # A caller may pass its own image again, and by then Pillow has let go of its file.
    if "_code_points" not in vars(image):
        vars(image)["_code_points"] = _code_points(image)
    info, space = image.info, vars(image)["_code_points"]
    if space and image.format == "PNG":
        return space
    if isinstance(profile := info.get("icc_profile"), bytes) and profile:
        return profile
    if space:
        return space
    if "srgb" in info:
        return SRGB
    return ColourSpace.of_gamma(info.get("gamma", 0), info.get("chromaticity"))


def has_picture_signature(path: Path) -> bool:
    """Says whether a file begins as a picture does, even as one that cannot be read."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return _signature(file) is not None
    return False


def why_unknown(file: IO[bytes]) -> str:
    """Says why Pillow cannot open a file."""
    if (found := _signature(file)) is None:
        return "it is not a picture in a known format"
    if found["raw"]:
        return _RAW
    if found["tiff"] and Tag.ImageWidth in (tags := _first_tiff_page(file)):
        return _RAW if _is_raw(tags) else _rare_tiff(tags)
    if found[0] == b"MM\0+":
        return f"it is a big-endian BigTIFF; {_EXPORT}"
    if found["png"] or found["jpeg"]:
        try:  # A plugin tells the cause, which `Image.open` hides.
            (PngImagePlugin.PngImageFile if found["png"] else JpegImagePlugin.JpegImageFile)(file)
        except SyntaxError as error:
            if chunk := re.search(r"bad header checksum in b'(\w+)'", str(error)):
                return f"the checksum of its {chunk[1]} chunk is wrong; save it again in an editor"
            if depth := re.search(r"\d+-bit", str(error)):
                return f"it is a {depth[0]} JPEG; save it with 8 bits"
    return DAMAGED


def why_misread(image: Image.Image) -> str | None:
    """Says why Pillow would decode an open picture to the wrong pixels, if it would."""
    if image.format == "HEIF":
        with _file_of(image) as file:
            return DAMAGED if file and _is_cut_short(file) else None
    if image.format == "JPEG2000" and len(image.getbands()) > 1:
        with _file_of(image) as file:  # Pillow's rounding to 8 bits would turn white to black.
            if file and (bits := _jpeg2000_bits(file)) > 8:
                return f"it is a JPEG 2000 with {bits} bits to a channel; {_EXPORT}"
    if not isinstance(image, TiffImagePlugin.TiffImageFile):
        return None
    tags = image.tag_v2
    with _file_of(image) as file:
        if _is_raw(tags) or (file and (found := _signature(file)) and found["raw"]):
            return _RAW
    if is_thumbnail(image) and Tag.SubIFDs in tags:
        return f"only its thumbnail can be read, as with a camera's RAW file; {_EXPORT}"
    bits, is_compressed = _first(tags, Tag.BitsPerSample), tags.get(Tag.Compression, 1) != 1
    is_signed = _first(tags, Tag.SampleFormat) == 2 and bits < 32
    # Pillow unpacks uncompressed planes as 8 bits, and loses the plane of a grey picture's alpha.
    has_bad_planes = tags.get(Tag.PlanarConfiguration) == 2 and (
        (bits != 8 and not is_compressed) or image.mode == "LA"
    )
    # It also swaps again the bytes that libtiff has swapped.
    is_swapped = tags.prefix == b"MM" and bits == 32 and is_compressed
    return _rare_tiff(tags) if is_signed or has_bad_planes or is_swapped else None


def is_thumbnail(page: Image.Image) -> bool:
    """Says whether a TIFF's current page is marked as a reduced copy of another."""
    tags = getattr(page, "tag_v2", {})
    return tags.get(Tag.NewSubfileType) in (1, 3) or tags.get(Tag.SubfileType) == 2


def _signature(file: IO[bytes]) -> re.Match[bytes] | None:
    file.seek(0)
    head = file.read(16)
    file.seek(0)
    return _SIGNATURES.match(head)


@contextlib.contextmanager
def _file_of(image: Image.Image) -> Iterator[IO[bytes] | None]:
    """Yields an image's file, if it is still there. Pillow lets go of it when it has decoded it."""
    if (file := getattr(image, "fp", None)) and not getattr(file, "closed", False):
        position = file.tell()
        yield file
        file.seek(position)
    elif (name := getattr(image, "filename", "")) and Path(name).is_file():
        with Path(name).open("rb") as file:
            yield file
    else:
        yield None


def _code_points(image: Image.Image) -> ColourSpace | None:
    if image.format == "PNG":
        with _file_of(image) as file:
            if file and len(points := _png_chunk(file, b"cICP")) == 4:
                return ColourSpace.of(points[0], points[1], bool(points[3]))
    if nclx := _avif_nclx(image) if image.format == "AVIF" else image.info.get("nclx_profile"):
        return ColourSpace.of(nclx["color_primaries"], nclx["transfer_characteristics"])
    return None


def _png_chunk(file: IO[bytes], wanted: bytes) -> bytes:
    """Returns the first bytes of a chunk that precedes the pixels, or none."""
    file.seek(8)
    while len(head := file.read(8)) == 8 and head[4:] != b"IDAT":
        size = int.from_bytes(head[:4], "big")
        if head[4:] == wanted:
            return file.read(min(size, 16))
        file.seek(size + 4, os.SEEK_CUR)
    return b""


def _avif_nclx(image: Image.Image) -> Any:
    """Asks libheif, which reads an AVIF's header although it has no decoder for its pixels."""
    import pillow_heif

    with (
        _file_of(image) as file,
        contextlib.suppress(ValueError, SyntaxError, RuntimeError, EOFError),
    ):
        return file and pillow_heif.open_heif(file).info.get("nclx_profile")
    return None


def _jpeg2000_bits(file: IO[bytes]) -> int:
    """Returns the first component's depth, from the SIZ marker that begins the codestream."""
    file.seek(0)
    size = re.search(rb"\xff\x4f\xff\x51.{38}(.)", file.read(2**20), re.DOTALL)
    return size[1][0] % 128 + 1 if size else 8


def _is_cut_short(heif: IO[bytes]) -> bool:
    """Returns whether the `mdat` box runs past the file's end, which would decode as green."""
    end, start = heif.seek(0, os.SEEK_END), 0
    while start < end:
        heif.seek(start)
        size, kind, long_size = struct.unpack(">I4sQ", heif.read(16).ljust(16, b"\0"))
        if size == 0:  # This box extends to the end of the file.
            break
        start += max(long_size if size == 1 else size, 8)
        if kind == b"mdat" and start > end:
            return True
    return False


def _first_tiff_page(file: IO[bytes]) -> Any:
    with contextlib.suppress(SyntaxError, struct.error, OverflowError):
        head = file.read(16)
        tags = TiffImagePlugin.ImageFileDirectory_v2(head if head[2] == 43 else head[:8])
        file.seek(tags.next)
        tags.load(file)
        return tags
    return {}


def _is_raw(tags: Any) -> bool:
    return Tag.DNGVersion in tags or tags.get(Tag.PhotometricInterpretation) in _SENSOR_DATA


def _first(tags: Any, tag: int) -> int:
    """Returns the first channel's value of a tag whose default is 1."""
    value = tags.get(tag, 1)
    return value[0] if isinstance(value, tuple) and value else value


def _rare_tiff(tags: Any) -> str:
    order = "big-endian " * (tags.prefix == b"MM")
    layout = "planar " * (tags.get(Tag.PlanarConfiguration) == 2)
    kind = {2: "signed integers", 3: "floats"}.get(_first(tags, Tag.SampleFormat), "integers")
    channels, bits = _first(tags, Tag.SamplesPerPixel), _first(tags, Tag.BitsPerSample)
    if (compression := tags.get(Tag.Compression, 1)) not in TiffImagePlugin.COMPRESSION_INFO:
        return f"it is a TIFF with a rare compression, number {compression}; {_EXPORT}"
    return (
        f"it is a rare kind of TIFF, with {channels} {layout}channel{'s' * (channels != 1)} of "
        f"{order}{bits}-bit {kind}; {_EXPORT}"
    )
