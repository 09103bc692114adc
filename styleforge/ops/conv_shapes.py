"""How a convolution is laid on Hopper's tensor cores, and how it shares out a block's memory.

kernels/cuda/conv/shape.cuh is the device's side of this, and explains the words.
"""

import functools
from typing import NamedTuple

GROUP, VECTOR, RGB = 64, 8, 3
TILE_ROWS, TILE_COLUMNS = 8, 32
THREADS, MULTIPLIERS = 384, 2

SHARED_BYTES = 227 * 1024
"""The most that a block may have."""
SMALL_BYTES = 1536
"""For the norm's coefficients, the barriers and alignment."""
MAX_PAIR_BYTES = 128 * 1024
"""Of the weights of two groups that a block holds together. The rest is needed for the ring."""
MIN_RING, MAX_RING = 3, 4
"""One slot is multiplied, one is finished, and the others are on their way."""
STAGED = 16, 8
"""The columns of a tile that may go out together."""


class Shape(NamedTuple):
    """Upsampling by `up`, reflection, and a convolution of `size`×`size`."""

    inputs: int
    outputs: int
    size: int
    stride: int = 1
    up: int = 1

    @property
    def fits(self) -> bool:
        """Whether the kernel has a way to run it."""
        if RGB in (self.inputs, self.outputs):
            return self.inputs * self.outputs == 32 * RGB and self[2:] in ((5, 1, 1), (9, 1, 1))
        outputs = {(3, 1, 1): (32, 64, 128), (3, 2, 1): (64, 128), (3, 1, 2): (32, 64)}
        known = self.inputs in (32, 64, 128) and self.outputs in outputs.get(self[2:], ())
        return known and budget(self).ring >= MIN_RING

    @property
    def cell(self) -> tuple[int, int]:
        """The rows and columns of the result that one cell holds, over all its groups."""
        if self.up > 1:
            return 2, 2
        return (2, 1) if self.outputs == RGB else (1, max(GROUP // self.outputs, 1))

    @property
    def groups(self) -> int:
        return 1 if self.outputs == RGB else self.cell[0] * self.cell[1] * self.outputs // GROUP

    @property
    def channels(self) -> int:
        """Of the patch. A photo's has two pixels in each vector."""
        return VECTOR if self.inputs == RGB else self.inputs

    @property
    def taps(self) -> tuple[int, int]:
        if self.up > 1:
            return 2, 2 if self.outputs == GROUP else 3
        if self.outputs == RGB:
            return self.size + 1, 1
        across = self.size + self.cell[1] - 1
        return self.size, across // 2 if self.inputs == RGB else across

    @property
    def strides(self) -> tuple[int, int]:
        """From one cell to the next, in the patch."""
        if self.up > 1 or self.inputs == RGB:
            return 1, 1
        return self.stride * self.cell[0], self.stride * self.cell[1]

    @property
    def advance(self) -> int:
        """The columns of a tile that are whole. ToPixels uses up the rest, on the taps across."""
        return TILE_COLUMNS - (self.size - 1) * (self.outputs == RGB)

    @property
    def patch(self) -> tuple[int, int]:
        """Phases that are groups of their own start a pixel apart."""
        rows = (TILE_ROWS - 1) * self.strides[0] + self.taps[0]
        columns = (TILE_COLUMNS - 1) * self.strides[1] + self.taps[1]
        return (rows + 1, columns + (self.outputs == GROUP)) if self.up > 1 else (rows, columns)

    @property
    def weight_bytes(self) -> int:
        """Of one group."""
        vectors = self.taps[0] * self.taps[1] * self.channels // VECTOR
        return (vectors + vectors % 2) * GROUP * 16

    def output_side(self, side: int) -> int:
        return -(-side * self.up // self.stride)


class Budget(NamedTuple):
    held: int
    vectors: int
    phase_rows: int
    phase_size: int
    ring: int
    staged: int
    shared_bytes: int


@functools.cache
def budget(shape: Shape) -> Budget:
    """The widest chunks, which copy quickest, and then the most staging that leave a whole ring."""
    widths = (1,) if shape.inputs == RGB else (4, 2)
    ways = [_budget(shape, each, staged) for each in widths for staged in STAGED]
    return next((way for way in ways if way.ring >= MIN_RING), ways[-1])


def _budget(shape: Shape, vectors: int, staged: int) -> Budget:
    held = 2 if shape.groups % 2 == 0 and 2 * shape.weight_bytes <= MAX_PAIR_BYTES else 1
    (rows, columns), phases = shape.patch, shape.strides[0]
    # A photo is stored by threads, which an odd stride spreads over the banks.
    phase_rows = rows | 1 if shape.inputs == RGB else -(-rows // phases)
    phase_bytes = _round_up(phase_rows * columns * vectors * 16, 512)  # the swizzle's period
    rest = held * shape.weight_bytes + MULTIPLIERS * _staging(shape, staged) + SMALL_BYTES
    ring = min((SHARED_BYTES - rest) // (phases * phase_bytes), MAX_RING)
    total = _round_up(rest + ring * phases * phase_bytes, 1024)
    return Budget(held, vectors, phase_rows, phase_bytes // 16, ring, staged, total)


def _staging(shape: Shape, staged: int) -> int:
    if shape.outputs == RGB:
        return (shape.size + 1) * (TILE_COLUMNS + 1) * RGB * TILE_ROWS * 4
    return staged * TILE_ROWS * GROUP * 2


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step
