"""The report names only the merges that happen, and gives a reason for each one that does not."""

import re

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from styleforge import fuse
from styleforge.nn import fuse_report

NONE = "identity"


class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.act, self.mode = nn.GroupNorm(2, 4), nn.ReLU(), "plain"

    def forward(self, x):
        return self.act(self.norm(x))


class CallsAHelper(Base):
    def forward(self, x):
        return self.helper(x)

    def helper(self, x):
        return F.silu(self.norm(x))

    def unused(self, x):
        return self.norm(x)


class NeverCallsItsHelper(CallsAHelper):
    def forward(self, x):
        return self.norm(x) + 1


class NeverCallsItsNorm(CallsAHelper):
    def forward(self, x):
        return x


class HasADeadBranch(Base):
    def forward(self, x):
        if self.mode != "plain" and x.ndim > 1:
            return self.act(self.norm(x))
        return self.norm(x)


class ReturnsEarly(Base):
    def forward(self, x):
        if self.act is not None:
            return self.norm(x)
        return F.relu(self.norm(x))


class DependsOnAnArgument(Base):
    def forward(self, x, activate=False):
        return self.act(self.norm(x)) if activate else self.norm(x)


class ChangesItsMode(Base):
    def forward(self, x):
        self.mode = ""
        return self.act(self.norm(x)) if self.mode else self.norm(x)


class MaySkipItsNorm(Base):
    def forward(self, x, skip=False):
        if skip:
            return x
        return self.act(self.norm(x))


class HasAComprehension(Base):
    def forward(self, x):
        return [self.act(self.norm(each)) for each in (x, -x)]


class UsesItsNormTwice(Base):
    def forward(self, x):
        return self.act(self.norm(x)) + self.norm(x)


class HasAnotherActivation(Base):
    def forward(self, x):
        return torch.tanh(self.norm(x))


class IsDecorated(Base):
    @torch.no_grad()
    def forward(self, x):
        return self.act(self.norm(x))


class CallsSuper(Base):
    def forward(self, x):
        return super().forward(x)


class HasARegistry(Base):
    def __init_subclass__(cls):
        raise AssertionError


class CallsASequential(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.GroupNorm(2, 4), nn.ReLU())

    def forward(self, x):
        return self.layers(x)


class LoopsOverASequential(CallsASequential):
    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


class HidesASequential(CallsASequential):
    def forward(self, x):
        return next(self.children())(x)


def hooked():
    model = Base()
    model.act.register_forward_hook(lambda *_: None)
    return model


LINE = r"runs line \d+"


@pytest.mark.parametrize(
    ("make", "calls", "line"),
    [
        (Base, ["relu"], ", with relu"),
        (CallsAHelper, ["silu"], ", with silu"),
        (CallsASequential, ["relu"], ", with relu"),
        (MaySkipItsNorm, ["relu"], f", with relu only when MaySkipItsNorm.forward {LINE}"),
        (HasAComprehension, ["relu"] * 2, f", with relu only when .* {LINE}"),
        (UsesItsNormTwice, ["relu", NONE], f", with relu only when .* {LINE}"),
        (HidesASequential, ["relu"], ", with relu only when its Sequential is called whole"),
        (NeverCallsItsHelper, [NONE], "; its result does not go straight.*"),
        (HasADeadBranch, [NONE], "; its result does not go straight.*"),
        (ReturnsEarly, [NONE], "; its result does not go straight.*"),
        (NeverCallsItsNorm, [], f"; silu would be merged only when CallsAHelper.helper {LINE}"),
        (DependsOnAnArgument, [NONE], f"; relu would be merged only when .* {LINE}"),
        (ChangesItsMode, [NONE], f"; relu would be merged only when .* {LINE}"),
        (LoopsOverASequential, [NONE], "; relu would be merged only when its Sequential is .*"),
        (HasAnotherActivation, [NONE], "; its result goes to torch.tanh, .*"),
        (IsDecorated, [NONE], "; the method that calls it is decorated"),
        (CallsSuper, [NONE], r"; the method that calls it is reached by super\(\)"),
        (HasARegistry, [NONE], "; HasARegistry has .*__init_subclass__.*"),
        (hooked, [NONE], "; a hook .*"),
        (lambda: nn.GroupNorm(2, 4), [NONE], "; no call of it was found .*"),
    ],
)
def test_a_norms_line_tells_what_happens(make, calls, line, activations):
    fused = fuse(make())
    report = fuse_report(fused)
    fused(torch.randn(2, 4, 5))
    assert activations == calls
    [(name, activation)] = report.swapped.items()
    assert activation == [*calls, NONE][0]
    assert (name in report.unmerged) == (activation == NONE)
    assert re.fullmatch(f"{name}: swapped{line}", str(report).splitlines()[1])


def test_the_report_follows_later_changes(activations):
    fused = fuse(HasADeadBranch())
    fused.mode = "activated"
    assert "relu would be merged" in fuse_report(fused).unmerged["norm"]

    fused = fuse(hooked())
    fused.act = nn.SiLU()
    assert "fuse the model again" in fuse_report(fused).unmerged["norm"]
    again = fuse(fused)
    fused(again(torch.randn(2, 4, 5)))
    assert activations == [fuse_report(m).swapped["norm"] for m in (again, fused)] == ["silu", NONE]
