"""PyTorch's InstanceNorm and GroupNorm modules, with an activation, on the fused operators."""

from typing import Any

import torch
from torch import Tensor, nn

from styleforge import ops
from styleforge.errors import StyleForgeError
from styleforge.ops._common import checks
from styleforge.ops._common.activations import NEGATIVE_SLOPE
from styleforge.runtime.backends import check_backend


class FusedNorm(nn.Module):
    """The fused norms' base. It adds three keywords to PyTorch's own."""

    weight: Any
    bias: Any
    # A norm that was pickled by an earlier release has only these defaults.
    negative_slope = NEGATIVE_SLOPE
    _seen_by_fuse = False

    def __init__(
        self,
        *args: Any,
        activation: str = "identity",
        negative_slope: float = NEGATIVE_SLOPE,
        backend: str = "auto",
        **kwargs: Any,
    ) -> None:
        checks.check_activation(activation, negative_slope)
        check_backend(backend)
        super().__init__(*args, **kwargs)
        self.activation, self.negative_slope, self.backend = activation, negative_slope, backend

    def forward(self, input: Tensor) -> Tensor:
        return self.normalise(input, self.activation, self.negative_slope)

    def normalise(self, x: Tensor, activation: str, slope: float = NEGATIVE_SLOPE) -> Tensor:
        raise NotImplementedError

    def extra_repr(self) -> str:
        slope = f", negative_slope={self.negative_slope}" if self.activation == "leaky_relu" else ""
        return f"{super().extra_repr()}, activation={self.activation}{slope}"

    def _affine(self) -> tuple[Tensor | None, Tensor | None]:
        """Returns the weight and the bias, if possible without the slow `Module.__getattr__`."""
        parameters = self._parameters
        if "weight" in parameters and "bias" in parameters:
            return parameters["weight"], parameters["bias"]
        return self.weight, self.bias  # Parametrizations and pruning keep them elsewhere.


class FusedGroupNorm(FusedNorm, nn.GroupNorm):
    """`torch.nn.GroupNorm` with a fused activation. It runs `ops.group_norm`.

        y = activation((x − mean) / √(var + eps) × weight + bias)

    Args:
        num_groups: The number of groups, which must divide C.
        num_channels: C.
        eps: A number that is added to the variance.
        affine: Whether to learn a weight and a bias, each (C). It is True by default.
        device: The parameters' device.
        dtype: The parameters' type.
        bias: Whether `affine` includes the bias, where PyTorch's module takes this keyword.
        activation: "identity", "relu", "leaky_relu", "silu", "gelu" or "gelu_tanh". It is
            keyword-only.
        negative_slope: The slope of "leaky_relu" below zero, 0.01 by default. It is keyword-only.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto". It is keyword-only.

    Shape:
        x is (N, C, …). The result has the shape, type and layout of x.
    """

    def normalise(self, x: Tensor, activation: str, slope: float = NEGATIVE_SLOPE) -> Tensor:
        weight, bias = self._affine()
        return ops.group_norm(
            x,
            self.num_groups,
            weight,
            bias,
            self.eps,
            activation=activation,
            negative_slope=slope,
            backend=self.backend,
        )


class _FusedInstanceNorm(FusedNorm, nn.modules.instancenorm._InstanceNorm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.track_running_stats:
            raise StyleForgeError("track_running_stats is not supported; use PyTorch's module.")

    def normalise(self, x: Tensor, activation: str, slope: float = NEGATIVE_SLOPE) -> Tensor:
        unbatched = self._get_no_batch_dim()
        if not isinstance(x, Tensor) or x.ndim != unbatched + 1:
            checks.check_tensor("x", x)
            if x.ndim == unbatched:
                return self.normalise(x[None], activation, slope)[0]
            raise StyleForgeError(
                f"x must have {unbatched + 1} axes, or {unbatched} for one sample, not {x.ndim}."
            )
        weight, bias = self._affine()
        return ops.instance_norm(
            x,
            weight,
            bias,
            self.eps,
            activation=activation,
            negative_slope=slope,
            backend=self.backend,
        )

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """Also loads the keys `gamma` and `beta`, and those of a nested `_pytorch_norm`.

        If the state has several sets of parameters, at most one may have been trained, or else the
        trained ones must be equal.
        """
        for name, other, initial in (("weight", "gamma", 1), ("bias", "beta", 0)):
            keys = [prefix + each for each in (name, other, f"_pytorch_norm.{name}")]
            found = {key: state.pop(key) for key in keys if self.affine and key in state}
            values = list(found.values())
            if len(values) > 1:
                values = [each for each in values if (each != initial).any()] or values
            if not all(torch.equal(each, values[0]) for each in values[1:]):
                raise StyleForgeError(f"{' and '.join(found)} differ; keep only the right one.")
            if values:
                state[prefix + name] = values[0]
        super()._load_from_state_dict(state, prefix, *rest)


class FusedInstanceNorm1d(_FusedInstanceNorm, nn.InstanceNorm1d):
    """`torch.nn.InstanceNorm1d` with a fused activation. It runs `ops.instance_norm`.

        y = activation((x − mean) / √(var + eps) × weight + bias)

    Args:
        num_features: C.
        eps: A number that is added to the variance.
        momentum: It has no effect, since there are no running statistics.
        affine: Whether to learn a weight and a bias, each (C). It is False by default.
        track_running_stats: It must be False.
        device: The parameters' device.
        dtype: The parameters' type.
        bias: Whether `affine` includes the bias, where PyTorch's module takes this keyword.
        activation: "identity", "relu", "leaky_relu", "silu", "gelu" or "gelu_tanh". It is
            keyword-only.
        negative_slope: The slope of "leaky_relu" below zero, 0.01 by default. It is keyword-only.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto". It is keyword-only.

    Shape:
        x is (N, C, L) or (C, L). The result has the shape, type and layout of x.
    """


class FusedInstanceNorm2d(_FusedInstanceNorm, nn.InstanceNorm2d):
    """`torch.nn.InstanceNorm2d` with a fused activation. It runs `ops.instance_norm`.

        y = activation((x − mean) / √(var + eps) × weight + bias)

    Args:
        num_features: C.
        eps: A number that is added to the variance.
        momentum: It has no effect, since there are no running statistics.
        affine: Whether to learn a weight and a bias, each (C). It is False by default.
        track_running_stats: It must be False.
        device: The parameters' device.
        dtype: The parameters' type.
        bias: Whether `affine` includes the bias, where PyTorch's module takes this keyword.
        activation: "identity", "relu", "leaky_relu", "silu", "gelu" or "gelu_tanh". It is
            keyword-only.
        negative_slope: The slope of "leaky_relu" below zero, 0.01 by default. It is keyword-only.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto". It is keyword-only.

    Shape:
        x is (N, C, H, W) or (C, H, W). The result has the shape, type and layout of x.
    """


class FusedInstanceNorm3d(_FusedInstanceNorm, nn.InstanceNorm3d):
    """`torch.nn.InstanceNorm3d` with a fused activation. It runs `ops.instance_norm`.

        y = activation((x − mean) / √(var + eps) × weight + bias)

    Args:
        num_features: C.
        eps: A number that is added to the variance.
        momentum: It has no effect, since there are no running statistics.
        affine: Whether to learn a weight and a bias, each (C). It is False by default.
        track_running_stats: It must be False.
        device: The parameters' device.
        dtype: The parameters' type.
        bias: Whether `affine` includes the bias, where PyTorch's module takes this keyword.
        activation: "identity", "relu", "leaky_relu", "silu", "gelu" or "gelu_tanh". It is
            keyword-only.
        negative_slope: The slope of "leaky_relu" below zero, 0.01 by default. It is keyword-only.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto". It is keyword-only.

    Shape:
        x is (N, C, D, H, W) or (C, D, H, W). The result has the shape, type and layout of x.
    """


REPLACEMENTS: dict[type[nn.Module], type[FusedNorm]] = {
    nn.GroupNorm: FusedGroupNorm,
    nn.InstanceNorm1d: FusedInstanceNorm1d,
    nn.InstanceNorm2d: FusedInstanceNorm2d,
    nn.InstanceNorm3d: FusedInstanceNorm3d,
}
