"""An activation is merged only where nothing can observe the difference."""

import runpy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from styleforge import fuse
from styleforge.nn import FusedGroupNorm, fuse_report

NONE = "identity"


class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.act = nn.GroupNorm(2, 4), nn.ReLU(inplace=True)
        self.__scale, self.calls = 2, 0

    def forward(self, x):
        return self.act(self.norm(x)) * self.__scale


class Statements(Base):
    def forward(self, x):
        h = self.norm(x)
        h = F.silu(h, inplace=True)
        between = self.norm(h)
        y = F.gelu(between, approximate="tanh")
        h = self.norm(y)
        return torch.relu(h)


class SharedLayers(Base):
    def forward(self, x):
        return self.act(self.act(self.norm(x)) - 1 + self.norm(x))


class UsedTwice(Base):
    def forward(self, x):
        h = self.norm(x)
        y = F.relu(h)
        return y + h


class ReadOnTheNextTurn(Base):
    def forward(self, x):
        h = x
        for _ in range(2):
            h = self.norm(x + h)
            x = F.relu(h)
        return x


class ReadFinally(Base):
    def forward(self, x):
        try:
            x = self.norm(x)
            return F.relu(x)
        finally:
            self.calls += x.min().item()


class ChangedBetween(Base):
    def forward(self, x):
        h = self.norm(x)
        h += x
        h = self.act(h)
        return F.elu(self.norm(h))


class Untraceable(Base):
    def forward(self, x, mask=None, *, shift=1):
        self.calls += 1
        if mask is None and x.abs().sum() > 0 and self.training:
            with torch.no_grad():
                x = F.gelu(self.norm(x))
        return x + shift


class Inherits(Base):
    def forward(self, x):
        return F.silu(self.norm(super().forward(x)))


class HasOtherKeywords(Base):
    def forward(self, x):
        return torch.fft.fft(self.norm(x), norm="ortho").abs()


class WatchesItsSubclasses(Base):
    def __init_subclass__(cls):
        raise AssertionError


class HasAProperty(Base):
    @property
    def later(self):
        return {1: F.relu}[self.calls]

    def forward(self, x):
        self.calls = 1
        return self.later(self.norm(x))


class ShadowsTheFunction(Base):
    def forward(self, x, F=torch):
        return F.relu(self.norm(x))


class Forks(Base):
    def forward(self, x):
        for turn in range(4):
            if turn == 0:
                x = self.norm(x)
            elif turn == 1:
                x = self.norm(x)
                x = x - 1
            elif turn == 2:
                x = self.norm(x + 1)
            x = F.silu(x)
        return x


class ReadAfterAFork(Base):
    def forward(self, x):
        h = x
        if self.calls == 0:
            h = self.norm(x)
        y = F.relu(h)
        return y + h


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (Base, ["relu"]),
        (Statements, ["silu", "gelu_tanh", "relu"]),
        (SharedLayers, ["relu", NONE]),
        (UsedTwice, [NONE]),
        (ReadOnTheNextTurn, [NONE, NONE]),
        (ReadFinally, [NONE]),
        (ChangedBetween, [NONE, NONE]),
        (Untraceable, ["gelu"]),
        (Inherits, [NONE, "silu"]),
        (HasOtherKeywords, [NONE]),
        (WatchesItsSubclasses, [NONE]),
        (HasAProperty, [NONE]),
        (ShadowsTheFunction, [NONE]),
        (Forks, ["silu", NONE, "silu"]),
        (ReadAfterAFork, [NONE]),
    ],
)
def test_the_model_does_what_it_did(make, expected, activations):
    model, x = make(), torch.randn(2, 4, 5, 6)
    fused = fuse(model)
    found, wanted = fused(x), model(x)
    torch.testing.assert_close(found, wanted)
    assert (found.requires_grad, fused.calls) == (wanted.requires_grad, pytest.approx(model.calls))
    assert activations == expected
    assert fuse_report(fused).swapped["norm"] in activations
    assert isinstance(fused, make)
    torch.testing.assert_close(fused.eval()(x), model.eval()(x))


@pytest.mark.parametrize("make", [Base, lambda: nn.Sequential(*Base().children())])
class TestLaterChanges:
    def test_a_hook_sees_the_value_between_the_two(self, make):
        fused, x, seen = fuse(make()), torch.randn(2, 4, 5, 6), []
        norm, act = fused.children()
        with norm.register_forward_hook(lambda _, inputs, y: seen.append(y.min())):
            fused(x)
        with act.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].min())):
            fused(x)
        assert seen == [norm(x).min()] * 2
        assert seen[0] < 0

    def test_another_activation_is_honoured(self, make):
        fused = fuse(make())
        setattr(fused, list(fused._modules)[1], nn.Tanh())
        assert fused(torch.randn(2, 4, 5, 6)).min() < 0


class Leaky(Base):
    def forward(self, x):
        x = F.leaky_relu(self.norm(x))
        x = F.leaky_relu(self.norm(x), 0.2, True)
        x = F.leaky_relu(self.norm(x), inplace=True, negative_slope=3)
        return F.leaky_relu_(self.norm(x), 0.4)


def patch_gan():
    def stage(channels):
        conv = nn.Conv2d(channels, 2 * channels, 4, 2, 1)
        return conv, nn.InstanceNorm2d(2 * channels), nn.LeakyReLU(0.2, True)

    first = nn.Conv2d(4, 4, 4, 2, 1), nn.LeakyReLU(0.2, True)
    return nn.Sequential(*first, *stage(4), *stage(8), nn.Conv2d(16, 1, 4, 1, 1))


class DynUNetBlock(nn.Module):
    """Has the form of MONAI's basic block, whose two norms share one activation."""

    def __init__(self):
        super().__init__()
        self.norms = nn.Module()
        self.norms.first, self.norms.second = (nn.InstanceNorm3d(2, affine=True) for _ in "12")
        self.conv, self.act = nn.Conv3d(2, 2, 1), nn.LeakyReLU(0.1, inplace=True)

    def forward(self, x):
        y = self.norms.first(x[None])
        y = self.act(y)
        y = self.conv(y)
        y = self.norms.second(y)
        return self.act(y)


@pytest.mark.parametrize(("make", "merges"), [(Leaky, 4), (patch_gan, 2), (DynUNetBlock, 2)])
def test_a_leaky_relu_is_merged_with_its_slope(backend, make, merges, activations):
    model = make().to(backend.device, torch.float64)
    x = backend.randn(2, 4, 32, 32, dtype=torch.float64).requires_grad_()
    fused = fuse(model, backend=backend.name)
    found, expected = ([y := m(x), *torch.autograd.grad(y.sin().sum(), x)] for m in (fused, model))
    torch.testing.assert_close(found, expected)
    assert activations == ["leaky_relu"] * merges
    report = fuse_report(fused)
    assert (set(report.swapped.values()), report.conditions) == ({"leaky_relu"}, {})


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_slope_is_read_on_every_call(dynamic, activations):
    fused, x = fuse(nn.Sequential(nn.GroupNorm(2, 4), nn.LeakyReLU())), torch.randn(2, 4, 5)
    compiled = torch.compile(fused, fullgraph=True, dynamic=dynamic, backend="eager")
    for slope in (0.3, -2.0, float("inf")):
        fused[1].negative_slope = slope
        expected = F.leaky_relu(F.group_norm(x, 2), slope)
        torch.testing.assert_close([fused(x), compiled(x)], [expected] * 2)
    assert activations == ["leaky_relu"] * 4 + [NONE] * 2


def test_norms_in_a_row_run_in_order(activations):
    norms = [nn.GroupNorm(groups, 4) for groups in (1, 2, 4)]
    model, x = nn.Sequential(*norms[:2], nn.ReLU(), norms[2]), torch.randn(2, 4, 5)
    torch.testing.assert_close(fuse(model)(x), model(x))
    assert activations == [NONE, "relu", NONE]


def test_a_slice_of_a_sequential_ends_where_it_did():
    model, x = nn.Sequential(*Base().children()), torch.randn(2, 4, 5, 6)
    torch.testing.assert_close(fuse(model)[:1](x), model[:1](x))


def test_a_norm_keeps_an_activation_of_its_own():
    model = nn.Sequential(FusedGroupNorm(2, 4, activation="silu"), nn.GELU())
    x = torch.randn(2, 4, 5)
    assert torch.equal(fuse(model)(x), model(x))


@pytest.mark.parametrize("source", ["edited", "deleted"])
def test_without_its_true_source_a_model_is_only_swapped(source, tmp_path, activations):
    file = tmp_path / "model.py"
    text = (
        "class Model(Base):\n    def forward(self, x):\n        return self.act(self.norm(x)) + 1\n"
    )
    file.write_text(text)
    model, x = runpy.run_path(file, {"Base": Base})["Model"](), torch.randn(2, 4, 5, 6)
    if source == "edited":
        file.write_text(text.replace("1", "2"))
    else:
        file.unlink()
    torch.testing.assert_close(fuse(model)(x), model(x))
    assert activations == [NONE]
    assert "source of Model.forward is missing" in fuse_report(fuse(model)).unmerged["norm"]
