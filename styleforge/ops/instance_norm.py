"""InstanceNorm with an activation fused in: on the kernels, GroupNorm with a group a channel."""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.ops import checks
from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.group_norm import fused
from styleforge.ops.tensors import dense, is_channels_last, nothing, real_type
from styleforge.runtime.backends import runs_fused


def instance_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    activation: str = "identity",
    backend: str = "auto",
) -> Tensor:
    """Normalise each plane of x (N, C, …), then scale, shift and activate it.

    `weight` and `bias` are (C), or (N, C) for one style per sample.
    """
    checks.check_input(x, 3, 4, 5)
    checks.check_planes(x)
    checks.check_style(x, weight, bias, eps)
    checks.check_activation(activation)
    on_kernels = runs_fused(backend, x, weight, bias)
    if x.numel() == 0:
        return nothing(x.shape, x, weight, bias)
    if on_kernels:
        return fused(x, x.shape[1], weight, bias, eps, activation)
    return reference(x, weight, bias, eps, activation)


def reference(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, activation: str
) -> Tensor:
    if weight is None and bias is not None:
        weight = torch.ones_like(bias)  # on a GPU, PyTorch's backward fails on a bias alone
    # As one sample of N·C planes, so that every sample can have a weight and bias of its own.
    weight, bias = (
        p if p is None else p.to(real_type(x.dtype)).expand(x.shape[:2]).flatten()
        for p in (weight, bias)
    )
    z = F.instance_norm(x.flatten(0, 1)[None], weight=weight, bias=bias, eps=eps)
    return dense(ACTIVATIONS[activation].reference(z.reshape(x.shape)), is_channels_last(x))
