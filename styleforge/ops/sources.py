"""A convolution's input before it is written out, if it ever is."""

from typing import NamedTuple, TypeAlias

from torch import Tensor

from styleforge.ops.layout import Map


class Photo(NamedTuple):
    """pixels (N, H, W, 3) + grain (3, side, side), tiled, − centre"""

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
