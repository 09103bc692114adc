"""Describes a tensor to the kernels: its type, its layout and the width of its vectors."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from styleforge.runtime.arguments import Double
from styleforge.runtime.plans import ALIGNMENT, allocated, step

C_TYPES = {
    torch.float16: "__half",
    torch.bfloat16: "__nv_bfloat16",
    torch.float32: "float",
    torch.float64: "double",
}

VECTOR_BYTES = ALIGNMENT
"""The widest load that a thread can make. A launch plan tells pointers apart only up to this."""


def template(name: str, *arguments: torch.dtype | bool | int | str) -> str:
    """Returns the C++ name of a template with these arguments."""

    def spell(argument: torch.dtype | bool | int | str) -> str:
        if isinstance(argument, torch.dtype):
            return C_TYPES[argument]
        return str(argument).lower() if isinstance(argument, bool) else str(argument)

    return f"{name}<{', '.join(map(spell, arguments))}>"


def compute_dtype(dtype: torch.dtype) -> torch.dtype:
    """Returns the type in which values that are stored as `dtype` are computed."""
    return torch.float64 if dtype == torch.float64 else torch.float32


def scalar(value: float, dtype: torch.dtype) -> float:
    """Returns `value` as a kernel's argument, in the type that `dtype` is computed in."""
    return Double(value) if dtype == torch.float64 else float(value)


def is_channels_last(x: Tensor) -> bool:
    """Says whether x, of any rank, is nearer to channels-last than to contiguous."""
    if x.is_contiguous() or x.shape[1] == 1:
        return False
    steps = [x.stride(axis) for axis in range(2, x.ndim) if x.shape[axis] > 1]
    return len(steps) > 0 and all(0 < x.stride(1) < step for step in steps)


def dense(x: Tensor, channels_last: bool) -> Tensor:
    """Returns x in that layout, and copies only if it is not so already."""
    is_dense = x.movedim(1, -1).is_contiguous() if channels_last else x.is_contiguous()
    return x if is_dense else step(_copy, x, channels_last)


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x if x.dtype == dtype else step(Tensor.to, x, dtype)


def _copy(x: Tensor, channels_last: bool) -> Tensor:
    if not channels_last:
        return x.contiguous()
    if x.ndim == 4:
        return x.contiguous(memory_format=torch.channels_last)
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def empty(like: Tensor, channels_last: bool, shape: Sequence[int] | None = None) -> Tensor:
    order = [0, *range(2, like.ndim), 1] if channels_last else list(range(like.ndim))
    shape = shape or like.shape
    return allocated(torch.empty_permuted(shape, order, dtype=like.dtype, device=like.device))


def vector_width(run: int, *tensors: Tensor) -> int:
    """Returns the most elements that can load as one from each multiple of `run` in them all."""
    size = tensors[0].element_size()
    return math.gcd(VECTOR_BYTES, run * size, *(x.data_ptr() for x in tensors)) // size


def empty_result(shape: Sequence[int], x: Tensor, *parameters: Tensor | None) -> Tensor:
    """Returns the result for an empty x. Every input gets a gradient of zero from it."""
    for parameter in parameters:
        x = x if parameter is None else x + parameter.sum().to(x.dtype)
    return x.reshape(shape).clone()
