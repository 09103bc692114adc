import torch
from hypothesis import given
from hypothesis import strategies as st

from styleforge.engine.ir.layout import Layout, empty_map, pack, unpack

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
