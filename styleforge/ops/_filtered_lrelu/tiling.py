"""Chooses the tile of kernels/cuda/filtered_lrelu/tiled.cu. z is the upsampled and filtered map."""

import functools
import math
from typing import NamedTuple

from styleforge.ops._common.tensors import VECTOR_BYTES, template
from styleforge.ops._filtered_lrelu.geometry import Axis
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.devices import Limits

SIGNS_PER_WORD = 16
"""A tile begins on a word of signs, so that no two blocks write to the same word."""
MAX_UNROLLED = 2500
"""The limit on one row's multiply-adds. Longer code outgrows the instruction cache."""
MAX_LINE = 160
"""A thread can keep this many values of one row in registers."""
UP_RUN, DOWN_RUN = 16, 16
"""The rows that one thread takes. Longer runs re-read less; shorter ones balance the load."""


class Variant(NamedTuple):
    """The properties of a call, besides its axes, that the kernel is specialised for."""

    input: str
    """The C++ type that reads x."""
    element_bytes: int
    sign_mode: str
    up_is_2d: bool
    down_is_2d: bool
    channels_last: bool


class Tile(NamedTuple):
    kernel: Kernel
    threads: int
    channels: int
    height: int
    width: int

    def blocks(self, samples: int, channels: int, height: int, width: int) -> int:
        """Returns the number of blocks that cover an output of this shape."""
        counts = channels / self.channels, height / self.height, width / self.width
        return samples * math.prod(map(math.ceil, counts))


class _Side(NamedTuple):
    """A tile along one axis: the kernel's `Axis`."""

    up: int
    up_taps: int
    phase: int
    down: int
    down_taps: int
    outputs: int

    @classmethod
    def near(cls, axis: Axis, outputs: int, multiple: int) -> "_Side":
        """Rounds `outputs`, down if it can, so that tiles begin on multiples of `multiple` in z."""
        step = math.lcm(axis.up, axis.down, multiple) // axis.down
        phase = axis.before % axis.up
        return cls(*axis[:2], phase, *axis[2:4], max(outputs // step, 1) * step)

    @property
    def z(self) -> int:
        return (self.outputs - 1) * self.down + max(self.down_taps, self.down)

    @property
    def inputs(self) -> int:
        return (self.z + self.up_taps - 2 - self.phase) // self.up + 1


class _Shape(NamedTuple):
    channels: int
    lines: int
    """The rows of z."""
    owned: int
    """The columns of z, less those that the next tile shares."""
    threads: int
    blocks: int
    """The blocks that are resident on one SM, which limits the registers."""


def _preferred(y: Axis, up_is_2d: bool, down_is_2d: bool, channels_last: bool) -> _Shape:
    """Returns the fastest shape on an H200, for StyleGAN3's layers and for resampling by two."""
    if not channels_last:
        return _Shape(1, 128, 32 if up_is_2d else 64, 128, 3 if down_is_2d else 5)
    if up_is_2d or down_is_2d:
        return _Shape(8, 64, 32, 256, 2)
    has_both_filters = y.up_taps > 1 and y.down_taps > 1
    return _Shape(8, 64, 64, 256, 2) if has_both_filters else _Shape(8, 64, 32, 256, 3)


@functools.lru_cache(maxsize=1024)
def choose_tile(variant: Variant, y: Axis, x: Axis, limits: Limits) -> Tile | None:
    """Returns the largest tile that fits in shared memory and registers; None if none does.

    A block idles at its barriers and while it loads, so a tile of which an SM holds two is better.
    """
    tiles = (_largest_tile(variant, y, x, limits.shared_bytes_for(blocks)) for blocks in (2, 1))
    return next(filter(None, tiles), None)


def _largest_tile(variant: Variant, y: Axis, x: Axis, shared_bytes: int) -> Tile | None:
    _, element_bytes, mode, up_is_2d, down_is_2d, channels_last = variant
    size = max(element_bytes, 4)  # A single half is computed as a float.
    channels, lines, owned, threads, blocks = _preferred(y, up_is_2d, down_is_2d, channels_last)
    while True:
        tall = _Side.near(y, (lines - y.down_taps) // y.down + 1, 1)
        wide = _Side.near(x, owned // x.down, SIGNS_PER_WORD)
        longest = max(wide.inputs, wide.z if down_is_2d else wide.outputs)
        vectors = math.ceil(longest * size / VECTOR_BYTES) | 1
        needed = (tall.z + up_is_2d * tall.inputs) * channels * vectors * VECTOR_BYTES
        work = wide.z * math.ceil(x.up_taps / x.up) + wide.outputs * x.down_taps
        short = work <= MAX_UNROLLED and max(longest, wide.z, y.up_taps, y.down_taps) <= MAX_LINE
        if short and needed <= shared_bytes:
            break
        if short and channels * element_bytes > VECTOR_BYTES:  # This adds no halo.
            channels //= 2
        elif owned > SIGNS_PER_WORD:
            owned //= 2
        elif channels > 1:
            channels //= 2
        else:
            return None

    sides = template("Axis", *tall), template("Axis", *wide)
    up_run = math.ceil(UP_RUN / y.up) * y.up
    down_run = math.ceil(tall.outputs / math.ceil(tall.outputs / DOWN_RUN))
    pitch = vectors * VECTOR_BYTES // size
    params, shape = template("FilterParams", variant.input), (channels, up_run, down_run, pitch)
    name = template("filter_tiles", params, mode, *sides, up_is_2d, down_is_2d, *shape)
    defines = (f"THREADS={threads}", f"BLOCKS={blocks}")
    kernel = Kernel("filtered_lrelu/tiled.cu", name, defines, needed)
    return Tile(kernel, threads, channels, tall.outputs, wide.outputs)
