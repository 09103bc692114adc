import ctypes
import struct

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from styleforge.runtime.arguments import Divisor, Double, Long, pack

CPU = torch.device("cpu")


def c_struct(*types):
    fields = [(f"field{i}", each) for i, each in enumerate(types)]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})


def test_arguments_lie_where_a_c_compiler_puts_them():
    tensor = torch.zeros(1)
    narrow = c_struct(ctypes.c_int, ctypes.c_float)
    wide = c_struct(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
    whole = c_struct(
        ctypes.c_int, narrow, wide, ctypes.c_int, ctypes.c_double, ctypes.c_void_p, ctypes.c_int64
    )
    expected = whole(1, narrow(2, 0.5), wide(3, tensor.data_ptr(), 4), 1, 0.25, None, 2**40)
    arguments = 1, (2, 0.5), (3, tensor, 4), True, Double(0.25), None, Long(2**40)
    assert pack(arguments, CPU) == bytes(expected)


@pytest.mark.parametrize(
    ("argument", "error"),
    [("1", TypeError), (2**31, OverflowError), (torch.zeros(1, device="meta"), ValueError)],
)
def test_what_a_kernel_cannot_take_is_refused(argument, error):
    with pytest.raises(error):
        pack((argument,), CPU)


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
@example(1, 2**31 - 1)
@example(2**15 + 1, 2**31 - 1)
@example(2**30 + 1, 2**31 - 1)
def test_a_divisor_is_exact(value, n):
    _, multiplier, shift = struct.unpack("3I", pack((Divisor(value),), CPU))
    for each in (n, max(n // value * value - 1, 0)):  # just below a multiple is the hardest
        assert each * multiplier >> shift == each // value
