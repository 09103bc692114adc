"""The CPU's counterpart of `ops.conv`, by Winograd's method and in float32."""

import torch
from torch import Tensor

from styleforge.ops.conv import Convolved
from styleforge.ops.conv_shapes import RGB, Shape
from styleforge.ops.conv_weights import RGB_BLOCK, Tiled
from styleforge.ops.cpu import arguments, maps, passes, winograd
from styleforge.ops.cpu.arguments import MAX_PARTS, sizes, view
from styleforge.ops.layout import Layout, Map
from styleforge.ops.sources import Pending, Photo, Source, extent
from styleforge.runtime import cpu, host_maps
from styleforge.runtime.arguments import Argument


def prepare(shape: Shape, weight: Tensor, dtype: torch.dtype, device: torch.device) -> Tiled | None:
    if (form := winograd.form_of(shape)) is None:
        return None
    points, sums = winograd.at_points(form, weight), weight.detach().double().sum((2, 3)).T
    return Tiled(shape, host_maps.empty(*points.shape).copy_(points), sums)


def to_map(source: Source, conv: Tiled, keeps: bool = False, backwards: bool = False) -> Convolved:
    shape, border, bias = conv.shape, 0, None
    if isinstance(source, Photo):
        read, bias = _about_one_colour(_in_blocks(source, shape.size // 2), conv)
    elif isinstance(source, Map):
        read = maps.as_it_is(source.data)
    else:
        read, border = maps.source(source), shape.size // 2
    samples, height, width = extent(source)
    y = maps.blank(samples, shape.outputs, shape.output_side(height), shape.output_side(width))
    kept = maps.blank(samples, shape.inputs, height, width) if keeps else None
    return Convolved(y, _convolve(read, border, conv, y.data, kept, bias), kept)


def to_pixels(
    source: Pending, conv: Tiled, bias: Tensor, height: int, width: int, backwards: bool = False
) -> Tensor:
    blocks = _blank_blocks(source.x.samples, height, width, 0)
    _convolve(maps.source(source), conv.shape.size // 2, conv, blocks)
    pixels = blocks.new_empty((len(blocks), height, width, RGB), dtype=torch.uint8)
    cpu.launch("store_pixels", view(blocks), bias, view(pixels.permute(0, 3, 1, 2)))
    return pixels


def _convolve(
    source: Argument,
    border: int,
    conv: Tiled,
    y: Tensor,
    kept: Map | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    form = winograd.form_of(conv.shape)
    assert form
    # A photo and a picture are stored in blocks. The map beside them is only seen so.
    blocks = (1 if channels == RGB else form.block for channels in conv.shape[:2])
    partials = passes.blank_partials(y, MAX_PARTS)
    bias = y.new_zeros(y.shape[:2]) if bias is None else bias
    cpu.launch(
        f"convolve_{form.scheme}", source, view(y), view(kept and kept.data), conv.weight,
        bias, partials, MAX_PARTS, border, *blocks, form.in_chunk, form.out_chunk,
    )  # fmt: skip
    return partials


def _about_one_colour(blocks: Tensor, conv: Tiled) -> tuple[Argument, Tensor]:
    """The photo less one of its pixels, and the bias that makes up for that.

    A block's pixels each add up their taps in another order. On a blank frame the norms would
    magnify those roundings to a pattern, unless all that is added is zeros.
    """
    assert conv.sums is not None
    colour = blocks[:, :RGB, 0, 0]
    table = arguments.coefficients(blocks, colour.repeat(1, RGB_BLOCK**2))
    return arguments.source(blocks, table), (colour.double() @ conv.sums).float()


def _in_blocks(photo: Photo, border: int) -> Tensor:
    pixels, grain, centre = photo
    blocks = _blank_blocks(len(pixels), pixels.shape[1], pixels.shape[2], border)
    cpu.launch(
        "load_pixels", view(pixels.permute(0, 3, 1, 2)), grain, *sizes(len(grain), border),
        view(blocks), float(centre),
    )  # fmt: skip
    return blocks


def _blank_blocks(samples: int, height: int, width: int, border: int) -> Tensor:
    sides = map(Layout(RGB_BLOCK, border).blocks, (height, width))
    return maps.blank(samples, RGB * RGB_BLOCK**2, *sides).data
