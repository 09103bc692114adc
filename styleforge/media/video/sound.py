"""Carries the sound of one file into another, in step with the pictures."""

import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias

import av
from av.container import InputContainer, OutputContainer

from styleforge.media.video.container import fraction, start_of, translate_errors
from styleforge.media.video.formats import Format

Packet: TypeAlias = "av.Packet[Any]"

RATE, BITS_PER_CHANNEL = 48_000, 96_000
LAYOUTS = {1: "mono", 6: "5.1"}
"""The layouts by their number of channels. Any other number is mixed to stereo."""
MIN_MP3_RATE = 16_000
"""MP4 cannot hold MP3 at a lower sample rate."""
PRE_ROLL = Fraction(1, 20)
"""The seconds before the start that a decoder may need. Anything earlier has been trimmed away."""


class Sound:
    """Adds a track to `output` for each sound track of `source`, and demuxes `source` itself."""

    def __init__(
        self,
        path: Path,
        source: InputContainer,
        output: OutputContainer,
        format: Format,
        warnings: list[str],
    ) -> None:
        self._output, self._time, self._warnings = output, -math.inf, warnings
        self._tracks: dict[int, _Track] = {}
        for stream in source.streams.audio:
            if stream.codec_context is None or not stream.codec_context.channels:
                warnings.append(f"Leaving out a sound track of {path.name} in an unknown format.")
            elif _can_copy(stream, format):
                self._tracks[stream.index] = _Copied(stream, output)
            else:
                self._tracks[stream.index] = _Encoded(stream, output, format.audio)
        self._packets = self._read(path, source)

    def write_until(self, time: Fraction | float) -> None:
        """Writes the sound up to `time`. The muxer buffers each picture until it has its sound."""
        while self._time < time and (packet := next(self._packets, None)) is not None:
            self._time = float((packet.dts or 0) * fraction(packet.time_base))
            self._output.mux(packet)

    def _read(self, path: Path, source: InputContainer) -> Iterator[Packet]:
        start = start_of(source)
        with translate_errors(path):
            for packet in source.demux(audio=tuple(range(len(source.streams.audio)))):
                if (
                    packet.size
                    and packet.stream
                    and (track := self._tracks.get(packet.stream.index))
                ):
                    yield from track.take(packet, start)
            for track in self._tracks.values():
                yield from track.convert(None)
        if any(track.is_damaged for track in self._tracks.values()):
            self._warnings.append(f"Some of the sound of {path.name} is damaged, and is left out.")


class _Track:
    def __init__(self, stream: av.AudioStream, target: av.AudioStream) -> None:
        """Copies the disposition and the language, by which a player chooses a track."""
        self._target, target.disposition = target, stream.disposition
        if stream.language:
            target.metadata["language"] = stream.language
        self.is_damaged, self._tick = False, fraction(stream.time_base)
        self._last: tuple[int, int] | None = None
        """The start and the end of the last packet."""

    def take(self, packet: Packet, start: Fraction) -> Iterator[Packet]:
        """Retimes a packet from `start`, and yields the packets to write for it.

        Where the clock jumps back, as in joined recordings, the packet follows the previous one.
        """
        time = None if packet.pts is None else packet.pts - round(start / self._tick)
        if time is None or (self._last and time <= self._last[0]):
            time = self._last[1] if self._last else 0
        packet.pts = packet.dts = time
        self._last = time, time + (packet.duration or 1)
        if self._last[1] * self._tick > -PRE_ROLL:
            yield from self.convert(packet)

    def convert(self, packet: "Packet | None") -> Iterator[Packet]:
        """Yields the output's packets for one of the source's. None flushes the track."""
        raise NotImplementedError


class _Copied(_Track):
    def __init__(self, stream: av.AudioStream, output: OutputContainer) -> None:
        super().__init__(stream, output.add_stream_from_template(stream))

    def convert(self, packet: "Packet | None") -> Iterator[Packet]:
        if packet is not None:
            packet.stream = self._target
            yield packet


class _Encoded(_Track):
    def __init__(self, stream: av.AudioStream, output: OutputContainer, codec: str) -> None:
        self._layout = LAYOUTS.get(stream.codec_context.channels, "stereo")
        target = output.add_stream(codec, RATE, layout=self._layout)
        assert isinstance(target, av.AudioStream)
        target.codec_context.bit_rate = BITS_PER_CHANNEL * target.codec_context.channels
        super().__init__(stream, target)
        self._source = stream
        self._form: tuple[str, str, int] | None = None
        self._resampler: av.AudioResampler | None = None

    def convert(self, packet: "Packet | None") -> Iterator[Packet]:
        try:
            frames = self._source.decode(packet)
        except av.FFmpegError:  # A player skips the damage too.
            self.is_damaged, frames = True, []
        for frame in frames:
            # A broadcast changes from stereo to 5.1 and back.
            if (form := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._form:
                yield from self._encode(None)
                self._form, self._resampler = form, av.AudioResampler("fltp", self._layout, RATE)
            yield from self._encode(frame)
        if packet is None:
            yield from self._encode(None)
            yield from self._target.encode(None)

    def _encode(self, frame: av.AudioFrame | None) -> Iterator[Packet]:
        for each in self._resampler.resample(frame) if self._resampler else []:
            if each.pts is not None:  # A resampler with nothing to do keeps the source's time base.
                each.pts = round(each.pts * fraction(each.time_base or self._tick) * RATE)
            each.time_base = Fraction(1, RATE)
            yield from self._target.encode(each)


def _can_copy(stream: av.AudioStream, format: Format) -> bool:
    codec, name = stream.codec_context, stream.codec_context.codec.canonical_name
    # AAC without extradata is a broadcast's, whose channels may change.
    if name == "aac" and not codec.extradata:
        return False
    return name in format.copied_audio and (name != "mp3" or codec.sample_rate >= MIN_MP3_RATE)
