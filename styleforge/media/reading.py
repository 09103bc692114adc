"""Reads any picture as upright 8-bit sRGB, or says in one sentence why it cannot."""

import contextlib
import functools
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import torch
from PIL import Image, UnidentifiedImageError

from styleforge.errors import StyleForgeError
from styleforge.files import cause
from styleforge.media import limits
from styleforge.media.viewing import as_shown
from styleforge.runtime.memory import has_room

Source = str | os.PathLike[str] | IO[bytes] | Image.Image
ImageLike = Source | np.ndarray | torch.Tensor
Size = tuple[int, int]
"""Width and height."""

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM")
"""Formats are told apart by content. Pillow knows more, but hands some to other programs."""
ANIMATED = ("GIF", "WEBP", "PNG", "AVIF")
"""These formats may be animated. A TIFF's or a JPEG's further frames are pages and previews."""
SUFFIXES = frozenset(
    ".jpg .jpeg .jfif .mpo .png .webp .avif .heic .heif .tif .tiff .gif .bmp .jp2 .ppm .pgm".split()  # noqa: SIM905
)
DECODING_BYTES_PER_PIXEL = 12
"""Decoding holds three copies of a picture: as decoded, in sRGB, and upright."""
DRAFT_GAP = 1.5
"""Lanczos always gets at least this factor of the shrinking, as it aliases less than a decoder."""
DAMAGED = "it is cut short or damaged"


def read_image(
    source: ImageLike, max_side: int | None = None, admit: Callable[[Size], None] | None = None
) -> Image.Image:
    """Returns a new RGB or RGBA image without metadata, shrunk to fit `max_side`.

    `admit` gets the result's size before any pixel is decoded, and may raise to refuse it. The
    picture's orientation may still swap the two sides.
    """
    check_max_side(max_side)
    if isinstance(source, np.ndarray | torch.Tensor):
        source = _from_array(source)
    with opened_image(source) as stored:
        if not has_room(torch.device("cpu"), DECODING_BYTES_PER_PIXEL * area(stored.size)):
            raise unreadable(source, "there is not enough memory; save a smaller copy")
        size = within(stored.size, max_side)
        if admit:
            admit(size)
        if stored is source or size == stored.size:
            return shrink(as_shown(stored), max_side)
        # A JPEG can be decoded at 1/2, 1/4 or 1/8 of its size. Its edge may then fall inside a
        # pixel, so the resize takes the fractional box that `draft` returns.
        drafted = stored.draft(None, (round(DRAFT_GAP * size[0]), round(DRAFT_GAP * size[1])))
        if drafted is None:
            return shrink(as_shown(stored), max_side)
        return as_shown(stored, lambda rgb: _resize(rgb, size, drafted[1]))


def shrink(image: Image.Image, max_side: int | None) -> Image.Image:
    size = within(image.size, max_side)
    return image if size == image.size else _resize(image, size)


def _resize(
    image: Image.Image, size: Size, box: tuple[float, float, float, float] | None = None
) -> Image.Image:
    return image.resize(size, Image.Resampling.LANCZOS, box, reducing_gap=3)


def check_max_side(max_side: int | None) -> None:
    if max_side is not None and (not isinstance(max_side, int | np.integer) or max_side < 1):
        raise StyleForgeError(f"max_side must be a whole number above 0, not {max_side!r}.")


def area(size: Size) -> int:
    return size[0] * size[1]


def peek(path: Path) -> Image.Image | None:
    """Reads only a file's header, for its `format` and `size`. Returns None if that fails."""
    if not path.is_file():  # A pipe can be read only once.
        return None
    with contextlib.suppress(StyleForgeError), opened_image(path) as stored:
        return stored
    return None


def is_animated(path: Path) -> bool:
    with contextlib.suppress(StyleForgeError):
        if path.is_file():  # A pipe can be read only once.
            with opened_image(path) as stored:
                return stored.format in ANIMATED and getattr(stored, "is_animated", False)
    return False


def name_of(source: object) -> str:
    """Returns the name by which a message refers to a picture."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return Path(name).name or str(name) if isinstance(name, str | os.PathLike) else "the picture"


def find_files(folder: Path) -> list[Path]:
    """Returns the files under `folder` in sorted order, without the hidden ones."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def find_images(folder: Path) -> list[Path]:
    """Returns those of `find_files` that have a picture's suffix."""
    return [path for path in find_files(folder) if path.suffix.lower() in SUFFIXES]


def within(size: Size, max_side: int | None) -> Size:
    if max_side is None or max(size) <= max_side:
        return size
    width, height = (max(1, round(side * max_side / max(size))) for side in size)
    return width, height


def _from_array(array: np.ndarray | torch.Tensor) -> Image.Image:
    is_tensor = isinstance(array, torch.Tensor)
    is_bytes = array.dtype == (torch.uint8 if is_tensor else np.uint8)
    if not is_bytes or array.ndim < 2 or tuple(array.shape[2:]) not in ((), (3,), (4,)):
        raise StyleForgeError(
            "An array must be uint8 (H, W), (H, W, 3) or (H, W, 4), "
            f"not {array.dtype} {tuple(array.shape)}."
        )
    return Image.fromarray(array.cpu().numpy() if isinstance(array, torch.Tensor) else array)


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
    with _translate_errors(source), limits.our_pixel_limit(), contextlib.ExitStack() as stack:
        if isinstance(source, Image.Image):
            image = source
        elif (length := _length(source)) == 0:
            raise unreadable(source, "it is empty")
        elif length and length > limits.MAX_BYTES:
            raise unreadable(source, limits.TOO_MANY_BYTES)
        else:
            image = stack.enter_context(Image.open(source, formats=FORMATS))
            if image.format == "HEIF" and image.fp and _is_cut_short(image.fp):
                raise EOFError
        if 0 in image.size:
            raise StyleForgeError("The picture has no pixels.")
        if area(image.size) > limits.max_pixels:
            raise unreadable(source, limits.too_many_pixels())
        yield image


@contextlib.contextmanager
def _translate_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise unreadable(source, "it is not a picture in a known format") from None
    except Image.DecompressionBombError:
        raise unreadable(source, limits.too_many_pixels()) from None
    # Decoders raise these.
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise unreadable(source, cause(error)) from None
        raise unreadable(source, DAMAGED) from None


def unreadable(source: Source, why: str) -> StyleForgeError:
    return StyleForgeError(f"Cannot read {name_of(source)}: {why}.")


def _length(source: str | os.PathLike[str] | IO[bytes]) -> int | None:
    """Returns the source's length in bytes, or None for a pipe and the like."""
    if isinstance(source, str | os.PathLike):
        return Path(source).stat().st_size if Path(source).is_file() else None
    try:
        source.seek(0, os.SEEK_END)  # Pillow rewinds the file.
        return source.tell()
    except (AttributeError, OSError):
        return None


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


@functools.cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()
