"""Saves a picture in the format that its file's name asks for."""

import contextlib
import functools
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from styleforge.errors import StyleForgeError
from styleforge.files import cause, write_atomically
from styleforge.media import JPEG_QUALITY, jpeg, nvjpeg, png
from styleforge.media.metadata import Dpi, save_options
from styleforge.media.picture import Picture
from styleforge.media.transfers import Pending
from styleforge.runtime.memory import out_of_memory_as

_Tags = tuple[Dpi | None, bytes | None]
"""A picture's resolution and its credits."""

_PNG = {"format": "PNG"}
# Brush strokes are fine coloured detail, which chroma subsampling would smear.
_JPEG = {"format": "JPEG", "subsampling": 0}
ENCODINGS: dict[str, dict[str, Any]] = {
    ".png": _PNG,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": {"format": "WEBP", "lossless": True, "method": 0},
    ".tif": {"format": "TIFF"},
    ".tiff": {"format": "TIFF"},
}


def check_writable_format(name: str) -> None:
    if Path(name).suffix.lower() not in ENCODINGS:
        raise StyleForgeError(f"Cannot write {name}: use one of {', '.join(ENCODINGS)}.")


def start_encoding(
    picture: Picture, name: str, quality: int = JPEG_QUALITY, tagged: bool = True
) -> Pending[bytes | memoryview]:
    """Starts to encode a picture in the format of the file `name`, on the picture's device.

    Every format is lossless except JPEG, which has the `quality`, and lays transparency on white.
    A picture that is only shown on the page need not be `tagged` with its metadata.
    """
    check_writable_format(name)
    encoding, size = ENCODINGS[Path(name).suffix.lower()], picture.size
    tags = (picture.info.get("dpi"), picture.info.get("exif")) if tagged else None
    pending: Pending[bytes | memoryview]
    with _explained(name, size):
        if encoding is _PNG:
            pending = png.start_encoding(picture.to(picture.device).pixels, _tags("PNG", tags))
        elif encoding is not _JPEG:
            pending = functools.partial(_by_pillow, picture.download(), encoding, tags)
        elif nvjpeg.encodes(picture.device, size):
            rgb = picture.on_white().rgb
            pending = nvjpeg.start_encoding(rgb, int(quality), _tags("JPEG", tags))
        else:
            opaque, options = picture.on_white(), encoding | {"quality": int(quality)}
            pending = functools.partial(_by_pillow, opaque.download(), options, tags)
    return _explained(name, size)(pending)


def encode_image(
    image: Picture | Image.Image, name: str, quality: int = JPEG_QUALITY, tagged: bool = True
) -> bytes:
    with _explained(name, image.size):
        picture = image if isinstance(image, Picture) else Picture.of(image)
    return bytes(start_encoding(picture, name, quality, tagged)())


def write_image(image: Picture | Image.Image, path: Path, quality: int = JPEG_QUALITY) -> None:
    write_atomically(path, encode_image(image, path.name, quality))


@contextlib.contextmanager
def _explained(name: str, size: tuple[int, int]) -> Iterator[None]:
    try:
        with out_of_memory_as(f"Cannot write {name}: there is not enough memory."):
            yield
    except (OSError, ValueError) as error:
        too_large = "its format cannot hold {}×{}; use PNG".format(*size)
        why = cause(error) if isinstance(error, OSError) and error.errno else too_large
        raise StyleForgeError(f"Cannot write {name}: {why}.") from error


@functools.lru_cache(maxsize=16)
def _tags(format: str, tags: _Tags | None) -> bytes:
    """Returns a PNG's chunks or a JPEG's segments of metadata, as Pillow writes them."""
    file = _by_pillow(lambda: Image.new("RGB", (1, 1)), {"format": format}, tags)
    if format == "PNG":
        return png.ancillary_chunks(file)
    return b"".join(segment for marker, segment in jpeg.segments(file) if jpeg.is_metadata(marker))


def _by_pillow(image: Pending[Image.Image], encoding: dict[str, Any], tags: _Tags | None) -> bytes:
    options = encoding | (save_options(*tags) if tags else {"icc_profile": None})
    if encoding["format"] == "JPEG":
        return _encode_jpeg(image(), options)
    image().save(data := io.BytesIO(), **options)
    return data.getvalue()


def _encode_jpeg(image: Image.Image, options: dict[str, Any]) -> bytes:
    """Encodes into an in-memory file with a descriptor, without which Pillow holds the GIL."""
    has_memfd = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("picture"), "w+b") if has_memfd else io.BytesIO() as file:
        image.save(file, **options)
        # Pillow overlooks a write that was cut short. One more byte fails for the same reason.
        file.write(b"\0")
        file.seek(0)
        return file.read()[:-1]
