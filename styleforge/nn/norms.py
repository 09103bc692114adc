"""PyTorch's InstanceNorm and GroupNorm modules, with an activation, on the fused operators."""

from typing import Any

import torch
from torch import Tensor, nn

from styleforge import ops
from styleforge.errors import StyleForgeError
from styleforge.ops._common import checks
from styleforge.runtime.backends import check_backend


class FusedNorm(nn.Module):
    """Takes the arguments of PyTorch's module, and two more by keyword."""

    def __init__(
        self, *args: Any, activation: str = "identity", backend: str = "auto", **kwargs: Any
    ) -> None:
        checks.check_activation(activation)
        check_backend(backend)
        super().__init__(*args, **kwargs)
        self.activation, self.backend = activation, backend

    def forward(self, input: Tensor) -> Tensor:
        return self.normalise(input, self.activation)

    def normalise(self, x: Tensor, activation: str) -> Tensor:
        raise NotImplementedError

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, activation={self.activation}"


class FusedGroupNorm(FusedNorm, nn.GroupNorm):
    """`torch.nn.GroupNorm`, followed by `activation`."""

    def normalise(self, x: Tensor, activation: str) -> Tensor:
        options = {"activation": activation, "backend": self.backend}
        return ops.group_norm(x, self.num_groups, self.weight, self.bias, self.eps, **options)


class _FusedInstanceNorm(FusedNorm, nn.modules.instancenorm._InstanceNorm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.track_running_stats:
            raise StyleForgeError("track_running_stats is not supported; use PyTorch's module.")

    def normalise(self, x: Tensor, activation: str) -> Tensor:
        unbatched = self._get_no_batch_dim()
        checks.check_tensor("x", x)
        if x.ndim == unbatched:
            return self.normalise(x[None], activation)[0]
        if x.ndim != unbatched + 1:
            raise StyleForgeError(
                f"x must have {unbatched + 1} axes, or {unbatched} for one sample, not {x.ndim}."
            )
        options = {"activation": activation, "backend": self.backend}
        return ops.instance_norm(x, self.weight, self.bias, self.eps, **options)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """Also takes a module that kept two sets of parameters, and trained at most one."""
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
    """`torch.nn.InstanceNorm1d`, followed by `activation`."""


class FusedInstanceNorm2d(_FusedInstanceNorm, nn.InstanceNorm2d):
    """`torch.nn.InstanceNorm2d`, followed by `activation`."""


class FusedInstanceNorm3d(_FusedInstanceNorm, nn.InstanceNorm3d):
    """`torch.nn.InstanceNorm3d`, followed by `activation`."""


REPLACEMENTS: dict[type[nn.Module], type[FusedNorm]] = {
    nn.GroupNorm: FusedGroupNorm,
    nn.InstanceNorm1d: FusedInstanceNorm1d,
    nn.InstanceNorm2d: FusedInstanceNorm2d,
    nn.InstanceNorm3d: FusedInstanceNorm3d,
}
