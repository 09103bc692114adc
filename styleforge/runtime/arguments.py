"""A kernel's arguments, laid out as the C++ compiler lays out its parameters."""

import ctypes
import functools
import struct
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch


class Long(int):
    """A `long long`."""


class Double(float):
    """A `double`."""


class Divisor(int):
    """The struct of kernels/cuda/common/divisor.cuh."""

    def fields(self) -> tuple[int, int, int]:
        shift = 31 + (self - 1).bit_length()
        return self, -(-(1 << shift) // self), shift


@dataclass(frozen=True)
class TensorMap:
    """The struct of kernels/cuda/common/async.cuh, for halves, swizzled by the rows of the box.

    Such fields must come first in a struct that is an argument by itself. Axes go from the
    fastest, whose stride is 1 and is left out.
    """

    tensor: torch.Tensor
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    step: int = 1
    """Along the second axis."""

    ALIGNMENT = 64


Argument: TypeAlias = torch.Tensor | TensorMap | int | float | tuple["Argument", ...] | None
"""A pointer, an `int`, `Long` or `Divisor`, a `float` or `Double`, a struct, or a null pointer."""

_CODES = {int: "i", bool: "i", Long: "q", float: "f", Double: "d"}


def has_tensor_map(argument: Argument) -> bool:
    return isinstance(argument, tuple) and isinstance(argument[0], TensorMap)


def pack(arguments: tuple[Argument, ...], device: torch.device) -> bytes:
    values: list[Any] = []

    def describe(fields: tuple[Argument, ...]) -> str:
        codes = ""
        for field in fields:
            if code := _CODES.get(type(field)):
                values.append(field)
            elif isinstance(field, Divisor):
                code = "iII"
                values.extend(field.fields())
            elif isinstance(field, tuple):
                code = describe(field)
                if code.strip("iIf"):  # a struct begins and ends on its widest member's boundary
                    code = f"0q{code}0q"
                if has_tensor_map(field):
                    code += f"{-struct.calcsize(code) % TensorMap.ALIGNMENT}x"
            elif isinstance(field, TensorMap):
                shape = field.sizes, field.strides, field.box, field.step
                values.append(_encode(field.tensor.data_ptr(), *shape))
                code = f"{len(values[-1])}s"
            elif field is None:
                code = "P"
                values.append(0)
            elif not isinstance(field, torch.Tensor):
                raise TypeError(f"A kernel cannot take {field!r}")
            elif field.device != device:
                raise ValueError(f"A kernel on {device} got a tensor on {field.device}")
            else:
                code = "P"
                values.append(field.data_ptr())
            codes += code
        return codes

    layout = describe(arguments)
    try:
        return struct.pack(layout, *values)
    except struct.error as error:
        raise OverflowError(f"A size does not fit the kernel's parameter: {error}") from error


@functools.lru_cache(maxsize=256)
def _encode(
    address: int, sizes: tuple[int, ...], strides: tuple[int, ...], box: tuple[int, ...], step: int
) -> bytes:
    """Needs a current CUDA context."""
    from cuda.bindings import driver

    half = torch.float16.itemsize
    status, encoded = driver.cuTensorMapEncodeTiled(
        driver.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        len(sizes),
        address,
        [driver.cuuint64_t(size) for size in sizes],
        [driver.cuuint64_t(stride * half) for stride in strides],
        [driver.cuuint32_t(side) for side in box],
        [driver.cuuint32_t(step if axis == 1 else 1) for axis in range(len(sizes))],
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        getattr(driver.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{box[0] * half}B"),
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    if status:
        raise RuntimeError(f"cuTensorMapEncodeTiled failed for {sizes}: {status.name}")
    return ctypes.string_at(encoded.getPtr(), 128)
