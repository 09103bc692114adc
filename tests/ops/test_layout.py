import torch
from hypothesis import example, given
from hypothesis import strategies as st

from styleforge.ops.layout import MAX_SLOTS, Layout, divisor, empty_map, pack, unpack

layouts = st.builds(
    Layout, st.sampled_from([1, 2, 4]), st.integers(0, 4), st.sampled_from(["reflect", "replicate"])
)


@given(layouts, st.integers(5, 20), st.integers(5, 20))
def test_unpack_undoes_pack(layout, height, width):
    x = torch.randn(2, 3, height, width)
    packed = pack(x, layout)
    assert torch.equal(unpack(packed), x)
    assert packed.data.is_contiguous(memory_format=torch.channels_last)
    assert packed.data.shape == empty_map(x.shape, layout, x.dtype, x.device).data.shape


def test_a_block_is_stored_row_by_row():
    packed = pack(torch.arange(8.0).view(1, 1, 2, 4), Layout(block=2))
    assert packed.data.permute(0, 2, 3, 1).flatten().tolist() == [0, 1, 4, 5, 2, 3, 6, 7]


@given(st.integers(1, MAX_SLOTS), st.integers(0, MAX_SLOTS))
@example(1, MAX_SLOTS)
@example(2**15 + 1, MAX_SLOTS)
@example(MAX_SLOTS - 1, MAX_SLOTS)
def test_divisor_is_exact_and_fits_an_int(value, n):
    _, multiplier, shift = divisor(value)
    assert multiplier < 2**31
    for each in (n, max(n // value * value - 1, 0)):  # just below a multiple is the hardest
        assert each * multiplier >> shift == each // value
