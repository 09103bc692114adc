"""The plan, run in stock PyTorch, is the network. So is it on the kernels."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from styleforge.engine.cpu_steps import CpuSteps
from styleforge.engine.plan import Plan
from styleforge.engine.reindex import reindex
from styleforge.engine.steps import FusedSteps, InstanceNormSteps, StockSteps
from styleforge.engine.stock import Stock
from styleforge.media.pixels import psnr
from styleforge.networks import NETWORKS
from styleforge.networks.layers import Conv, Filter
from styleforge.ops import conv
from styleforge.ops.cpu import conv as cpu_conv
from styleforge.ops.layout import Map, pack, unpack
from styleforge.runtime.devices import choose_device
from styleforge.styles.store import find_style
from tests import tiles

CPU = torch.device("cpu")
WAYS = {
    ("torch", "cpu"): (StockSteps(), torch.float32, tiles, 70),
    ("fused", "cpu"): (CpuSteps(), torch.float32, cpu_conv, 70),
    ("fused", "cuda"): (FusedSteps(), torch.float16, conv, 48),
}
sides = st.integers(8, 41)


@pytest.mark.parametrize(
    "shape",
    [(3, 5, 9), (5, 3, 9), (3, 4, 5), (4, 3, 5),
     (4, 6, 3, 2), (4, 4, 3), (4, 5, 1), (6, 4, 3, 1, 2)],
)  # fmt: skip
@settings(max_examples=12)
@given(sides, sides)
def test_reindexing_is_exact(shape, height, width):
    conv = Conv(*shape).double().requires_grad_(False)
    x = torch.randn(2, shape[0], height, width, dtype=torch.float64)
    fast = reindex(conv, torch.float64, CPU)
    data = StockSteps().convolve(pack(x, fast.reads).data, fast.weight, fast.stride)
    y = unpack(Map(data, fast.output_side(height), fast.output_side(width), fast.writes))
    torch.testing.assert_close(y + conv.conv2d.bias[:, None, None], conv(x))


@pytest.fixture
def network(network):
    """With random weights, and pictures of a fair contrast."""
    network = NETWORKS[network]().eval().requires_grad_(False)
    for name, tensor in network.state_dict().items():
        if name == "grain":
            tensor.normal_(0, 8)
        elif tensor.ndim == 1 and not name.endswith("taps"):
            tensor.add_(0.3 * torch.randn_like(tensor).clamp(min=-2))
    network.last.conv2d.weight.mul_(100)
    network.last.conv2d.bias.fill_(128)
    return network


@pytest.mark.parametrize("size", [(0, 0), (33, 50), (47, 29), (26, 391)])
@pytest.mark.parametrize(
    ("name", "device", "in_tiles"),
    [
        ("torch", "cpu", False),
        ("torch", "cpu", True),
        pytest.param("fused", "cpu", True, marks=pytest.mark.cxx),
        pytest.param("fused", "cuda", False, marks=pytest.mark.gpu),
        pytest.param("fused", "cuda", True, marks=pytest.mark.hopper),
    ],
)
def test_plan_paints_as_the_network_does(network, name, device, in_tiles, size):
    height, width = (side or network.MIN_SIDE for side in size)
    pixels = torch.randint(256, (2, height, width, 3), dtype=torch.uint8)
    steps, dtype, own_tiles, floor = WAYS[name, device]
    plan = Plan(network, steps, dtype, choose_device(device), own_tiles if in_tiles else None)
    expected = Stock(network, CPU)(pixels)
    assert expected.float().std() > 20
    painted = plan(pixels.to(device), plan.pack_style(network.state_dict()))
    assert psnr(painted.cpu(), expected) > floor


def test_so_it_does_on_pytorchs_own_instance_norm(batch):
    weights = find_style("kiss").weights("classic")
    plan = Plan(weights.build(), InstanceNormSteps(), torch.float32, CPU)
    painted = plan(batch(50, 33), plan.pack_style(weights.norms))
    assert psnr(painted, Stock(weights.build(), CPU)(batch(50, 33))) > 70


def test_torch_compile_can_trace_the_plan_whole(network):
    steps = StockSteps()
    steps.filter = Filter.stock  # the unrolled ones take a minute to trace
    plan = Plan(network, steps, torch.float32, CPU)
    inputs = torch.randint(256, (1, 33, 50, 3)).byte(), plan.pack_style(network.state_dict())
    traced = torch.compile(plan, backend="eager", fullgraph=True, dynamic=False)
    assert torch.equal(traced(*inputs), plan(*inputs))
