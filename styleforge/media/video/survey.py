"""Measures a clip's size and length before it is painted."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from styleforge.media.reading import Size, is_animated, opened_image
from styleforge.media.video.container import fraction, opened, start_of, translate_errors
from styleforge.media.video.reading import open_clip


class Survey(NamedTuple):
    size: Size
    frames: int
    seconds: float
    """The length is 0 for an animation, whose durations are known only as it is decoded."""


def survey_clip(path: Path) -> Survey:
    """Decodes one frame and counts the packets, because a file's header may be untrue."""
    with open_clip(path) as clip:
        size = next(clip.frames).picture().size
    if is_animated(path):
        with opened_image(path) as stored:
            return Survey(size, getattr(stored, "n_frames", 1), 0)
    frames, end = 0, Fraction(0)
    with opened(path) as container, translate_errors(path):
        for packet in container.demux():
            frames += packet.stream.type == "video" and packet.size > 0
            if packet.pts is not None:
                ticks = packet.pts + (packet.duration or 0)
                end = max(end, ticks * fraction(packet.time_base))
        return Survey(size, frames, float(end - start_of(container)))
