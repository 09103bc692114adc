import pytest
import torch
from torch.nn import functional as F

from styleforge import networks, ops
from styleforge.networks.layers import SLOPE, Aggregate, Filter
from styleforge.networks.steady import Steady

FACTORS = [(1, 2), (2, 2), (2, 1)]


@pytest.mark.parametrize(("up", "down"), FACTORS)
@pytest.mark.parametrize("size", [(9, 12), (14, 11)])
def test_a_filter_is_the_operator_on_a_reflected_map(up, down, size):
    layer, x = Filter(up, down), torch.randn(2, 3, *size)
    fu, fd = (layer.taps if factor > 1 else None for factor in (up, down))
    padded = F.pad(x, [layer.border] * 4, mode="reflect")
    padding = layer.options.padding
    expected = ops.filtered_lrelu(padded, fu, fd, None, up, down, padding, slope=SLOPE)
    assert expected.shape[2:] == tuple(layer.output_side(side) + 2 for side in size)
    torch.testing.assert_close(layer(x), expected)


@pytest.mark.parametrize(("up", "down"), FACTORS)
def test_a_filter_neither_shifts_nor_draws_a_frame(up, down):
    layer, x = Filter(up, down), torch.randn(1, 1, 12, 16)
    torch.testing.assert_close(layer(x.flip(2, 3)), layer(x).flip(2, 3))
    assert layer(torch.ones_like(x)).std() < 1e-6


def test_aggregate_is_ska_on_a_reflected_map():
    x, weights = torch.randn(2, 8, 5, 7), torch.randn(2, 4 * 9, 5, 7)
    padded, spread = F.pad(x, [1] * 4, mode="reflect"), F.pad(weights, [1] * 4)
    expected = ops.ska(padded, spread.unflatten(1, (4, 9)))[:, :, 1:-1, 1:-1]
    torch.testing.assert_close(Aggregate()(x, weights), expected)


def test_a_style_is_the_scales_and_shifts_alone():
    shapes = networks.blank("steady").style_shapes()
    assert {name.rpartition(".")[2] for name in shapes} == {"weight", "bias"}
    assert sum(shape.numel() for shape in shapes.values()) == 3136


@pytest.mark.gpu
def test_on_the_operators_it_has_the_same_values_and_gradients():
    stock = Steady().cuda().double().eval()
    fused = Steady().cuda().double().eval().use_operators("fused")
    fused.load_state_dict(stock.state_dict())
    x = (255 * torch.rand(2, 3, 41, 30, device="cuda", dtype=torch.float64)).requires_grad_()
    results = [(y := net(x), *torch.autograd.grad(y.square().sum(), x)) for net in (stock, fused)]
    torch.testing.assert_close(*results)
