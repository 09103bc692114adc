"""How large a picture may be."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

from PIL import Image

MAX_PIXELS = 210_000_000
"""Just over the largest phone cameras."""
MAX_BYTES = 200 * 2**20

TOO_MANY_BYTES = f"it is larger than {MAX_BYTES // 2**20} MB; save a smaller copy, or a JPEG"

_lock = threading.Lock()
_readers = 0
_pillows_limit: int | None = None
max_pixels = MAX_PIXELS


def set_max_pixels(pixels: int) -> None:
    """For the whole process: a public server takes less."""
    global max_pixels
    max_pixels = pixels
    # Between its limit and twice that Pillow only warns, of a picture that we are about to refuse.
    warnings.filterwarnings("ignore", f".* limit of {pixels} ", Image.DecompressionBombWarning)


def too_many_pixels() -> str:
    return f"it has more than {max_pixels // 10**6} megapixels; save a smaller copy"


@contextlib.contextmanager
def our_pixel_limit() -> Iterator[None]:
    """Pillow's own is lower, and global: it is the program's again once no thread is reading."""
    global _readers, _pillows_limit
    with _lock:
        if _readers == 0:
            _pillows_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, max_pixels
        _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if _readers == 0:
                Image.MAX_IMAGE_PIXELS = _pillows_limit


set_max_pixels(MAX_PIXELS)
