"""Launches an implicit GEMM in float16, from kernels/cuda/conv.

It applies the previous norm as it loads, and its epilogue computes the next norm's moments.

Constraints:
- No map may be stored in blocks, and a plain `FeatureMap` must bring a border of one pixel.
- Only a 3×3 convolution of a `DeferredNorm` can save its input or add a skip.
- A skip must be one that the same class saved.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor

from styleforge.engine.cuda.norm import deferred_norm_struct
from styleforge.engine.gemm.tiling import TILE_ROWS, Tiling
from styleforge.engine.ir.conv import RGB, ConvResult
from styleforge.engine.ir.layout import FeatureMap, Layout
from styleforge.engine.ir.sources import DeferredNorm, PixelInput, Skip, Source, extent
from styleforge.ops._common.activations import ACTIVATIONS
from styleforge.ops._common.tensors import template
from styleforge.runtime.arguments import Argument, Divisor
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import limits, load

_NO_NORM = None, (None, 0), Divisor(1), ((None, 0, 0), (None, 0, 0), 0.0)


class Schedule(NamedTuple):
    """How a kernel's persistent blocks share the work."""

    threads: int
    transform_threads: int
    resident_groups: int
    """The groups of outputs that one block computes."""
    blocks_per_sm: int


class ChunkLayout(NamedTuple):
    """How a chunk lies in a pipeline stage, in vectors: `chunk_offset` in conv/shape.cuh."""

    chunk_vectors: int
    chunk_size: int
    phase_pitch: int
    column_pitch: int
    row_pitch: int
    vector_pitch: int


class _TileGrid(NamedTuple):
    """The kernel's struct of the same name."""

    tiles: int
    across: Divisor
    blocks: Divisor
    """The persistent blocks that share one sample's tiles, for each slice of the groups."""
    reverse: bool


class GemmConv(ABC):
    """Implements `PackedConv`. A subclass lays out the data for one architecture's kernel."""

    source: ClassVar[str]
    only_for: ClassVar[int | None] = None

    def __init__(
        self, tiling: Tiling, weight: Tensor, schedule: Schedule, chunk: ChunkLayout, **smem: int
    ) -> None:
        """Every size becomes a macro of the kernel, under its name in capitals."""
        self.tiling, self.weight, self._schedule = tiling, weight, schedule
        self._slices = tiling.groups // schedule.resident_groups
        self._shared_bytes = smem["shared_bytes"]
        sizes = {**_sizes(tiling), **schedule._asdict(), **chunk._asdict(), **smem}
        self._defines = tuple(f"{name.upper()}={value}" for name, value in sizes.items())

    @abstractmethod
    def _map_loader(
        self, x: FeatureMap, skip: Skip | None, saved: Skip | None, norm: Argument
    ) -> Argument:
        """Returns the fields of the kernel's `MapLoader`. Without a norm, x includes its border."""

    @abstractmethod
    def _map_store(self, y: Tensor) -> Argument:
        """Returns the fields of the kernel's `MapStore`, for y as (N, H, W, C)."""

    @abstractmethod
    def _empty_skip(self, samples: int, height: int, width: int) -> Skip: ...

    def kernel(self, loader: str) -> Kernel:
        epilogue = "PixelEpilogue" if self.tiling.outputs == RGB else "MapEpilogue<MapStore>"
        name = template("convolve", loader, epilogue)
        return Kernel(self.source, name, self._defines, self._shared_bytes, self.only_for)

    def to_map(
        self, source: Source, totals: Tensor, *, save_input: bool = False, reverse: bool = False
    ) -> ConvResult:
        tiling = self.tiling
        (samples, height, width), (down, across) = extent(source), tiling.cell
        height, width = tiling.output_side(height), tiling.output_side(width)
        columns = width + -width % across  # A row ends in a spare pixel if its last cell needs one.
        stored = self.weight.new_empty((samples, height, columns, tiling.outputs))
        saved = self._empty_skip(samples, height, width) if save_input else None

        grid = self._tile_grid(samples, height // down, columns // across, reverse)
        groups = totals.shape[1]
        moments = (totals, groups), Divisor(tiling.outputs // groups)
        epilogue = self._map_store(stored), *moments, height // down, width // tiling.up
        self._launch(source, saved, epilogue, grid)
        y = FeatureMap(stored.permute(0, 3, 1, 2), height, width, Layout())
        return ConvResult(y, totals, saved)

    def to_pixels(
        self, source: DeferredNorm, bias: Tensor, height: int, width: int, *, reverse: bool = False
    ) -> Tensor:
        samples = source.x.samples
        pixels = self.weight.new_empty((samples, height, width, RGB), dtype=torch.uint8)
        grid = self._tile_grid(samples, math.ceil(height / 2), width, reverse)
        self._launch(source, None, (pixels, bias, height, width), grid)
        return pixels

    def _tile_grid(self, samples: int, rows: int, columns: int, reverse: bool) -> _TileGrid:
        """Covers rows × columns cells with tiles, and fills each SM with blocks."""
        across = math.ceil(columns / self.tiling.tile_step)
        tiles = math.ceil(rows / TILE_ROWS) * across
        resident = limits(self.weight.device).processors * self._schedule.blocks_per_sm
        blocks = min(max(resident // (samples * self._slices), 1), tiles)
        return _TileGrid(tiles, Divisor(across), Divisor(blocks), reverse)

    def _launch(
        self, source: Source, saved: Skip | None, epilogue: Argument, grid: _TileGrid
    ) -> None:
        name, loader = self._loader(source, saved)
        blocks = extent(source)[0] * grid.blocks * self._slices
        load(self.kernel(name), self.weight.device).launch(
            blocks, self._schedule.threads, epilogue, loader, grid, self.weight, pdl=True
        )

    def _loader(self, source: Source, saved: Skip | None) -> tuple[str, Argument]:
        """Returns the C++ type and the fields of the loader that reads `source`."""
        if isinstance(source, PixelInput):
            pixels, grain, centre = source
            _, height, width, _ = pixels.shape
            fields = pixels.contiguous(), grain, Divisor(len(grain)), float(centre), height, width
            return "PixelLoader", fields
        if isinstance(source, FeatureMap):
            name = template("MapLoader", False, "Identity", False, False)
            whole = FeatureMap(source.data, source.height + 2, source.width + 2, Layout())
            return name, self._map_loader(whole, None, None, _NO_NORM)
        function, skip = ACTIVATIONS[source.activation], source.skip
        name = template("MapLoader", True, function, skip is not None, saved is not None)
        return name, self._map_loader(source.x, skip, saved, deferred_norm_struct(source))


def _sizes(tiling: Tiling) -> dict[str, int]:
    return {
        "channels": tiling.channels,
        "outputs": tiling.outputs,
        "groups": tiling.groups,
        "taps_y": tiling.taps[0],
        "taps_x": tiling.taps[1],
        "stride_y": tiling.strides[0],
        "stride_x": tiling.strides[1],
        "patch_rows": tiling.patch[0],
        "patch_columns": tiling.patch[1],
        "pad": tiling.size // 2,
        "up": tiling.up - 1,
        "tile_step": tiling.tile_step,
    }
