"""Runs a `Filter` layer in one launch, which applies the norm and the padding as it loads."""

import math

import torch
from torch import Tensor

from styleforge.engine.cuda.norm import as_moments, deferred_norm_struct
from styleforge.engine.ir.layout import BORDERED, empty_map
from styleforge.engine.ir.sources import DeferredNorm
from styleforge.networks.layers import Filter
from styleforge.ops._common.tensors import template
from styleforge.ops._filtered_lrelu.cuda import filter_struct, view_struct
from styleforge.ops._filtered_lrelu.geometry import axes
from styleforge.ops._filtered_lrelu.tiling import Variant, choose_tile
from styleforge.runtime.launch import limits, load

_NO_SIGNS = None, 0, 0, 0, 0


def filter_map(layer: Filter, source: DeferredNorm) -> Tensor:
    """The kernel's elements are pairs of channels: kernels/cuda/filtered_lrelu/normalised.cuh."""
    x, options, device = source.x, layer.options, source.x.data.device
    assert source.activation == "identity" and source.skip is None
    assert options.slope <= 1 and math.isinf(options.clamp)
    shape = x.samples, x.channels, layer.output_side(x.height), layer.output_side(x.width)
    y = empty_map(shape, BORDERED, x.data.dtype, device).data
    pairs = y.movedim(1, -1).view(torch.int32).movedim(-1, 1)

    vertical, horizontal = axes(*layer.filters, options)
    reads = template("NormalisedInput", x.layout.block)
    variant = Variant(reads, pairs.itemsize, "kNoSigns", False, False, channels_last=True)
    tile = choose_tile(variant, vertical, horizontal, limits(device))
    assert tile is not None

    norm = deferred_norm_struct(source._replace(moments=as_moments(source.moments)))
    normalised = x.data, norm, x.struct, pairs.shape[1], layer.border
    filters = (filter_struct(taps, options.flip) for taps in layer.filters)
    activation = options.gain, options.slope, options.clamp
    sizes = pairs.shape[1], vertical.before, horizontal.before
    struct = normalised, view_struct(pairs), *filters, _NO_SIGNS, activation, *sizes
    load(tile.kernel, device).launch(tile.blocks(*pairs.shape), tile.threads, struct, pdl=True)
    return y
