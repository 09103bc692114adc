"""The plan, run in stock PyTorch, is the network."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from styleforge.engine.plan import Plan
from styleforge.engine.reindex import reindex
from styleforge.engine.steps import StockSteps
from styleforge.engine.stock import Stock
from styleforge.media.pixels import psnr
from styleforge.networks.classic import Classic, Conv
from styleforge.ops.layout import Map, pack, unpack

CPU = torch.device("cpu")
sides = st.integers(8, 41)


@pytest.mark.parametrize(
    "shape", [(3, 5, 9, 1, 1), (5, 3, 9, 1, 1), (4, 6, 3, 2, 1), (4, 4, 3, 1, 1), (6, 4, 3, 1, 2)]
)
@settings(max_examples=12)
@given(sides, sides)
def test_reindexing_is_exact(shape, height, width):
    conv = Conv(*shape).double().requires_grad_(False)
    x = torch.randn(2, shape[0], height, width, dtype=torch.float64)
    fast = reindex(conv, torch.float64, CPU)
    data = StockSteps().convolve(pack(x, fast.reads).data, fast.weight, fast.stride)
    y = unpack(Map(data, fast.output_side(height), fast.output_side(width), fast.writes))
    torch.testing.assert_close(y + conv.conv2d.bias[:, None, None], conv(x))


@pytest.mark.parametrize("size", [(8, 8), (33, 50), (47, 21), (10, 391)])
def test_plan_paints_as_the_network_does(size):
    network = Classic().requires_grad_(False)
    network.grain.normal_(0, 8)
    network.deconv3.conv2d.weight.mul_(60)
    network.deconv3.conv2d.bias.fill_(128)
    for parameter in network.parameters():
        parameter.add_(0.3 * torch.randn_like(parameter) * (parameter.ndim == 1))
    pixels = torch.randint(256, (2, *size, 3), dtype=torch.uint8)
    plan = Plan(network, StockSteps(), torch.float32, CPU)
    expected = Stock(network, CPU)(pixels)
    assert expected.float().std() > 20
    assert psnr(plan(pixels, plan.pack_style(network.state_dict())), expected) > 70
