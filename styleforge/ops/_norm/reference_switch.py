"""Both variants of SwitchableNorm in stock PyTorch."""

import torch
from torch import Tensor

from styleforge.ops._common.tensors import compute_dtype, dense, is_channels_last


def switch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mixing: list[Tensor],
    running: list[Tensor],
    eps: float,
) -> tuple[Tensor, Tensor]:
    """Returns y, and this batch's means and variances (2, C).

    `mixing` is two tensors for the softmax variant and three for abs. `running` is the batch
    scope's mean and variance, or empty to take this batch's own.
    """
    planes = x.to(compute_dtype(x.dtype)).flatten(2)
    variance, mean = torch.var_mean(planes, 2)
    centre, spread, batch = blend(mean, variance, planes.shape[2], mixing, running)
    y = (planes - centre[..., None]) * (spread[..., None] + eps).rsqrt()
    y = y if weight is None else y * weight[..., None]
    y = y if bias is None else y + bias[..., None]
    return dense(y.to(x.dtype).reshape(x.shape), is_channels_last(x)), batch


def blend(
    mean: Tensor, variance: Tensor, pixels: int, mixing: list[Tensor], running: list[Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    """Blends the scopes, given each plane's mean and unbiased variance as (N, C).

    It returns the mean and the variance that normalise each plane, and this batch's statistics.
    """
    is_abs, dtype = len(mixing) == 3, mean.dtype

    def pool(axis: int) -> list[Tensor]:
        pooled = mean.mean(axis, keepdim=True)
        within, between = (v.mean(axis, keepdim=True) for v in (variance, (mean - pooled) ** 2))
        if not is_abs:
            return [pooled, within + between]
        members = mean.shape[axis]
        return [pooled, ((pixels - 1) * within + pixels * between) / (pixels - 1 / members)]

    layer, batch = pool(1), pool(0)
    scopes = [mean, variance], layer, [each.to(dtype) for each in running] or batch
    means, variances = (torch.stack([s[i].expand_as(mean) for s in scopes]) for i in range(2))
    shares = torch.stack([each.to(dtype) for each in mixing])
    if is_abs:
        shares = (shares.abs() / shares.abs().sum(0))[:, None]
        centre = (shares * means).sum(0)
        spread = (shares * (variances + (means - centre) ** 2)).sum(0)
    else:
        of_means, of_variances = shares.softmax(1)[..., None, None]
        centre = (of_means * means[: len(of_means)]).sum(0)
        spread = (of_variances * variances[: len(of_means)]).sum(0)
    return centre, spread, torch.cat(batch).detach()


def update_running_stats(
    mean: Tensor, variance: Tensor, batch: Tensor, momentum: float | None
) -> None:
    """Takes this batch's statistics into the running ones, in place."""
    if momentum is None:
        mean.add_(batch[0])
        variance.add_(batch[1] + batch[0] ** 2)
    else:
        for running, new in zip((mean, variance), batch, strict=True):
            running.copy_(momentum * running.to(new.dtype) + (1 - momentum) * new)
