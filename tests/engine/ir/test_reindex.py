import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from styleforge.engine.ir.layout import FeatureMap, pack, unpack
from styleforge.engine.ir.reindex import reindex
from styleforge.networks.layers import Conv

sides = st.integers(8, 41)


@pytest.mark.parametrize(
    "shape",
    [
        (3, 5, 9),
        (5, 3, 9),
        (3, 4, 5),
        (4, 3, 5),
        (4, 6, 3, 2),
        (4, 4, 3),
        (4, 5, 1),
        (6, 4, 3, 1, 2),
    ],
)
@settings(max_examples=12)
@given(sides, sides)
def test_reindexing_is_exact(shape, height, width):
    conv = Conv(*shape).double().requires_grad_(False)
    x = torch.randn(2, shape[0], height, width, dtype=torch.float64)
    fast = reindex(conv, torch.float64, x.device)
    data = F.conv2d(pack(x, fast.reads).data, fast.weight, stride=fast.stride)
    y = unpack(FeatureMap(data, fast.output_side(height), fast.output_side(width), fast.writes))
    torch.testing.assert_close(y + conv.conv2d.bias[:, None, None], conv(x))
