"""The fused backend for one set of convolutions: which kernels, and at once or in strips."""

import functools
import os

import torch
from torch import Tensor

from styleforge.engine.catalogue import engine_kernels
from styleforge.engine.cpu_engine import CpuEngine
from styleforge.engine.graphs import GraphCache
from styleforge.engine.plan import Plan
from styleforge.engine.steps import FusedSteps
from styleforge.engine.strips import paint_within
from styleforge.errors import StyleForgeError
from styleforge.ops import conv
from styleforge.ops.conv_weights import Tiled
from styleforge.runtime import cache
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.devices import architecture, limits
from styleforge.runtime.memory import gpu_room
from styleforge.styles.convolutions import Convolutions

BYTES_PER_PIXEL = 170
"""The most that either path holds on a GPU, and a quarter more for the allocator's gaps."""


def fused_path(device: torch.device) -> str:
    """The convolutions that run here: ours for "hopper" and "cpu", and cuDNN's for "portable"."""
    if device.type == "cpu":
        return "cpu"
    forced = os.environ.get("STYLEFORGE_PORTABLE") or "0"
    if forced not in ("0", "1"):
        raise StyleForgeError(f"STYLEFORGE_PORTABLE must be 0 or 1, not {forced!r}.")
    return "hopper" if forced == "0" and architecture(device) == conv.ARCH else "portable"


class GpuEngine:
    """Called as its plan is. Get it from `fused_engine`."""

    def __init__(self, convolutions: Convolutions, device: torch.device, path: str) -> None:
        tiles = conv if path == "hopper" else None
        self.plan = Plan(convolutions.build(), FusedSteps(), torch.float16, device, tiles)
        self._graphs = GraphCache(self.plan, device)
        if isinstance(first := self.plan.stages[0].conv, Tiled):
            _compile_together(convolutions.network, conv.photo_kernel(first.shape), device)

    def __call__(self, pixels: Tensor, style: Tensor, *remembered: Tensor) -> Tensor:
        inputs, needed = (pixels, style, *remembered), pixels.numel() // 3 * BYTES_PER_PIXEL
        # A graph has its memory already, and asking would take a good part of its time.
        is_settled = self._graphs.holds(inputs) or torch.cuda.is_current_stream_capturing()
        if is_settled or (room := gpu_room(pixels.device, needed)) >= needed:
            return self._graphs(*inputs, updated=1 if remembered else 0, constant=style)
        return paint_within(self.plan, room, BYTES_PER_PIXEL, *inputs)


def _compile_together(network: str, first: Kernel, device: torch.device) -> None:
    """The convolutions take over a second each. Listing them takes two, so not at every start."""
    if cache.lookup(first, conv.ARCH) is None:
        kernels = engine_kernels(network, limits(device).shared_bytes, "hopper")
        list(cache.fetch_all((kernel, conv.ARCH) for kernel in kernels))


@functools.lru_cache(maxsize=4)
def fused_engine(
    convolutions: Convolutions, device: torch.device, path: str
) -> GpuEngine | CpuEngine:
    """Shared by all styles on these convolutions, so that changing style keeps the graphs."""
    return CpuEngine(convolutions) if path == "cpu" else GpuEngine(convolutions, device, path)
