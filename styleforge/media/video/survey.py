"""Measures a clip's size and length before it is painted, and decodes one frame at most."""

import os
import struct
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from styleforge.media.opening import peek
from styleforge.media.reading import Size
from styleforge.media.video.container import fraction, opened, start_of, translate_errors
from styleforge.media.video.decoding import main_stream
from styleforge.media.video.reading import frame_seconds, open_clip


class Survey(NamedTuple):
    size: Size
    frames: int
    seconds: float


def survey_clip(path: Path) -> Survey:
    """Counts the packets, because a file's header may be untrue."""
    with open_clip(path) as clip:
        size = clip.size
    if header := peek(path):
        stated = _webp_durations(path) if header.format == "WEBP" else _packet_durations(path)
        return Survey(size, len(stated), float(sum(map(frame_seconds, stated))))
    frames, end, steps, last_dts = 0, Fraction(0), Fraction(0), None
    with opened(path) as container, translate_errors(path):
        stream = main_stream(path, container)
        for packet in container.demux():
            tick = fraction(packet.time_base)
            if packet.pts is not None:
                end = max(end, (packet.pts + (packet.duration or 0)) * tick)
            frames += packet.stream is stream and packet.size > 0
            if packet.stream is stream and packet.dts is not None:
                steps += 0 if last_dts is None else max(packet.dts - last_dts, 0) * tick
                last_dts = packet.dts
        # If the clock jumps back, as in joined recordings, the sum of its steps is the length.
        return Survey(size, frames, float(max(end - start_of(container), steps)))


def _packet_durations(animation: Path) -> list[float]:
    """Returns each frame's milliseconds. Pillow would tell them only as it decodes the frames."""
    with opened(animation, "gif,apng,mov") as container, translate_errors(animation):
        stream = max(container.streams.video, key=lambda each: each.frames)  # AVIF has a still too.
        packets = (packet for packet in container.demux(stream) if packet.size)
        return [float(1000 * (each.duration or 0) * fraction(each.time_base)) for each in packets]


def _webp_durations(animation: Path) -> list[float]:
    """Reads the frames' headers, since FFmpeg has no demuxer for an animated WebP."""
    durations: list[float] = []
    with translate_errors(animation), animation.open("rb") as file:
        file.seek(12)
        while len(head := file.read(24)) == 24:
            kind, size, milliseconds = struct.unpack("<4sI12x3sx", head)
            if kind == b"ANMF":
                durations.append(int.from_bytes(milliseconds, "little"))
            file.seek(size + size % 2 - 16, os.SEEK_CUR)
    return durations
