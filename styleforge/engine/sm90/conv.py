"""Lays out the weights and the maps of kernels/cuda/conv/sm90/convolve.cu."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.gemm.conv import GemmConv, Schedule
from styleforge.engine.gemm.tiling import GROUP, TILE_ROWS, VECTOR, WARPGROUP, Tiling
from styleforge.engine.gemm.weights import weight_rows
from styleforge.engine.ir.conv import ConvShape
from styleforge.engine.ir.layout import BORDERED, FeatureMap
from styleforge.engine.ir.sources import Skip
from styleforge.engine.sm90.smem import CONSUMERS, MIN_STAGES, smem_layout
from styleforge.runtime.arguments import Argument, TensorMap

ARCH = 90


class ChunkedSkip(NamedTuple):
    """A map with a border of one pixel, stored in the order of the kernel's pipeline stages."""

    data: Tensor
    """(samples, chunks, columns, rows, the channels of a chunk)."""

    def as_map(self) -> FeatureMap:
        data = self.data.permute(0, 3, 2, 1, 4).contiguous().flatten(3).permute(0, 3, 1, 2)
        return FeatureMap(data, data.shape[2] - 2, data.shape[3] - 2, BORDERED)


def pack_conv(shape: ConvShape, weight: Tensor, device: torch.device) -> "HopperConv | None":
    tiling = Tiling(*shape)
    if not tiling.is_supported or smem_layout(tiling).stages < MIN_STAGES:
        return None
    return HopperConv(tiling, pack_weights(tiling, weight).half().to(device))


def pack_weights(tiling: Tiling, weight: Tensor) -> Tensor:
    """Returns (groups, K, 64, 8).

    K runs over the channels' vectors, the taps across and the taps down, and is padded to be even.
    """
    vectors = weight_rows(tiling, weight).unflatten(1, (-1, VECTOR)).unflatten(0, (-1, GROUP))
    terms = vectors.permute(0, 2, 5, 4, 1, 3).flatten(1, 3)
    return F.pad(terms, [0, 0, 0, 0, 0, terms.shape[1] % 2]).contiguous()


class HopperConv(GemmConv):
    source, only_for = "conv/sm90/convolve.cu", ARCH

    def __init__(self, tiling: Tiling, weight: Tensor) -> None:
        self._smem = smem = smem_layout(tiling)
        threads = (CONSUMERS + 1) * WARPGROUP
        schedule = Schedule(threads, WARPGROUP, smem.resident_groups, 1)
        super().__init__(tiling, weight, schedule, **smem._asdict())

    def _map_loader(
        self, x: FeatureMap, skip: Skip | None, saved: Skip | None, norm: Argument
    ) -> Argument:
        assert skip is None or isinstance(skip, ChunkedSkip)
        patches = self._patches(x.inside)
        chunks = self._chunks(saved.data) if saved else patches
        return patches, chunks, skip.data if skip else None, norm, x.height, x.width

    def _map_store(self, y: Tensor) -> Argument:
        (samples, height, width, outputs), (down, across) = y.shape, self.tiling.cell
        cell, row = across * outputs, width * outputs
        return TensorMap(
            y,
            sizes=(cell, height // down, width // across, down, samples),
            strides=(down * row, cell, row, height * row),
            box=(GROUP, TILE_ROWS, self._smem.epilogue_columns, 1, 1),
        )

    def _empty_skip(self, samples: int, height: int, width: int) -> Skip:
        wide = self._smem.chunk.chunk_vectors * VECTOR
        chunked = samples, self.tiling.inputs // wide, width + 2, height + 2, wide
        return ChunkedSkip(self.weight.new_empty(chunked))

    def _chunks(self, x: Tensor) -> TensorMap:
        (samples, chunks, columns, rows, wide), strides = x.shape, x.stride()[3::-1]
        box = wide, *self.tiling.patch, 1, 1
        return TensorMap(x, (wide, rows, columns, chunks, samples), strides, box)

    def _patches(self, x: Tensor) -> TensorMap:
        """One TMA box holds the even or the odd rows of a chunk, or all its rows at stride 1."""
        (samples, channels, height, width), (sample, _, row, pixel) = x.shape, x.stride()
        chunk, step = self._smem.chunk, self.tiling.strides[0]
        rows = chunk.column_pitch // chunk.row_pitch * step
        box = chunk.chunk_vectors * VECTOR, rows, self.tiling.patch[1], 1, 1
        return TensorMap(
            x, (channels, height, width, 1, samples), (row, pixel, sample, sample), box, step
        )
