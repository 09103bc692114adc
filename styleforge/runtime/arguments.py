"""Packs a kernel's arguments as the C++ compiler lays out its parameters, and checks them."""

import ctypes
import functools
import struct
from collections.abc import Iterator, Sequence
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
    """A TMA descriptor of float16 data, whose swizzle is as wide as a row of the box.

    It is the struct of kernels/cuda/common/async.cuh. Such fields must come first in a struct that
    is an argument by itself. Axes are listed from the fastest, whose stride of 1 is left out.
    """

    tensor: torch.Tensor
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    step: int = 1
    """The element stride along the second axis."""

    BYTES = 128
    ALIGNMENT = 64

    def encode(self) -> bytes:
        if self.tensor.is_meta:
            return bytes(self.BYTES)
        return _encode(self.tensor.data_ptr(), self.sizes, self.strides, self.box, self.step)


Argument: TypeAlias = torch.Tensor | TensorMap | int | float | tuple["Argument", ...] | None
"""A pointer, an `int`, `Long` or `Divisor`, a `float` or `Double`, a struct, or a null pointer."""

_CODES = {int: "i", bool: "i", Long: "q", float: "f", Double: "d"}


class Signature:
    """The sizes of a kernel's real parameters, as its compiler reported them."""

    def __init__(self, name: str, parameter_sizes: Sequence[int]) -> None:
        self._name, self._sizes = name, tuple(parameter_sizes)
        self._checked: set[tuple[str, ...]] = set()

    def pack(self, arguments: tuple[Argument, ...], device: torch.device) -> bytes:
        """Packs `arguments` like `pack`. It checks each combination of types the first time."""
        values: list[Any] = []
        formats = tuple(_formats(arguments, device, values))
        if formats not in self._checked:
            self.check([struct.calcsize(each) for each in formats])
            self._checked.add(formats)
        return _pack("".join(formats), values)

    def pack_each(self, arguments: tuple[Argument, ...], device: torch.device) -> list[bytes]:
        packed = [pack((argument,), device) for argument in arguments]
        self.check([len(each) for each in packed])
        return packed

    def check(self, sizes: Sequence[int]) -> None:
        """Raises a TypeError unless there is one argument of the right size for each parameter."""
        if len(sizes) != len(self._sizes):
            raise TypeError(f"{self._name} takes {len(self._sizes)} arguments, not {len(sizes)}")
        for index, (given, wanted) in enumerate(zip(sizes, self._sizes, strict=True)):
            if given != wanted:
                raise TypeError(f"Argument {index} of {self._name} has {wanted} bytes, not {given}")


def has_tensor_map(argument: Argument) -> bool:
    return isinstance(argument, tuple) and bool(argument) and isinstance(argument[0], TensorMap)


def pack(arguments: tuple[Argument, ...], device: torch.device) -> bytes:
    values: list[Any] = []
    return _pack("".join(_formats(arguments, device, values)), values)


def pointers(
    arguments: tuple[Argument, ...], device: torch.device
) -> list[tuple[int, torch.Tensor]]:
    """Returns each tensor among `arguments`, after the offset at which `pack` puts its address."""
    if any(map(has_tensor_map, arguments)):
        raise TypeError("A tensor map has no plain address")
    layout = "".join(_formats(arguments, device, []))
    offsets = [struct.calcsize(layout[:at] + "0P") for at, code in enumerate(layout) if code == "P"]
    fields = zip(offsets, _pointer_fields(arguments), strict=True)
    return [(offset, field) for offset, field in fields if field is not None]


def _pointer_fields(fields: tuple[Argument, ...]) -> Iterator[torch.Tensor | None]:
    for field in fields:
        if isinstance(field, tuple):
            yield from _pointer_fields(field)
        elif field is None or isinstance(field, torch.Tensor):
            yield field


def _formats(fields: tuple[Argument, ...], device: torch.device, values: list[Any]) -> list[str]:
    """Returns each field's `struct` format, and appends the scalars that fill it to `values`."""
    formats = []
    for field in fields:
        if code := _CODES.get(type(field)):
            values.append(field)
        elif isinstance(field, Divisor):
            code = "iII"
            values.extend(field.fields())
        elif isinstance(field, tuple) and not field:
            code = "x"  # An empty struct takes one byte.
        elif isinstance(field, tuple):
            code = "".join(_formats(field, device, values))
            if code.strip("iIf"):  # A struct begins and ends on its widest member's boundary.
                code = f"0q{code}0q"
            if has_tensor_map(field):
                code += f"{-struct.calcsize(code) % TensorMap.ALIGNMENT}x"
        elif isinstance(field, TensorMap):
            code = f"{TensorMap.BYTES}s"
            values.append(field.encode())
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
        formats.append(code)
    return formats


def _pack(layout: str, values: list[Any]) -> bytes:
    try:
        return struct.pack(layout, *values)
    except struct.error as error:
        raise OverflowError(f"A size does not fit the kernel's parameter: {error}") from error


@functools.lru_cache(maxsize=256)
def _encode(
    address: int, sizes: tuple[int, ...], strides: tuple[int, ...], box: tuple[int, ...], step: int
) -> bytes:
    """Has the driver encode a TMA descriptor, for which a CUDA context must be current."""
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
    return ctypes.string_at(encoded.getPtr(), TensorMap.BYTES)
