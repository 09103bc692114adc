"""The sound of one file, carried into another in step with the pictures."""

import logging
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from styleforge.media.video.container import explained, fraction, start_of
from styleforge.media.video.formats import Format

log = logging.getLogger(__name__)

RATE, BITS_PER_CHANNEL = 48_000, 96_000
LAYOUTS = {1: "mono", 6: "5.1"}
"""By the number of channels. Any other is mixed to stereo."""


class Sound:
    """Adds a track to `output` for each of `source`'s, which it reads by itself."""

    def __init__(
        self, path: Path, source: InputContainer, output: OutputContainer, format: Format
    ) -> None:
        self._output, self._time = output, -math.inf
        self._copied: dict[int, av.AudioStream] = {}
        self._encoded: dict[int, av.AudioStream] = {}
        for track in source.streams.audio:
            if (decoder := track.codec_context) is None or not decoder.channels:
                log.warning("Leaving out a sound track of %s in an unknown format.", path.name)
            elif decoder.codec.canonical_name in format.copied_audio:
                self._copied[track.index] = output.add_stream_from_template(track)
            else:
                layout = LAYOUTS.get(decoder.channels, "stereo")
                stream = output.add_stream(format.audio, RATE, layout=layout)
                assert isinstance(stream, av.AudioStream)
                stream.codec_context.bit_rate = BITS_PER_CHANNEL * stream.codec_context.channels
                self._encoded[track.index] = stream
        self._packets = self._read(path, source)

    def write_until(self, time: Fraction | float) -> None:
        """The muxer holds on to each picture until it has the sound that goes with it."""
        while self._time < time and (packet := next(self._packets, None)) is not None:
            self._time = float((packet.dts or 0) * fraction(packet.time_base))
            self._output.mux(packet)

    def _read(self, path: Path, source: InputContainer) -> Iterator["av.Packet[Any]"]:
        start = start_of(source)
        with explained(path):
            for packet in source.demux(audio=tuple(range(len(source.streams.audio)))):
                assert packet.stream is not None
                index = packet.stream.index
                if packet.pts is not None and packet.dts is not None and packet.time_base:
                    offset = round(start / fraction(packet.time_base))
                    packet.pts, packet.dts = packet.pts - offset, packet.dts - offset
                if index in self._encoded:
                    for frame in packet.decode():
                        yield from self._encoded[index].encode(frame)
                elif index in self._copied and packet.size:
                    packet.stream = self._copied[index]
                    yield packet
            for stream in self._encoded.values():
                yield from stream.encode(None)
