"""Writing clips of every kind for the tests, and reading back what they hold."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np

from styleforge.media.picture import CPU

SOUND_RATE = 44_100


def write_clip(
    path,
    pictures,
    times=None,
    tick=Fraction(1, 1000),
    codec="libx264",
    pixels="yuv420p",
    sounds=(),
    layout="stereo",
    start=0,
    options=None,
    adjust=lambda stream: None,
    adjust_sounds=lambda tracks: None,
):
    """`times` has one more entry than `pictures`: the end. Each sound is a codec's name."""
    times = times or [40 * index for index in range(len(pictures) + 1)]
    with av.open(f"file:{path}", "w", container_options=options) as file:
        video = file.add_stream(codec, 25, {"crf": "10", "bf": "0"} if "lib" in codec else {})
        encoder = video.codec_context
        encoder.height, encoder.width = np.shape(pictures[0])[:2]
        encoder.pix_fmt, video.time_base, encoder.time_base = pixels, tick, tick
        adjust(video)
        tracks = [
            file.add_stream(name, 48_000 if "opus" in name else SOUND_RATE, layout=layout)
            for name in sounds
        ]
        adjust_sounds(tracks)
        packets = []
        for picture, time in zip(pictures, times, strict=False):
            array = np.asarray(picture)
            frame = av.VideoFrame.from_ndarray(array, "rgba" if array.shape[2] == 4 else "rgb24")
            frame.pts, frame.time_base = time + round(start / tick), tick
            packets += video.encode(frame)
        packets += video.encode(None)
        for packet in packets:
            packet.duration = times[-1] - times[-2]
        for track in tracks:
            sound = av.AudioFrame.from_ndarray(_beep(times[-1] * tick), "fltp", "stereo")
            sound.sample_rate, sound.time_base = SOUND_RATE, Fraction(1, SOUND_RATE)
            sound.pts = start * SOUND_RATE
            packets += [*track.encode(sound), *track.encode(None)]
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def write_damaged_clip(path, picture):
    """Writes a Matroska file with a sound track in an unknown format, and one frame of junk."""
    write_clip(path, [picture] * 6, codec="mjpeg", pixels="yuvj420p", sounds=["aac"])
    data = path.read_bytes().replace(b"A_AAC", b"A_XYZ")
    start, end = (data.rindex(marker) for marker in (b"\xff\xd8", b"\xff\xd9"))
    path.write_bytes(data[:start] + bytes(end - start) + data[end:])
    return path


def _beep(seconds):
    """Returns silence for the first half, and a tone for the second."""
    time = np.arange(int(seconds * SOUND_RATE)) / SOUND_RATE
    tone = 0.5 * np.sin(2 * np.pi * 440 * time) * (time >= float(seconds) / 2)
    return np.stack([tone, tone]).astype("f")


def read_clip(path):
    with av.open(f"file:{path}") as file:
        video = file.streams.video[0]
        frames = list(file.decode(video))
        clip = SimpleNamespace(
            pictures=np.stack([frame.to_ndarray(format="rgb24") for frame in frames]).astype(int),
            times=[frame.time for frame in frames],
            seconds=file.duration / av.time_base,
            kind=(video.codec_context.codec.canonical_name, video.codec_context.pix_fmt),
            rotation=frames[0].rotation,
            metadata=file.metadata,
            sounds=[track.codec_context.codec.canonical_name for track in file.streams.audio],
        )
    if clip.sounds:
        with av.open(f"file:{path}") as file:
            frames = list(file.decode(audio=0))
        clip.sound = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        clip.beep = frames[0].time + np.argmax(abs(clip.sound) > 0.2) / frames[0].sample_rate
    return clip


def image_of(frame):
    return frame.stage(CPU).to(CPU).image()
