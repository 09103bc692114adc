"""GroupNorm with an activation on kernels/cuda/norm/group.cu, forward and backward."""

from typing import Any

import torch
from torch import Tensor

from styleforge.ops._common.activations import NEGATIVE_SLOPE, Activation
from styleforge.ops._common.tensors import dense, empty, is_channels_last
from styleforge.ops._norm import cuda_core as core
from styleforge.ops._norm import reference
from styleforge.ops._norm.cuda_core import SUMS, AffineParams
from styleforge.ops._norm.launch_config import THREADS, Batch, reduce_groups, single_pass_config
from styleforge.ops._norm.moments import MOMENTS
from styleforge.runtime.arguments import Divisor
from styleforge.runtime.launch import limits, load
from styleforge.runtime.operators import Derivative, cuda_operator


def group_norm(
    x: Tensor,
    groups: int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: Activation,
) -> Tensor:
    weight, bias = core.unify_parameters(x, weight, bias)
    return _forward(x, groups, weight, bias, eps, *activation)[0]


def launch_forward(
    x: Tensor,
    groups: int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: str,
    negative_slope: float = NEGATIVE_SLOPE,
) -> tuple[Tensor, Tensor]:
    """Returns y, and the moments of each group."""
    channels_last = is_channels_last(x)
    x, y = dense(x, channels_last), empty(x, channels_last)
    batch, affine = Batch.of(x, channels_last), AffineParams(x, weight, bias, eps)
    group, function = Divisor(batch.channels // groups), Activation(activation, negative_slope)
    parameters = group, affine.struct, function.struct(x.dtype)
    variant = (*batch.template_arguments, affine.dtype, function.struct_name(x.dtype))

    if config := single_pass_config(batch, group, limits(x.device)):
        moments = core.empty_states(x, batch.samples, groups, MOMENTS)
        arguments = config, x, moments, *parameters, y
        load(core.kernel("group", "normalise_single_pass", *variant), x.device).launch(
            config.blocks(batch.samples), THREADS, *arguments, cluster=config.parts, pdl=True
        )
    else:
        moments = core.merge_partials(core.reduce_moments(x, batch), groups)
        normalise = core.kernel("group", "normalise", *variant)
        core.second_pass(normalise, batch, x, moments, *parameters, y)
    return y, moments


def launch_backward(
    dy: Tensor,
    x: Tensor,
    moments: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: str,
    negative_slope: float = NEGATIVE_SLOPE,
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns dx, dweight and dbias."""
    dx, dweight, dbias = _backward_outputs(dy, x, moments, weight, bias)
    channels_last = is_channels_last(x)
    x, dy = dense(x, channels_last), dense(dy, channels_last)
    batch, affine = Batch.of(x, channels_last, dy), AffineParams(x, weight, bias, eps)
    function = Activation(activation, negative_slope)
    partials = core.reduce_grad_sums(x, dy, batch, moments, affine, function)

    samples, channels, parts, _ = partials.shape
    groups = moments.shape[1]
    group, shared_by = channels // groups, 1 if affine.per_sample else samples
    group_threads, group_blocks = reduce_groups(samples * groups, group * parts)
    weights = max(dweight.numel(), dbias.numel())
    weight_threads, weight_blocks = reduce_groups(weights, shared_by * parts)
    pooled = core.empty_states(x, samples, groups, SUMS)
    split = group_threads, group_blocks, weight_threads
    inputs = partials, samples, channels, parts, moments, group, affine.struct
    outputs = pooled, core.parameter(dweight), core.parameter(dbias)
    load(core.kernel("group", "pool_sums", pooled.dtype, affine.dtype), x.device).launch(
        group_blocks + weight_blocks, THREADS, *split, *inputs, *outputs, shared_by, pdl=True
    )

    variant = (*batch.template_arguments, affine.dtype, function.struct_name(x.dtype))
    gradient = core.kernel("group", "input_gradient", *variant)
    parameters = Divisor(group), affine.struct, function.struct(x.dtype)
    core.second_pass(gradient, batch, x, dy, moments, *parameters, pooled, dx)
    return dx, dweight, dbias


def _forward_outputs(x: Tensor, groups: int, *_: Any) -> tuple[Tensor, Tensor]:
    return empty(x, is_channels_last(x)), core.empty_states(x, x.shape[0], groups, MOMENTS)


def _backward_outputs(
    dy: Tensor, x: Tensor, moments: Tensor, weight: Tensor | None, bias: Tensor | None, *_: Any
) -> tuple[Tensor, Tensor, Tensor]:
    return empty(x, is_channels_last(x)), core.gradient_like(weight, x), core.gradient_like(bias, x)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, _, weight, bias, *ctx.options = inputs
    ctx.save_for_backward(x, output[1], weight, bias)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)  # A zero gradient for the moments would cost a kernel.


def _gradients(ctx: Any, dy: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if dy is None:
        return (None,) * 7
    x, moments, weight, bias = ctx.saved_tensors
    if torch.is_grad_enabled():
        eps, *activation = ctx.options
        y = reference.group_norm(x, moments.shape[1], weight, bias, eps, Activation(*activation))
        dx, dweight, dbias = core.differentiable_gradients(y, (x, weight, bias), dy)
    else:
        gradients = _backward(dy, x, moments, weight, bias, *ctx.options)
        dx, dweight, dbias = core.none_if_empty(gradients)
    return dx, None, dweight, dbias, None, None, None


_forward = cuda_operator(
    "group_norm", launch_forward, _forward_outputs, Derivative(_save, _gradients)
)
_backward = cuda_operator("group_norm_backward", launch_backward, _backward_outputs)
