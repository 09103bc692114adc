"""The core of the norms: gather each plane's statistics, then apply statistics to each plane.

The steps are separate so that something can come between them. InstanceNorm passes the
(samples, channels) statistics on as they are; pooling them over groups, samples, strips or frames
makes any other norm, without another look at the map.
"""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.layout import Layout, Map, empty_map
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import Function, load

C_TYPES = {torch.float16: "__half", torch.bfloat16: "__nv_bfloat16", torch.float32: "float"}

VECTOR_BYTES = 16
"""The widest load that a thread can make."""
THREADS = 512
"""Large blocks leave few partial results to merge, and two of these fit any multiprocessor."""
MAX_LANES = 32
"""Threads side by side along the channels: a warp's worth already reads whole cache lines."""
MIN_SLOTS_PER_THREAD = 4
"""A small map gets fewer blocks, rather than threads that spend longer merging than reading."""
MERGE_LANES = 4
"""Merging is all latency, so it takes few channels to a block and many rows to a channel."""

_DEFINES = (f"THREADS={THREADS}",)
MERGE_KERNEL = Kernel("norm/statistics.cu", "merge_moments", _DEFINES)


@functools.cache
def gather_kernel(dtype: torch.dtype, width: int, block: int = 1) -> Kernel:
    name = f"gather_moments<{C_TYPES[dtype]}, {width}, {block}>"
    return Kernel("norm/statistics.cu", name, _DEFINES)


@functools.cache
def normalise_kernel(
    dtype: torch.dtype, width: int, activation: str,
    from_block: int = 1, to_block: int = 1, adds_skip: bool = False,
) -> Kernel:  # fmt: skip
    function = ACTIVATIONS[activation].struct
    arguments = (C_TYPES[dtype], width, function, from_block, to_block, str(adds_skip).lower())
    return Kernel("norm/normalise.cu", f"normalise<{', '.join(map(str, arguments))}>", _DEFINES)


def full_width(dtype: torch.dtype) -> int:
    """The channels in one vector."""
    return VECTOR_BYTES // dtype.itemsize


def statistics(x: Map) -> Tensor:
    """The mean and biased variance of each plane, as float32 (samples, channels, 2)."""
    device, width = x.data.device, _width(x)
    gather = load(gather_kernel(x.data.dtype, width, x.layout.block), device)
    grid, block, parts = _sweep(gather, x, width)
    partials = x.data.new_empty((x.samples, parts, x.channels, 3), dtype=torch.float32)
    gather.launch(grid, block, x.data, x.struct, x.channels, parts, partials)

    result = partials.new_empty((x.samples, x.channels, 2))
    grid = (x.samples, math.ceil(x.channels / MERGE_LANES))
    block = (MERGE_LANES, THREADS // MERGE_LANES)
    load(MERGE_KERNEL, device).launch(grid, block, partials, x.channels, parts, result)
    return result


def normalise(
    x: Map,
    statistics: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: str,
    skip: Map | None,
    layout: Layout,
) -> Map:
    """activation(x, normalised by `statistics`, × weight + bias) + skip, stored in `layout`.

    `weight` and `bias` are contiguous float32, (channels) or (samples, channels). `skip` may have
    a border, but is not in blocks.
    """
    device, dtype = x.data.device, x.data.dtype
    y = empty_map((x.samples, x.channels, x.height, x.width), layout, dtype, device)
    width = min(_width(x), _width(skip or x))
    blocks = x.layout.block, layout.block
    function = load(normalise_kernel(dtype, width, activation, *blocks, skip is not None), device)
    grid, block, parts = _sweep(function, y, width)
    function.launch(
        grid, block,
        x.data, x.struct, statistics,
        weight, _sample_stride(weight), bias, _sample_stride(bias), float(eps),
        skip.data if skip else None, (skip or x).struct,
        y.data, y.struct, x.channels, parts,
    )  # fmt: skip
    return y


class _Sweep(NamedTuple):
    grid: tuple[int, int]
    block: tuple[int, int]
    parts: int


def _sweep(function: Function, x: Map, width: int) -> _Sweep:
    """The launch that kernels/cuda/norm/sweep.cuh describes: one full wave of blocks at most."""
    vectors = x.channels // width
    lanes = min(1 << (vectors - 1).bit_length(), MAX_LANES)
    rows, tiles = THREADS // lanes, math.ceil(vectors / lanes)
    to_fill = function.resident_blocks(THREADS) // (x.samples * tiles)
    parts = max(1, min(to_fill, x.slots // (rows * MIN_SLOTS_PER_THREAD)))
    return _Sweep((x.samples * parts, tiles), (lanes, rows), parts)


def _width(x: Map) -> int:
    """A whole vector of channels to a thread if every pixel is aligned for it, or else one."""
    width = full_width(x.data.dtype)
    return width if x.channels % width == 0 and x.data.data_ptr() % VECTOR_BYTES == 0 else 1


def _sample_stride(parameter: Tensor | None) -> int:
    return parameter.shape[1] if parameter is not None and parameter.ndim == 2 else 0
