"""The fused operators as modules, and `fuse`, which puts them into any model."""

from styleforge.nn.filters import SKA, FilteredLeakyReLU
from styleforge.nn.fusion import FuseReport, fuse, fuse_report
from styleforge.nn.norms import (
    FusedGroupNorm,
    FusedInstanceNorm1d,
    FusedInstanceNorm2d,
    FusedInstanceNorm3d,
)
from styleforge.nn.switch_norms import SwitchNorm2d, SwitchNormAbs2d

__all__ = [
    "SKA",
    "FilteredLeakyReLU",
    "FuseReport",
    "FusedGroupNorm",
    "FusedInstanceNorm1d",
    "FusedInstanceNorm2d",
    "FusedInstanceNorm3d",
    "SwitchNorm2d",
    "SwitchNormAbs2d",
    "fuse",
    "fuse_report",
]
