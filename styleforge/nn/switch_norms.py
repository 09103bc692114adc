"""The two variants of SwitchableNorm as modules."""

import torch
from torch import Tensor, nn

from styleforge import ops
from styleforge.ops._common import checks
from styleforge.runtime.backends import check_backend


class SwitchNorm2d(nn.Module):
    """`ops.switch_norm`, with the arguments and the state dict of the paper's own module.

    `momentum` is the share of the running statistics that is kept, the opposite of BatchNorm's.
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
    """`ops.switch_norm_abs`. Its running statistics move only in training, with a `momentum`."""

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
