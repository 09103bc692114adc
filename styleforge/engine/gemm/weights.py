"""Rewrites a convolution's weights, exactly, as the A operand of the implicit GEMM."""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.gemm.tiling import GROUP, Tiling
from styleforge.engine.ir.conv import RGB
from styleforge.engine.ir.reindex import subpixel_weights


def weight_rows(tiling: Tiling, weight: Tensor) -> Tensor:
    """Returns float64 (groups × 64, channels, taps down, taps across)."""
    weight = weight.detach().double()
    if tiling.outputs == RGB:
        return _taps_as_rows(weight)
    if tiling.up > 1:
        even, odd = subpixel_weights(weight).unbind(1)
        pair = (even, odd) if tiling.outputs == GROUP else _side_by_side(even, odd)
        return torch.stack(pair, 1).flatten(0, 2)
    if tiling.outputs < GROUP:
        weight = torch.cat(_side_by_side(weight, weight))
    if tiling.inputs == RGB:
        pairs = F.pad(weight, [0, 0, 0, 0, 0, 1]).unflatten(3, (-1, 2))
        weight = pairs.permute(0, 4, 1, 2, 3).flatten(1, 2)
    return weight


def _side_by_side(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    return F.pad(left, [0, 1]), F.pad(right, [1, 0])


def _taps_as_rows(weight: Tensor) -> Tensor:
    """Orders the rows for `PixelEpilogue`, where a thread holds rows i and i + 8 of every 16."""
    stacked = torch.stack([F.pad(weight, [0, 1, 0, 1]), F.pad(weight, [0, 1, 1, 0])])
    threads = stacked.unflatten(4, (-1, 2)).permute(4, 0, 1, 5, 2, 3).flatten(0, 2)
    threads = F.pad(threads, [0, 0, 0, 0, 0, 0, 0, GROUP // 2 - len(threads)])
    return threads.unflatten(0, (-1, 8)).transpose(1, 2).flatten(0, 2)[..., None]
