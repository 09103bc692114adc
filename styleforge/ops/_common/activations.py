"""The activations that can be fused into a norm."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.ops._common.tensors import compute_dtype, scalar, template
from styleforge.runtime.arguments import Argument

NEGATIVE_SLOPE = 0.01
"""The default of `torch.nn.LeakyReLU`."""

ACTIVATIONS = {
    "identity": "Identity",
    "relu": "Relu",
    "silu": "Silu",
    "gelu": "Gelu",
    "gelu_tanh": "GeluTanh",
    "leaky_relu": "LeakyRelu",
}
"""Maps each name to its struct in kernels/cuda/common/activation.cuh."""


class Activation(NamedTuple):
    name: str = "identity"
    negative_slope: float = NEGATIVE_SLOPE
    """Only "leaky_relu" uses it."""

    def reference(self, z: Tensor) -> Tensor:
        match self.name:
            case "identity":
                return z
            case "relu":
                return F.relu(z)
            case "leaky_relu":
                return F.leaky_relu(z, self.negative_slope)
            case "silu":
                return F.silu(z)
            case "gelu":
                return F.gelu(z)
            case "gelu_tanh":
                return F.gelu(z, approximate="tanh")
        raise KeyError(self.name)

    def struct_name(self, dtype: torch.dtype) -> str:
        """Returns its C++ type, for values that are stored as `dtype`."""
        name = ACTIVATIONS[self.name]
        return template(name, compute_dtype(dtype)) if self.name == "leaky_relu" else name

    def struct(self, dtype: torch.dtype) -> Argument:
        return (scalar(self.negative_slope, dtype),) if self.name == "leaky_relu" else ()
