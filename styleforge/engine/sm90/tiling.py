"""Maps a convolution onto wgmma tiles, and lays out a block's shared memory.

kernels/cuda/conv/shape.cuh is the device side. The output is a grid of cells, each of which holds
one or more groups of 64 numbers and is most often one pixel. A tile is 8×32 cells, and its patch is
the input that it needs. A patch passes through the pipeline in chunks of a few channels.
"""

import functools
from typing import NamedTuple

from styleforge.engine.ir.conv import RGB, ConvShape

GROUP = 64
"""The M of a wgmma."""
VECTOR = 8
"""The halves in 16 bytes."""
TILE_ROWS, TILE_COLUMNS = 8, 32
THREADS, CONSUMERS = 384, 2

SHARED_BYTES = 227 * 1024
"""The most shared memory that a block may have."""
OVERHEAD_BYTES = 1536
"""The norm's coefficients, the mbarriers and alignment take this much of it."""
MAX_PAIR_BYTES = 128 * 1024
"""A block holds two groups' weights only if they fit in this. The pipeline needs the rest."""
MIN_STAGES, MAX_STAGES = 3, 4
"""One stage is being multiplied, one is being transformed, and the others are being loaded."""
EPILOGUE_COLUMNS = 16, 8
"""The choices for how many of a tile's columns the epilogue stages for one TMA store."""


class Tiling(ConvShape):
    """A convolution's shape, with the sizes that the kernel is compiled for."""

    @property
    def is_supported(self) -> bool:
        if RGB in (self.inputs, self.outputs):
            return self.inputs * self.outputs == 32 * RGB and self[2:] in ((5, 1, 1), (9, 1, 1))
        outputs = {(3, 1, 1): (32, 64, 128), (3, 2, 1): (64, 128), (3, 1, 2): (32, 64)}
        known = self.inputs in (32, 64, 128) and self.outputs in outputs.get(self[2:], ())
        return known and smem_layout(self).stages >= MIN_STAGES

    @property
    def cell(self) -> tuple[int, int]:
        """The rows and columns of output pixels that one cell holds, over all its groups."""
        if self.up > 1:
            return 2, 2
        return (2, 1) if self.outputs == RGB else (1, max(GROUP // self.outputs, 1))

    @property
    def groups(self) -> int:
        return 1 if self.outputs == RGB else self.cell[0] * self.cell[1] * self.outputs // GROUP

    @property
    def channels(self) -> int:
        """The channels of the patch. A photo's patch has two pixels in each vector."""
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
        """The distance in the patch from one cell to the next."""
        if self.up > 1 or self.inputs == RGB:
            return 1, 1
        return self.stride * self.cell[0], self.stride * self.cell[1]

    @property
    def tile_step(self) -> int:
        """The columns that a tile completes. The pixel epilogue loses some to horizontal taps."""
        return TILE_COLUMNS - (self.size - 1) * (self.outputs == RGB)

    @property
    def patch(self) -> tuple[int, int]:
        """The rows and columns. Subpixel phases that are separate groups start a pixel apart."""
        rows = (TILE_ROWS - 1) * self.strides[0] + self.taps[0]
        columns = (TILE_COLUMNS - 1) * self.strides[1] + self.taps[1]
        return (rows + 1, columns + (self.outputs == GROUP)) if self.up > 1 else (rows, columns)

    @property
    def weight_bytes(self) -> int:
        """The size of one group's weights."""
        vectors = self.taps[0] * self.taps[1] * self.channels // VECTOR
        return (vectors + vectors % 2) * GROUP * 16


class SmemLayout(NamedTuple):
    """Each field is a macro of the kernel, under its name in capitals."""

    resident_groups: int
    chunk_vectors: int
    phase_rows: int
    phase_size: int
    stages: int
    epilogue_columns: int
    shared_bytes: int


@functools.cache
def smem_layout(tiling: Tiling) -> SmemLayout:
    """Prefers wide chunks, which load fastest, and then a wide epilogue, if enough stages fit."""
    widths = (1,) if tiling.inputs == RGB else (4, 2)
    layouts = [_layout(tiling, each, columns) for each in widths for columns in EPILOGUE_COLUMNS]
    return next((layout for layout in layouts if layout.stages >= MIN_STAGES), layouts[-1])


def _layout(tiling: Tiling, vectors: int, epilogue_columns: int) -> SmemLayout:
    resident = 2 if tiling.groups % 2 == 0 and 2 * tiling.weight_bytes <= MAX_PAIR_BYTES else 1
    (rows, columns), phases = tiling.patch, tiling.strides[0]
    # Threads store a photo's patch, and an odd pitch keeps them free of bank conflicts.
    phase_rows = rows | 1 if tiling.inputs == RGB else -(-rows // phases)
    phase_bytes = _round_up(
        phase_rows * columns * vectors * 16, 512
    )  # The swizzle's period is 512.
    epilogue = CONSUMERS * _epilogue_bytes(tiling, epilogue_columns)
    rest = resident * tiling.weight_bytes + epilogue + OVERHEAD_BYTES
    stages = min((SHARED_BYTES - rest) // (phases * phase_bytes), MAX_STAGES)
    total = _round_up(rest + stages * phases * phase_bytes, 1024)
    return SmemLayout(
        resident, vectors, phase_rows, phase_bytes // 16, stages, epilogue_columns, total
    )


def _epilogue_bytes(tiling: Tiling, columns: int) -> int:
    if tiling.outputs == RGB:
        return (tiling.size + 1) * (TILE_COLUMNS + 1) * RGB * TILE_ROWS * 4
    return columns * TILE_ROWS * GROUP * 2


def _round_up(size: int, step: int) -> int:
    return -(-size // step) * step
