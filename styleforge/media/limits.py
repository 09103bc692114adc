"""The limits on a picture's size, and on what its decoder may take."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from types import ModuleType

from PIL import AvifImagePlugin, Image, PngImagePlugin

from styleforge.runtime.threads import cores

MAX_PIXELS = 210_000_000
"""This is just over the resolution of the largest phone cameras."""
MAX_BYTES = 200 * 2**20

TOO_MANY_BYTES = f"it is larger than {MAX_BYTES // 2**20} MB; save a smaller copy, or a JPEG"

_lock = threading.Lock()
_readers = 0
_pillows_own: dict[tuple[ModuleType, str], object] = {}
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
def applied_to_pillow() -> Iterator[None]:
    """Replaces Pillow's global limits with ours, and restores them once no thread reads."""
    global _readers
    ours = {
        (Image, "MAX_IMAGE_PIXELS"): max_pixels,
        # Photoshop's XMP can run to many megabytes. The limit on all the text together stays.
        (PngImagePlugin, "MAX_TEXT_CHUNK"): PngImagePlugin.MAX_TEXT_MEMORY,
        (AvifImagePlugin, "DEFAULT_MAX_THREADS"): cores(),
    }
    with _lock:
        if _readers == 0:
            for setting, value in ours.items():
                _pillows_own[setting] = getattr(*setting)
                setattr(*setting, value)
        _readers += 1
    try:
        yield
    finally:
        with _lock:
            _readers -= 1
            if _readers == 0:
                for setting, own in _pillows_own.items():
                    setattr(*setting, own)


set_max_pixels(MAX_PIXELS)
