"""A convolution's weights rewritten exactly: for blocks, for phases, or for Hopper's cells."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.ops.conv_shapes import GROUP, RGB, VECTOR, Shape

RGB_BLOCK = 4
"""Turns 3 channels into 48, and the reach of a 9×9 filter into exactly one block each way."""


class Tiled(NamedTuple):
    shape: Shape
    weight: Tensor
    """As the kernel wants it."""
    sums: Tensor | None = None
    """Over the taps, as (inputs, outputs), if the kernel needs them."""


def tiled(shape: Shape, weight: Tensor, dtype: torch.dtype, device: torch.device) -> Tiled:
    """(groups, vectors of the channels × taps across × taps down, 64, 8), with an even second."""
    rows = _rows(shape, weight.detach().double())
    vectors = rows.unflatten(1, (-1, VECTOR)).unflatten(0, (-1, GROUP))
    terms = vectors.permute(0, 2, 5, 4, 1, 3).flatten(1, 3)
    terms = F.pad(terms, [0, 0, 0, 0, 0, terms.shape[1] % 2])
    return Tiled(shape, terms.to(dtype).contiguous().to(device))


def upsampled(weight: Tensor) -> Tensor:
    """Upsampling by 2, then 3×3, as (even or odd row, column, outputs, inputs, 2, 2).

    Taps that meet the same pixel add up. An even row reads the row above, an odd one that below.
    """
    meets = weight.new_tensor([[[1, 0, 0], [0, 1, 1]], [[1, 1, 0], [0, 0, 1]]])  # phase, pixel, tap
    return torch.einsum("pia,qjb,ocab->pqocij", meets, meets, weight)


def on_blocks(weight: Tensor) -> Tensor:
    """9×9 on pixels as 3×3 on 4×4 blocks, or 5×5 as 2×2.

    Each place in a block gets the filter, shifted to it.
    """
    outputs, inputs, size = weight.shape[:3]
    b = RGB_BLOCK
    k = size // b + 1
    shifted = [F.pad(weight, [x, b - 1 - x, y, b - 1 - y]) for y in range(b) for x in range(b)]
    taps = torch.cat(shifted).reshape(b * b * outputs, inputs, k, b, k, b)
    return taps.permute(0, 3, 5, 1, 2, 4).reshape(b * b * outputs, b * b * inputs, k, k)


def _rows(shape: Shape, weight: Tensor) -> Tensor:
    """(groups × 64, channels, taps down, taps across)"""
    if shape.outputs == RGB:
        return _taps_as_rows(weight)
    if shape.up > 1:
        even, odd = upsampled(weight).unbind(1)
        pair = (even, odd) if shape.outputs == GROUP else _side_by_side(even, odd)
        return torch.stack(pair, 1).flatten(0, 2)
    if shape.outputs < GROUP:
        weight = torch.cat(_side_by_side(weight, weight))
    if shape.inputs == RGB:
        pairs = F.pad(weight, [0, 0, 0, 0, 0, 1]).unflatten(3, (-1, 2))
        weight = pairs.permute(0, 4, 1, 2, 3).flatten(1, 2)
    return weight


def _side_by_side(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    return F.pad(left, [0, 1]), F.pad(right, [1, 0])


def _taps_as_rows(weight: Tensor) -> Tensor:
    """As ToPixels wants them. A thread holds rows i and i + 8 of every sixteen."""
    stacked = torch.stack([F.pad(weight, [0, 1, 0, 1]), F.pad(weight, [0, 1, 1, 0])])
    threads = stacked.unflatten(4, (-1, 2)).permute(4, 0, 1, 5, 2, 3).flatten(0, 2)
    threads = F.pad(threads, [0, 0, 0, 0, 0, 0, 0, GROUP // 2 - len(threads)])
    return threads.unflatten(0, (-1, 8)).transpose(1, 2).flatten(0, 2)[..., None]
