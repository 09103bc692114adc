"""Opening a video file with FFmpeg, and saying why it cannot be read."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from styleforge.files import cause
from styleforge.media.reading import DAMAGED, unreadable

_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg"
"""FFmpeg knows more, among them playlists, which would have it open other files and hosts."""
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
"""Or a title that is not UTF-8 would be an error. Later versions need no telling."""


@contextlib.contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with contextlib.ExitStack() as stack:
        with explained(path):
            if path.stat().st_size == 0 or not path.is_file():
                raise unreadable(path, "it is empty" if path.is_file() else "it is not a file")
            try:
                container = av.open(url(path), options={"format_whitelist": _DEMUXERS}, **_LENIENT)
            except (ValueError, EOFError):
                raise unreadable(
                    path, "it is cut short, or not a video in a known format"
                ) from None
        yield stack.enter_context(container)


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unreadable(path, cause(error)) from None
    except av.FFmpegError:
        raise unreadable(path, DAMAGED) from None


def url(path: Path) -> str:
    """So that no name is taken for a protocol."""
    return f"file:{path.absolute()}"


def fraction(ratio: Any) -> Fraction:
    """PyAV's ratios are of another type in each version. One that is not set gives 0."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


def start_of(container: InputContainer) -> Fraction:
    """A broadcast's clock begins anywhere. Less than 0 is an encoder's run-up, and stays so."""
    return Fraction(max(container.start_time or 0, 0), av.time_base)
