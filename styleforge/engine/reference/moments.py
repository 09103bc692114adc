"""The engine's operations on moments, in stock PyTorch. `Steps` says what each one does."""

import torch
from torch import Tensor

from styleforge.engine.ir.norms import RunningMoments


def reduce(x: Tensor, groups: int) -> Tensor:
    grouped = x.float().unflatten(1, (groups, -1))
    variance, mean = torch.var_mean(grouped, (2, 3, 4), correction=0)
    count = torch.full_like(mean, grouped.shape[2:].numel())
    return torch.stack([count, mean, count * variance], 2)


def blend(planes: Tensor, scopes: Tensor) -> Tensor:
    count, mean, squares = planes.unbind(2)
    layer_mean = mean.mean(1, keepdim=True)
    layer_squares = (squares + count * (mean - layer_mean) ** 2).sum(1, keepdim=True)
    layer_variance = layer_squares / (count.sum(1, keepdim=True) - 1)
    means = torch.stack(torch.broadcast_tensors(mean, layer_mean, scopes[3]))
    variances = torch.stack(
        torch.broadcast_tensors(squares / (count - 1), layer_variance, scopes[4])
    )
    return _mixture((scopes[:3].abs() / scopes[:3].abs().sum(0))[:, None], means, variances)


def update_running(frame: Tensor, running: RunningMoments) -> Tensor:
    weight, past = running
    means = torch.stack([past[..., 1], frame[..., 1]])
    variances = torch.stack([past[..., 2], frame[..., 2] / frame[..., 0]])
    return past.copy_(_mixture(torch.stack([1 - weight, weight]).view(2, 1, 1), means, variances))


def normalise(x: Tensor, moments: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    count, mean, squares = moments.repeat_interleave(x.shape[1] // moments.shape[1], 1).unbind(2)
    scale = weight * (squares / count + eps).rsqrt()
    y = torch.addcmul(bias[:, None, None], x - mean[..., None, None], scale[..., None, None])
    return y.to(x.dtype)


def _mixture(weights: Tensor, means: Tensor, variances: Tensor) -> Tensor:
    """Returns the moments of a mixture of distributions, with a count of one."""
    mean = (weights * means).sum(0)
    variance = (weights * (variances + (means - mean) ** 2)).sum(0)
    return torch.stack([torch.ones_like(mean), mean, variance], 2)
