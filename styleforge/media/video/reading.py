"""Reads any video or animation as upright 8-bit frames with their times, or says why it cannot."""

import contextlib
import functools
import itertools
import logging
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Colorspace, Interpolation
from PIL import Image

from styleforge.media import limits
from styleforge.media.pixels import on_white
from styleforge.media.reading import (
    DAMAGED,
    Size,
    is_animated,
    opened_image,
    peek,
    shrink,
    unreadable,
    within,
)
from styleforge.media.video import hdr
from styleforge.media.video.clip import Clip, Frame
from styleforge.media.video.container import fraction, opened, start_of, translate_errors
from styleforge.media.viewing import as_shown

log = logging.getLogger(__name__)

USUAL_RATE = Fraction(25)
FINEST_TICK = Fraction(1, 90_000)
UNSPECIFIED = 2
HD_WIDTH = 1280
"""From this width on, players take unlabelled colours for BT.709."""
RESAMPLING = Interpolation.BICUBIC | 0x40000 | 0x2000
"""The two numbers are ACCURATE_RND and FULL_CHR_H_INT, which PyAV 17 has no names for. Without them
the picture comes out dark."""
MAX_SHORTFALL = 0.25
"""The seconds by which an intact file may end before the time that it states."""

_ORIENTATIONS = {
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
}
"""The keys are the signs of the top left 2×2 entries of a display matrix."""


@contextlib.contextmanager
def open_clip(path: Path, max_side: int | None = None) -> Iterator[Clip]:
    """Opens a video or an animation. Frames whose longer side is over `max_side` are shrunk."""
    if is_animated(path):
        with contextlib.closing(_animation(path, max_side)) as frames:
            yield Clip(frames, None, USUAL_RATE, Fraction(1, 1000), None)
        return
    if peek(path):
        raise unreadable(path, "it is a still picture, not a video")
    with opened(path) as container:
        is_cover = av.stream.Disposition.attached_pic
        stream = next((s for s in container.streams.video if not s.disposition & is_cover), None)
        if stream is None or stream.codec_context is None:
            raise unreadable(path, "it has no pictures in a known format")
        if stream.codec_context.width * stream.codec_context.height > limits.max_pixels:
            raise unreadable(path, limits.too_many_pixels())
        # Later frames may be larger than the header says.
        stream.codec_context.options = {"max_pixels": str(limits.max_pixels)}
        stream.codec_context.thread_type = "AUTO"
        rate = fraction(stream.guessed_rate) or USUAL_RATE
        tick = max(fraction(stream.time_base), FINEST_TICK)
        with contextlib.closing(_frames(path, container, stream, rate, tick, max_side)) as frames:
            seconds = container.duration / av.time_base if container.duration else None
            yield Clip(frames, seconds, rate, tick, path if container.streams.audio else None)


def _animation(path: Path, max_side: int | None) -> Generator[Frame, None, None]:
    time = Fraction(0)
    with opened_image(path) as stored:
        for index in range(getattr(stored, "n_frames", 1)):
            stored.seek(index)
            picture = shrink(on_white(as_shown(stored)), max_side)
            ms = round(stored.info.get("duration") or 0)
            duration = Fraction(ms if ms > 10 else 100, 1000)  # Browsers use this rule too.
            yield Frame(picture.copy, time, duration)
            time += duration


def _frames(
    path: Path,
    container: InputContainer,
    stream: av.VideoStream,
    rate: Fraction,
    tick: Fraction,
    max_side: int | None,
) -> Generator[Frame, None, None]:
    start, unit, last = start_of(container), fraction(stream.time_base), None
    with translate_errors(path):
        for frame in _decoded(path, container, stream):
            if last is None:
                orientation = _orientation(frame)
                size = within(_square_pixels(frame, stream), max_side)
            time = None if frame.pts is None else round((frame.pts * unit - start) / tick) * tick
            if time is None or (last and time <= last.time):
                time = last.time + last.duration if last else Fraction(0)
            duration = max(round((frame.duration * unit or 1 / rate) / tick), 1) * tick
            last = Frame(functools.partial(_picture, frame, size, orientation), time, duration)
            yield last
    if last is None:
        raise unreadable(path, DAMAGED)


def _decoded(
    path: Path, container: InputContainer, stream: av.VideoStream
) -> Iterator[av.VideoFrame]:
    is_damaged = False
    for packet in itertools.chain(_packets(path, container, stream), [None]):
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:  # A player skips the damage too.
            is_damaged = True
    if is_damaged:
        log.warning("Some frames of %s are damaged, and are left out.", path.name)


def _packets(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[Any]:
    """Yields the stream's packets, and raises if they end before the file's stated duration.

    FFmpeg itself reports nothing when a file is cut short.
    """
    end = 0.0
    for packet in container.demux():
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((stamp + 2 * (packet.duration or 0)) * fraction(packet.time_base)))
        if packet.stream is stream and packet.size:  # Theora's empty packets repeat a frame.
            yield packet
    is_stated = container.format.name.startswith(("mov", "matroska"))
    if is_stated and end + MAX_SHORTFALL < (container.duration or 0) / av.time_base:
        raise unreadable(path, DAMAGED)


def _orientation(frame: av.VideoFrame) -> Image.Transpose | None:
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return None
    a, b, _, c, d = np.sign(np.frombuffer(bytes(matrix), np.int32)[:5]).tolist()
    return _ORIENTATIONS.get((a, b, c, d))


def _square_pixels(frame: av.VideoFrame, stream: av.VideoStream) -> Size:
    return max(round(frame.width * (fraction(stream.sample_aspect_ratio) or 1)), 1), frame.height


def _picture(frame: av.VideoFrame, size: Size, orientation: Image.Transpose | None) -> Image.Image:
    if frame.colorspace == UNSPECIFIED and frame.width >= HD_WIDTH:
        frame.colorspace = Colorspace.ITU709
    has_alpha = any(component.is_alpha for component in frame.format.components)
    mode, format = ("RGBA", "rgba") if has_alpha else ("RGB", "rgb24")
    plane = frame.reformat(*size, format, interpolation=RESAMPLING, threads=1).planes[0]
    picture = on_white(Image.frombytes(mode, size, memoryview(plane), "raw", mode, plane.line_size))
    if frame.color_trc in (hdr.PQ, hdr.HLG):
        picture = picture.filter(hdr.tone_map(frame.color_trc))
    return picture if orientation is None else picture.transpose(orientation)
