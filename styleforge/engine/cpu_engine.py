"""The fused backend on a CPU, whose memory is also the rest of the machine's."""

import torch
from torch import Tensor

from styleforge.engine.cpu_steps import CpuSteps
from styleforge.engine.memory import no_room
from styleforge.engine.plan import Plan
from styleforge.engine.strips import LEAST_REACHES, cut, paint_in_strips, paint_within
from styleforge.ops.cpu import conv
from styleforge.runtime.cpu import CPU
from styleforge.runtime.host_maps import MAX_IDLE_BYTES
from styleforge.runtime.memory import TRIFLE, free_memory
from styleforge.styles.convolutions import Convolutions

BYTES_PER_PIXEL = {"classic": 200, "steady": 265}
"""The most that a picture holds when it is painted at once."""
KEPT_BYTES_PER_PIXEL = 70
"""Enough for all maps but those at full size, which are quick to make again."""
AT_ONCE_BYTES = 2**30
STRIP_ROWS, STRIP_REACHES = 640, 5
"""A strip has at least so many rows, and so many times those that it shares with a neighbour."""


class CpuEngine:
    """Called as its plan is. Get it from `fused_engine`."""

    def __init__(self, convolutions: Convolutions) -> None:
        self.plan = Plan(convolutions.build(), CpuSteps(), torch.float32, CPU, conv)
        self._bytes = BYTES_PER_PIXEL[convolutions.network]

    def __call__(self, pixels: Tensor, *others: Tensor) -> Tensor:
        """A large picture goes in strips even if it would fit, so long as they save memory."""
        (samples, height, width, _), plan = pixels.shape, self.plan
        at_once = samples * height * width * self._bytes
        if at_once < TRIFLE:
            return plan(pixels, *others)
        rows = max(STRIP_ROWS, STRIP_REACHES * plan.reach)
        read = sum(strip.end - strip.start for strip in cut(height, rows, plan.reach))
        kept = read * width * KEPT_BYTES_PER_PIXEL
        in_strips = kept + min(rows, height) * width * self._bytes
        room = free_memory(CPU) - MAX_IDLE_BYTES
        if at_once <= min(max(AT_ONCE_BYTES, in_strips), room):
            return plan(pixels, *others)
        if in_strips <= room:
            return paint_in_strips(plan, rows, kept, pixels, *others)
        if min(LEAST_REACHES * plan.reach, height) * width * self._bytes > room + MAX_IDLE_BYTES:
            raise no_room((width, height), CPU)
        return paint_within(plan, room, self._bytes, pixels, *others)
