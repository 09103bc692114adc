"""The limits on a picture's size."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

from PIL import Image

MAX_PIXELS = 210_000_000
"""This is just over the resolution of the largest phone cameras."""
MAX_BYTES = 200 * 2**20

TOO_MANY_BYTES = f"it is larger than {MAX_BYTES // 2**20} MB; save a smaller copy, or a JPEG"

_lock = threading.Lock()
_readers = 0
_pillows_limit: int | None = None
max_pixels = MAX_PIXELS


def set_max_pixels(pixels: int) -> None:
    """Sets the limit for the whole process. A public server sets a lower one."""
    global max_pixels
    max_pixels = pixels
    # Pillow only warns between its limit and twice that, about a picture that we then refuse.
    warnings.filterwarnings("ignore", f".* limit of {pixels} ", Image.DecompressionBombWarning)


def too_many_pixels() -> str:
    return f"it has more than {max_pixels // 10**6} megapixels; save a smaller copy"


@contextlib.contextmanager
def our_pixel_limit() -> Iterator[None]:
    """Replaces Pillow's lower, global limit with ours, and restores it once no thread reads."""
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
