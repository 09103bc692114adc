"""A kernel's arguments, laid out as the C++ compiler lays out its parameters."""

import struct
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


Argument: TypeAlias = torch.Tensor | int | float | tuple["Argument", ...] | None
"""A pointer, an `int`, `Long` or `Divisor`, a `float` or `Double`, a struct, or a null pointer."""

_CODES = {int: "i", bool: "i", Long: "q", float: "f", Double: "d"}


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
