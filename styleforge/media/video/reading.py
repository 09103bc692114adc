"""Reads any video or animation as upright 8-bit frames with their times, or says why it cannot."""

import contextlib
import functools
import itertools
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from styleforge.media import limits
from styleforge.media.headers import DAMAGED, stated_colours
from styleforge.media.opening import is_animated, opened_image, peek, unreadable
from styleforge.media.picture import Picture
from styleforge.media.pixels import on_white
from styleforge.media.reading import Size, area, check_room_to_decode, shrink, within
from styleforge.media.video.clip import Clip, Frame
from styleforge.media.video.container import fraction, opened, start_of, translate_errors
from styleforge.media.video.decoding import Decoded, decode, main_stream
from styleforge.media.video.pictures import Converter, square_pixels
from styleforge.media.viewing import as_shown, skip_poster

USUAL_RATE = Fraction(25)
FINEST_TICK = Fraction(1, 90_000)

_CREDITS = {
    "artist": ("artist", "author", "com.apple.quicktime.author"),
    "copyright": ("copyright", "com.apple.quicktime.copyright"),
    "description": ("description", "com.apple.quicktime.description"),
    # A MOV has only this tag for a description.
    "comment": ("description", "com.apple.quicktime.description"),
    "date": ("date", "com.apple.quicktime.creationdate"),
    "creation_time": ("creation_time",),
}
"""Maps each tag of the result to the source's tags that may supply it."""


@contextlib.contextmanager
def open_clip(path: Path, max_side: int | None = None) -> Iterator[Clip]:
    """Opens a video or an animation. Frames whose longer side is over `max_side` are shrunk."""
    if (header := peek(path)) and not is_animated(path):
        raise unreadable(path, "it is a still picture, not a video")
    if header:
        check_room_to_decode(path, header.size)
        with contextlib.closing(_animation(path, max_side)) as frames:
            size, tick = within(header.size, max_side), Fraction(1, 1000)
            yield Clip(frames, size, None, USUAL_RATE, tick, None, {}, [])
        return
    with opened(path) as container, _video(path, container, max_side) as clip:
        yield clip


def frame_seconds(milliseconds: float) -> Fraction:
    """Returns how long an animation shows a frame of this stated duration, by browsers' rule."""
    return Fraction(round(milliseconds) if round(milliseconds) > 10 else 100, 1000)


def _animation(path: Path, max_side: int | None) -> Generator[Frame, None, None]:
    time = Fraction(0)
    with opened_image(path) as stored:
        colours = stated_colours(stored)
        skip_poster(stored)
        for index in range(stored.tell(), getattr(stored, "n_frames", 1)):
            stored.seek(index)
            picture = shrink(on_white(as_shown(stored, colours)), max_side)
            duration = frame_seconds(stored.info.get("duration") or 0)
            yield Frame(functools.partial(Picture.of, picture), time, duration)
            time += duration


@contextlib.contextmanager
def _video(path: Path, container: InputContainer, max_side: int | None) -> Iterator[Clip]:
    stream, name = main_stream(path, container), path.name
    codec = stream.codec_context
    _admit(path, codec.width, codec.height, fraction(stream.sample_aspect_ratio))
    warnings = [f"Leaving out the subtitles of {name}."] if container.streams.subtitles else []
    rate = fraction(stream.guessed_rate) or USUAL_RATE
    tick = max(fraction(stream.time_base), FINEST_TICK)
    seconds = container.duration / av.time_base if container.duration else None
    sound = path if container.streams.audio else None
    with contextlib.closing(decode(path, container, stream, warnings)) as decoded:
        with translate_errors(path):
            if (first := next(decoded, None)) is None:
                raise unreadable(path, DAMAGED)
        shown = _admit(path, first.frame.width, first.frame.height, first.pixel_aspect)
        convert = Converter(path, first.frame, size := within(shown, max_side))
        frames = _timed(path, stream, itertools.chain([first], decoded), convert, rate, tick)
        yield Clip(frames, size, seconds, rate, tick, sound, _credits(container), warnings)


def _admit(path: Path, width: int, height: int, pixel_aspect: Fraction) -> Size:
    """Returns a frame's size as it is shown. Both that and its stored size must be in limits."""
    shown = square_pixels(width, height, pixel_aspect)
    if max(area(shown), width * height) > limits.max_pixels:
        raise unreadable(path, limits.too_many_pixels())
    return shown


def _timed(
    path: Path,
    stream: av.VideoStream,
    decoded: Iterator[Decoded],
    convert: Converter,
    rate: Fraction,
    tick: Fraction,
) -> Iterator[Frame]:
    assert isinstance(stream.container, InputContainer)
    start, unit, last = start_of(stream.container), fraction(stream.time_base), None
    with translate_errors(path):
        for frame, pts, pixel_aspect in decoded:
            time = None if pts is None else round((pts * unit - start) / tick) * tick
            if time is None or (last and time <= last.time):
                time = last.time + last.duration if last else Fraction(0)
            duration = max(round((frame.duration * unit or 1 / rate) / tick), 1) * tick
            shown = square_pixels(frame.width, frame.height, pixel_aspect)
            yield (last := Frame(functools.partial(convert, frame, shown), time, duration))


def _credits(container: InputContainer) -> dict[str, str]:
    # PyAV may keep bytes that are not UTF-8 as surrogates, which it cannot write.
    tags = {k.lower(): v.encode(errors="replace").decode() for k, v in container.metadata.items()}
    return {ours: tags[key] for ours, keys in _CREDITS.items() for key in keys if key in tags}
