"""Saves frames as a video, with the timing and the sound of the clip that they came from."""

import contextlib
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc

from styleforge.errors import StyleForgeError
from styleforge.files import atomic_path
from styleforge.media import transfers
from styleforge.media.metadata import SOFTWARE
from styleforge.media.picture import Picture
from styleforge.media.video.clip import Clip
from styleforge.media.video.container import opened, url
from styleforge.media.video.formats import Format, format_of
from styleforge.media.video.sound import Sound
from styleforge.media.video.yuv import to_yuv420
from styleforge.runtime.threads import quota

PIXEL_FORMAT = "yuv420p"


def start_frame(picture: Picture) -> transfers.Pending[av.VideoFrame]:
    """Converts a picture, on its own device, to the frame that a `Writer` takes."""
    planes = transfers.download(to_yuv420(picture.rgb))

    def finish() -> av.VideoFrame:
        array = planes().numpy()
        # PyAV 17 can share the memory only if the frame's height is a multiple of four.
        make = av.VideoFrame.from_ndarray if len(array) % 6 else av.VideoFrame.from_numpy_buffer
        frame = make(array, PIXEL_FORMAT)
        frame.colorspace, frame.color_range = Colorspace.ITU709, ColorRange.MPEG
        return frame

    return finish


class Writer:
    """Encodes frames, and interleaves the sound with them. `writing` creates one."""

    def __init__(self, output: OutputContainer, format: Format, clip: Clip) -> None:
        self._output, self._tick = output, clip.tick
        self._durations: dict[int | None, int] = {}
        stream = output.add_stream(format.video, clip.rate, dict(format.video_options))
        assert isinstance(stream, av.VideoStream)
        self._stream, codec = stream, stream.codec_context
        stream.time_base = codec.time_base = clip.tick
        stream.metadata["encoder"] = SOFTWARE
        codec.pix_fmt, codec.thread_type, codec.thread_count = PIXEL_FORMAT, "AUTO", quota() or 0
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        self.sound: Sound | None = None
        self._failure: BaseException | None = None

    def write(self, frame: av.VideoFrame, time: Fraction, duration: Fraction) -> None:
        """Fails for good once it has failed, since FFmpeg would crash on a further packet."""
        if self._failure:
            raise self._failure
        if not (codec := self._stream.codec_context).is_open:
            codec.width, codec.height = frame.width, frame.height
        frame.pts, frame.time_base = round(time / self._tick), self._tick
        self._durations[frame.pts] = round(duration / self._tick)
        try:
            self._encode(frame)
        except BaseException as error:
            self._failure = error
            raise

    def finish(self) -> None:
        self._encode(None)
        if self.sound:
            self.sound.write_until(math.inf)

    def discard(self) -> None:
        """Drops the frames that the encoder still holds, so that its threads are idle.

        PyAV 17 frees an encoder while it holds the GIL. That deadlocks with a thread that logs, if
        FFmpeg's log goes to Python, as it does once torchvision 0.25 has been imported.
        """
        if (codec := self._stream.codec_context).is_open:
            with contextlib.suppress(av.FFmpegError):
                codec.encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            # The last packet's duration sets the clip's end.
            packet.duration = self._durations.pop(packet.pts)
            if self.sound:
                self.sound.write_until((packet.pts or 0) * self._tick)
            self._output.mux(packet)


@contextlib.contextmanager
def writing(path: Path, clip: Clip, keep_metadata: bool = False) -> Iterator[Writer]:
    """Yields a `Writer`. The file appears atomically, and only if the block does not raise."""
    format = format_of(path)
    with atomic_path(path) as part, contextlib.ExitStack() as stack:
        try:
            options = dict(format.container_options)
            with av.open(url(part), "w", format.container, container_options=options) as output:
                output.metadata.update(clip.credits if keep_metadata else {})
                writer = Writer(output, format, clip)
                if clip.sound:
                    source = stack.enter_context(opened(clip.sound))
                    writer.sound = Sound(clip.sound, source, output, format, clip.warnings)
                try:
                    yield writer
                    writer.finish()
                finally:
                    writer.discard()
        except av.FFmpegError as error:
            why = (error.strerror or "").lower()
            raise StyleForgeError(f"Cannot write {path}: {why}.") from error


def is_result(path: Path) -> bool:
    """Says whether `writing` made this file."""
    with contextlib.suppress(StyleForgeError), opened(path) as container:
        tags = (tag for stream in container.streams.video for tag in stream.metadata.items())
        return any(key.lower() == "encoder" and value == SOFTWARE for key, value in tags)
    return False
