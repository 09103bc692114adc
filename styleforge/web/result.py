"""A painted photo, with its files and its report."""

from dataclasses import dataclass, field
from typing import Any

from styleforge.files import slug
from styleforge.media.picture import Picture
from styleforge.media.pixels import decibels, psnr
from styleforge.pipeline.image import ImagePipeline
from styleforge.runtime.backends import unavailable_reason
from styleforge.timing.comparison import Comparison
from styleforge.timing.stopwatch import Stopwatch
from styleforge.web.publishing import FORMATS, photo_stem


@dataclass
class Result:
    pipeline: ImagePipeline
    upload: str
    photo: Picture
    comparison: Comparison[Any]
    """Its pictures are the network's outputs."""
    watch: Stopwatch
    pictures: dict[str, Picture]
    """The finished picture of each of "fused" and "torch" that ran."""
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each of those, its files by format."""
    before_network_ms: float = 0
    """The time that decoding and preparing took, whenever they were done."""
    is_repeat: bool = False
    """Whether the network's output and its time are from an earlier request."""

    @property
    def why_not_fused(self) -> str | None:
        return unavailable_reason(self.pipeline.device)

    @property
    def stem(self) -> str:
        return f"{photo_stem(self.upload)}-{slug(self.pipeline.blend.name, 'style')}"

    @property
    def around_network_ms(self) -> float:
        """The time from the upload to one JPEG file, without the network's."""
        stages = self.watch.stages_ms
        return self.before_network_ms + (stages["finish"] + stages["jpeg"]) / len(self.pictures)

    @property
    def psnr(self) -> float | None:
        """The PSNR between the two finished pictures, which the controls may have changed."""
        first, *others = (each.rgb for each in self.pictures.values())
        return psnr(first, others[0]) if others else None

    def report(self) -> dict[str, Any]:
        comparison = self.comparison
        stages = {"encode" if s in FORMATS else s: ms for s, ms in self.watch.stages_ms.items()}
        return {
            "backend": comparison.backend,
            # With a key named "path", gradio_client would take the report for a file.
            "engine": comparison.path,
            "device": comparison.device,
            "why_not_fused": self.why_not_fused,
            "style": self.pipeline.blend.name,
            "network": self.pipeline.network,
            "width": self.photo.size[0],
            "height": self.photo.size[1],
            "timings": comparison.timings,
            "spreads": {name: timing._asdict() for name, timing in comparison.spreads.items()},
            "speedups": comparison.speedups,
            "psnr": decibels(self.psnr),
            "stages_ms": stages,
            "total_ms": round(sum(stages.values()), 2),
        }
