"""One photo under the stopwatch, on one backend or on several."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from PIL import Image

from styleforge.bench import ladder
from styleforge.bench.timing import Stopwatch, Timing, race
from styleforge.engine.easel import Easel
from styleforge.engine.stylizer import Painter
from styleforge.media.pixels import psnr
from styleforge.runtime.devices import device_name

GPU_TIMING_SECONDS = 0.3
"""A GPU's first call is mostly set-up, so it is timed over more. A CPU is too slow to repeat."""


@dataclass(frozen=True)
class Comparison:
    """Pictures and times by contender: "fused", "torch" (fp32) and, on a GPU, "torch-fp16"."""

    images: dict[str, Image.Image]
    spreads: dict[str, Timing]
    psnr: float | None
    """Between "fused" and "torch" in dB; None unless both ran."""
    device: str

    @property
    def timings(self) -> dict[str, float]:
        """The median milliseconds of the network alone."""
        return {name: timing.median_ms for name, timing in self.spreads.items()}

    @property
    def backend(self) -> str:
        """That of the first contender: "fused" if it ran."""
        return next(iter(self.images))

    @property
    def speedups(self) -> dict[str, float]:
        """How many times faster "fused" was than each of the others; empty if it did not run."""
        timings = self.timings
        fused = timings.pop("fused", None)
        return {name: ms / fused for name, ms in timings.items()} if fused else {}


def rivals(easel: Easel, layer_swap: bool) -> list[str]:
    """The contenders that the easel's own backend is compared with."""
    on_gpu = easel.device.type == "cuda"
    names = ["torch", "torch-fp16"] if on_gpu else ["torch"]
    if layer_swap and easel.backend == "fused":
        names.append("fuse-fp16" if on_gpu else "fuse-fp32")
    return [name for name in names if name != easel.backend]


def time_painting(
    photo: Image.Image, easel: Easel, against: Sequence[str] = (), watch: Stopwatch | None = None
) -> Comparison:
    """The times and the PSNR are the network's own, which the controls could only flatter."""
    device = easel.device
    lap = partial((watch or Stopwatch()).lap, device=device)
    lap("wait")
    pixels = easel.send(photo, lap)
    painters: dict[str, Painter] = {easel.backend: easel.stylizer}
    painters |= ladder.contenders(against, easel.blend, easel.network, device)
    outputs, spreads = race(painters, pixels, GPU_TIMING_SECONDS * (device.type == "cuda"))
    both = {"fused", "torch"} <= outputs.keys()
    agreement = psnr(outputs["fused"], outputs["torch"]) if both else None
    lap("network")
    return Comparison(
        images={name: easel.receive(output, photo, lap) for name, output in outputs.items()},
        spreads=spreads,
        psnr=agreement,
        device=device_name(device),
    )
