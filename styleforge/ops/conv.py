"""Our own convolutions, for Hopper, in float16: each applies the norm before it as it loads, and
gathers the moments for the norm after it.

No map may be in blocks, and a `Map` by itself must have a border of one pixel. Only a 3×3 on a
`Pending` can keep its source or add a skip, which must be one that was kept.
"""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.ops import conv_shapes as shapes
from styleforge.ops import norm
from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.conv_shapes import GROUP, RGB, TILE_ROWS, VECTOR, Shape
from styleforge.ops.conv_weights import Tiled, tiled
from styleforge.ops.layout import Layout, Map
from styleforge.ops.sources import Chunks, Pending, Photo, Source, extent
from styleforge.ops.tensors import template
from styleforge.runtime.arguments import Argument, Divisor, TensorMap
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.devices import limits
from styleforge.runtime.launch import load

ARCH = 90


class Convolved(NamedTuple):
    y: Map
    partials: Tensor
    """Moments of y, as `norm.merge` takes them."""
    kept: Map | Chunks | None
    """The source, written out, if that was asked for."""


def prepare(shape: Shape, weight: Tensor, dtype: torch.dtype, device: torch.device) -> Tiled | None:
    return tiled(shape, weight, dtype, device) if shape.fits else None


def photo_kernel(shape: Shape) -> Kernel:
    return _kernel(shape, "FromPixels")


def kernel(source: Source, shape: Shape, keeps: bool = False) -> Kernel:
    if isinstance(source, Photo):
        return photo_kernel(shape)
    if isinstance(source, Map):
        return _kernel(shape, template("FromMap", False, "Identity", False, False))
    activation = ACTIVATIONS[source.activation].struct
    return _kernel(shape, template("FromMap", True, activation, source.skip is not None, keeps))


def to_map(source: Source, conv: Tiled, keeps: bool = False, backwards: bool = False) -> Convolved:
    """A layer that goes the other way than the last begins on what that left in L2."""
    shape = conv.shape
    y, kept = results(source, shape, keeps)
    samples, _, height, columns = y.data.shape
    (down, across), budget = shape.cell, shapes.budget(shape)
    tiles, walkers = _tiles(shape, samples, height // down, columns // across, y.data.device)
    parts = walkers * shapes.MULTIPLIERS // budget.held * down * across
    partials = norm.states(y.data, samples, shape.outputs, parts, norm.MOMENTS)

    cell, row = across * shape.outputs, columns * shape.outputs
    cells = TensorMap(
        y.data,
        sizes=(cell, height // down, columns // across, down, samples),
        strides=(down * row, cell, row, height * row),
        box=(GROUP, TILE_ROWS, budget.staged, 1, 1),
    )
    sink = cells, partials, height // down, y.width // shape.up
    _launch(source, conv, kept, sink, (*tiles, backwards), samples * walkers)
    return Convolved(y, partials, kept)


def to_pixels(
    source: Pending, conv: Tiled, bias: Tensor, height: int, width: int, backwards: bool = False
) -> Tensor:
    """The top left height × width of the result + bias, as uint8 (N, H, W, 3)."""
    samples = source.x.samples
    pixels = conv.weight.new_empty((samples, height, width, RGB), dtype=torch.uint8)
    tiles, walkers = _tiles(conv.shape, samples, math.ceil(height / 2), width, pixels.device)
    sink = pixels, bias, height, width
    _launch(source, conv, None, sink, (*tiles, backwards), samples * walkers)
    return pixels


def results(source: Source, shape: Shape, keeps: bool) -> tuple[Map, Chunks | None]:
    """Room for y, whose rows end in a spare pixel if a cell needs it, and for what is kept."""
    x = source.x if isinstance(source, Pending) else source
    like = x.grain if isinstance(x, Photo) else x.data
    samples, height, width = extent(source)
    height, width = shape.output_side(height), shape.output_side(width)
    stored = samples, height, width + -width % shape.cell[1], shape.outputs
    y = Map(like.new_empty(stored).permute(0, 3, 1, 2), height, width, Layout())
    if not keeps:
        return y, None
    wide = shapes.budget(shape).vectors * VECTOR
    return y, Chunks(like.new_empty((samples, shape.inputs // wide, width + 2, height + 2, wide)))


@functools.cache
def _kernel(shape: Shape, source: str) -> Kernel:
    budget = shapes.budget(shape)
    sizes = {
        "CHANNELS": shape.channels, "OUTPUTS": shape.outputs, "GROUPS": shape.groups,
        "TAPS_Y": shape.taps[0], "TAPS_X": shape.taps[1],
        "STRIDE_Y": shape.strides[0], "STRIDE_X": shape.strides[1],
        "PATCH_ROWS": shape.patch[0], "PATCH_COLUMNS": shape.patch[1],
        "PAD": shape.size // 2, "UP": shape.up - 1, "ADVANCE": shape.advance,
        **{name.upper(): value for name, value in budget._asdict().items()},
    }  # fmt: skip
    name = template("convolve", source, "ToPixels" if shape.outputs == RGB else "ToMap")
    defines = tuple(f"{macro}={value}" for macro, value in sizes.items())
    return Kernel("conv/convolve.cu", name, defines, budget.shared_bytes, only_for=ARCH)


def _tiles(
    shape: Shape, samples: int, rows: int, columns: int, device: torch.device
) -> tuple[tuple[int, ...], int]:
    """The kernel's `Tiles` over rows × columns cells, but for their direction; and its walkers."""
    across = math.ceil(columns / shape.advance)
    count = math.ceil(rows / TILE_ROWS) * across
    blocks_each = samples * shape.groups // shapes.budget(shape).held
    walkers = min(max(limits(device).processors // blocks_each, 1), count)
    return (count, Divisor(across), Divisor(walkers)), walkers


def _launch(
    source: Source, conv: Tiled, kept: Chunks | None, sink: Argument, tiles: Argument, walks: int
) -> None:
    shape = conv.shape
    load(kernel(source, shape, kept is not None), conv.weight.device).launch(
        walks * shape.groups // shapes.budget(shape).held, shapes.THREADS,
        sink, _source_struct(source, shape, kept), tiles, conv.weight, early=True,
    )  # fmt: skip


def _source_struct(source: Source, shape: Shape, kept: Chunks | None) -> Argument:
    if isinstance(source, Photo):
        pixels, grain, centre = source
        _, height, width, _ = pixels.shape
        return pixels.contiguous(), grain, Divisor(len(grain)), float(centre), height, width
    if isinstance(source, Map):
        patches, no_norm = _patches(source.data, shape), norm.Style(source.data, None, None, 0)
        return patches, patches, None, None, Divisor(1), no_norm.struct, 0, 0
    x, moments, weight, bias, eps, _, skip = source
    assert not isinstance(skip, Map)
    patches = _patches(x.inside, shape)
    return (
        patches, _chunks(kept, shape) if kept else patches, skip.data if skip else None,
        moments, Divisor(x.channels // moments.shape[1]),
        norm.Style(x.data, weight, bias, eps).struct, x.height, x.width,
    )  # fmt: skip


def _chunks(x: Chunks, shape: Shape) -> TensorMap:
    (samples, chunks, columns, rows, wide), strides = x.data.shape, x.data.stride()[3::-1]
    return TensorMap(
        x.data, (wide, rows, columns, chunks, samples), strides, (wide, *shape.patch, 1, 1)
    )


def _patches(x: Tensor, shape: Shape) -> TensorMap:
    """One box is the rows of one phase of a chunk."""
    (samples, channels, height, width), (sample, _, row, pixel) = x.shape, x.stride()
    budget, step = shapes.budget(shape), shape.strides[0]
    box = budget.vectors * VECTOR, budget.phase_rows * step, shape.patch[1], 1, 1
    return TensorMap(
        x, (channels, height, width, 1, samples), (row, pixel, sample, sample), box, step
    )
