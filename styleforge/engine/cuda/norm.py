"""The engine's norms on kernels/cuda/norm/maps.cu and moments.cu. `Steps` says what each does.

Reducing and normalising are separate launches, so that the moments of strips or frames can be
merged between them.
"""

import math

import torch
from torch import Tensor

from styleforge.engine.ir.layout import FeatureMap, Layout, empty_map
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.ir.sources import DeferredNorm
from styleforge.ops._common.activations import ACTIVATIONS
from styleforge.ops._common.tensors import vector_width
from styleforge.ops._norm import cuda_core as core
from styleforge.ops._norm.launch_config import THREADS, Batch
from styleforge.ops._norm.moments import MOMENTS
from styleforge.runtime.arguments import Argument, Divisor
from styleforge.runtime.launch import load


def reduce_moments(x: FeatureMap, groups: int) -> Tensor:
    batch = _batch(x, x.data)
    kernel = core.kernel("maps", "reduce_map_moments", batch.dtype, batch.width, x.layout.block)
    return core.merge_partials(core.first_pass(kernel, batch, MOMENTS, x.data, x.struct), groups)


def merge_moments(partials: Tensor, groups: int) -> Tensor:
    """Totals are merged already, and the next convolution reads them as they are."""
    return partials if _are_totals(partials) else core.merge_partials(partials, groups)


def as_moments(moments: Tensor) -> Tensor:
    """Converts totals to moments, for a kernel whose many threads would repeat that in float64."""
    if not _are_totals(moments):
        return moments
    samples, groups, _ = moments.shape
    converted = moments.new_empty((samples, groups, MOMENTS), dtype=torch.float32)
    load(core.kernel("moments", "totals_to_moments", torch.float32), moments.device).launch(
        samples, min(groups, THREADS), (moments, groups), converted, pdl=True
    )
    return converted


def _are_totals(moments: Tensor) -> bool:
    return moments.dtype == torch.float64


def blend_moments(planes: Tensor, scopes: Tensor) -> Tensor:
    planes = as_moments(planes)
    samples, channels, _ = planes.shape
    blended = torch.empty_like(planes)
    load(core.kernel("moments", "blend_scopes", torch.float32), planes.device).launch(
        samples, min(channels, THREADS), planes, scopes, channels, blended
    )
    return blended


def update_running(frame: Tensor, running: RunningMoments) -> Tensor:
    frame, groups = as_moments(frame), frame.shape[1]
    load(core.kernel("moments", "update_running_moments", torch.float32), frame.device).launch(
        math.ceil(groups / THREADS), THREADS, frame, running.frame_weight, groups, running.moments
    )
    return running.moments


def deferred_norm_struct(source: DeferredNorm) -> Argument:
    """Returns the fields of the kernels' `DeferredNorm`."""
    groups = source.moments.shape[1]
    affine = core.AffineParams(source.x.data, source.weight, source.bias, source.eps)
    size = Divisor(source.x.channels // groups)
    if _are_totals(source.moments):
        return None, (source.moments, groups), size, affine.struct
    return source.moments, (None, groups), size, affine.struct


def normalise(source: DeferredNorm, layout: Layout) -> FeatureMap:
    """The skip may have a border, but must not be stored in blocks."""
    x, skip = source.x, source.skip.as_map() if source.skip else None
    y = empty_map((x.samples, x.channels, x.height, x.width), layout, x.data.dtype, x.data.device)
    batch, activation = _batch(y, x.data, (skip or x).data), ACTIVATIONS[source.activation]
    variant = batch.dtype, batch.width, activation, x.layout.block, layout.block, skip is not None
    group = Divisor(x.channels // source.moments.shape[1])
    affine = core.AffineParams(x.data, source.weight, source.bias, source.eps)
    inputs = x.data, x.struct, as_moments(source.moments), group, affine.struct
    added = skip.data if skip else None, (skip or x).struct
    kernel = core.kernel("maps", "normalise_map", *variant)
    core.second_pass(kernel, batch, *inputs, *added, y.data, y.struct)
    return y


def _batch(mapped: FeatureMap, *inputs: Tensor) -> Batch:
    """Threads are mapped onto the slots of `mapped`, in vectors that suit every input."""
    width = vector_width(mapped.channels, *inputs)
    return Batch(mapped.data.dtype, width, True, mapped.samples, mapped.channels, mapped.slots)
