"""What the Hopper kernel does with its rewritten weights, in stock PyTorch."""

import torch
from torch.nn import functional as F

from styleforge.engine import stock
from styleforge.engine.steps import StockSteps
from styleforge.ops.conv import Convolved, prepare  # noqa: F401
from styleforge.ops.layout import BORDERED, Layout, Map, pack, unpack
from styleforge.ops.sources import Chunks, Photo, as_map

STEPS = StockSteps()


def written_out(source):
    if isinstance(source, Map):
        return source
    if isinstance(source, Photo):
        return STEPS.load(*source, Layout())
    return STEPS.normalise(*source[:-1], source.skip and as_map(source.skip), Layout())


def plainly(x, shape, weight):
    planes = F.interpolate(unpack(x), scale_factor=shape.up)
    padded = x.data if x.layout.pad else F.pad(planes, [shape.size // 2] * 4, mode="reflect")
    return F.conv2d(padded.double(), weight.double(), stride=shape.stride)


def in_chunks(x):
    return Chunks(pack(x, BORDERED).data.unflatten(1, (-1, 32)).transpose(2, 4).contiguous())


def padded(x, shape):
    """A border that the map brings is used as it is."""
    mode = "replicate" if shape.up > 1 else "reflect"
    return x.data if x.layout.pad else F.pad(unpack(x), [shape.size // 2] * 4, mode=mode)


def convolved(x, conv):
    shape, (down, across) = conv.shape, conv.shape.taps
    height, width = shape.output_side(x.height), shape.output_side(x.width)
    terms = conv.weight[:, : down * across * shape.channels // 8].unflatten(1, (-1, across, down))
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


def to_map(source, conv, keeps, backwards):
    x = written_out(source)
    y = pack(convolved(x, conv), Layout())
    return Convolved(
        y, STEPS.gather(y, y.channels)[:, :, None], in_chunks(unpack(x)) if keeps else None
    )


def to_pixels(source, conv, bias, height, width, backwards):
    y = convolved(written_out(source), conv)
    return stock.to_pixels(y[:, :, :height, :width] + bias[:, None, None])
