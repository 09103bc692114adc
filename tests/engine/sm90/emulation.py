"""Emulates in stock PyTorch what the Hopper kernel does with its packed weights."""

from typing import NamedTuple

import torch
from torch.nn import functional as F

from styleforge.engine.ir.conv import ConvResult
from styleforge.engine.ir.layout import BORDERED, Layout, pack, unpack
from styleforge.engine.reference import moments, stock
from styleforge.engine.sm90.conv import ChunkedSkip
from styleforge.engine.sm90.tiling import Tiling
from styleforge.engine.sm90.weights import pack_weights
from tests.engine.convs import materialised


class EmulatedConv(NamedTuple):
    tiling: Tiling
    weight: torch.Tensor

    def to_map(self, source, *, save_input=False, reverse=False):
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
    return EmulatedConv(tiling, pack_weights(tiling, weight, torch.float32))


def in_chunks(x):
    return ChunkedSkip(pack(x, BORDERED).data.unflatten(1, (-1, 32)).transpose(2, 4).contiguous())


def padded(x, shape):
    """A border that the map brings is used as it is."""
    mode = "replicate" if shape.up > 1 else "reflect"
    return x.data if x.layout.pad else F.pad(unpack(x), [shape.size // 2] * 4, mode=mode)


def convolved(x, shape, packed):
    down, across = shape.taps
    height, width = shape.output_side(x.height), shape.output_side(x.width)
    terms = packed[:, : down * across * shape.channels // 8].unflatten(1, (-1, across, down))
    weight = terms.permute(0, 4, 1, 5, 3, 2).reshape(-1, shape.channels, down, across)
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
