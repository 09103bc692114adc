"""How a convolution is laid on Hopper's tensor cores, and how it shares out a block's memory.

kernels/cuda/conv/shape.cuh is the device's side of this, and explains the words.
"""

import itertools
from typing import NamedTuple

GROUP, VECTOR, RGB = 64, 8, 3
TILE_ROWS, TILE_COLUMNS = 8, 32
THREADS, LOADERS, MULTIPLIERS = 384, 128, 2

SHARED_BYTES = 227 * 1024
"""The most that a block may have."""
SMALL_BYTES = 1280
"""For the norm's coefficients and the barriers."""
MAX_PAIR_BYTES = 128 * 1024
"""Of the weights of two groups that a block holds together. The rest is needed for the ring."""
MAX_ITEMS = 18
"""The vectors of a chunk that a loader has registers for."""
MIN_RING, MAX_RING = 3, 4
BANKS = 8
"""Of shared memory, counted in vectors."""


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
        return known and budget(self).ring >= 2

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
    plane: int
    pitch: int
    ring: int
    staged: int
    shared_bytes: int


def budget(shape: Shape) -> Budget:
    """Two groups to a block halve its loading. A ring of three comes before a large staging area."""
    held = 2 if shape.groups % 2 == 0 and 2 * shape.weight_bytes <= MAX_PAIR_BYTES else 1
    rows, columns = shape.patch
    vectors = 1 if shape.inputs == RGB else 4 if 4 * rows * columns <= MAX_ITEMS * LOADERS else 2
    plane, pitch = _spread(rows, vectors)
    chunk = columns * pitch * 16

    def ring_and_rest(staged: int) -> tuple[int, int]:
        rest = held * shape.weight_bytes + MULTIPLIERS * _staging(shape, staged) + SMALL_BYTES
        rest = -(-rest // 256) * 256
        return min((SHARED_BYTES - rest) // chunk, MAX_RING), rest

    staged = next((each for each in (16, 8) if ring_and_rest(each)[0] >= MIN_RING), 8)
    ring, rest = ring_and_rest(staged)
    total = -(-(rest + ring * chunk) // 1024) * 1024
    return Budget(held, vectors, plane, pitch, ring, staged, total)


def _staging(shape: Shape, staged: int) -> int:
    if shape.outputs == RGB:
        return (shape.size + 1) * (TILE_COLUMNS + 1) * RGB * TILE_ROWS * 4
    return staged * TILE_ROWS * GROUP * 2


def _spread(rows: int, vectors: int) -> tuple[int, int]:
    """The least strides, by vector and by column, that put eight loaders' stores in eight banks."""
    return next(
        (plane, pitch)
        for pitch in itertools.count(vectors * rows)
        for plane in range(rows, pitch // vectors + 1)
        if len({(i % vectors * plane + i // vectors * pitch) % BANKS for i in range(BANKS)}) == BANKS
    )
