"""Paints and times one photo, on one backend or on several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from torch import Tensor

from styleforge.engine.registry import choose_path
from styleforge.engine.stylizer import Painter
from styleforge.media.pixels import psnr
from styleforge.pipeline.image import ImagePipeline
from styleforge.pipeline.passes import NetworkInput, paint_passes
from styleforge.runtime.devices import device_name
from styleforge.timing.contenders import build_contenders
from styleforge.timing.measure import Timing, time_painters

T = TypeVar("T")
U = TypeVar("U")

GPU_TIMING_SECONDS = 0.3
"""A GPU's first call is mostly set-up, so calls are repeated for this long. A CPU is too slow to
repeat them."""
ONE_ROUND = 1e-9
"""This time limit is so short that a single round runs after the warm-up."""


@dataclass(frozen=True)
class Comparison(Generic[T]):
    """The result of `compare`.

    Its dicts are keyed by contender: "fused", "torch" (fp32) and, on a GPU, "torch-fp16". With
    `layer_swap` they also have "fuse-fp16", or on a CPU "fuse-fp32".

    Attributes:
        images: Each contender's finished picture.
        spreads: Each contender's median, percentiles, number of runs and first call.
        psnr: The PSNR between "fused" and "torch" in dB. It is infinite for equal pictures, and
            None unless both ran.
        device: The name of the device that ran them.
        path: The name of the engine's path that "fused" took; None if it did not run.
    """

    images: dict[str, T]
    spreads: dict[str, Timing]
    psnr: float | None
    device: str
    path: str | None = field(default=None, kw_only=True)

    @property
    def timings(self) -> dict[str, float]:
        """The median milliseconds of the network alone."""
        return {name: timing.median_ms for name, timing in self.spreads.items()}

    @property
    def backend(self) -> str:
        """The first contender's name, which is "fused" if the kernels ran."""
        return next(iter(self.images))

    @property
    def speedups(self) -> dict[str, float]:
        """How many times faster "fused" was than each of the others; empty if it did not run."""
        timings = self.timings
        fused = timings.pop("fused", None)
        return {name: ms / fused for name, ms in timings.items()} if fused else {}

    def map(self, function: Callable[[T], U]) -> "Comparison[U]":
        """Returns the same times, with `function` of each picture."""
        images = {name: function(image) for name, image in self.images.items()}
        return Comparison(images, self.spreads, self.psnr, self.device, path=self.path)


def baselines(pipeline: ImagePipeline, layer_swap: bool) -> list[str]:
    """Names the contenders that the pipeline's own backend is compared with."""
    on_gpu = pipeline.device.type == "cuda"
    names = ["torch", "torch-fp16"] if on_gpu else ["torch"]
    if layer_swap and pipeline.backend == "fused":
        names.append("fuse-fp16" if on_gpu else "fuse-fp32")
    return [name for name in names if name != pipeline.backend]


def time_network(
    prepared: NetworkInput,
    pipeline: ImagePipeline,
    against: Sequence[str] = (),
    seconds: float = GPU_TIMING_SECONDS,
) -> Comparison[Tensor]:
    """Runs and times the network on the pipeline's backend and on the contenders `against`.

    The times and the PSNR are the network's alone, since the controls would flatter them. With
    a fine pass, a run is both passes and their resampling. The outputs are on the input's device.
    """
    device = pipeline.device
    painters: dict[str, Painter] = {pipeline.backend: pipeline.stylizer}
    painters |= build_contenders(against, pipeline.blend, pipeline.options.network, device)
    pixels, passes = prepared.to(device)
    painters = {name: partial(paint_passes, each, each, passes) for name, each in painters.items()}
    outputs, spreads = time_painters(painters, pixels, seconds * (device.type == "cuda"))
    both = {"fused", "torch"} <= outputs.keys()
    agreement = psnr(outputs["fused"], outputs["torch"]) if both else None
    path = choose_path(device).name if "fused" in outputs else None
    timed = Comparison(outputs, spreads, agreement, device_name(device), path=path)
    return timed.map(lambda output: output.to(prepared.pixels.device))
