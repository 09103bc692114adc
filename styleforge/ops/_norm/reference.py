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
    z = F.layer_norm(wide, wide.shape[-1:], eps=eps).reshape(*x.shape[:2], -1)
    z = z if weight is None else z * weight[..., None]
    z = z if bias is None else z + bias[..., None]
    y = activation.reference(z).to(x.dtype).reshape(x.shape)
    return dense(y, is_channels_last(x))


def instance_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, activation: Activation
) -> Tensor:
    if weight is None and bias is not None:
        weight = torch.ones_like(bias)  # On a GPU, PyTorch's backward fails on a bias alone.
    # The batch runs as one sample of N·C planes, so that each sample can have its own parameters.
    weight, bias = (
        p if p is None else p.to(compute_dtype(x.dtype)).expand(x.shape[:2]).flatten()
        for p in (weight, bias)
    )
    z = F.instance_norm(x.flatten(0, 1)[None], weight=weight, bias=bias, eps=eps)
    return dense(activation.reference(z.reshape(x.shape)), is_channels_last(x))
