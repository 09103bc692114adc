"""The norms: a kernel for each pass over the tensor, and PyTorch for the moments between them."""

import torch
from torch import Tensor

from styleforge.ops import switch_reference
from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.cpu import arguments, passes
from styleforge.ops.cpu.operator import with_gradients_of
from styleforge.ops.moments import stock_merge
from styleforge.ops.tensors import dense, empty, is_channels_last, real_type

track = switch_reference.track


def group_norm(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, activation: str
) -> Tensor:
    wide = _widened(x)
    variance, mean = _statistics(wide, groups).repeat_interleave(x.shape[1] // groups, 2)
    return _styled(wide, mean, variance + eps, weight, bias, activation).to(x.dtype)


def normalise(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mixing: list[Tensor],
    running: list[Tensor], eps: float,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """As `switch_reference.normalise`."""
    wide, pixels = _widened(x), x.shape[2] * x.shape[3]
    variance, mean = _statistics(wide, x.shape[1])
    unbiased = variance * (pixels / (pixels - 1))
    centre, spread, batch = switch_reference.blend(mean, unbiased, pixels, mixing, running)
    return _styled(wide, centre, spread + eps, weight, bias, "identity").to(x.dtype), batch


def _widened(x: Tensor) -> Tensor:
    return dense(x, is_channels_last(x)).to(real_type(x.dtype))


def _styled(
    x: Tensor, mean: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None,
    activation: str,
) -> Tensor:  # fmt: skip
    scale = variance.rsqrt() if weight is None else variance.rsqrt() * weight.to(x.dtype)
    return _affine(x, mean, scale, None if bias is None else bias.to(x.dtype), activation)


def _stock_statistics(x: Tensor, groups: int) -> Tensor:
    return torch.stack(torch.var_mean(x.reshape(len(x), groups, -1), 2, correction=0))


@with_gradients_of(_stock_statistics)
def _statistics(x: Tensor, groups: int) -> Tensor:
    """Each group's variance and mean, as (2, N, groups)."""
    last = is_channels_last(x)
    partials = passes.gather(passes.flat(dense(x, last), last))
    count, mean, squares = stock_merge(partials, groups).unbind(2)
    return torch.stack([squares / count, mean])


def _stock_affine(
    x: Tensor, mean: Tensor, scale: Tensor, shift: Tensor | None, activation: str
) -> Tensor:
    planes = (..., *[None] * (x.ndim - 2))
    z = (x - mean[planes]) * scale[planes]
    y = ACTIVATIONS[activation].reference(z if shift is None else z + shift[planes])
    return dense(y, is_channels_last(x))


@with_gradients_of(_stock_affine)
def _affine(
    x: Tensor, mean: Tensor, scale: Tensor, shift: Tensor | None, activation: str
) -> Tensor:
    last = is_channels_last(x)
    y, table = empty(x, last), arguments.coefficients(x, mean, scale, shift)
    source = arguments.source(passes.flat(dense(x, last), last), table, activation)
    passes.write(source, passes.flat(y, last))
    return y
