"""The two variants of SwitchableNorm as modules."""

import torch
from torch import Tensor, nn

from styleforge import ops
from styleforge.ops._common import checks
from styleforge.runtime.backends import check_backend


class SwitchNorm2d(nn.Module):
    """SwitchableNorm after Luo et al., which runs `ops.switch_norm`.

        mean = Σₖ softmax(mean_weight)ₖ × meanₖ
        var  = Σₖ softmax(var_weight)ₖ × varₖ
        y    = (x − mean) / √(var + eps) × weight + bias

    The scopes k are instance, layer and batch. The batch scope is the current batch in training,
    and otherwise the running statistics, which both start at 0. The arguments and the state dict
    are those of the paper's own module.

    Args:
        num_features: C.
        eps: A number that is added to the variance.
        momentum: The share of the running statistics that an update keeps, which is the opposite of
            BatchNorm's convention.
        using_moving_average: If it is False, the running tensors sum the batches' means and second
            moments instead, and the caller divides them.
        using_bn: Whether to include the batch scope. Without it there are no running statistics.
        last_gamma: Whether the weight starts at 0 instead of 1.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Shape:
        x is (N, C, H, W), with more than one pixel in a plane. The result has the shape, type and
        layout of x.
    """

    running_mean: Tensor | None
    running_var: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        using_moving_average: bool = True,
        using_bn: bool = True,
        last_gamma: bool = False,
        *,
        backend: str = "auto",
    ) -> None:
        checks.check_count("num_features", num_features)
        check_backend(backend)
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.using_moving_average, self.using_bn = using_moving_average, using_bn
        self.last_gamma, self.backend = last_gamma, backend
        self.weight, self.bias = (_parameter(1, num_features, 1, 1) for _ in range(2))
        self.mean_weight, self.var_weight = (_parameter(3 if using_bn else 2) for _ in range(2))
        for name in ("running_mean", "running_var"):
            self.register_buffer(name, torch.empty(1, num_features, 1) if using_bn else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _fill(1, self.mean_weight, self.var_weight)
        _fill(0 if self.last_gamma else 1, self.weight)
        _fill(0, self.bias, self.running_mean, self.running_var)

    def forward(self, x: Tensor) -> Tensor:
        return ops.switch_norm(
            x,
            self.weight,
            self.bias,
            self.mean_weight,
            self.var_weight,
            self.running_mean,
            self.running_var,
            training=self.training,
            momentum=self.momentum if self.using_moving_average else None,
            eps=self.eps,
            backend=self.backend,
        )

    def extra_repr(self) -> str:
        return f"{self.num_features}, eps={self.eps}, using_bn={self.using_bn}"


class SwitchNormAbs2d(nn.Module):
    """SwitchableNorm with a blend for each channel, which runs `ops.switch_norm_abs`.

        shareₖ = |wₖ| / Σ|w|
        mean   = Σₖ shareₖ × meanₖ
        var    = Σₖ shareₖ × (varₖ + (meanₖ − mean)²)
        y      = (x − mean) / √(var + eps) × weight + bias

    The scopes k are instance (`w_in`), layer (`w_ln`) and batch (`w_bn`). The batch scope is always
    the running statistics, which start at a mean of 0 and a variance of 1.

    Args:
        num_features: C.
        eps: A number that is added to the variance.
        momentum: In training, running ← momentum × running + (1 − momentum) × batch after use. None
            means that the running statistics never change.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto".

    Shape:
        x is (N, C, H, W), with more than one pixel in a plane. The result has the shape, type and
        layout of x.
    """

    running_mean: Tensor
    running_var: Tensor

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = None,
        *,
        backend: str = "auto",
    ) -> None:
        checks.check_count("num_features", num_features)
        check_backend(backend)
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.backend = backend
        self.weight, self.bias = (_parameter(num_features) for _ in range(2))
        self.w_in, self.w_ln, self.w_bn = (_parameter(num_features) for _ in range(3))
        for name in ("running_mean", "running_var"):
            self.register_buffer(name, torch.empty(num_features))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _fill(1, self.weight, self.w_in, self.w_ln, self.w_bn, self.running_var)
        _fill(0, self.bias, self.running_mean)

    def forward(self, x: Tensor) -> Tensor:
        return ops.switch_norm_abs(
            x,
            self.weight,
            self.bias,
            self.w_in,
            self.w_ln,
            self.w_bn,
            self.running_mean,
            self.running_var,
            self.eps,
            momentum=self.momentum if self.training else None,
            backend=self.backend,
        )

    def extra_repr(self) -> str:
        return f"{self.num_features}, eps={self.eps}, momentum={self.momentum}"


def _parameter(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape))


def _fill(value: float, *tensors: Tensor | None) -> None:
    for tensor in tensors:
        if tensor is not None:
            nn.init.constant_(tensor, value)
