"""A fused copy behaves as the original did, however its modules refer to one another."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from styleforge import fuse
from styleforge.nn import FusedGroupNorm, fuse_report


def test_the_original_is_untouched_and_its_tensors_are_shared():
    model = nn.Sequential(nn.GroupNorm(2, 4), nn.SiLU(), nn.BatchNorm2d(4))
    fused = fuse(model).eval()
    fused[0].register_forward_hook(print)
    assert (type(model), type(model[0])) == (nn.Sequential, nn.GroupNorm)
    assert model[2].training
    assert not model[0]._forward_hooks
    theirs = model.state_dict(keep_vars=True)
    assert all(each is theirs[name] for name, each in fused.state_dict(keep_vars=True).items())


def test_containers_are_copied_only_to_lead_to_the_copy():
    model = nn.Module()
    model.first = model.second = nn.GroupNorm(2, 4)
    model.extras = {"layers": [(model.first,)], "method": model.first.extra_repr, "log": []}
    model.extras["log"].append(model.extras["log"])
    fused = fuse(model)
    assert type(fused.first) is FusedGroupNorm
    assert fused.first is fused.second is fused.extras["layers"][0][0]
    assert fused.first is fused.extras["method"].__self__
    assert fused.extras["log"] is model.extras["log"]


class CallsAPartial(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.run = nn.GroupNorm(2, 4), partial(self.body, p=0.5)

    def body(self, x, p):
        return F.dropout(self.norm(x), p, self.training)

    def forward(self, x):
        return self.run(x)


class CollectsByAHook(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.GroupNorm(2, 4)
        self.norm.register_forward_hook(lambda _, inputs, y: setattr(self, "seen", y))

    def forward(self, x):
        return self.norm(x) + self.seen


def traced():
    return torch.fx.symbolic_trace(nn.Sequential(nn.GroupNorm(2, 4), nn.ReLU()))


@pytest.mark.parametrize("make", [CallsAPartial, CollectsByAHook, traced])
def test_what_a_closure_holds_is_left_with_a_warning_or_fused_in_place(make, activations, caplog):
    model, x = nn.Sequential(make(), nn.GroupNorm(1, 4)), torch.randn(2, 4, 5, 6)
    fused = fuse(model)
    assert "inplace=True" in caplog.text
    assert (list(fuse_report(fused).swapped), len(fuse_report(fused).left)) == (["1"], 1)
    found, expected = fused.eval()(x), model.eval()(x)
    torch.testing.assert_close(found, expected)
    assert len(activations) == 1

    assert fuse(model, inplace=True) is model
    torch.testing.assert_close(model(x), expected)
    assert len(activations) == 1 + 2


def test_a_lazy_layer_is_initialised_for_both():
    model, x = nn.Sequential(nn.LazyConv2d(4, 1), nn.GroupNorm(2, 4)), torch.randn(2, 3, 5, 6)
    fused = fuse(model)
    torch.testing.assert_close([fused(x), fused(x)], [model(x)] * 2)
