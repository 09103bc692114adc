"""Rewrites a convolution's weights, exactly, as the A operand of the Hopper kernel's wgmma."""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.ir.conv import RGB
from styleforge.engine.ir.reindex import subpixel_weights
from styleforge.engine.sm90.tiling import GROUP, VECTOR, Tiling


def pack_weights(tiling: Tiling, weight: Tensor, dtype: torch.dtype) -> Tensor:
    """Returns (groups, K, 64, 8).

    K runs over the channels' vectors, the taps across and the taps down, and is padded to be even.
    """
    rows = _rows(tiling, weight.detach().double())
    vectors = rows.unflatten(1, (-1, VECTOR)).unflatten(0, (-1, GROUP))
    terms = vectors.permute(0, 2, 5, 4, 1, 3).flatten(1, 3)
    return F.pad(terms, [0, 0, 0, 0, 0, terms.shape[1] % 2]).to(dtype).contiguous()


def _rows(tiling: Tiling, weight: Tensor) -> Tensor:
    """Returns (groups × 64, channels, taps down, taps across)."""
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
