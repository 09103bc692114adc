"""Checks of the operators' arguments. Each failure names the argument."""

import math
from collections.abc import Sequence
from numbers import Integral, Real

from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.ops._common.activations import ACTIVATIONS
from styleforge.ops._common.tensors import C_TYPES


def check_tensor(name: str, tensor: Tensor, beside: Tensor | None = None) -> None:
    if not isinstance(tensor, Tensor) or tensor.dtype not in C_TYPES:
        found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise StyleForgeError(
            f"{name} must be a float16, bfloat16, float32 or float64 tensor, not {found}."
        )
    if beside is not None and tensor.device != beside.device:
        raise StyleForgeError(f"{name} is on {tensor.device}, but x is on {beside.device}.")


def check_input(x: Tensor, *ranks: int) -> None:
    check_tensor("x", x)
    if x.ndim not in ranks:
        names = {3: "(N, C, L)", 4: "(N, C, H, W)", 5: "(N, C, D, H, W)"}
        wanted = " or ".join([names[rank] for rank in ranks])
        raise StyleForgeError(f"x must be {wanted}, not {tuple(x.shape)}.")


def check_planes(x: Tensor) -> None:
    if math.prod(x.shape[2:]) < 2:  # `Size.numel` would fix a dynamic size in an export.
        raise StyleForgeError(f"x needs more than one pixel in a plane, not {tuple(x.shape)}.")


def check_parameter(name: str, tensor: Tensor, x: Tensor, *shapes: Sequence[int]) -> None:
    check_tensor(name, tensor, x)
    if not any(tensor.shape == tuple(shape) for shape in shapes):
        wanted = " or ".join([str(tuple(shape)) for shape in shapes])
        raise StyleForgeError(
            f"{name} must have shape {wanted}, not {tuple(tensor.shape)}, "
            f"for an x of shape {tuple(x.shape)}."
        )


def check_affine(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> None:
    for name, parameter in (("weight", weight), ("bias", bias)):
        if parameter is not None:
            check_parameter(name, parameter, x, x.shape[1:2], x.shape[:2])
    check_number("eps", eps)


def check_number(name: str, value: object, *, positive: bool = False) -> None:
    if not isinstance(value, Real) or not (float(value) > 0 if positive else float(value) >= 0):
        wanted = "above 0" if positive else "of at least 0"
        raise StyleForgeError(f"{name} must be a number {wanted}, not {value!r}.")


def check_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise StyleForgeError(f"{name} must be a whole number of at least 1, not {value!r}.")


def check_activation(activation: str, negative_slope: float) -> None:
    if not isinstance(activation, str) or activation not in ACTIVATIONS:
        raise StyleForgeError(
            f"activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}."
        )
    if not isinstance(negative_slope, Real) or not abs(float(negative_slope)) < math.inf:
        raise StyleForgeError(f"negative_slope must be a finite number, not {negative_slope!r}.")
