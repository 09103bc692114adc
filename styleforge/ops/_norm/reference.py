"""GroupNorm and InstanceNorm, with an activation, in stock PyTorch."""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.ops._common.activations import Activation
from styleforge.ops._common.tensors import compute_dtype, dense, is_channels_last


def group_norm(
    x: Tensor,
    groups: int,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
    activation: Activation,
) -> Tensor:
    wide = x.to(compute_dtype(x.dtype)).reshape(x.shape[0], groups, -1)
    if torch.jit.is_tracing():  # type: ignore[attr-defined]
        z = torch.group_norm(wide, groups, eps=eps)  # A trace would fix LayerNorm's length.
    else:
        z = F.layer_norm(wide, wide.shape[-1:], eps=eps)
    z = z.reshape(*x.shape[:2], -1)
    z = z if weight is None else z * weight[..., None]
    z = z if bias is None else z + bias[..., None]
    y = activation.reference(z).to(x.dtype).reshape(x.shape)
    return dense(y, is_channels_last(x))


def instance_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, activation: Activation
) -> Tensor:
    if weight is None and bias is not None:
        weight = torch.ones_like(bias)  # On a GPU, PyTorch's backward fails on a bias alone.
    weight, bias = (p if p is None else p.to(compute_dtype(x.dtype)) for p in (weight, bias))
    if any(p is not None and p.ndim == 2 for p in (weight, bias)):
        # The batch runs as one sample of N·C planes, so that each sample has its own parameters.
        weight, bias = (p if p is None else p.expand(x.shape[:2]).flatten() for p in (weight, bias))
        z = F.instance_norm(x.flatten(0, 1)[None], weight=weight, bias=bias, eps=eps)
        z = z.reshape(x.shape)
    else:
        z = F.instance_norm(x, weight=weight, bias=bias, eps=eps)
    return dense(activation.reference(z), is_channels_last(x))
