"""Launches kernels/cuda/conv/conv_sm90.cu, an implicit GEMM in float16.

It applies the previous norm as it loads, and its epilogue computes the next norm's moments.

Constraints:
- No map may be stored in blocks, and a plain `FeatureMap` must bring a border of one pixel.
- Only a 3×3 convolution of a `DeferredNorm` can save its input or add a skip.
- A skip must be one that this kernel saved.
"""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.engine.ir.conv import RGB, ConvResult, ConvShape
from styleforge.engine.ir.layout import BORDERED, FeatureMap, Layout
from styleforge.engine.ir.sources import DeferredNorm, PixelInput, Source, extent
from styleforge.engine.sm90.tiling import (
    CONSUMERS,
    GROUP,
    THREADS,
    TILE_ROWS,
    VECTOR,
    Tiling,
    smem_layout,
)
from styleforge.engine.sm90.weights import pack_weights
from styleforge.ops._common.activations import ACTIVATIONS
from styleforge.ops._common.tensors import template
from styleforge.ops._norm.cuda_core import AffineParams, empty_states
from styleforge.ops._norm.moments import MOMENTS
from styleforge.runtime.arguments import Argument, Divisor, TensorMap
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import limits, load

ARCH = 90


class ChunkedSkip(NamedTuple):
    """A map with a border of one pixel, stored in the order of the kernel's pipeline stages."""

    data: Tensor
    """(samples, chunks, columns, rows, the channels of a chunk)."""

    def as_map(self) -> FeatureMap:
        data = self.data.permute(0, 3, 2, 1, 4).contiguous().flatten(3).permute(0, 3, 1, 2)
        return FeatureMap(data, data.shape[2] - 2, data.shape[3] - 2, BORDERED)


class _TileGrid(NamedTuple):
    """The kernel's struct of the same name."""

    tiles: int
    across: Divisor
    blocks: Divisor
    """The persistent blocks that share one sample's tiles, for each slice of the groups."""
    reverse: bool


def pack_conv(shape: ConvShape, weight: Tensor, device: torch.device) -> "HopperConv | None":
    tiling = Tiling(*shape)
    if not tiling.is_supported:
        return None
    return HopperConv(tiling, pack_weights(tiling, weight, torch.float16).to(device))


class HopperConv(NamedTuple):
    """Implements `PackedConv`."""

    tiling: Tiling
    weight: Tensor

    @property
    def pixel_input_kernel(self) -> Kernel:
        return _kernel(self.tiling, "PixelLoader")

    def to_map(
        self, source: Source, *, save_input: bool = False, reverse: bool = False
    ) -> ConvResult:
        tiling, smem = self.tiling, smem_layout(self.tiling)
        (samples, height, width), (down, across) = extent(source), tiling.cell
        height, width = tiling.output_side(height), tiling.output_side(width)
        columns = width + -width % across  # A row ends in a spare pixel if its last cell needs one.
        stored = self.weight.new_empty((samples, height, columns, tiling.outputs))
        y, saved = FeatureMap(stored.permute(0, 3, 1, 2), height, width, Layout()), None
        if save_input:
            wide = smem.chunk_vectors * VECTOR
            chunked = samples, tiling.inputs // wide, width + 2, height + 2, wide
            saved = ChunkedSkip(self.weight.new_empty(chunked))

        grid = self._tile_grid(samples, height // down, columns // across, reverse)
        parts = grid.blocks * CONSUMERS // smem.resident_groups * down * across
        partials = empty_states(stored, samples, tiling.outputs, parts, MOMENTS)
        cell, row = across * tiling.outputs, columns * tiling.outputs
        cells = TensorMap(
            stored,
            sizes=(cell, height // down, columns // across, down, samples),
            strides=(down * row, cell, row, height * row),
            box=(GROUP, TILE_ROWS, smem.epilogue_columns, 1, 1),
        )
        self._launch(source, saved, (cells, partials, height // down, width // tiling.up), grid)
        return ConvResult(y, partials, saved)

    def to_pixels(
        self, source: DeferredNorm, bias: Tensor, height: int, width: int, *, reverse: bool = False
    ) -> Tensor:
        samples = source.x.samples
        pixels = self.weight.new_empty((samples, height, width, RGB), dtype=torch.uint8)
        grid = self._tile_grid(samples, math.ceil(height / 2), width, reverse)
        self._launch(source, None, (pixels, bias, height, width), grid)
        return pixels

    @property
    def _slices(self) -> int:
        """The number of blocks over which the groups of output channels are split."""
        return self.tiling.groups // smem_layout(self.tiling).resident_groups

    def _tile_grid(self, samples: int, rows: int, columns: int, reverse: bool) -> _TileGrid:
        """Covers rows × columns cells with tiles, and gives each SM about one block."""
        across = math.ceil(columns / self.tiling.tile_step)
        tiles = math.ceil(rows / TILE_ROWS) * across
        processors = limits(self.weight.device).processors
        blocks = min(max(processors // (samples * self._slices), 1), tiles)
        return _TileGrid(tiles, Divisor(across), Divisor(blocks), reverse)

    def _launch(
        self, source: Source, saved: ChunkedSkip | None, epilogue: Argument, grid: _TileGrid
    ) -> None:
        name, loader = _loader(source, self.tiling, saved)
        blocks = extent(source)[0] * grid.blocks * self._slices
        load(_kernel(self.tiling, name), self.weight.device).launch(
            blocks, THREADS, epilogue, loader, grid, self.weight, pdl=True
        )


@functools.cache
def _kernel(tiling: Tiling, loader: str) -> Kernel:
    smem = smem_layout(tiling)
    sizes = {
        "CHANNELS": tiling.channels,
        "OUTPUTS": tiling.outputs,
        "GROUPS": tiling.groups,
        "TAPS_Y": tiling.taps[0],
        "TAPS_X": tiling.taps[1],
        "STRIDE_Y": tiling.strides[0],
        "STRIDE_X": tiling.strides[1],
        "PATCH_ROWS": tiling.patch[0],
        "PATCH_COLUMNS": tiling.patch[1],
        "PAD": tiling.size // 2,
        "UP": tiling.up - 1,
        "TILE_STEP": tiling.tile_step,
        **{name.upper(): value for name, value in smem._asdict().items()},
    }
    name = template("convolve", loader, "PixelEpilogue" if tiling.outputs == RGB else "MapEpilogue")
    defines = tuple(f"{macro}={value}" for macro, value in sizes.items())
    return Kernel("conv/conv_sm90.cu", name, defines, smem.shared_bytes, only_for=ARCH)


def _loader(source: Source, tiling: Tiling, saved: ChunkedSkip | None) -> tuple[str, Argument]:
    """Returns the C++ type and the fields of the loader in conv/loaders.cuh that reads `source`."""
    if isinstance(source, PixelInput):
        pixels, grain, centre = source
        _, height, width, _ = pixels.shape
        fields = pixels.contiguous(), grain, Divisor(len(grain)), float(centre), height, width
        return "PixelLoader", fields
    if isinstance(source, FeatureMap):
        patches, no_norm = _patches(source.data, tiling), AffineParams(source.data, None, None, 0)
        name = template("MapLoader", False, "Identity", False, False)
        return name, (patches, patches, None, None, Divisor(1), no_norm.struct, 0, 0)
    x, moments, weight, bias, eps, activation, skip = source
    assert skip is None or isinstance(skip, ChunkedSkip)
    function = ACTIVATIONS[activation]
    name = template("MapLoader", True, function, skip is not None, saved is not None)
    patches = _patches(x.inside, tiling)
    tensors = patches, _chunks(saved, tiling) if saved else patches, skip.data if skip else None
    group, affine = Divisor(x.channels // moments.shape[1]), AffineParams(x.data, weight, bias, eps)
    return name, (*tensors, moments, group, affine.struct, x.height, x.width)


def _chunks(x: ChunkedSkip, tiling: Tiling) -> TensorMap:
    (samples, chunks, columns, rows, wide), strides = x.data.shape, x.data.stride()[3::-1]
    box = wide, *tiling.patch, 1, 1
    return TensorMap(x.data, (wide, rows, columns, chunks, samples), strides, box)


def _patches(x: Tensor, tiling: Tiling) -> TensorMap:
    """One TMA box holds the even or the odd rows of a chunk, or all its rows at stride 1."""
    (samples, channels, height, width), (sample, _, row, pixel) = x.shape, x.stride()
    smem, step = smem_layout(tiling), tiling.strides[0]
    box = smem.chunk_vectors * VECTOR, smem.phase_rows * step, tiling.patch[1], 1, 1
    return TensorMap(
        x, (channels, height, width, 1, samples), (row, pixel, sample, sample), box, step
    )
