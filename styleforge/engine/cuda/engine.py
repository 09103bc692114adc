"""Runs a plan on a GPU: through a CUDA graph, or in strips if memory is short."""

import torch
from torch import Tensor

from styleforge.engine import strips
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.path import EnginePath
from styleforge.networks.base import Network
from styleforge.runtime.graphs import GraphCache
from styleforge.runtime.memory import gpu_room


class GpuEngine:
    def __init__(self, path: EnginePath, network: Network, device: torch.device) -> None:
        self.plan = plan = path.plan(network, device)

        def run(pixels: Tensor, style: Tensor, *running: Tensor) -> Tensor:
            return plan(pixels, style, RunningMoments(*running) if running else None)

        self._graphs = GraphCache(run, device)
        self._bytes_per_pixel = network.spec.bytes_per_pixel.fused_gpu

    def __call__(
        self, pixels: Tensor, style: Tensor, running: RunningMoments | None = None
    ) -> Tensor:
        inputs = (pixels, style, *(running or ()))
        needed = pixels.numel() // 3 * self._bytes_per_pixel
        # A graph owns its memory already, and querying the free memory would slow its replay.
        has_memory = self._graphs.holds(inputs) or torch.cuda.is_current_stream_capturing()
        if has_memory or (room := gpu_room(pixels.device, needed)) >= needed:
            return self._graphs(*inputs, mutated=1 if running else 0, constant=style)
        budget = strips.StripBudget.within(room, self._bytes_per_pixel, pixels, self.plan.reach)
        return strips.paint_in_strips(self.plan, budget, pixels, style, running)
