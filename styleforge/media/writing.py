"""Saves a picture in the format that its file's name asks for."""

import io
import os
from pathlib import Path
from typing import Any

from PIL import Image

from styleforge.errors import StyleForgeError
from styleforge.files import cause, write_atomically
from styleforge.media import JPEG_QUALITY
from styleforge.media.metadata import save_options
from styleforge.media.pixels import on_white

PREVIEW_SIDE = 2560

# Brush strokes are fine coloured detail, which chroma subsampling would smear.
_JPEG = {"format": "JPEG", "subsampling": 0}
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


def encode_image(
    image: Image.Image, name: str, quality: int = JPEG_QUALITY, tagged: bool = True
) -> bytes:
    """Encodes an sRGB image in the format of the file `name`.

    Every format is lossless except JPEG, which has the `quality`, and lays transparency on white.
    A picture that is only shown on the page need not be `tagged` with its metadata.
    """
    check_writable_format(name)
    encoding = ENCODINGS[Path(name).suffix.lower()]
    options = encoding | (save_options(image) if tagged else {"icc_profile": None})
    try:
        if encoding is _JPEG:
            return _encode_jpeg(on_white(image), options | {"quality": int(quality)})
        image.save(data := io.BytesIO(), **options)
        return data.getvalue()
    except MemoryError:
        raise StyleForgeError(f"Cannot write {name}: there is not enough memory.") from None
    except (OSError, ValueError) as error:
        too_large = f"its format cannot hold {image.width}×{image.height}; use PNG"
        why = cause(error) if isinstance(error, OSError) and error.errno else too_large
        raise StyleForgeError(f"Cannot write {name}: {why}.") from error


def encode_preview(image: Image.Image) -> tuple[bytes, str]:
    """Returns a file that is quick to encode and to send, and its suffix."""
    suffix = ".png" if image.mode == "RGBA" else ".jpg"
    small = image.reduce(-(-max(image.size) // PREVIEW_SIDE))  # This is far quicker than Lanczos.
    return encode_image(small, f"preview{suffix}", tagged=False), suffix


def write_image(image: Image.Image, path: Path, quality: int = JPEG_QUALITY) -> None:
    write_atomically(path, encode_image(image, path.name, quality))


def _encode_jpeg(image: Image.Image, options: dict[str, Any]) -> bytes:
    """Encodes into an in-memory file with a descriptor, without which Pillow holds the GIL."""
    has_memfd = hasattr(os, "memfd_create")
    with os.fdopen(os.memfd_create("picture"), "w+b") if has_memfd else io.BytesIO() as file:
        image.save(file, **options)
        # Pillow overlooks a write that was cut short. One more byte fails for the same reason.
        file.write(b"\0")
        file.seek(0)
        return file.read()[:-1]
