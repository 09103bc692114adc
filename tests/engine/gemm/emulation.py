"""Emulates in stock PyTorch what the kernels do with their packed weights."""

from typing import NamedTuple

import torch
from torch.nn import functional as F

from styleforge.engine.gemm.tiling import Tiling
from styleforge.engine.ir.conv import ConvResult
from styleforge.engine.ir.layout import BORDERED, Layout, pack, unpack
from styleforge.engine.reference import moments, stock
from styleforge.engine.sm90.conv import ChunkedSkip, pack_weights
from tests.engine.convs import materialised


class EmulatedConv(NamedTuple):
    tiling: Tiling
    weight: torch.Tensor

    def to_map(self, source, totals, *, save_input=False, reverse=False):
        x = materialised(source)
        y = convolved(x, *self)
        partials = moments.reduce(y, y.shape[1])[:, :, None]
        return ConvResult(pack(y, Layout()), partials, in_chunks(unpack(x)) if save_input else None)

    def to_pixels(self, source, bias, height, width, *, reverse=False):
        y = convolved(materialised(source), *self)
        return stock.to_pixels(y[:, :, :height, :width] + bias[:, None, None])


def pack_conv(shape, weight, device):
    tiling = Tiling(*shape)
    if not tiling.is_supported:
        return None
    return EmulatedConv(tiling, from_wgmma(tiling, pack_weights(tiling, weight).float()))


def in_chunks(x):
    return ChunkedSkip(pack(x, BORDERED).data.unflatten(1, (-1, 32)).transpose(2, 4).contiguous())


def padded(x, shape):
    """A border that the map brings is used as it is."""
    mode = "replicate" if shape.up > 1 else "reflect"
    return x.data if x.layout.pad else F.pad(unpack(x), [shape.size // 2] * 4, mode=mode)


def from_wgmma(shape, packed):
    """Returns the filter that the Hopper kernel applies to its patch."""
    down, across = shape.taps
    terms = packed[:, : down * across * shape.channels // 8].unflatten(1, (-1, across, down))
    return terms.permute(0, 4, 1, 5, 3, 2).reshape(-1, shape.channels, down, across)


def from_fragments(shape, packed):
    """The same for the mma kernel, by the PTX manual's indices of an A fragment."""
    down, across = shape.taps
    indices = torch.meshgrid(*map(torch.arange, packed.shape), indexing="ij")
    group, step, tap, thread, element = indices
    quad, r = thread % 32 // 4, element // 2 % 2
    row = 8 * r + quad if shape.outputs == 3 else quad // 2 * 4 + 2 * r + quad % 2
    k = element // 4 * 8 + thread % 4 * 2 + element % 2
    is_photo = shape.inputs == 3
    channel, y = (k % 8, 2 * step + k // 8) if is_photo else (step // down * 16 + k, step % down)
    weight = packed.new_zeros(shape.groups * 64, shape.channels, down + is_photo, across)
    weight[group * 64 + thread // 32 * 16 + row, channel, y, tap] = packed
    assert not weight[:, :, down:].any()
    return weight[:, :, :down]


def convolved(x, shape, weight):
    height, width = shape.output_side(x.height), shape.output_side(x.width)
    x = padded(x, shape)
    x = F.pad(x, [0, 2 + x.shape[3] % 2, 0, 2])
    if shape.inputs == 3:
        x = F.pad(x, [0, 0, 0, 0, 0, 1]).unflatten(3, (-1, 2)).permute(0, 4, 1, 2, 3).flatten(1, 2)
    cells = F.conv2d(x, weight, stride=shape.strides)

    if shape.outputs == 3:
        rows = cells.unflatten(1, (4, 2, 8)).transpose(1, 2).flatten(2, 3)
        taps = [rows[:, t % 2, t // 2 * 6 :][:, :6, :, t : t + width] for t in range(shape.size)]
        cells = sum(taps)
    elif shape.up > 1:
        starts = [divmod(group, shape.groups // 2) for group in range(shape.groups)]
        groups = zip(cells.split(64, 1), starts, strict=True)
        cells = torch.cat([each.roll((-y, -x), (2, 3)) for each, (y, x) in groups], 1)
    pixels = cells.unflatten(1, (*shape.cell, -1)).permute(0, 3, 4, 1, 5, 2)
    return pixels.flatten(4, 5).flatten(2, 3)[:, :, :height, :width]
