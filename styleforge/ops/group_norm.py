"""GroupNorm with an activation fused in. kernels/cuda/norm/group.cu has the kernels."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.errors import StyleForgeError
from styleforge.ops import checks, norm, sweep
from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.cpu import norms as cpu_norms
from styleforge.ops.sweep import THREADS, Batch
from styleforge.ops.tensors import dense, empty, is_channels_last, nothing, real_type
from styleforge.runtime.arguments import Divisor
from styleforge.runtime.backends import runs_fused
from styleforge.runtime.devices import limits
from styleforge.runtime.launch import load


def group_norm(
    x: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    activation: str = "identity",
    backend: str = "auto",
) -> Tensor:
    """Normalise each group of adjacent channels of x (N, C, …), then scale, shift and activate it.

    `weight` and `bias` are (C), or (N, C) for one style per sample.
    """
    checks.check_tensor("x", x)
    if x.ndim < 2:
        raise StyleForgeError(f"x must be (N, C, …), not {tuple(x.shape)}.")
    checks.check_count("num_groups", num_groups)
    if x.shape[1] % num_groups:
        raise StyleForgeError(
            f"num_groups must divide x's {x.shape[1]} channels, not {num_groups}."
        )
    checks.check_style(x, weight, bias, eps)
    checks.check_activation(activation)
    run = fused if runs_fused(backend, x, weight, bias) else reference
    if x.numel() == 0:
        return nothing(x.shape, x, weight, bias)
    return run(x, int(num_groups), weight, bias, float(eps), activation)


def reference(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, activation: str
) -> Tensor:
    wide = x.to(real_type(x.dtype)).reshape(x.shape[0], groups, -1)
    z = F.layer_norm(wide, wide.shape[-1:], eps=eps).reshape(*x.shape[:2], -1)
    z = z if weight is None else z * weight[..., None]
    z = z if bias is None else z + bias[..., None]
    y = ACTIVATIONS[activation].reference(z).to(x.dtype).reshape(x.shape)
    return dense(y, is_channels_last(x))


def fused(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, activation: str
) -> Tensor:
    if x.is_cpu:
        return cpu_norms.group_norm(x, groups, weight, bias, eps, activation)
    weight, bias = norm.in_one_form(x, weight, bias)
    return _forward(x, groups, weight, bias, eps, activation)[0]


@torch.library.custom_op("styleforge::group_norm", mutates_args=())
def _forward(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, activation: str
) -> tuple[Tensor, Tensor]:
    """y, and the moments of each group."""
    channels_last = is_channels_last(x)
    x, y = dense(x, channels_last), empty(x, channels_last)
    batch, style = Batch.of(x, channels_last), norm.Style(x, weight, bias, eps)
    group = Divisor(batch.channels // groups)
    form = (*batch.form, style.dtype, ACTIVATIONS[activation].struct)

    if plan := sweep.at_once(batch, group, limits(x.device)):
        moments = norm.states(x, batch.samples, groups, norm.MOMENTS)
        load(norm.kernel("group", "normalise_at_once", *form), x.device).launch(
            plan.blocks(batch.samples), THREADS, plan, x, moments, group, style.struct, y,
            cluster=plan.parts, early=True,
        )  # fmt: skip
    else:
        moments = norm.merge(norm.gather_moments(x, batch), groups)
        normalise = norm.kernel("group", "normalise", *form)
        norm.second_pass(normalise, batch, x, moments, group, style.struct, y)
    return y, moments


@torch.library.custom_op("styleforge::group_norm_backward", mutates_args=())
def _backward(
    dy: Tensor, x: Tensor, moments: Tensor, weight: Tensor | None, bias: Tensor | None,
    eps: float, activation: str,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    dx, dweight, dbias = _backward_outputs(dy, x, moments, weight, bias)
    channels_last = is_channels_last(x)
    x, dy = dense(x, channels_last), dense(dy, channels_last)
    batch, style = Batch.of(x, channels_last, dy), norm.Style(x, weight, bias, eps)
    partials = norm.gather_sums(x, dy, batch, moments, style, activation)

    samples, channels, parts, _ = partials.shape
    groups = moments.shape[1]
    group, shared_by = channels // groups, 1 if style.per_sample else samples
    group_team, group_blocks = sweep.teams(samples * groups, group * parts)
    weight_team, weight_blocks = sweep.teams(max(dweight.numel(), dbias.numel()), shared_by * parts)
    pooled = norm.states(x, samples, groups, norm.SUMS)
    load(norm.kernel("group", "pool_sums", pooled.dtype, style.dtype), x.device).launch(
        group_blocks + weight_blocks, THREADS,
        group_team, group_blocks, weight_team, partials, samples, channels, parts, moments, group,
        style.struct, pooled, norm.parameter(dweight), norm.parameter(dbias), shared_by,
        early=True,
    )  # fmt: skip

    form = (*batch.form, style.dtype, ACTIVATIONS[activation].struct)
    differentiate = norm.kernel("group", "differentiate", *form)
    norm.second_pass(differentiate, batch, x, dy, moments, Divisor(group), style.struct, pooled, dx)
    return dx, dweight, dbias


@_forward.register_fake
def _(x: Tensor, groups: int, *_: Any) -> tuple[Tensor, Tensor]:
    return empty(x, is_channels_last(x)), norm.states(x, x.shape[0], groups, norm.MOMENTS)


def _backward_outputs(
    dy: Tensor, x: Tensor, moments: Tensor, weight: Tensor | None, bias: Tensor | None, *_: Any
) -> tuple[Tensor, Tensor, Tensor]:
    return empty(x, is_channels_last(x)), norm.gradient_like(weight, x), norm.gradient_like(bias, x)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, _, weight, bias, *ctx.options = inputs
    ctx.save_for_backward(x, output[1], weight, bias)
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)  # or the moments' gradient costs a kernel that writes zeros


def _gradients(ctx: Any, dy: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if dy is None:
        return (None,) * 6
    x, moments, weight, bias = ctx.saved_tensors
    if torch.is_grad_enabled():
        y = reference(x, moments.shape[1], weight, bias, *ctx.options)
        dx, dweight, dbias = norm.differentiable_gradients(y, (x, weight, bias), dy)
    else:
        dx, dweight, dbias = norm.present(_backward(dy, x, moments, weight, bias, *ctx.options))
    return dx, None, dweight, dbias, None, None


_backward.register_fake(_backward_outputs)
_forward.register_autograd(_gradients, setup_context=_save)
