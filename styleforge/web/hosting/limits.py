"""The limits on what a server accepts. Each is checked from a file's header, before any work."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from styleforge import networks
from styleforge.errors import StyleForgeError, TooLarge
from styleforge.media import limits as picture_limits
from styleforge.media.opening import peek
from styleforge.media.reading import Size, area, within
from styleforge.pipeline.frames import FramePipeline
from styleforge.pipeline.image import ImagePipeline

MAX_RATE = 60
"""Frames a second. A clip with a higher rate must be shorter in proportion."""
GRACE = 0.5
"""Seconds of tolerance, since a clip that a player calls 15 seconds long may be a little longer."""


@dataclass(frozen=True)
class Limits:
    """A server's limits. The defaults are for a private server with a GPU."""

    is_public: bool = False
    upload_mb: int = picture_limits.MAX_BYTES // 2**20
    upload_megapixels: int = picture_limits.MAX_PIXELS // 10**6
    side: int | None = None
    """The limit on the longer side of a result, and of the network's input."""
    job_megapixels: float = math.inf
    """The limit on the total of all passes over the frames of a clip, or the photos of a batch."""
    clip_seconds: int = 120
    photos: int = 200
    steps: int = 2000
    checkpoints: float = math.inf
    """The most checkpoints in one job. The server holds megabytes of convolutions for each."""
    pictures_each: float = math.inf
    """The most single pictures that wait or run for one address."""
    jobs_each: float = math.inf
    """The same for long jobs."""

    def admit_photo(self, file: Path, pipeline: ImagePipeline) -> int:
        """Returns all passes' pixels, or 0 for an unreadable file, which decoding will report."""
        header = peek(file)
        return self._admit(file, header.size, pipeline) if header else 0

    def admit_photos(self, files: list[Path], pipeline: ImagePipeline) -> int:
        if not 1 <= len(files) <= self.photos:
            raise StyleForgeError(f"Add 1 to {self.photos} photos first.")
        return self._admit_job("These photos", sum(self.admit_photo(f, pipeline) for f in files))

    def admit_clip(self, file: Path, pipeline: ImagePipeline) -> int:
        from styleforge.media.video.survey import survey_clip  # Photos do not need PyAV.

        clip, seconds = survey_clip(file), self.clip_seconds
        if clip.seconds > seconds + GRACE or clip.frames > (seconds + GRACE) * MAX_RATE:
            raise StyleForgeError(
                f"{file.name} is longer than {seconds} seconds or {seconds * MAX_RATE} frames; "
                "shorten it, or paint it with `styleforge apply`, which has no limit."
            )
        pixels = clip.frames * self._admit(file, clip.size, FramePipeline(pipeline))
        return self._admit_job(f"The frames of {file.name}", pixels)

    def _admit(self, file: Path, stored: Size, pipeline: ImagePipeline) -> int:
        result = within(stored, pipeline.options.max_side)
        *earlier, last = pipeline.adjustments.passes(result)
        size = max(result, last, key=area)
        if self.side and max(size) > self.side:
            raise TooLarge(
                f"{file.name} would be painted at {max(size)} px, and this server's limit is "
                f"{self.side}; choose a smaller output size or larger strokes."
            )
        least = networks.spec(pipeline.network).min_side
        return sum(math.prod(max(side, least) for side in each) for each in (*earlier, size))

    def _admit_job(self, what: str, pixels: int) -> int:
        if pixels > self.job_megapixels * 10**6:
            raise StyleForgeError(
                f"{what} come to {math.ceil(pixels / 10**6)} megapixels, and this server's limit "
                f"is {self.job_megapixels}; choose a smaller output size, or paint less at once."
            )
        return pixels


OWN_GPU = Limits()
OWN_CPU = replace(OWN_GPU, clip_seconds=15)
PUBLIC_GPU = Limits(
    is_public=True,
    upload_mb=50,
    upload_megapixels=64,
    side=4096,
    job_megapixels=600,
    clip_seconds=30,
    photos=50,
    steps=400,
    checkpoints=3,
    pictures_each=4,
    jobs_each=2,
)
PUBLIC_CPU = replace(
    PUBLIC_GPU, side=2048, job_megapixels=100, clip_seconds=15, photos=20, steps=200
)


def limits_for(device: torch.device, is_public: bool) -> Limits:
    if device.type == "cuda":
        return PUBLIC_GPU if is_public else OWN_GPU
    return PUBLIC_CPU if is_public else OWN_CPU
