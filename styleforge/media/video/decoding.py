"""Decodes a video stream into FFmpeg's frames, and notes what it has to leave out."""

import itertools
import struct
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from styleforge.media import limits
from styleforge.media.colour import UNSPECIFIED
from styleforge.media.headers import DAMAGED
from styleforge.media.opening import unreadable
from styleforge.media.video.container import fraction
from styleforge.runtime.threads import cores

MAX_SHORTFALL = 0.25
"""The seconds by which an intact file may end before the time that it states."""
MAX_THREADS = 4
"""Decoding is far cheaper than encoding, which needs the other cores."""
_WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
"""FFmpeg's own decoders for these ignore the alpha plane."""
_COLOUR_TAGS = ("colorspace", "color_primaries", "color_trc")
_WITHOUT_PTS = ("avi", "asf")
"""These containers state only when to decode a frame, and FFmpeg guesses wrongly with B-frames."""


class Decoded(NamedTuple):
    frame: av.VideoFrame
    pts: int | None
    pixel_aspect: Fraction


def main_stream(path: Path, container: InputContainer) -> av.VideoStream:
    """Returns the video stream that a player shows, which a cover picture is not."""
    flags = av.stream.Disposition
    streams = [s for s in container.streams.video if not s.disposition & flags.attached_pic]
    stream = max(streams, key=lambda each: bool(each.disposition & flags.default), default=None)
    if stream is None or stream.codec_context is None:
        raise unreadable(path, "it has no pictures in a known format")
    return stream


def decode(
    path: Path, container: InputContainer, stream: av.VideoStream, warnings: list[str]
) -> Generator[Decoded, None, None]:
    """Yields the frames in the order in which they are shown, with what the container adds."""
    # The container's colour tags must be read first, since decoding overwrites them.
    colours = {name: getattr(stream.codec_context, name) for name in _COLOUR_TAGS}
    # PyAV tells the container's crop, such as QuickTime's clean aperture, from version 19 on.
    crop = getattr(stream.codec_context, "coded_side_data", {}).get("frame_cropping")
    decoder, delay, first_aspect = _decoder(stream), None, None
    for frame, first_dts in _frames(path, _packets(path, container, stream), decoder, warnings):
        for name, stated in colours.items():
            if getattr(frame, name) == UNSPECIFIED:
                setattr(frame, name, stated)
        if crop:
            _crop(frame, struct.unpack("<4I", crop))
        pts = frame.pts
        if container.format.name in _WITHOUT_PTS:
            # A frame has the DTS of the packet that released it, which is a fixed delay too late.
            if delay is None:
                delay = max((frame.dts or 0) - max(first_dts, stream.start_time or 0), 0)
            pts = None if frame.dts is None else frame.dts - delay
        # The container's pixel aspect outranks the codec's, until the codec's changes mid-stream.
        aspect = fraction(decoder.sample_aspect_ratio)
        first_aspect = aspect if first_aspect is None else first_aspect
        has_changed = aspect != first_aspect
        yield Decoded(frame, pts, aspect if has_changed else fraction(stream.sample_aspect_ratio))


def _frames(
    path: Path, packets: Iterator[Any], decoder: av.VideoCodecContext, warnings: list[str]
) -> Iterator[tuple[av.VideoFrame, int]]:
    """Yields each frame that can be decoded, with the DTS of the stream's first keyframe."""
    is_damaged, first_dts = False, None
    for packet in itertools.chain(packets, [None]):
        if first_dts is None and packet and packet.is_keyframe:
            first_dts = packet.dts
        try:
            for frame in decoder.decode(packet):
                is_damaged |= frame.is_corrupt
                yield frame, first_dts or 0
        except av.InvalidDataError:  # A player skips the damage too.
            is_damaged = True
    if is_damaged:
        warnings.append(f"Some frames of {path.name} are damaged, and are left out or patched.")


def _crop(frame: Any, margins: tuple[int, ...]) -> None:
    top, bottom, left, right = margins
    if top + bottom < frame.height and left + right < frame.width:
        frame.crop_top, frame.crop_bottom, frame.crop_left, frame.crop_right = margins
        frame.apply_cropping(unaligned=True)


def _decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    decoder = own = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and (name := _WITH_ALPHA.get(own.codec.canonical_name)):
        created = av.CodecContext.create(name, "r")
        assert isinstance(created, av.VideoCodecContext)
        decoder = created
    # Later frames may be larger than the header says.
    decoder.options = {"max_pixels": str(limits.max_pixels)}
    decoder.thread_type, decoder.thread_count = "AUTO", min(MAX_THREADS, cores())
    return decoder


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
