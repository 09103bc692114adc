"""Opens a video file with FFmpeg, or says why it cannot be read."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from styleforge.files import cause
from styleforge.media.headers import DAMAGED
from styleforge.media.opening import NO_MEMORY, unreadable

_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg"
"""FFmpeg has more demuxers, but those for playlists would open other files and hosts."""
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
"""Without this option, a title that is not UTF-8 is an error. PyAV 19 and later do not need it."""


@contextlib.contextmanager
def opened(path: Path, demuxers: str = _DEMUXERS) -> Iterator[InputContainer]:
    # An APNG's frame of no duration lasts a tenth of a second, as in a browser.
    options = {"format_whitelist": demuxers, "default_fps": "10"}
    with contextlib.ExitStack() as stack:
        with translate_errors(path):
            if path.stat().st_size == 0 or not path.is_file():
                raise unreadable(path, "it is empty" if path.is_file() else "it is not a file")
            try:
                container = av.open(url(path), options=options, **_LENIENT)
            except (ValueError, EOFError):
                raise unreadable(
                    path, "it is cut short, or not a video in a known format"
                ) from None
        yield stack.enter_context(container)


@contextlib.contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unreadable(path, cause(error)) from None
    except MemoryError:
        raise unreadable(path, NO_MEMORY) from None
    except av.FFmpegError:
        raise unreadable(path, DAMAGED) from None


def url(path: Path) -> str:
    """Returns a `file:` URL, so that FFmpeg takes no part of a name for a protocol."""
    return f"file:{path.absolute()}"


def fraction(ratio: Any) -> Fraction:
    """Converts a ratio of PyAV's, whose type differs between versions. An unset one gives 0."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


def start_of(container: InputContainer) -> Fraction:
    """Returns the file's start time in seconds, since a broadcast's clock may begin anywhere.

    A negative start is an encoder's pre-roll. It gives 0, so that those times stay negative.
    """
    return Fraction(max(container.start_time or 0, 0), av.time_base)
