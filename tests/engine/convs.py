"""The expected results of a path's own convolutions, in stock PyTorch."""

import torch
from torch.nn import functional as F

from styleforge.engine.ir.conv import TOTALS
from styleforge.engine.ir.layout import FeatureMap, Layout, unpack
from styleforge.engine.ir.sources import PixelInput
from styleforge.engine.reference.steps import ReferenceSteps


def zero_totals(samples, groups, device="cpu"):
    return torch.zeros(samples, groups, TOTALS, dtype=torch.float64, device=device)


def materialised(source):
    if isinstance(source, FeatureMap):
        return source
    if isinstance(source, PixelInput):
        return ReferenceSteps().load_pixels(source, Layout())
    return ReferenceSteps().normalise(source, Layout())


def conv2d(x, shape, weight):
    """Convolves in float64. A border that the map brings is used as it is."""
    planes = F.interpolate(unpack(x), scale_factor=shape.up)
    padded = x.data if x.layout.pad else F.pad(planes, [shape.size // 2] * 4, mode="reflect")
    return F.conv2d(padded.double(), weight.double(), stride=shape.stride)
