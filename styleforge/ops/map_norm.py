"""The norms between two convolutions of the engine, on maps that are padded and in blocks.

Their two steps are separate, so that the moments of strips or frames can be merged between them.
"""

import torch
from torch import Tensor

from styleforge.ops import norm
from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.layout import Layout, Map, empty_map
from styleforge.ops.sweep import Batch
from styleforge.ops.tensors import vector_width
from styleforge.runtime.arguments import Divisor
from styleforge.runtime.compiler import Kernel


def gather_kernel(dtype: torch.dtype, width: int, block: int) -> Kernel:
    return norm.kernel("maps", "gather_map", dtype, width, block)


def normalise_kernel(
    dtype: torch.dtype, width: int, activation: str, from_block: int, to_block: int, adds_skip: bool
) -> Kernel:
    function = ACTIVATIONS[activation].struct
    return norm.kernel(
        "maps", "normalise_map", dtype, width, function, from_block, to_block, adds_skip
    )


def moments(x: Map, groups: int) -> Tensor:
    """Each group's count, mean and centred sum of squares, as float32 (samples, groups, 3)."""
    batch = _batch(x, x.data)
    gather = gather_kernel(batch.dtype, batch.width, x.layout.block)
    return norm.merge(norm.first_pass(gather, batch, norm.MOMENTS, x.data, x.struct), groups)


def normalise(
    x: Map,
    moments: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: str,
    skip: Map | None,
    layout: Layout,
) -> Map:
    """activation(x, normalised by `moments`, × weight + bias) + skip, stored in `layout`.

    `weight` and `bias` are float32, (channels) or (samples, channels). `skip` may have a border,
    but is not in blocks.
    """
    y = empty_map((x.samples, x.channels, x.height, x.width), layout, x.data.dtype, x.data.device)
    batch = _batch(y, x.data, (skip or x).data)
    blocks = x.layout.block, layout.block
    norm.second_pass(
        normalise_kernel(batch.dtype, batch.width, activation, *blocks, skip is not None), batch,
        x.data, x.struct, moments, Divisor(x.channels // moments.shape[1]),
        norm.Style(x.data, weight, bias, eps).struct,
        skip.data if skip else None, (skip or x).struct, y.data, y.struct,
    )  # fmt: skip
    return y


def _batch(swept: Map, *inputs: Tensor) -> Batch:
    width = vector_width(swept.channels, *inputs)
    return Batch(swept.data.dtype, width, True, swept.samples, swept.channels, swept.slots)
