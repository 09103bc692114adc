"""How the norm kernels' threads share a batch. kernels/cuda/norm/sweep.cuh is the device's side."""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.ops.tensors import vector_width
from styleforge.runtime.arguments import Divisor, Long
from styleforge.runtime.devices import Limits

THREADS = 256
IN_FLIGHT = 4
"""The steps that a thread fetches at once. With fewer, merging would outlast reading."""
MAX_TILE = 64
"""Channels-last: whole cache lines for a block, and still few parts for each plane."""
MIN_TILE_BYTES = 64
"""Channels-last: the least of each pixel that a block can fetch at full speed."""
FULL_ENOUGH = 0.85
"""A single wave of blocks that leaves more of the GPU idle is slower than several waves."""
WAVES = 4
MAX_PARTS = 8
"""As many parts of a plane as one thread merges in less time than a launch takes."""
HELD = 8
"""The steps that a thread can keep in registers. As many again can wait in L2."""
PACKING = 5 / 6
"""A cluster must lie within one group of processors, so clusters fill only so much of a GPU."""


class Batch(NamedTuple):
    """A dense tensor, as far as a launch depends on it."""

    dtype: torch.dtype
    width: int
    """The elements in a vector."""
    channels_last: bool
    samples: int
    channels: int
    pixels: int

    @classmethod
    def of(cls, x: Tensor, channels_last: bool, *others: Tensor) -> "Batch":
        samples, channels = x.shape[:2]
        pixels = x.shape[2:].numel()
        channels_last |= pixels == 1  # the two layouts are the same, and this one has vectors
        width = vector_width(channels if channels_last else pixels, x, *others)
        return cls(x.dtype, width, channels_last, samples, channels, pixels)

    @property
    def form(self) -> tuple[torch.dtype, int, bool]:
        """The template arguments that every kernel of a sweep begins with."""
        return self[:3]

    @property
    def lane(self) -> int:
        """The channels in a lane."""
        return self.width if self.channels_last else 1

    @property
    def slots(self) -> int:
        return self.pixels if self.channels_last else self.pixels // self.width


class Plan(NamedTuple):
    """The kernels' struct of that name."""

    pixels: Long
    channels: int
    tile: int
    tiles: Divisor
    parts: Divisor
    lanes: Divisor
    rows: Divisor
    stride: int
    steps: int
    longer: int

    def blocks(self, samples: int) -> int:
        return samples * self.tiles * self.parts


@functools.lru_cache(maxsize=4096)
def streaming(batch: Batch, resident: int) -> Plan:
    """For a kernel that passes over the batch, of which the GPU runs `resident` blocks at once."""
    if batch.channels_last:
        lanes = batch.channels // batch.lane
        tile = math.ceil(lanes / math.ceil(batch.channels / MAX_TILE)) * batch.lane
    else:
        tile = _planes_in_block(batch, 1)
    whole = _plan(batch, tile, 1)
    teams = whole.blocks(batch.samples)
    parts = resident // teams
    if parts * teams < FULL_ENOUGH * resident:
        parts = math.ceil(WAVES * resident / teams)
    return _plan(batch, tile, max(1, min(parts, whole.steps // IN_FLIGHT)))


@functools.lru_cache(maxsize=4096)
def gathering(batch: Batch, resident: int) -> Plan:
    """The same for a first pass, where a few parts too many cost more to merge than they save."""
    plan = streaming(batch, resident)
    if MAX_PARTS < plan.parts <= 2 * MAX_PARTS and plan.steps <= HELD:
        return _plan(batch, plan.tile, MAX_PARTS)
    return plan


@functools.lru_cache(maxsize=4096)
def at_once(batch: Batch, group: int, limits: Limits) -> Plan | None:
    """A plan in which each cluster takes whole groups, if they are small enough."""
    if batch.channels_last:
        unit = math.lcm(group, batch.lane)
        narrowest = math.ceil(MIN_TILE_BYTES / batch.dtype.itemsize / unit)
        busy = min(batch.lane * THREADS * IN_FLIGHT // batch.slots, THREADS) // unit
        tile = min(max(narrowest, busy) * unit, batch.channels)
    else:
        tile = _planes_in_block(batch, group)
    if tile > THREADS:
        return None
    whole = _plan(batch, tile, 1)
    steps, teams = math.ceil(batch.slots / whole.rows), whole.blocks(batch.samples)
    fewest = math.ceil(steps / (2 * HELD))
    if fewest > limits.cluster:
        return None
    # The busiest processor sets the time, so take all the parts that give it no further block.
    room = PACKING * limits.processors
    parts = int(math.ceil(fewest * teams / room) * room / teams)
    return _plan(batch, tile, max(fewest, min(parts, limits.cluster, steps // IN_FLIGHT)))


def teams(tasks: int, states: int) -> tuple[int, int]:
    """The size of a team that merges this many states, and the blocks that hold `tasks` teams."""
    size = min(_power_of_two(states / IN_FLIGHT), THREADS)
    return size, math.ceil(tasks * size / THREADS)


def _planes_in_block(batch: Batch, group: int) -> int:
    """Contiguous: as many whole groups as leave each thread about HELD steps."""
    rows = min(_power_of_two(batch.slots / HELD), THREADS)
    return min(max(THREADS // rows // group, 1) * group, batch.channels)


def _plan(batch: Batch, tile: int, parts: int) -> Plan:
    rows = min(THREADS // (tile // batch.lane), batch.slots)
    tiles = math.ceil(batch.channels / tile)
    steps, longer = divmod(batch.slots, parts * rows)
    stride = parts * rows * (batch.channels if batch.channels_last else batch.width)
    return Plan(
        Long(batch.pixels), batch.channels, tile,
        Divisor(tiles), Divisor(parts), Divisor(tile // batch.lane), Divisor(rows),
        stride, steps, longer,
    )  # fmt: skip


def _power_of_two(least: float) -> int:
    return 1 << (math.ceil(least) - 1).bit_length()
