"""InstanceNorm with an activation fused in."""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.errors import StyleForgeError
from styleforge.ops import norm
from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.layout import MAX_SLOTS, Layout, Map
from styleforge.runtime.backends import choose_backend, obstacle
from styleforge.runtime.compiler import Kernel


def instance_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    activation: str = "identity",
    backend: str = "auto",
) -> Tensor:
    """Normalise each plane of x (N, C, H, W), then scale, shift and activate it.

    `weight` and `bias` are (C), or (N, C) for one style per sample. The fused kernels take
    channels-last float16, bfloat16 or float32 on an NVIDIA GPU, and compute no gradients.
    """
    _check(x, weight, bias, eps, activation)
    chosen = choose_backend(backend, _why_not_fused(x, weight, bias))
    if x.numel() == 0:
        return x.clone()
    return (_fused if chosen == "fused" else reference)(x, weight, bias, eps, activation)


def reference(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, activation: str
) -> Tensor:
    samples, channels = x.shape[:2]
    dtype = torch.promote_types(x.dtype, torch.float32)
    # As one sample of N·C planes, so that every sample can have a weight and bias of its own.
    weight, bias = (
        p if p is None else p.to(dtype).expand(samples, channels).flatten() for p in (weight, bias)
    )
    z = F.instance_norm(x.flatten(0, 1)[None], weight=weight, bias=bias, eps=eps)
    y = ACTIVATIONS[activation].reference(z.reshape(x.shape))
    return y.contiguous(memory_format=torch.channels_last) if _is_channels_last(x) else y


def kernels() -> list[Kernel]:
    """Every kernel that `instance_norm` may launch."""
    vectors = [(dtype, width) for dtype in norm.C_TYPES for width in (norm.full_width(dtype), 1)]
    return [
        *(norm.gather_kernel(*vector) for vector in vectors),
        norm.MERGE_KERNEL,
        *(norm.normalise_kernel(*v, name) for v in vectors for name in ACTIVATIONS),
    ]


def _fused(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, activation: str
) -> Tensor:
    weight, bias = (p if p is None else p.float().contiguous() for p in (weight, bias))
    planes = Map(x, x.shape[2], x.shape[3], Layout())
    statistics = norm.statistics(planes)
    return norm.normalise(planes, statistics, weight, bias, eps, activation, None, Layout()).data


def _is_channels_last(x: Tensor) -> bool:
    return x.is_contiguous(memory_format=torch.channels_last)


def _why_not_fused(x: Tensor, *parameters: Tensor | None) -> str | None:
    if reason := obstacle(x.device):
        return reason
    if x.dtype not in norm.C_TYPES:
        return f"The fused instance_norm does not take {x.dtype}."
    if not _is_channels_last(x):
        return "The fused instance_norm needs x in channels-last layout."
    if x.shape[2] * x.shape[3] > MAX_SLOTS:
        return f"The fused instance_norm takes planes of at most {MAX_SLOTS} pixels."
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in (x, *parameters)):
        return "The fused instance_norm computes no gradients; call it under torch.no_grad()."
    return None


def _check(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, activation: str
) -> None:
    if x.ndim != 4 or not x.is_floating_point():
        raise StyleForgeError(
            f"x must be a floating-point (N, C, H, W) tensor, not {x.dtype} {tuple(x.shape)}."
        )
    if x.shape[2] * x.shape[3] < 2:
        raise StyleForgeError(f"x needs more than one pixel in a plane, not {tuple(x.shape)}.")
    if activation not in ACTIVATIONS:
        raise StyleForgeError(
            f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}."
        )
    if not eps >= 0:
        raise StyleForgeError(f"eps must not be negative, but is {eps}.")
    for name, parameter in (("weight", weight), ("bias", bias)):
        if parameter is None:
            continue
        if parameter.shape not in (x.shape[1:2], x.shape[:2]):
            raise StyleForgeError(
                f"{name} must have shape {tuple(x.shape[1:2])} or {tuple(x.shape[:2])}, "
                f"not {tuple(parameter.shape)}."
            )
        if parameter.device != x.device:
            raise StyleForgeError(f"{name} is on {parameter.device}, but x is on {x.device}.")
