"""Tells a JPEG that lacks only its end marker from one that lacks picture data."""

import re
from collections.abc import Iterator

END = b"\xff\xd9"
_PADDINGS = bytes(16), b"\xfe\xd5" * 8
"""libjpeg reads a few bytes past the last block. These hold no marker, and decode differently."""
_RESTART_INTERVAL = b"\xff\xdd\0\4"


def padded_copies(data: bytes, is_progressive: bool) -> Iterator[bytes]:
    """Yields two copies that decode, and to the same picture, only if no picture data is missing.

    Given an end marker, libjpeg fills in whatever is missing. So a baseline JPEG gets none. A
    progressive one needs it, and is refused if a missing scan or restart interval could go unseen.
    """
    if is_progressive and (_RESTART_INTERVAL in data or not _has_every_scan(data)):
        raise EOFError
    data = data.removesuffix(b"\xff")  # This is the first half of the marker.
    for padding in _PADDINGS:
        yield data + padding + (END if is_progressive else b"")


def _has_every_scan(data: bytes) -> bool:
    """Says whether the scans' headers promise the last bit of each component's 64 coefficients."""
    frame = data[data.rfind(b"\xff\xc2") :]
    complete = 0
    for scan in re.finditer(rb"\xff\xda\0.([\1-\4])", frame, re.DOTALL):
        components = scan[1][0]
        first, last, bits = frame[scan.end(1) + 2 * components :][:3].ljust(3, b"\1")
        complete += components * (last - first + 1) * (bits % 16 == 0)
    return complete >= 64 * frame[9]
