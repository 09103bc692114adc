"""A picture too large to paint at once, painted in strips of rows by the whole picture's moments.

The strips go through the plan side by side, since each norm needs the moments of them all. Each
carries enough of its neighbours' rows that nothing from its cut edges reaches its own. Between
stages a strip's maps are kept if there is room, and otherwise made again from the last that were.
"""

import copy
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.engine.plan import Plan, Work

STEP = 4
"""Strips begin on a row of the smallest maps."""
LEAST_REACHES = 3
"""The rows of the thinnest strip: a third of them are its own."""
STRIP_SHARE, STRIP_MARGIN = 0.22, 1.8
"""Of the free memory, for the strip that is being painted. The others' maps may have what is left
after that many times as much: they lie scattered in it."""


class Strip(NamedTuple):
    start: int
    top: int
    bottom: int
    end: int
    """It paints the rows from `top` to `bottom`, and reads those from `start` to `end`."""


def cut(height: int, rows: int, reach: int) -> list[Strip]:
    """Strips that read at most `rows` rows, unless those would be mostly their neighbours'."""
    reach += -reach % STEP
    own = max(rows - 2 * reach, reach) // STEP * STEP
    return [
        Strip(max(top - reach, 0), top, min(top + own, height), min(top + own + reach, height))
        for top in range(0, height, own)
    ]


def paint_within(
    plan: Plan, room: float, bytes_a_pixel: int, pixels: Tensor, *others: Tensor
) -> Tensor:
    """What `plan` makes of the tensors, in `room` bytes. At once it would take `bytes_a_pixel`."""
    room, row = room - pixels.nbytes, pixels.shape[2] * bytes_a_pixel
    rows = max(int(STRIP_SHARE * room / row), LEAST_REACHES * plan.reach)
    return paint_in_strips(plan, rows, room - STRIP_MARGIN * rows * row, pixels, *others)


def paint_in_strips(
    plan: Plan, rows: int, kept_bytes: float, pixels: Tensor, style: Tensor,
    share: Tensor | None = None, memory: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """What `plan` makes of the last four, while it keeps at most `kept_bytes` between stages."""
    painted = torch.empty_like(pixels, memory_format=torch.contiguous_format)
    for picture, result in zip(pixels.split(1), painted, strict=True):
        run = _Run(plan, picture, style, cut(len(result), rows, plan.reach))
        for ready in plan.stages:
            run.moments.append(plan.settle(ready, run.gather(kept_bytes), share, memory))
        for index, (_, top, bottom, _) in enumerate(run.strips):
            result[top:bottom] = run.finish(index)
    return painted


class _Run:
    def __init__(self, plan: Plan, picture: Tensor, style: Tensor, strips: list[Strip]) -> None:
        self.strips = strips
        self.moments: list[Tensor] = []
        """Of each norm so far."""
        self._plan, self._style, self._width = plan, style, picture.shape[2]
        self._kept = [plan.begin(picture[:, s.start : s.end], s.start) for s in strips]

    def gather(self, kept_bytes: float) -> Tensor:
        """The whole picture's moments for the next norm."""
        bytes_a_row = kept_bytes / sum(strip.end - strip.start for strip in self.strips)
        groups = self._plan.stages[len(self.moments)].statistics.groups
        parts = [self._gather(index, groups, bytes_a_row) for index in range(len(self.strips))]
        return self._plan.steps.merge(torch.stack(parts, 2), groups)

    def finish(self, index: int) -> Tensor:
        start, top, bottom, _ = self.strips[index]
        pixels = self._plan.finish(self._catch_up(index), bottom - start, self._width)
        return pixels[0, top - start :]

    def _gather(self, index: int, groups: int, bytes_a_row: float) -> Tensor:
        start, top, bottom, end = self.strips[index]
        work = self._catch_up(index)
        self._plan.convolve(work)
        x = work.map
        if sum(each.data.nbytes for each in (x, work.skip) if each) <= bytes_a_row * (end - start):
            self._kept[index] = work
        scale = round((end - start) / x.height)
        is_last = index == len(self.strips) - 1
        own = x.rows((top - start) // scale, x.height if is_last else (bottom - start) // scale)
        return self._plan.steps.gather(own, groups)

    def _catch_up(self, index: int) -> Work:
        """The strip, through every norm whose moments are known."""
        work = copy.copy(self._kept[index])
        if work.done:
            self._plan.normalise(work, self.moments[work.done - 1], self._style)
        for moments in self.moments[work.done :]:
            self._plan.convolve(work)
            self._plan.normalise(work, moments, self._style)
        return work
