"""The norms on kernels/cpu/norm.cpp: a kernel for each pass, and PyTorch for the moments."""

import torch
from torch import Tensor

from styleforge.ops._common import cpu
from styleforge.ops._common.activations import NEGATIVE_SLOPE, Activation
from styleforge.ops._common.cpu_operator import cpu_operator
from styleforge.ops._common.tensors import compute_dtype, dense, empty, is_channels_last
from styleforge.ops._norm import reference_switch
from styleforge.ops._norm.moments import MOMENTS, merge_moments
from styleforge.runtime.arguments import Long
from styleforge.runtime.cpu import launch

update_running_stats = reference_switch.update_running_stats


def group_norm(
    x: Tensor,
    groups: int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: Activation,
) -> Tensor:
    wide = _widened(x)
    variance, mean = _statistics(wide, groups).repeat_interleave(x.shape[1] // groups, 2)
    return _normalise(wide, mean, variance + eps, weight, bias, activation).to(x.dtype)


def switch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mixing: list[Tensor],
    running: list[Tensor],
    eps: float,
) -> tuple[Tensor, Tensor]:
    """Takes and returns what `reference_switch.switch_norm` does."""
    wide, pixels = _widened(x), x.shape[2] * x.shape[3]
    variance, mean = _statistics(wide, x.shape[1])
    unbiased = variance * (pixels / (pixels - 1))
    centre, spread, batch = reference_switch.blend(mean, unbiased, pixels, mixing, running)
    return _normalise(wide, centre, spread + eps, weight, bias, Activation()).to(x.dtype), batch


def partial_moments(x: Tensor) -> Tensor:
    """Returns the moments of each part of each plane of (N, C, H, W), as (N, C, parts, 3)."""
    parts = cpu.part_count(x)
    partials = zero_partials(x, parts)
    launch(cpu.typed("reduce_moments", x), cpu.view(x), partials, Long(parts))
    return partials


def zero_partials(x: Tensor, parts: int) -> Tensor:
    stored = torch.zeros(len(x), parts, MOMENTS, x.shape[1], dtype=x.dtype, device=x.device)
    return stored.permute(0, 3, 1, 2)


def _widened(x: Tensor) -> Tensor:
    return dense(x, is_channels_last(x)).to(compute_dtype(x.dtype))


def _normalise(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    activation: Activation,
) -> Tensor:
    scale = variance.rsqrt() if weight is None else variance.rsqrt() * weight.to(x.dtype)
    return _affine(x, mean, scale, None if bias is None else bias.to(x.dtype), *activation)


def _reference_statistics(x: Tensor, groups: int) -> Tensor:
    return torch.stack(torch.var_mean(x.reshape(len(x), groups, -1), 2, correction=0))


@cpu_operator("styleforge::cpu_statistics", _reference_statistics)
def _statistics(x: Tensor, groups: int) -> Tensor:
    """Returns each group's variance and mean, as (2, N, groups)."""
    last = is_channels_last(x)
    partials = partial_moments(cpu.flat(dense(x, last), last))
    count, mean, squares = merge_moments(partials, groups).unbind(2)
    return torch.stack([squares / count, mean])


def _reference_affine(
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    shift: Tensor | None,
    activation: str,
    negative_slope: float = NEGATIVE_SLOPE,
) -> Tensor:
    planes = (..., *[None] * (x.ndim - 2))
    z = (x - mean[planes]) * scale[planes]
    y = Activation(activation, negative_slope).reference(z if shift is None else z + shift[planes])
    return dense(y, is_channels_last(x))


@cpu_operator("styleforge::cpu_affine", _reference_affine)
def _affine(
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    shift: Tensor | None,
    activation: str,
    negative_slope: float = NEGATIVE_SLOPE,
) -> Tensor:
    last = is_channels_last(x)
    y, table = empty(x, last), cpu.coefficients(x, mean, scale, shift)
    function = cpu.ActivationStruct(activation, slope=negative_slope)
    cpu.write(cpu.source(cpu.flat(dense(x, last), last), table, function), cpu.flat(y, last))
    return y
