"""The activations that can be fused into a norm."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F


class Activation(NamedTuple):
    struct: str
    """Its name in kernels/cuda/common/activation.cuh."""
    reference: Callable[[Tensor], Tensor]


ACTIVATIONS = {
    "identity": Activation("Identity", lambda z: z),
    "relu": Activation("Relu", F.relu),
    "silu": Activation("Silu", F.silu),
    "gelu": Activation("Gelu", F.gelu),
    "gelu_tanh": Activation("GeluTanh", lambda z: F.gelu(z, approximate="tanh")),
}
