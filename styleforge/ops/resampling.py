"""The geometry of filtered_lrelu, and the tile that kernels/cuda/filtered_lrelu/tiled.cu cuts."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.ops.tensors import VECTOR_BYTES, real_type, template
from styleforge.runtime.compiler import Kernel

PER_WORD = 16
"""Signs in a word. A tile begins on a word, so that no two blocks write to one."""
MAX_UNROLLED = 2500
"""Multiply-adds for one line. Longer code outgrows the instruction cache, and compiles slowly."""
MAX_LINE = 160
"""Values of one line that a thread can keep in registers."""
UP_RUN, DOWN_RUN = 16, 16
"""Rows in a run. Longer runs re-read less, and shorter ones share the work out more evenly."""


class Axis(NamedTuple):
    """What happens along one axis. z is the upsampled and filtered map."""

    up: int
    up_taps: int
    down: int
    down_taps: int
    before: int
    after: int

    def z(self, inputs: int) -> int:
        return inputs * self.up + self.before + self.after - self.up_taps + 1

    def outputs(self, inputs: int) -> int:
        return (self.z(inputs) - self.down_taps) // self.down + 1

    def used_z(self, inputs: int) -> int:
        return (self.outputs(inputs) - 1) * self.down + self.down_taps

    def transposed_padding(self, inputs: int) -> list[int]:
        """With this, the filters flipped and the factors exchanged, the pipeline takes dy to dx."""
        return [
            self.up_taps + self.down_taps - 2 - self.before,
            inputs * self.up - self.outputs(inputs) * self.down + self.before - self.up + 1,
        ]


def axes(
    fu: Tensor | None, fd: Tensor | None, up: int, down: int, padding: Sequence[int]
) -> tuple[Axis, Axis]:
    """The vertical axis and the horizontal one. `padding` is left, right, top, bottom."""
    (up_y, up_x), (down_y, down_x) = (
        (1, 1) if f is None else (f.shape[0], f.shape[-1]) for f in (fu, fd)
    )
    left, right, top, bottom = padding
    return Axis(up, up_y, down, down_y, top, bottom), Axis(up, up_x, down, down_x, left, right)


class Tile(NamedTuple):
    kernel: Kernel
    threads: int
    channels: int
    height: int
    width: int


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
        """At most `outputs` if it can be, and beginning on a multiple of `multiple` in z."""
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
    """Rows of z."""
    owned: int
    """Columns of z, less those that the next tile shares."""
    threads: int
    blocks: int
    """On one processor at once, which limits the registers."""


def _preferred(y: Axis, up_is_2d: bool, down_is_2d: bool, channels_last: bool) -> _Shape:
    """The quickest on an H200, for the layers of StyleGAN3 and for resampling by two."""
    if not channels_last:
        return _Shape(1, 128, 32 if up_is_2d else 64, 128, 3 if down_is_2d else 5)
    if up_is_2d or down_is_2d:
        return _Shape(8, 64, 32, 256, 2)
    has_both_filters = y.up_taps > 1 and y.down_taps > 1
    return _Shape(8, 64, 64, 256, 2) if has_both_filters else _Shape(8, 64, 32, 256, 3)


@functools.lru_cache(maxsize=1024)
def choose_tile(
    dtype: torch.dtype, mode: str, y: Axis, x: Axis, up_is_2d: bool, down_is_2d: bool,
    channels_last: bool, shared_bytes: int,
) -> Tile | None:  # fmt: skip
    """The largest that fits in shared memory and registers; None if not even the smallest does."""
    size = real_type(dtype).itemsize
    channels, lines, owned, threads, blocks = _preferred(y, up_is_2d, down_is_2d, channels_last)
    while True:
        tall = _Side.near(y, (lines - y.down_taps) // y.down + 1, 1)
        wide = _Side.near(x, owned // x.down, PER_WORD)
        longest = max(wide.inputs, wide.z if down_is_2d else wide.outputs)
        vectors = math.ceil(longest * size / VECTOR_BYTES) | 1
        needed = (tall.z + up_is_2d * tall.inputs) * channels * vectors * VECTOR_BYTES
        work = wide.z * math.ceil(x.up_taps / x.up) + wide.outputs * x.down_taps
        short = work <= MAX_UNROLLED and max(longest, wide.z, y.up_taps, y.down_taps) <= MAX_LINE
        if short and needed <= shared_bytes:
            break
        if owned > PER_WORD:
            owned //= 2
        elif channels > 1:
            channels //= 2
        else:
            return None

    runs = math.ceil(tall.outputs / DOWN_RUN)
    name = template(
        "filter_tiles", dtype, mode, template("Axis", *tall), template("Axis", *wide),
        up_is_2d, down_is_2d, channels,
        math.ceil(UP_RUN / y.up) * y.up, math.ceil(tall.outputs / runs),
        vectors * VECTOR_BYTES // size,
    )  # fmt: skip
    defines = (f"THREADS={threads}", f"BLOCKS={blocks}")
    kernel = Kernel("filtered_lrelu/tiled.cu", name, defines, needed)
    return Tile(kernel, threads, channels, tall.outputs, wide.outputs)
