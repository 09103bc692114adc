import ctypes
import struct

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from styleforge.runtime import cpu
from styleforge.runtime.arguments import Divisor, Double, Long, Signature, pack, pointers
from styleforge.runtime.cpu import CPU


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


def test_each_pointers_offset_is_known():
    a, b = torch.zeros(2)
    arguments = 1, a, (), (Divisor(3), None, (0.5, b), 2), Double(1), a
    packed, found = pack(arguments, CPU), pointers(arguments, CPU)
    assert [(at, id(x)) for at, x in found] == [(8, id(a)), (56, id(b)), (80, id(a))]
    assert all(struct.unpack_from("P", packed, at) == (x.data_ptr(),) for at, x in found)


@pytest.mark.parametrize(
    ("argument", "error"),
    [("1", TypeError), (2**31, OverflowError), (torch.zeros(1, device="meta"), ValueError)],
)
def test_what_a_kernel_cannot_take_is_refused(argument, error):
    with pytest.raises(error):
        pack((argument,), CPU)


@pytest.mark.parametrize("how", [Signature.pack, Signature.pack_each])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, 1), "fill takes 3 arguments, not 2"),
        ((None, 1, (1, 2), 3), "fill takes 3 arguments, not 4"),
        ((None, Long(1), (1, 2)), "Argument 1 of fill has 4 bytes, not 8"),
        ((None, 1, (1, 2, 3)), "Argument 2 of fill has 8 bytes, not 12"),
    ],
)
def test_a_wrong_count_or_size_is_refused_even_after_a_right_call(how, arguments, message):
    signature = Signature("fill", [8, 4, 8])
    how(signature, (None, 1, (1, 2)), CPU)
    with pytest.raises(TypeError, match=message):
        how(signature, arguments, CPU)


@pytest.mark.cxx
def test_a_cpu_kernel_checks_its_fields_too():
    empty = (None, *[Long(0)] * 8)
    with pytest.raises(TypeError, match="reduce_moments_float takes 3 arguments, not 2"):
        cpu.launch("reduce_moments_float", empty, None)
    with pytest.raises(TypeError, match="Argument 2 of reduce_moments_float has 8 bytes, not 4"):
        cpu.launch("reduce_moments_float", empty, None, 1)


@given(st.integers(1, 2**31 - 1), st.integers(0, 2**31 - 1))
@example(1, 2**31 - 1)
@example(2**15 + 1, 2**31 - 1)
@example(2**30 + 1, 2**31 - 1)
def test_a_divisor_is_exact(value, n):
    _, multiplier, shift = struct.unpack("3I", pack((Divisor(value),), CPU))
    for each in (n, max(n // value * value - 1, 0)):  # just below a multiple is the hardest
        assert each * multiplier >> shift == each // value
