"""A moving picture as it is read, and which files hold one."""

import contextlib
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from PIL import Image

SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .mts .m2ts .mpg .mpeg .3gp .wmv .flv .ogv .vob".split()  # noqa: SIM905
)
_SIGNATURES = re.compile(
    rb"""....ftyp(iso|mp4|qt|avc|M4V) | \x1a\x45\xdf\xa3  # MP4 and MOV; Matroska
       | RIFF....AVI | FLV\x01 | \x00\x00\x01\xba         # AVI; FLV; MPEG-PS
       | (\x47.{187}){5}                                  # MPEG-TS, named like TypeScript""",
    re.VERBOSE | re.DOTALL,
)
_HEAD_BYTES = 1024


class Frame(NamedTuple):
    picture: Callable[[], Image.Image]
    """Upright 8-bit RGB, of one size throughout a clip. Any thread may call it."""
    time: Fraction
    duration: Fraction
    """Both in seconds."""


class Clip(NamedTuple):
    frames: Iterator[Frame]
    """At least one, with rising times."""
    seconds: float | None
    """If the file says."""
    rate: Fraction
    """Frames a second, roughly."""
    tick: Fraction
    """The unit of the file's times."""
    sound: Path | None
    """The file, if it has any."""


def is_video(path: Path) -> bool:
    """By its name, so that a damaged one is reported, or else by its content."""
    if path.suffix.lower() in SUFFIXES:
        return True
    with contextlib.suppress(OSError):
        if path.is_file():  # a pipe reads only once
            with path.open("rb") as file:
                return _SIGNATURES.match(file.read(_HEAD_BYTES)) is not None
    return False
