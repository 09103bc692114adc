"""The plan paints what the network does, in stock PyTorch and on every path."""

import pytest
import torch

from styleforge import networks
from styleforge.engine import cpu, cuda, sm80, sm90
from styleforge.engine.plan import Plan
from styleforge.engine.reference.steps import ReferenceSteps
from styleforge.engine.reference.stock import Stock
from styleforge.media.pixels import psnr
from styleforge.runtime.cpu import CPU
from styleforge.runtime.devices import choose_device
from tests import gpus
from tests.engine.gemm import emulation


def reference(conv_backend):
    return lambda network, device: Plan(
        network, ReferenceSteps(), torch.float32, device, conv_backend
    )


@pytest.fixture
def network(network):
    """With random weights, and pictures of a fair contrast."""
    network = networks.network_class(network)().eval().requires_grad_(False)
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
    ("make_plan", "device", "floor"),
    [
        pytest.param(reference(None), "cpu", 70, id="reference"),
        pytest.param(reference(emulation.pack_conv), "cpu", 70, id="emulated gemm"),
        pytest.param(cpu.PATH.plan, "cpu", 70, id="cpu", marks=pytest.mark.cxx),
        pytest.param(cuda.PATH.plan, "cuda", 48, id="portable", marks=pytest.mark.gpu),
        pytest.param(sm80.PATH.plan, "cuda", 48, id="mma", marks=pytest.mark.gpu),
        pytest.param(sm90.PATH.plan, "cuda", 48, id="hopper", marks=pytest.mark.hopper),
    ],
)
def test_plan_paints_as_the_network_does(network, make_plan, device, floor, size):
    height, width = (side or network.spec.min_side for side in size)
    pixels = torch.randint(256, (2, height, width, 3), dtype=torch.uint8)
    plan = make_plan(network, choose_device(device))
    expected = Stock(network, CPU)(pixels)
    assert expected.float().std() > 20
    painted = plan(pixels.to(device), plan.pack_style(network.state_dict()))
    assert psnr(painted.cpu(), expected) > floor


@pytest.mark.gpu
@pytest.mark.parametrize("card", gpus.SMALLER)
def test_mma_paints_within_the_limits_of_smaller_cards(network, card):
    with gpus.imposed(card):
        for size in (47, 29), (301, 530):
            test_plan_paints_as_the_network_does(network, sm80.PATH.plan, "cuda", 48, size)
