"""Lays out the shared memory of a block of the mma kernel, within a GPU's limits."""

from typing import NamedTuple

from styleforge.engine.gemm.conv import ChunkLayout
from styleforge.engine.gemm.tiling import Tiling, round_up
from styleforge.engine.ir.conv import RGB
from styleforge.runtime.devices import Limits

SKIP_CHANNELS = 128
"""Only a layer with this many inputs gets room for a skip."""


class SmemLayout(NamedTuple):
    chunk: ChunkLayout
    stages: int
    skip_stages: int
    shared_bytes: int


def smem_layout(tiling: Tiling, limits: Limits, blocks: int) -> SmemLayout:
    """Takes as many stages as the kernel can use, if so many blocks then still fit on an SM.

    A third stage needs two warpgroups. A photo is loaded through registers, and needs one stage.
    """
    most = 1 if tiling.inputs == RGB else 2 if tiling.groups == 1 else 3
    layouts = [_layout(tiling, stages) for stages in range(most, 0, -1)]
    room = limits.shared_bytes_for(blocks)
    return next((layout for layout in layouts if layout.shared_bytes <= room), layouts[-1])


def _layout(tiling: Tiling, stages: int) -> SmemLayout:
    """Each of a pixel's vectors has a plane of its own, so that ldmatrix needs no swizzle."""
    (rows, columns), phases = tiling.patch, tiling.strides[0]
    # The pitches spread the vectors that eight neighbouring threads store over all banks.
    vectors, column = (1, rows | 1) if tiling.inputs == RGB else (2, rows)
    plane = round_up(columns * column, 8) + 4
    skips = int(tiling.inputs == SKIP_CHANNELS and tiling.strides == (1, 1))
    pipeline = (stages + skips) * vectors * plane * 16
    staging = tiling.pixel_staging_bytes if tiling.outputs == RGB else 16
    both = pipeline + staging if stages > 1 else max(pipeline, 16 + staging)
    coefficients = 3 * tiling.channels * 2
    chunk = ChunkLayout(vectors, vectors * plane, -(-rows // phases), column, 1, plane)
    return SmemLayout(chunk, stages, skips, coefficients + both)
