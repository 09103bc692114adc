"""Both variants of SwitchableNorm on kernels/cuda/norm/switch.cu, forward and backward.

The kernels' `ScopeStats` has two parts. `planes` (N, C, 3) holds each plane's moments. `pooled`
(N + C, 2) holds a mean and a variance for each sample's layer scope and each channel's batch scope.
"""

import math
from typing import Any

import torch
from torch import Tensor

from styleforge.ops._common.activations import Activation
from styleforge.ops._common.tensors import dense, empty, is_channels_last, scalar
from styleforge.ops._norm import cuda_core as core
from styleforge.ops._norm import reference_switch
from styleforge.ops._norm.cuda_core import AffineParams, parameter
from styleforge.ops._norm.launch_config import MAX_PARTS, THREADS, Batch
from styleforge.ops._norm.moments import MOMENTS
from styleforge.runtime.arguments import Argument
from styleforge.runtime.launch import load
from styleforge.runtime.operators import Derivative, cuda_operator

SCOPES = 3


def switch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mixing: list[Tensor],
    running: list[Tensor],
    eps: float,
) -> tuple[Tensor, Tensor]:
    """Takes and returns what `reference_switch.switch_norm` does."""
    weight, bias, *rest = core.unify_parameters(x, weight, bias, *mixing, *running)
    running_mean, running_var = rest[len(mixing) :] or (None, None)
    y, batch, _, _ = _forward(x, weight, bias, rest[: len(mixing)], running_mean, running_var, eps)
    return y, batch


def launch_forward(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mixing: list[Tensor],
    running_mean: Tensor | None,
    running_var: Tensor | None,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns y, this batch's statistics, `planes` and `pooled`."""
    y, batch_stats, planes, pooled = _forward_outputs(x)
    channels_last = is_channels_last(x)
    x = dense(x, channels_last)
    batch, affine = Batch.of(x, channels_last), AffineParams(x, weight, bias, eps)
    is_abs, dtype = len(mixing) == SCOPES, mixing[0].dtype
    table = (planes, pooled, batch.samples, batch.channels)

    partials = _few_partials(core.reduce_moments(x, batch))
    running = parameter(running_mean), parameter(running_var)
    load(core.kernel("switch", "pool_scopes", is_abs, pooled.dtype, dtype), x.device).launch(
        len(pooled), THREADS, partials, *running, table, batch_stats, pdl=True
    )
    normalise = core.kernel("switch", "switch_normalise", *batch.template_arguments, dtype, is_abs)
    core.second_pass(normalise, batch, x, table, _mixing(mixing), affine.struct, y)
    return y, batch_stats, planes, pooled


def launch_backward(
    dy: Tensor,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    planes: Tensor,
    pooled: Tensor,
    mixing: list[Tensor],
    own_batch: bool,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Returns dx, dweight, dbias, and each channel's term of the gradient of `mixing`."""
    dx, dweight, dbias, dmixing = _backward_outputs(dy, x, weight, bias, planes, pooled, mixing)
    channels_last = is_channels_last(x)
    x, dy = dense(x, channels_last), dense(dy, channels_last)
    batch, affine = Batch.of(x, channels_last, dy), AffineParams(x, weight, bias, eps)
    is_abs, dtype = len(mixing) == SCOPES, mixing[0].dtype

    partials = _few_partials(core.reduce_grad_sums(x, dy, batch, planes, affine, Activation()))
    inputs = partials, (planes, pooled, *x.shape[:2]), _mixing(mixing), affine.struct
    dpooled = core.empty_states(pooled, *pooled.shape)
    outputs = dpooled, parameter(dweight), parameter(dbias), dmixing
    load(core.kernel("switch", "pool_gradients", is_abs, pooled.dtype, dtype), x.device).launch(
        len(pooled), THREADS, *inputs, own_batch, affine.per_sample, *outputs, pdl=True
    )
    variant = (*batch.template_arguments, dtype, is_abs)
    gradient = core.kernel("switch", "switch_input_gradient", *variant)
    core.second_pass(gradient, batch, x, dy, *inputs, dpooled, dx)
    return dx, dweight, dbias, dmixing


def launch_update(mean: Tensor, variance: Tensor, batch: Tensor, momentum: float | None) -> None:
    """Updates the running statistics, which an operator with gradients may not do itself."""
    channels, dtypes = len(mean), (batch.dtype, mean.dtype, variance.dtype)
    rule = momentum is None, scalar(momentum or 0, batch.dtype)
    running = parameter(mean), parameter(variance)
    load(core.kernel("switch", "update_running_stats", *dtypes), batch.device).launch(
        math.ceil(channels / THREADS), THREADS, batch, channels, *rule, *running, pdl=True
    )


def _few_partials(partials: Tensor) -> Argument:
    """Returns the kernels' `Partials`, merged first if one thread would have too many to merge."""
    _, channels, parts, _ = partials.shape
    return (partials, parts) if parts <= MAX_PARTS else (core.merge_partials(partials, channels), 1)


def _mixing(mixing: list[Tensor]) -> Argument:
    """Returns the kernels' `MixParams`."""
    if len(mixing) == SCOPES:
        return *map(parameter, mixing), SCOPES
    return *map(parameter, [*mixing, None]), len(mixing[0])


def _forward_outputs(x: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    samples, channels = x.shape[:2]
    return (
        empty(x, is_channels_last(x)),
        core.empty_states(x, 2, channels),
        core.empty_states(x, samples, channels, MOMENTS),
        core.empty_states(x, samples + channels, 2),
    )


def _backward_outputs(*arguments: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    _, x, weight, bias, _, _, mixing, *_ = arguments
    dmixing = core.empty_states(x, *(() if len(mixing) == SCOPES else (2,)), SCOPES, x.shape[1])
    dweight, dbias = core.gradient_like(weight, x), core.gradient_like(bias, x)
    return empty(x, is_channels_last(x)), dweight, dbias, dmixing


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, weight, bias, mixing, running_mean, _, eps = inputs
    ctx.save_for_backward(x, weight, bias, *output[2:], *mixing)
    ctx.options = running_mean is None, eps
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)  # A zero gradient for each of those would cost a kernel.


def _gradients(ctx: Any, dy: Tensor | None, *_: None) -> tuple[Any, ...]:
    x, weight, bias, planes, pooled, *mixing = ctx.saved_tensors
    if dy is None:
        return None, None, None, [None] * len(mixing), None, None, None
    own_batch, eps = ctx.options
    if torch.is_grad_enabled():
        # `pooled` has the running statistics as they were before the forward pass updated them.
        running = [] if own_batch else list(pooled[len(x) :].T)
        y, _batch = reference_switch.switch_norm(x, weight, bias, mixing, running, eps)
        dx, dweight, dbias, *rest = core.differentiable_gradients(y, (x, weight, bias, *mixing), dy)
        return dx, dweight, dbias, rest, None, None, None
    *gradients, dmixing = _backward(dy, x, weight, bias, planes, pooled, mixing, own_batch, eps)
    if len(mixing) != SCOPES:
        dmixing = dmixing.sum(2)[:, : len(mixing[0])]
    return *core.none_if_empty(gradients), list(dmixing.to(mixing[0].dtype)), None, None, None


_forward = cuda_operator(
    "switch_norm", launch_forward, _forward_outputs, Derivative(_save, _gradients)
)
_backward = cuda_operator(
    "switch_norm_backward",
    launch_backward,
    _backward_outputs,
    # The schema is released, and calls `pooled` by the name `lines`.
    schema="(Tensor dy, Tensor x, Tensor? weight, Tensor? bias, Tensor planes, Tensor lines, "
    "Tensor[] mixing, bool own_batch, float eps) -> (Tensor, Tensor, Tensor, Tensor)",
)
update_running_stats = cuda_operator(
    "switch_norm_track", launch_update, None, mutates=("mean", "variance")
)
