"""Opens a picture and checks its header, or says in one sentence why it cannot be read."""

import contextlib
import functools
import io
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from PIL import Image, ImageSequence, UnidentifiedImageError

from styleforge.errors import Exhausted, StyleForgeError, TooLarge
from styleforge.files import cause
from styleforge.media import headers, limits
from styleforge.media.headers import DAMAGED
from styleforge.media.viewing import UnknownRange

Source = str | os.PathLike[str] | IO[bytes] | Image.Image

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM")
"""Formats are told apart by content. Pillow knows more, but hands some to other programs."""
ANIMATED = ("GIF", "WEBP", "PNG", "AVIF")
"""These formats may be animated. A TIFF's or a JPEG's further frames are pages and previews."""
NO_MEMORY = "there is not enough memory; save a smaller copy"
_DECODERS_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
    *(TypeError, LookupError, struct.error),  # These come from the header of a later frame.
)


@contextlib.contextmanager
def opened_image(source: Source) -> Iterator[Image.Image]:
    """Opens a picture and checks its header.

    A decoder's errors become StyleForgeErrors, including those raised inside the block.
    """
    if not isinstance(source, str | os.PathLike | Image.Image) and not hasattr(source, "read"):
        raise StyleForgeError(
            f"An image is a path, a file, a PIL image or an array, not {type(source).__name__}."
        )
    _register_heif()
    with _translate_errors(source), limits.applied_to_pillow(), contextlib.ExitStack() as stack:
        if isinstance(source, Image.Image):
            image = source
        elif isinstance(source, str | os.PathLike):
            image = stack.enter_context(_open(stack.enter_context(Path(source).open("rb")), source))
        else:
            image = stack.enter_context(_open(source, source))
        if why := headers.why_misread(image):
            raise unreadable(source, why)
        if 0 in image.size:
            raise StyleForgeError("The picture has no pixels.")
        if image.width * image.height > limits.max_pixels:
            raise unreadable(source, limits.too_many_pixels(), TooLarge)
        yield image


def peek(path: Path) -> Image.Image | None:
    """Reads only a file's header, for its `format` and `size`. Returns None if that fails."""
    with contextlib.suppress(StyleForgeError):
        if is_file(path):
            with opened_image(path) as stored:
                return stored
    return None


def is_animated(path: Path) -> bool:
    with contextlib.suppress(StyleForgeError):
        if is_file(path):
            with opened_image(path) as stored:
                return stored.format in ANIMATED and getattr(stored, "is_animated", False)
    return False


def is_file(path: Path) -> bool:
    """Says whether a path is a regular file. Peeking at a pipe would consume its data."""
    return os.path.isfile(path)  # noqa: PTH113 (Path's raises in a folder that is locked)


def name_of(source: object) -> str:
    """Returns the name by which a message refers to a picture."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return Path(name).name or str(name) if isinstance(name, str | os.PathLike) else "the picture"


def unreadable(
    source: object, why: str, kind: type[StyleForgeError] = StyleForgeError
) -> StyleForgeError:
    return kind(f"Cannot read {name_of(source)}: {why}.")


def _open(file: IO[bytes], source: Source) -> Image.Image:
    try:
        file.seek(0, os.SEEK_END)  # Pillow rewinds the file.
    except (AttributeError, OSError):  # It is a pipe, or the like.
        file = io.BytesIO(file.read())
        file.seek(0, os.SEEK_END)
    if not 0 < (length := file.tell()) <= limits.MAX_BYTES:
        raise unreadable(source, limits.TOO_MANY_BYTES if length else "it is empty")
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        raise unreadable(source, headers.why_unknown(file)) from None
    if headers.is_thumbnail(image) and not headers.why_misread(image):
        pages = ImageSequence.Iterator(image)
        image.seek(next((page.tell() for page in pages if not headers.is_thumbnail(page)), 0))
    return image


@contextlib.contextmanager
def _translate_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise unreadable(source, limits.too_many_pixels(), TooLarge) from None
    except UnknownRange as error:
        raise unreadable(source, str(error)) from None
    except MemoryError:
        raise unreadable(source, NO_MEMORY, Exhausted) from None
    except _DECODERS_ERRORS as error:
        if isinstance(error, OSError) and error.errno:
            raise unreadable(source, cause(error)) from None
        raise unreadable(source, DAMAGED) from None


@functools.cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()
