"""Lays out the weights and the maps of kernels/cuda/conv/sm80/convolve.cu."""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.gemm.conv import GemmConv, Schedule
from styleforge.engine.gemm.tiling import VECTOR, WARPGROUP, Tiling
from styleforge.engine.gemm.weights import weight_rows
from styleforge.engine.ir.conv import RGB, ConvShape
from styleforge.engine.ir.layout import BORDERED, FeatureMap, empty_map
from styleforge.engine.ir.sources import Skip
from styleforge.engine.sm80.smem import smem_layout
from styleforge.runtime.arguments import Argument
from styleforge.runtime.launch import limits

WARPGROUPS_PER_SM = 2
"""The kernel uses so many registers that an SM holds only two warpgroups."""


def pack_conv(shape: ConvShape, weight: Tensor, device: torch.device) -> "MmaConv | None":
    tiling = Tiling(*shape)
    if not tiling.is_supported:
        return None
    return MmaConv(tiling, pack_weights(tiling, weight).half().to(device))


def pack_weights(tiling: Tiling, weight: Tensor) -> Tensor:
    """Returns (groups, steps, taps across, 128 threads, 8): the A fragments of m16n8k16.

    A step's K is 16 channels at one tap down, or a photo's one vector at two.
    """
    rows = weight_rows(tiling, weight)
    if tiling.outputs != RGB:  # This is the order of `MapStore::output`.
        rows = rows.unflatten(0, (-1, 4, 2, 2)).transpose(1, 2).flatten(0, 3)
    if tiling.inputs == RGB:
        pairs = F.pad(rows, [0, 0, 0, rows.shape[2] % 2]).unflatten(2, (-1, 2))
        rows = pairs.permute(0, 3, 1, 2, 4).flatten(1, 2)
    # Row 8r + g and column 8h + 2t + i are element 4h + 2r + i of lane 4g + t.
    split = rows.unflatten(1, (-1, 2, 4, 2)).unflatten(0, (-1, 4, 2, 8))
    group, warp, r, g, k16, h, t, i, down, across = range(split.ndim)
    fragments = split.permute(group, k16, down, across, warp, g, t, h, r, i)
    return fragments.reshape(tiling.groups, -1, tiling.taps[1], WARPGROUP, VECTOR).contiguous()


class MmaConv(GemmConv):
    source = "conv/sm80/convolve.cu"

    def __init__(self, tiling: Tiling, weight: Tensor) -> None:
        gpu, resident = limits(weight.device), min(tiling.groups, WARPGROUPS_PER_SM)
        smem = smem_layout(tiling, gpu, blocks := WARPGROUPS_PER_SM // resident)
        blocks = blocks if smem.shared_bytes <= gpu.shared_bytes_for(blocks) else 1
        threads = resident * WARPGROUP
        schedule = Schedule(threads, threads, resident, blocks)
        super().__init__(tiling, weight, schedule, **smem._asdict())

    def _map_loader(
        self, x: FeatureMap, skip: Skip | None, saved: Skip | None, norm: Argument
    ) -> Argument:
        added = skip.as_map() if skip else x
        return x.data, added.data, saved.data if saved else None, norm, x.struct, added.struct

    def _map_store(self, y: Tensor) -> Argument:
        down, across = self.tiling.cell
        return y, y.shape[1] // down, y.shape[2] // across

    def _empty_skip(self, samples: int, height: int, width: int) -> Skip:
        shape = samples, self.tiling.inputs, height, width
        return empty_map(shape, BORDERED, self.weight.dtype, self.weight.device)
