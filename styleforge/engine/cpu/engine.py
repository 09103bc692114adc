"""Runs a plan on a CPU. Other programs share its memory, so strips begin before that is full."""

import torch
from torch import Tensor

from styleforge.engine import strips
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.path import EnginePath
from styleforge.networks.base import Network
from styleforge.runtime.host_pool import MAX_IDLE_BYTES
from styleforge.runtime.memory import NEGLIGIBLE_BYTES, free_memory

KEPT_BYTES_PER_PIXEL = 70
"""This keeps all activations between stages but the full-size ones, which recompute fast."""
ONE_PIECE_BYTES = 2**30
"""A picture that needs more goes in strips even if it would fit, so long as they save memory."""
STRIP_ROWS, STRIP_REACHES = 640, 5
"""A strip has at least so many rows, and at least so many times the network's reach."""


class CpuEngine:
    def __init__(self, path: EnginePath, network: Network, device: torch.device) -> None:
        self.plan = path.plan(network, device)
        self._bytes_per_pixel = network.spec.bytes_per_pixel.fused_cpu
        self._padded = network.spec.padded

    def __call__(
        self, pixels: Tensor, style: Tensor, running: RunningMoments | None = None
    ) -> Tensor:
        if budget := self._strip_budget(pixels):
            return strips.paint_in_strips(self.plan, budget, pixels, style, running)
        return self.plan(pixels, style, running)

    def _strip_budget(self, pixels: Tensor) -> strips.StripBudget | None:
        """Returns None for a picture that is painted in one piece."""
        (samples, height, width, _), reach = pixels.shape, self.plan.reach
        row_bytes = self._padded(width) * self._bytes_per_pixel
        one_piece = samples * self._padded(height) * row_bytes
        if one_piece < NEGLIGIBLE_BYTES:
            return None
        rows = max(STRIP_ROWS, STRIP_REACHES * reach)
        read = sum(strip.end - strip.start for strip in strips.cut(height, rows, reach))
        kept = read * width * KEPT_BYTES_PER_PIXEL
        in_strips = kept + min(rows, height) * row_bytes
        room = free_memory(pixels.device) - MAX_IDLE_BYTES
        if one_piece <= min(max(ONE_PIECE_BYTES, in_strips), room):
            return None
        if in_strips <= room:
            return strips.StripBudget(rows, kept)
        if min(strips.MIN_REACHES * reach, height) * row_bytes > room + MAX_IDLE_BYTES:
            raise MemoryError
        return strips.StripBudget.within(room, self._bytes_per_pixel, pixels, reach)
