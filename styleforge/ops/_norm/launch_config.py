"""Maps the norm kernels' threads onto a batch. kernels/cuda/norm/thread_map.cuh is the device side.

A block takes one sample, a tile of its channels and one of several interleaved parts of its pixels.
In one step, each thread moves one vector.
"""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.ops._common.tensors import vector_width
from styleforge.runtime.arguments import Divisor, Long
from styleforge.runtime.devices import Limits

THREADS = 256
IN_FLIGHT = 4
"""A thread loads this many steps at once. With fewer, merging would take longer than reading."""
MAX_TILE = 64
"""In channels-last, a tile this wide reads whole cache lines and leaves few parts to a plane."""
MIN_TILE_BYTES = 64
"""In channels-last, a block must read this much of each pixel to reach full bandwidth."""
MIN_WAVE_FILL = 0.85
"""A single wave of blocks that fills less of the GPU than this is slower than several waves."""
WAVES = 4
MAX_PARTS = 8
"""One thread merges this many parts of a plane in less time than a launch takes."""
REGISTER_STEPS = 8
"""A thread can keep this many steps in registers. As many again can wait in L2."""
CLUSTER_FILL = 5 / 6
"""A cluster must lie within one GPC, so clusters fill only this share of a GPU's SMs."""


class Batch(NamedTuple):
    """The properties of a dense tensor that a launch depends on."""

    dtype: torch.dtype
    width: int
    """The number of elements in a vector."""
    channels_last: bool
    samples: int
    channels: int
    pixels: int

    @classmethod
    def of(cls, x: Tensor, channels_last: bool, *others: Tensor) -> "Batch":
        samples, channels = x.shape[:2]
        pixels = x.shape[2:].numel()
        channels_last |= pixels == 1  # Both layouts are then the same, and this one vectorises.
        width = vector_width(channels if channels_last else pixels, x, *others)
        return cls(x.dtype, width, channels_last, samples, channels, pixels)

    @property
    def template_arguments(self) -> tuple[torch.dtype, int, bool]:
        """Every kernel that passes over the batch begins with these."""
        return self[:3]

    @property
    def thread_channels(self) -> int:
        """The number of channels that one thread covers."""
        return self.width if self.channels_last else 1

    @property
    def slots(self) -> int:
        """The number of vectors along one plane."""
        return self.pixels if self.channels_last else self.pixels // self.width


class LaunchConfig(NamedTuple):
    """The kernels' struct of the same name."""

    pixels: Long
    channels: int
    tile: int
    tiles: Divisor
    parts: Divisor
    columns: Divisor
    rows: Divisor
    stride: int
    steps: int
    remainder: int

    def blocks(self, samples: int) -> int:
        return samples * self.tiles * self.parts


@functools.lru_cache(maxsize=4096)
def elementwise_config(batch: Batch, resident: int) -> LaunchConfig:
    """Configures a pass over the batch, for a GPU that runs `resident` of its blocks at once."""
    if batch.channels_last:
        columns = batch.channels // batch.thread_channels
        tile = math.ceil(columns / math.ceil(batch.channels / MAX_TILE)) * batch.thread_channels
    else:
        tile = _planes_in_block(batch, 1)
    unsplit = _config(batch, tile, 1)
    blocks = unsplit.blocks(batch.samples)
    parts = resident // blocks
    if parts * blocks < MIN_WAVE_FILL * resident:
        parts = math.ceil(WAVES * resident / blocks)
    return _config(batch, tile, max(1, min(parts, unsplit.steps // IN_FLIGHT)))


@functools.lru_cache(maxsize=4096)
def reduction_config(batch: Batch, resident: int) -> LaunchConfig:
    """Configures a first pass, in which a few parts too many cost more to merge than they save."""
    config = elementwise_config(batch, resident)
    if MAX_PARTS < config.parts <= 2 * MAX_PARTS and config.steps <= REGISTER_STEPS:
        return _config(batch, config.tile, MAX_PARTS)
    return config


@functools.lru_cache(maxsize=4096)
def single_pass_config(batch: Batch, group: int, limits: Limits) -> LaunchConfig | None:
    """Gives each cluster whole groups of `group` channels; None if they are too large for one."""
    if batch.channels_last:
        unit = math.lcm(group, batch.thread_channels)
        narrowest = math.ceil(MIN_TILE_BYTES / batch.dtype.itemsize / unit)
        busy = min(batch.thread_channels * THREADS * IN_FLIGHT // batch.slots, THREADS) // unit
        tile = min(max(narrowest, busy) * unit, batch.channels)
    else:
        tile = _planes_in_block(batch, group)
    if tile > THREADS:
        return None
    unsplit = _config(batch, tile, 1)
    steps, clusters = math.ceil(batch.slots / unsplit.rows), unsplit.blocks(batch.samples)
    fewest = math.ceil(steps / (2 * REGISTER_STEPS))
    if fewest > limits.cluster:
        return None
    # The busiest SM sets the time, so this takes all the parts that give it no further block.
    room = CLUSTER_FILL * limits.processors
    parts = int(math.ceil(fewest * clusters / room) * room / clusters)
    return _config(batch, tile, max(fewest, min(parts, limits.cluster, steps // IN_FLIGHT)))


def reduce_groups(reductions: int, length: int) -> tuple[int, int]:
    """Returns the threads in a `ReduceGroup` for `length` states, and the blocks for them all."""
    size = min(_power_of_two(length / IN_FLIGHT), THREADS)
    return size, math.ceil(reductions * size / THREADS)


def _planes_in_block(batch: Batch, group: int) -> int:
    """A contiguous block takes as many whole groups as leave a thread about REGISTER_STEPS."""
    rows = min(_power_of_two(batch.slots / REGISTER_STEPS), THREADS)
    return min(max(THREADS // rows // group, 1) * group, batch.channels)


def _config(batch: Batch, tile: int, parts: int) -> LaunchConfig:
    columns = tile // batch.thread_channels
    rows = min(THREADS // columns, batch.slots)
    steps, remainder = divmod(batch.slots, parts * rows)
    return LaunchConfig(
        pixels=Long(batch.pixels),
        channels=batch.channels,
        tile=tile,
        tiles=Divisor(math.ceil(batch.channels / tile)),
        parts=Divisor(parts),
        columns=Divisor(columns),
        rows=Divisor(rows),
        stride=parts * rows * (batch.channels if batch.channels_last else batch.width),
        steps=steps,
        remainder=remainder,
    )


def _power_of_two(least: float) -> int:
    return 1 << (math.ceil(least) - 1).bit_length()
