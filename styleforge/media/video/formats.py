"""The video formats that StyleForge writes, which are those that every browser plays."""

from pathlib import Path
from typing import NamedTuple

from styleforge.errors import StyleForgeError


class Format(NamedTuple):
    container: str
    container_options: dict[str, str]
    video: str
    video_options: dict[str, str]
    audio: str
    copied_audio: tuple[str, ...]
    """Sound in these codecs is copied without re-encoding."""


# B-frames are off, because with them MP4 gets the length of a variable-rate clip wrong.
_H264 = {"crf": "20", "preset": "veryfast", "bf": "0"}
_VP9 = {"crf": "28", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}
_MP4 = Format("mp4", {"movflags": "+faststart"}, "libx264", _H264, "aac", ("aac", "mp3"))

FORMATS = {
    ".mp4": _MP4,
    ".m4v": _MP4,
    ".mov": _MP4._replace(container="mov"),
    ".mkv": _MP4._replace(container="matroska", container_options={}),
    ".webm": Format("webm", {}, "libvpx-vp9", _VP9, "libopus", ("opus", "vorbis")),
}


def format_of(path: Path) -> Format:
    if (format := FORMATS.get(path.suffix.lower())) is None:
        raise StyleForgeError(
            f"Cannot write {path.name} as a video: use one of {', '.join(FORMATS)}."
        )
    return format
