"""What a server takes on. Each limit is checked from a file's header, before any work."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from styleforge.errors import StyleForgeError
from styleforge.media import limits as picture_limits
from styleforge.media.reading import Size, area, peek, within
from styleforge.pipeline.image import ImagePipeline

MAX_RATE = 60
"""A clip with more frames a second may be only so much shorter."""
GRACE = 0.5
"""A clip that a player calls 15 seconds long may be a little longer."""


@dataclass(frozen=True)
class Limits:
    """By default, those for one's own GPU."""

    is_public: bool = False
    upload_mb: int = picture_limits.MAX_BYTES // 2**20
    upload_megapixels: int = picture_limits.MAX_PIXELS // 10**6
    side: int | None = None
    """The longer one of a result, and of what the network paints for it."""
    job_megapixels: float = math.inf
    """Of all the frames of a clip, or of all the photos of a batch."""
    clip_seconds: int = 120
    photos: int = 200
    steps: int = 2000
    checkpoints: float = math.inf
    """Among one visitor's styles. Each has megabytes of convolutions, which the server holds."""

    def admit_photo(self, file: Path, pipeline: ImagePipeline) -> int:
        """Its pixels; 0 if it cannot be read, which reading it will explain."""
        header = peek(file)
        return self._admit(file, header.size, pipeline) if header else 0

    def admit_photos(self, files: list[Path], pipeline: ImagePipeline) -> int:
        if not 1 <= len(files) <= self.photos:
            raise StyleForgeError(f"Add 1 to {self.photos} photos first.")
        return self._admit_job("These photos", sum(self.admit_photo(f, pipeline) for f in files))

    def admit_clip(self, file: Path, pipeline: ImagePipeline) -> int:
        from styleforge.media.video.survey import survey_clip  # PyAV, which photos do without

        clip, seconds = survey_clip(file), self.clip_seconds
        if clip.seconds > seconds + GRACE or clip.frames > (seconds + GRACE) * MAX_RATE:
            raise StyleForgeError(
                f"{file.name} is longer than {seconds} seconds or {seconds * MAX_RATE} frames; "
                "shorten it, or paint it with `styleforge apply`, which has no limit."
            )
        pixels = clip.frames * self._admit(file, clip.size, pipeline)
        return self._admit_job(f"The frames of {file.name}", pixels)

    def _admit(self, file: Path, stored: Size, pipeline: ImagePipeline) -> int:
        result = within(stored, pipeline.options.max_side)
        size = max(result, pipeline.adjustments.painted_size(result), key=area)
        if self.side and max(size) > self.side:
            raise StyleForgeError(
                f"{file.name} would be painted at {max(size)} px, and this server's limit is "
                f"{self.side}; choose a smaller output size or larger strokes."
            )
        return area(size)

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
    steps=1000,
    checkpoints=3,
)
PUBLIC_CPU = replace(
    PUBLIC_GPU, side=2048, job_megapixels=100, clip_seconds=15, photos=20, steps=400
)


def limits_for(device: torch.device, is_public: bool) -> Limits:
    if device.type == "cuda":
        return PUBLIC_GPU if is_public else OWN_GPU
    return PUBLIC_CPU if is_public else OWN_CPU
