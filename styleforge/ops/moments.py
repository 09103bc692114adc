"""What the engine may do to moments before it normalises by them, and the same in stock PyTorch.

Moments are float32 (samples, groups, 3): a count, a mean and a centred sum of squares.
"""

import math

import torch
from torch import Tensor

from styleforge.ops import norm
from styleforge.ops.sweep import THREADS
from styleforge.runtime.launch import load

BLEND = norm.kernel("moments", "blend_scopes", torch.float32)
REMEMBER = norm.kernel("moments", "remember_moments", torch.float32)


def blend(planes: Tensor, scopes: Tensor) -> Tensor:
    """Those of `switch_norm_abs`. `scopes` is its last five tensors, as float32 (5, channels)."""
    samples, channels, _ = planes.shape
    blended = torch.empty_like(planes)
    load(BLEND, planes.device).launch(
        samples, min(channels, THREADS), planes, scopes, channels, blended
    )
    return blended


def remember(frame: Tensor, share: Tensor, memory: Tensor) -> Tensor:
    """Mix one sample's moments into `memory`, in place, so that they are `share` of it."""
    groups = frame.shape[1]
    load(REMEMBER, frame.device).launch(
        math.ceil(groups / THREADS), THREADS, frame, share, groups, memory
    )
    return memory


def stock_gather(x: Tensor, groups: int) -> Tensor:
    grouped = x.float().unflatten(1, (groups, -1))
    variance, mean = torch.var_mean(grouped, (2, 3, 4), correction=0)
    count = torch.full_like(mean, grouped.shape[2:].numel())
    return torch.stack([count, mean, count * variance], 2)


def stock_merge(partials: Tensor, groups: int) -> Tensor:
    count, mean, squares = partials.reshape(len(partials), groups, -1, norm.MOMENTS).unbind(3)
    total = count.sum(2, keepdim=True)
    first = mean[..., :1]  # about which a flat group has exactly its value for a mean
    centre = first + (count / total * (mean - first)).sum(2, keepdim=True)
    spread = (squares + count * (mean - centre) ** 2).sum(2, keepdim=True)
    return torch.cat([total, centre, spread], 2)


def stock_blend(planes: Tensor, scopes: Tensor) -> Tensor:
    count, mean, squares = planes.unbind(2)
    layer_mean = mean.mean(1, keepdim=True)
    layer_squares = (squares + count * (mean - layer_mean) ** 2).sum(1, keepdim=True)
    layer_variance = layer_squares / (count.sum(1, keepdim=True) - 1)
    means = torch.stack(torch.broadcast_tensors(mean, layer_mean, scopes[3]))
    variances = torch.stack(
        torch.broadcast_tensors(squares / (count - 1), layer_variance, scopes[4])
    )
    return _mixture((scopes[:3].abs() / scopes[:3].abs().sum(0))[:, None], means, variances)


def stock_remember(frame: Tensor, share: Tensor, memory: Tensor) -> Tensor:
    means = torch.stack([memory[..., 1], frame[..., 1]])
    variances = torch.stack([memory[..., 2], frame[..., 2] / frame[..., 0]])
    return memory.copy_(_mixture(torch.stack([1 - share, share]).view(2, 1, 1), means, variances))


def stock_normalise(x: Tensor, moments: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    count, mean, squares = moments.repeat_interleave(x.shape[1] // moments.shape[1], 1).unbind(2)
    scale = weight * (squares / count + eps).rsqrt()
    y = torch.addcmul(bias[:, None, None], x - mean[..., None, None], scale[..., None, None])
    return y.to(x.dtype)


def _mixture(shares: Tensor, means: Tensor, variances: Tensor) -> Tensor:
    mean = (shares * means).sum(0)
    variance = (shares * (variances + (means - mean) ** 2)).sum(0)
    return torch.stack([torch.ones_like(mean), mean, variance], 2)
