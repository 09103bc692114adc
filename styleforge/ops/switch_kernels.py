"""Both variants of SwitchableNorm on kernels/cuda/norm/switch.cu, forward and backward."""

import math
from typing import Any

import torch
from torch import Tensor

from styleforge.ops import norm, sweep, switch_reference
from styleforge.ops.sweep import THREADS, Batch
from styleforge.ops.tensors import dense, empty, is_channels_last, real
from styleforge.runtime.arguments import Argument
from styleforge.runtime.launch import load

SCOPES = 3


def normalise(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mixing: list[Tensor],
    running: list[Tensor], eps: float,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """As `switch_reference.normalise`."""
    weight, bias, *rest = norm.in_one_form(x, weight, bias, *mixing, *running)
    running_mean, running_var = rest[len(mixing) :] or (None, None)
    y, batch, _, _ = _forward(x, weight, bias, rest[: len(mixing)], running_mean, running_var, eps)
    return y, batch


@torch.library.custom_op("styleforge::switch_norm", mutates_args=())
def _forward(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mixing: list[Tensor],
    running_mean: Tensor | None, running_var: Tensor | None, eps: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:  # fmt: skip
    """y, this batch's statistics, and the kernels' `Table` of planes and lines."""
    y, own, planes, lines = _forward_outputs(x)
    channels_last = is_channels_last(x)
    x = dense(x, channels_last)
    batch, style = Batch.of(x, channels_last), norm.Style(x, weight, bias, eps)
    is_abs, dtype = len(mixing) == SCOPES, mixing[0].dtype
    table = (planes, lines, batch.samples, batch.channels)

    partials = _in_few_parts(norm.gather_moments(x, batch))
    load(norm.kernel("switch", "pool_scopes", is_abs, lines.dtype, dtype), x.device).launch(
        len(lines), THREADS,
        partials, norm.parameter(running_mean), norm.parameter(running_var), table, own,
        early=True,
    )  # fmt: skip
    normalise = norm.kernel("switch", "switch_normalise", *batch.form, dtype, is_abs)
    norm.second_pass(normalise, batch, x, table, _mixing(mixing), style.struct, y)
    return y, own, planes, lines


@torch.library.custom_op("styleforge::switch_norm_backward", mutates_args=())
def _backward(
    dy: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, planes: Tensor,
    lines: Tensor, mixing: list[Tensor], own_batch: bool, eps: float,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:  # fmt: skip
    """dx, dweight, dbias, and each channel's part in the gradient of `mixing`."""
    dx, dweight, dbias, dmixing = _backward_outputs(dy, x, weight, bias, planes, lines, mixing)
    channels_last = is_channels_last(x)
    x, dy = dense(x, channels_last), dense(dy, channels_last)
    batch, style = Batch.of(x, channels_last, dy), norm.Style(x, weight, bias, eps)
    is_abs, dtype = len(mixing) == SCOPES, mixing[0].dtype

    partials = _in_few_parts(norm.gather_sums(x, dy, batch, planes, style, "identity"))
    inputs = partials, (planes, lines, *x.shape[:2]), _mixing(mixing), style.struct
    dlines = torch.empty_like(lines)
    load(norm.kernel("switch", "pool_gradients", is_abs, lines.dtype, dtype), x.device).launch(
        len(lines), THREADS,
        *inputs, own_batch, style.per_sample,
        dlines, norm.parameter(dweight), norm.parameter(dbias), dmixing,
        early=True,
    )  # fmt: skip
    differentiate = norm.kernel("switch", "switch_differentiate", *batch.form, dtype, is_abs)
    norm.second_pass(differentiate, batch, x, dy, *inputs, dlines, dx)
    return dx, dweight, dbias, dmixing


@torch.library.custom_op("styleforge::switch_norm_track", mutates_args=("mean", "variance"))
def track(mean: Tensor, variance: Tensor, batch: Tensor, momentum: float | None) -> None:
    """As `switch_reference.track`. An operator with gradients may not change its arguments."""
    channels = len(mean)
    kernel = norm.kernel("switch", "track_batch", batch.dtype, mean.dtype, variance.dtype)
    load(kernel, batch.device).launch(
        math.ceil(channels / THREADS), THREADS,
        batch, channels, momentum is None, real(momentum or 0, batch.dtype),
        norm.parameter(mean), norm.parameter(variance),
        early=True,
    )  # fmt: skip


def _in_few_parts(partials: Tensor) -> Argument:
    """The kernels' `Partials`."""
    _, channels, parts, _ = partials.shape
    return (partials, parts) if parts <= sweep.MAX_PARTS else (norm.merge(partials, channels), 1)


def _mixing(mixing: list[Tensor]) -> Argument:
    """The kernels' `Mixing`."""
    if len(mixing) == SCOPES:
        return *map(norm.parameter, mixing), SCOPES
    return *map(norm.parameter, [*mixing, None]), len(mixing[0])


def _forward_outputs(x: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    samples, channels = x.shape[:2]
    return (
        empty(x, is_channels_last(x)),
        norm.states(x, 2, channels),
        norm.states(x, samples, channels, norm.MOMENTS),
        norm.states(x, samples + channels, 2),
    )


def _backward_outputs(
    dy: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, planes: Tensor,
    lines: Tensor, mixing: list[Tensor], *_: Any,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:  # fmt: skip
    dmixing = norm.states(x, *(() if len(mixing) == SCOPES else (2,)), SCOPES, x.shape[1])
    dweight, dbias = norm.gradient_like(weight, x), norm.gradient_like(bias, x)
    return empty(x, is_channels_last(x)), dweight, dbias, dmixing


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    x, weight, bias, mixing, running_mean, _, eps = inputs
    ctx.save_for_backward(x, weight, bias, *output[2:], *mixing)
    ctx.options = running_mean is None, eps
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)  # or each of their gradients costs a kernel that writes zeros


def _gradients(ctx: Any, dy: Tensor | None, *_: None) -> tuple[Any, ...]:
    x, weight, bias, planes, lines, *mixing = ctx.saved_tensors
    if dy is None:
        return None, None, None, [None] * len(mixing), None, None, None
    own_batch, eps = ctx.options
    if torch.is_grad_enabled():
        running = [] if own_batch else list(lines[len(x) :].T)  # as the forward pass saw them
        y, _batch = switch_reference.normalise(x, weight, bias, mixing, running, eps)
        dx, dweight, dbias, *rest = norm.differentiable_gradients(y, (x, weight, bias, *mixing), dy)
        return dx, dweight, dbias, rest, None, None, None
    *own, dmixing = _backward(dy, x, weight, bias, planes, lines, mixing, own_batch, eps)
    if len(mixing) != SCOPES:
        dmixing = dmixing.sum(2)[:, : len(mixing[0])]
    return *norm.present(own), list(dmixing.to(mixing[0].dtype)), None, None, None


_forward.register_fake(_forward_outputs)
_backward.register_fake(_backward_outputs)
_forward.register_autograd(_gradients, setup_context=_save)
