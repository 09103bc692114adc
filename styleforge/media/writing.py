"""Saves a picture in the format that its file's name asks for."""

import io
import os
from pathlib import Path
from typing import IO, Any

from PIL import Image

from styleforge.errors import StyleForgeError
from styleforge.files import write_atomically
from styleforge.media.pixels import on_white

PREVIEW_SIDE = 2560

# Brush strokes are fine coloured detail, which chroma subsampling would smear.
_JPEG = {"format": "JPEG", "quality": 95, "subsampling": 0}
ENCODINGS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},  # Slower levels hardly shrink a painting.
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".webp": {"format": "WEBP", "lossless": True, "method": 0},
    ".tif": {"format": "TIFF"},
    ".tiff": {"format": "TIFF"},
}


def check_writable_format(name: str) -> None:
    if Path(name).suffix.lower() not in ENCODINGS:
        raise StyleForgeError(f"Cannot write {name}: use one of {', '.join(ENCODINGS)}.")


def encode_image(image: Image.Image, name: str) -> bytes:
    """Encodes an image in the format of the file `name`.

    Every format is lossless except JPEG, which also lays transparency on white.
    """
    check_writable_format(name)
    encoding = ENCODINGS[Path(name).suffix.lower()]
    with _scratch() as data:
        try:
            (on_white(image) if encoding is _JPEG else image).save(data, **encoding)
        except (OSError, ValueError) as error:
            size = f"{image.width}×{image.height}"
            raise StyleForgeError(
                f"Cannot write {name}: its format cannot hold {size}; use PNG."
            ) from error
        data.seek(0)
        return data.read()


def encode_preview(image: Image.Image) -> tuple[bytes, str]:
    """Returns a file that is quick to encode and to send, and its suffix."""
    suffix = ".png" if image.mode == "RGBA" else ".jpg"
    small = image.reduce(-(-max(image.size) // PREVIEW_SIDE))  # This is far quicker than Lanczos.
    return encode_image(small, f"preview{suffix}"), suffix


def write_image(image: Image.Image, path: Path) -> None:
    write_atomically(path, encode_image(image, path.name))


def _scratch() -> IO[bytes]:
    """Returns an in-memory file, with a descriptor where the system offers one.

    Without a descriptor, Pillow holds the GIL while it encodes a JPEG. Encoding straight to the
    target is unsafe, because Pillow overlooks a write that a full disk has cut short.
    """
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("picture"), "w+b")
    return io.BytesIO()
