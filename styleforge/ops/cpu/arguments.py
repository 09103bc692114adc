"""The structs of kernels/cpu/common."""

import torch
from torch import Tensor

from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.tensors import C_TYPES, real
from styleforge.runtime.arguments import Argument, Long

KINDS = [*ACTIVATIONS, "leaky"]
MAX_PARTS = 128
"""Into which a sample's work is cut: enough for many cores, and few enough to merge at no cost."""


def typed(kernel: str, x: Tensor) -> str:
    return f"{kernel}_{C_TYPES[x.dtype]}"


def sizes(*values: int) -> tuple[Long, ...]:
    return tuple(map(Long, values))


def view(x: Tensor | None) -> Argument:
    """Of (N, C, H, W)."""
    return (None, *sizes(*[0] * 8)) if x is None else (x, *sizes(*x.shape, *x.stride()))


def source(
    x: Tensor, coefficients: Tensor, activation: str = "identity", skip: Tensor | None = None,
    leak: tuple[float, float, float] = (0, 0, 0),
) -> Argument:  # fmt: skip
    """`leak` is the gain, slope and clamp of the leaky activation."""
    function = KINDS.index(activation), *(real(each, x.dtype) for each in leak)
    return view(x), view(skip), coefficients, function


def coefficients(
    x: Tensor, mean: Tensor | None = None, scale: Tensor | None = None, shift: Tensor | None = None
) -> Tensor:
    """Each is (C) or (N, C), or does nothing."""
    table = torch.empty(len(x), 3, x.shape[1], dtype=x.dtype, device=x.device)
    for row, (given, neutral) in enumerate([(mean, 0), (scale, 1), (shift, 0)]):
        table[:, row] = neutral if given is None else given
    return table
