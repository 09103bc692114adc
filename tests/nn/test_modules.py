from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrize, prune

from styleforge import StyleForgeError, ops
from styleforge import nn as snn

STOCK = [
    (snn.FusedInstanceNorm1d, nn.InstanceNorm1d, (4,), (2, 4, 9)),
    (snn.FusedInstanceNorm2d, nn.InstanceNorm2d, (4, 1e-3, 0.1, True), (2, 4, 5, 6)),
    (snn.FusedInstanceNorm2d, nn.InstanceNorm2d, (4, 1e-3, 0.1, True), (4, 5, 6)),
    (snn.FusedInstanceNorm3d, nn.InstanceNorm3d, (4,), (2, 4, 3, 2, 5)),
    (snn.FusedGroupNorm, nn.GroupNorm, (2, 4), (2, 4, 5, 6)),
    (snn.FusedGroupNorm, nn.GroupNorm, (np.int64(2), 4, np.float32(0.1)), (2, 4, 2, 3, 2, 2)),
    (snn.FusedGroupNorm, nn.GroupNorm, (2, 4, 0.1, False), (3, 4)),
]


@pytest.mark.parametrize(("ours", "theirs", "arguments", "shape"), STOCK)
def test_a_norm_stands_in_for_pytorchs(backend, ours, theirs, arguments, shape):
    stock = theirs(*arguments, device=backend.device)
    for parameter in stock.parameters():
        nn.init.normal_(parameter)
    fused = ours(*arguments, device=backend.device, activation="silu", backend=backend.name)
    fused.load_state_dict(stock.state_dict())
    x = backend.randn(*shape)
    assert isinstance(fused, theirs)
    assert "activation=silu" in repr(fused)
    torch.testing.assert_close(fused(x), F.silu(stock(x)))


@pytest.mark.parametrize(("ours", "theirs", "arguments", "shape"), STOCK[2:5])
def test_a_norm_takes_a_slope(backend, ours, theirs, arguments, shape):
    options = {"activation": "leaky_relu", "negative_slope": 0.3, "backend": backend.name}
    fused, x = ours(*arguments, device=backend.device, **options), backend.randn(*shape)
    expected = F.leaky_relu(theirs(*arguments, device=backend.device)(x), 0.3)
    torch.testing.assert_close(fused(x), expected)
    assert "negative_slope=0.3" in repr(fused)


@pytest.mark.parametrize("way", ["functional_call", "parametrize", "prune"])
def test_a_norm_finds_a_weight_that_was_replaced(way):
    norm, x = snn.FusedGroupNorm(2, 4), torch.randn(2, 4, 5)
    weight, call = torch.tensor([1.0, 0, 0, 1]), norm
    if way == "functional_call":
        call = partial(torch.func.functional_call, norm, {"weight": weight})
    elif way == "parametrize":
        parametrize.register_parametrization(norm, "weight", nn.Tanh())
        weight = torch.ones(4).tanh()
    else:
        prune.custom_from_mask(norm, "weight", weight)
    torch.testing.assert_close(call(x), F.group_norm(x, 2, weight))


ONES, ZEROS, TRAINED = torch.ones(2), torch.zeros(2), torch.tensor([2.0, 3.0])


@pytest.mark.parametrize(
    "state",
    [
        {"gamma": TRAINED, "beta": -TRAINED},
        {"_pytorch_norm.weight": TRAINED, "_pytorch_norm.bias": -TRAINED},
        {
            "gamma": ONES,
            "beta": -TRAINED,
            "_pytorch_norm.weight": TRAINED,
            "_pytorch_norm.bias": ZEROS,
        },
    ],
)
def test_instance_norm_loads_other_names(state):
    model = nn.Sequential(snn.FusedInstanceNorm2d(2, affine=True))
    model.load_state_dict({f"0.{name}": each for name, each in state.items()})
    torch.testing.assert_close(dict(model.state_dict()), {"0.weight": TRAINED, "0.bias": -TRAINED})


def test_instance_norm_does_not_guess_between_two_trained_weights():
    state = {"gamma": TRAINED, "_pytorch_norm.weight": 2 * TRAINED, "beta": ZEROS}
    with pytest.raises(StyleForgeError, match=r"gamma and _pytorch_norm\.weight differ"):
        snn.FusedInstanceNorm2d(2, affine=True).load_state_dict(state)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: snn.FusedInstanceNorm2d(2, track_running_stats=True), "track_running_stats"),
        (lambda: snn.FusedInstanceNorm2d(2)(torch.zeros(2, 2)), "x must have 4 axes"),
        (lambda: snn.FusedGroupNorm(1, 2, activation="tanh"), "activation"),
        (lambda: snn.FusedGroupNorm(1, 2)(torch.zeros(1, 3, 4)), "weight must have shape"),
        (lambda: snn.FusedGroupNorm(1, 2, negative_slope=None), "negative_slope"),
        (lambda: snn.SKA(backend="cuda"), "backend"),
        (lambda: snn.SwitchNorm2d(0), "num_features"),
        (lambda: snn.FilteredLeakyReLU(fu=[1, 2]), "fu must be"),
    ],
)
def test_a_bad_argument_is_named(make, named):
    with pytest.raises(StyleForgeError, match=named):
        make()


def test_switch_norm_has_the_papers_state_dict():
    state = snn.SwitchNorm2d(4, last_gamma=True).state_dict()
    expected = dict.fromkeys(("weight", "bias"), torch.zeros(1, 4, 1, 1))
    expected |= dict.fromkeys(("mean_weight", "var_weight"), torch.ones(3))
    expected |= dict.fromkeys(("running_mean", "running_var"), torch.zeros(1, 4, 1))
    torch.testing.assert_close(dict(state), expected)
    shapes = {name: t.shape for name, t in snn.SwitchNorm2d(4, using_bn=False).state_dict().items()}
    assert (len(shapes), shapes["var_weight"]) == (4, (2,))


@pytest.mark.parametrize(
    ("module", "options", "share"),
    [
        (snn.SwitchNorm2d, {}, 0.1),
        (snn.SwitchNorm2d, {"using_moving_average": False}, 1),
        (snn.SwitchNormAbs2d, {}, 0),
        (snn.SwitchNormAbs2d, {"momentum": 0.75}, 0.25),
    ],
)
def test_running_statistics_move_only_in_training(backend, module, options, share):
    norm = module(4, **options, backend=backend.name).to(backend.device)
    x = backend.randn(3, 4, 5, 6)
    norm(x).square().sum().backward()
    assert all(parameter.grad.any() for parameter in norm.parameters())
    norm.eval()(x + 1)
    torch.testing.assert_close(norm.running_mean.flatten(), share * x.mean((0, 2, 3)))


def test_filters_stay_float32_when_the_module_is_halved(backend):
    taps, x = backend.randn(4), backend.randn(1, 3, 8, 8, dtype=torch.float16)
    layer = snn.FilteredLeakyReLU(taps.cpu(), taps.cpu(), 2, 2, 3, channels=3, backend=backend.name)
    nn.init.normal_(layer.bias)
    layer.to(backend.device, torch.float16)
    assert torch.equal(layer.fu, taps)
    expected = ops.filtered_lrelu(x, taps, taps, layer.bias, 2, 2, 3, backend=backend.name)
    assert torch.equal(layer(x), expected)


def test_ska_takes_its_weights_as_an_input(backend):
    x, w = backend.randn(1, 4, 5, 6), backend.randn(1, 2, 9, 5, 6)
    torch.testing.assert_close(snn.SKA(backend=backend.name)(x, w), ops.ska(x, w, backend="torch"))
