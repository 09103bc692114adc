"""`fuse` on the layers of timm and diffusers."""

import copy
import pickle
from functools import partial

import pytest
import torch
from torch import nn

from styleforge import fuse
from styleforge.nn import fuse_report

pytestmark = pytest.mark.slow  # Importing either library takes seconds.
NONE = "identity"
WAYS = {
    "deepcopy": copy.deepcopy,
    "pickle": lambda model: pickle.loads(pickle.dumps(model)),
    "fuse": fuse,
    "compile": partial(torch.compile, fullgraph=True, backend="aot_eager"),
}


@pytest.fixture
def layers():
    return pytest.importorskip("timm.layers")


def assert_same(backend, model, *shapes):
    """Compares results, gradients and state dicts, and returns the fused model's report."""
    model.to(backend.device, torch.float64)
    for module in model.modules():
        for parameter in module.parameters() if isinstance(module, nn.GroupNorm) else ():
            nn.init.normal_(parameter)
    inputs = [backend.randn(*shape, dtype=torch.float64) for shape in shapes]
    fused, results = fuse(model, backend=backend.name), []
    for each in (fused, model):
        torch.manual_seed(0)
        y = each(*inputs)
        results.append([y, *torch.autograd.grad(y.sin().sum(), list(each.parameters()))])
    torch.testing.assert_close(*results)
    assert list(fused.state_dict()) == list(model.state_dict())
    return fuse_report(fused)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "relu"),
        ({"act_layer": "swish"}, "silu"),
        ({"act_layer": "gelu"}, "gelu"),
        ({"act_layer": "gelu_tanh"}, "gelu_tanh"),
        ({"act_layer": "leaky_relu", "act_kwargs": {"negative_slope": 0.3}}, "leaky_relu"),
        ({"act_layer": "prelu"}, NONE),
        ({"apply_act": False}, NONE),
        ({"drop_layer": nn.Dropout2d, "act_layer": "silu"}, NONE),
    ],
)
@pytest.mark.parametrize("kind", ["GroupNormAct", "GroupNorm1Act"])
def test_timms_norm_takes_its_activation(backend, layers, kind, options, expected, activations):
    report = assert_same(backend, getattr(layers, kind)(64, **options), (2, 64, 3, 5))
    assert activations == [report.swapped[""]] == [expected]
    assert bool(report.unmerged) == (expected == NONE)


@pytest.mark.parametrize("kind", ["GroupNorm", "GroupNorm1"])
@pytest.mark.parametrize("fast", [False, True])
def test_timms_plain_norms(backend, layers, kind, fast, activations, monkeypatch):
    monkeypatch.setattr("timm.layers.fast_norm._USE_FAST_NORM", fast)
    model = nn.Sequential(getattr(layers, kind)(64), layers.activations.Swish())
    assert assert_same(backend, model, (2, 64, 3, 5)).swapped == {"0": "silu"}
    assert activations == ["silu"]


def test_dropout_and_hooks_part_timms_norm_from_its_activation(layers, activations):
    fused, x = fuse(layers.GroupNormAct(32, drop_layer=nn.Dropout)), torch.randn(2, 32, 5)
    assert fuse_report(fused).unmerged == {"": "Dropout comes before its activation"}
    expected, seen = fused.eval()(x), []
    with fused.act.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].min())):
        torch.testing.assert_close(fused(x), expected)
        assert "hook" in fuse_report(fused).unmerged[""]
    assert activations == ["relu", NONE]
    assert seen[0] < 0


def test_a_subclass_of_timms_norm_is_left(layers):
    class GroupNormAct(layers.GroupNormAct):
        pass

    assert "is a subclass" in fuse_report(fuse(GroupNormAct(32))).left[""]


@pytest.mark.parametrize("way", WAYS)
def test_timms_norm_stays_an_ordinary_module(layers, way, activations):
    model = nn.Sequential(layers.GroupNormAct(32), layers.GroupNorm1Act(32, act_layer="gelu"))
    x = torch.randn(2, 32, 5)
    torch.testing.assert_close(WAYS[way](fuse(model))(x), model(x))
    assert activations == ["relu", "gelu"]


def test_timms_resnet(backend, activations):
    model = pytest.importorskip("timm").create_model("resnetv2_50d_gn", num_classes=3)
    report = assert_same(backend, model, (1, 3, 32, 32))
    assert activations == list(report.swapped.values()) == ["relu"] * 51


@pytest.mark.parametrize(
    ("embedding", "second"), [("default", "silu"), ("scale_shift", NONE), ("group", "silu")]
)
def test_diffusers_resnet_block(backend, embedding, second, activations):
    block = pytest.importorskip("diffusers.models.resnet").ResnetBlock2D(
        in_channels=8,
        temb_channels=None if embedding == "group" else 4,
        groups=2,
        time_embedding_norm=embedding,
    )
    report = assert_same(backend, block, (2, 8, 5, 6), (2, 4))
    assert activations == list(report.swapped.values()) == ["silu", second]
    assert (report.conditions, bool(report.unmerged)) == ({}, second == NONE)


@pytest.mark.parametrize("way", WAYS)
def test_diffusers_resnet_block_stays_an_ordinary_module(way, activations):
    block = pytest.importorskip("diffusers.models.resnet").ResnetBlock2D(in_channels=32)
    inputs = torch.randn(2, 32, 5, 6), torch.randn(2, 512)
    torch.testing.assert_close(WAYS[way](fuse(block))(*inputs), block(*inputs))
    assert activations == ["silu"] * 2
