"""Paints a picture in strips of rows, which are normalised by the whole picture's moments.

The strips go through the plan in lockstep, since each norm needs the moments of them all. Each has
a halo of its neighbours' rows, so that nothing from a cut edge reaches its own. Between stages a
strip's activations are kept if there is room, and otherwise recomputed from the last that were.
"""

import copy
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.plan import Activations, Plan

ALIGNMENT = 4
"""Strips begin on a row of the smallest feature maps."""
MIN_REACHES = 3
"""The thinnest strip reads this many times the network's reach, and a third of that is its own."""
STRIP_SHARE = 0.22
"""The strip that is being painted gets this share of the free memory."""
FRAGMENTATION = 1.8
"""This multiple of a strip's memory is reserved, since kept activations fragment the rest."""


class Strip(NamedTuple):
    """Paints the rows from `top` to `bottom`, and reads those from `start` to `end`."""

    start: int
    top: int
    bottom: int
    end: int


class StripBudget(NamedTuple):
    rows: int
    """The most rows that a strip reads."""
    kept_bytes: float
    """The most that all strips' activations may take between stages."""

    @classmethod
    def within(cls, room: float, bytes_per_pixel: int, pixels: Tensor, reach: int) -> "StripBudget":
        """Shares out `room` bytes, for a picture that would take `bytes_per_pixel` in one piece."""
        room, row = room - pixels.nbytes, pixels.shape[2] * bytes_per_pixel
        rows = max(int(STRIP_SHARE * room / row), MIN_REACHES * reach)
        return cls(rows, room - FRAGMENTATION * rows * row)


def cut(height: int, rows: int, reach: int) -> list[Strip]:
    """Returns strips that read at most `rows` rows, unless those would be mostly halo."""
    reach += -reach % ALIGNMENT
    own = max(rows - 2 * reach, reach) // ALIGNMENT * ALIGNMENT
    return [
        Strip(max(top - reach, 0), top, min(top + own, height), min(top + own + reach, height))
        for top in range(0, height, own)
    ]


def paint_in_strips(
    plan: Plan,
    budget: StripBudget,
    pixels: Tensor,
    style: Tensor,
    running: RunningMoments | None = None,
) -> Tensor:
    """Returns what `plan(pixels, style, running)` would, within the budget."""
    painted = torch.empty_like(pixels, memory_format=torch.contiguous_format)
    for picture, result in zip(pixels.split(1), painted, strict=True):
        run = _StripRun(plan, picture, style, cut(len(result), budget.rows, plan.reach))
        for prepared in plan.stages:
            moments = run.next_moments(budget.kept_bytes)
            run.moments.append(plan.adjust_moments(prepared.norm, moments, running))
        for index, (_, top, bottom, _) in enumerate(run.strips):
            result[top:bottom] = run.finish(index)
    return painted


class _StripRun:
    """The state of one picture's strips."""

    def __init__(self, plan: Plan, picture: Tensor, style: Tensor, strips: list[Strip]) -> None:
        self.strips = strips
        self.moments: list[Tensor] = []
        """The final moments of each norm so far."""
        self._plan, self._style, self._width = plan, style, picture.shape[2]
        self._kept = [plan.begin(picture[:, s.start : s.end], s.start) for s in strips]

    def next_moments(self, kept_bytes: float) -> Tensor:
        """Returns the whole picture's moments for the next norm."""
        bytes_per_row = kept_bytes / sum(strip.end - strip.start for strip in self.strips)
        groups = self._plan.stages[len(self.moments)].norm.groups
        parts = [self._own_moments(i, groups, bytes_per_row) for i in range(len(self.strips))]
        return self._plan.steps.merge_moments(torch.stack(parts, 2), groups)

    def finish(self, index: int) -> Tensor:
        start, top, bottom, _ = self.strips[index]
        pixels = self._plan.finish(self._recompute(index), bottom - start, self._width)
        return pixels[0, top - start :]

    def _own_moments(self, index: int, groups: int, bytes_per_row: float) -> Tensor:
        start, top, bottom, end = self.strips[index]
        state = self._recompute(index)
        self._plan.convolve(state)
        x = state.map
        held = sum(each.data.nbytes for each in (x, state.skip) if each)
        if held <= bytes_per_row * (end - start):
            self._kept[index] = state
        scale = round((end - start) / x.height)
        is_last = index == len(self.strips) - 1
        own = x.rows((top - start) // scale, x.height if is_last else (bottom - start) // scale)
        return self._plan.steps.reduce_moments(own, groups)

    def _recompute(self, index: int) -> Activations:
        """Takes a strip from its kept activations through every norm whose moments are known."""
        state = copy.copy(self._kept[index])
        if state.done:
            self._plan.normalise(state, self.moments[state.done - 1], self._style)
        for moments in self.moments[state.done :]:
            self._plan.convolve(state)
            self._plan.normalise(state, moments, self._style)
        return state
