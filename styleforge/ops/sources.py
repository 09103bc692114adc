"""A convolution's input before it is written out, if it ever is."""

from typing import NamedTuple, TypeAlias

from torch import Tensor
from torch.nn import functional as F

from styleforge.ops.layout import Map


class Photo(NamedTuple):
    """pixels (N, H, W, 3) + grain (side, side, 4), tiled, − centre"""

    pixels: Tensor
    grain: Tensor
    centre: float


class Pending(NamedTuple):
    """activation(x, normalised by `moments`, × weight + bias) + skip"""

    x: Map
    moments: Tensor
    weight: Tensor
    bias: Tensor
    eps: float
    activation: str
    skip: Map | None


Source: TypeAlias = Photo | Pending | Map


def as_grain(planes: Tensor) -> Tensor:
    """From (3, side, side). With a fourth channel, of zeros, a pixel's grain is one load."""
    return F.pad(planes.permute(1, 2, 0), [0, 1]).contiguous()
