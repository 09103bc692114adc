"""The classes that fused-model.pt names. They stand for a user's code, so they must not move."""

from functools import partial

import torch
from torch.nn import functional as F

from styleforge import nn, ops


class Block(torch.nn.Module):
    """Calls its norms in both forms that `fuse` rewrites."""

    def __init__(self):
        super().__init__()
        self.norm1, self.norm2 = torch.nn.GroupNorm(2, 8), torch.nn.InstanceNorm2d(8, affine=True)
        self.act = torch.nn.GELU("tanh")

    def forward(self, x):
        h = self.norm2(F.silu(self.norm1(x)))
        h = self.act(h)
        return x + h


class Operators(torch.nn.Module):
    """Holds every other module, and every function, so that a pickle names them all."""

    def __init__(self):
        super().__init__()
        taps = torch.tensor([0.25, 0.5, 0.25])
        self.layers = torch.nn.Sequential(
            nn.SwitchNorm2d(8),
            nn.SwitchNormAbs2d(8),
            nn.FilteredLeakyReLU(taps, taps, 2, 2, 2, channels=8),
        )
        self.ska, self.weigh = nn.SKA(), torch.nn.Conv2d(8, 18, 1)
        self.others = torch.nn.ModuleList([nn.FusedInstanceNorm1d(8), nn.FusedInstanceNorm3d(8)])
        self.functions = [getattr(ops, name) for name in ops.__all__]
        self.last = partial(ops.group_norm, num_groups=4, activation="relu")

    def forward(self, x):
        x = self.layers(x)
        return self.last(self.ska(x, self.weigh(x).unflatten(1, (2, 9))))


def build():
    first = torch.nn.Conv2d(3, 8, 3), torch.nn.InstanceNorm2d(8, affine=True), torch.nn.ReLU()
    return torch.nn.Sequential(*first, Block(), Operators())
