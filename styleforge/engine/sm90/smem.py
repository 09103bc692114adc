"""Lays out the shared memory of a block of the Hopper kernel."""

import functools
from typing import NamedTuple

from styleforge.engine.gemm.conv import ChunkLayout
from styleforge.engine.gemm.tiling import GROUP, TILE_COLUMNS, TILE_ROWS, VECTOR, Tiling, round_up
from styleforge.engine.ir.conv import RGB

CONSUMERS = 2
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


class SmemLayout(NamedTuple):
    chunk: ChunkLayout
    stages: int
    resident_groups: int
    epilogue_columns: int
    shared_bytes: int


@functools.cache
def smem_layout(tiling: Tiling) -> SmemLayout:
    """Prefers wide chunks, which load fastest, and then a wide epilogue, if enough stages fit."""
    if tiling.inputs == RGB:  # A photo's patch is so small that a whole tile can be staged.
        return _layout(tiling, 1, TILE_COLUMNS)
    layouts = [_layout(tiling, each, columns) for each in (4, 2) for columns in EPILOGUE_COLUMNS]
    return next((layout for layout in layouts if layout.stages >= MIN_STAGES), layouts[-1])


def weight_bytes(tiling: Tiling) -> int:
    """Returns the size of one group's weights."""
    return round_up(tiling.taps[0] * tiling.taps[1] * tiling.channels // VECTOR, 2) * GROUP * 16


def _layout(tiling: Tiling, vectors: int, epilogue_columns: int) -> SmemLayout:
    resident = 2 if tiling.groups % 2 == 0 and 2 * weight_bytes(tiling) <= MAX_PAIR_BYTES else 1
    (rows, columns), phases = tiling.patch, tiling.strides[0]
    # Threads store a photo's patch, and an odd pitch keeps them free of bank conflicts.
    column = vectors * (rows | 1 if tiling.inputs == RGB else -(-rows // phases))
    phase = round_up(columns * column, 32)  # The swizzle's period is 32 vectors.
    cells = epilogue_columns * TILE_ROWS * GROUP * 2
    staging = tiling.pixel_staging_bytes if tiling.outputs == RGB else cells
    rest = resident * weight_bytes(tiling) + CONSUMERS * staging + OVERHEAD_BYTES
    stages = min((SHARED_BYTES - rest) // (phases * phase * 16), MAX_STAGES)
    total = round_up(rest + stages * phases * phase * 16, 1024)
    chunk = ChunkLayout(vectors, phases * phase, phase, column, vectors, 1)
    return SmemLayout(chunk, stages, resident, epilogue_columns, total)
