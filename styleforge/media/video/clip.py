"""The types for a clip that is being read, and the test of whether a file is a video."""

import contextlib
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Protocol

import torch

from styleforge.media.picture import Picture

SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .mts .m2ts .mpg .mpeg .3gp .wmv .flv .ogv .vob".split()  # noqa: SIM905
)
_SIGNATURES = re.compile(
    rb"""....ftyp(iso|mp4|qt|avc|M4V) | \x1a\x45\xdf\xa3  # MP4 and MOV; Matroska
       | RIFF....AVI | FLV\x01 | \x00\x00\x01\xba         # AVI; FLV; MPEG-PS
       | \x30\x26\xb2\x75                                 # ASF and WMV
       | (\x47.{187}){5}                                  # MPEG-TS, named like TypeScript""",
    re.VERBOSE | re.DOTALL,
)
_HEAD_BYTES = 1024


class Staged(Protocol):
    """A frame on its way to a device, where it becomes upright 8-bit RGB of the clip's size."""

    def to(self, device: torch.device) -> Picture: ...


class Frame(NamedTuple):
    stage: Callable[[torch.device], Staged]
    """Does the host's share of bringing the frame to a device. Any thread may call it."""
    time: Fraction
    duration: Fraction
    """The time and the duration are in seconds."""


class Clip(NamedTuple):
    frames: Iterator[Frame]
    """There is at least one frame, and the frames' times rise."""
    size: tuple[int, int]
    """The frames' width and height before any rotation, which may swap the two."""
    seconds: float | None
    """The clip's length, if the file states it."""
    rate: Fraction
    """The approximate number of frames a second."""
    tick: Fraction
    """The unit of the file's times."""
    sound: Path | None
    """The clip's own file if it has sound, or else None."""
    credits: dict[str, str]
    """Its author, copyright, description and date, as FFmpeg's tags."""
    warnings: list[str]
    """A sentence for each kind of loss. Reading and writing the clip add to them."""


def is_video(path: Path) -> bool:
    """Judges by the suffix first, so that a damaged video is reported, and then by content."""
    if path.suffix.lower() in SUFFIXES:
        return True
    with contextlib.suppress(OSError):
        if path.is_file():  # A pipe can be read only once.
            with path.open("rb") as file:
                return _SIGNATURES.match(file.read(_HEAD_BYTES)) is not None
    return False
