"""A convolution's input before it is written out, if it ever is."""

from typing import NamedTuple, TypeAlias

from torch import Tensor
from torch.nn import functional as F

from styleforge.ops.layout import BORDERED, Map


class Photo(NamedTuple):
    """pixels (N, H, W, 3) + grain (side, side, 4), tiled, − centre"""

    pixels: Tensor
    grain: Tensor
    centre: float


class Chunks(NamedTuple):
    """A map with a border of one pixel, as `ops.conv` keeps it for a skip."""

    data: Tensor
    """(samples, chunks, columns, rows, the channels of a chunk)"""


def as_map(x: Map | Chunks) -> Map:
    if isinstance(x, Map):
        return x
    data = x.data.permute(0, 3, 2, 1, 4).contiguous().flatten(3).permute(0, 3, 1, 2)
    return Map(data, data.shape[2] - 2, data.shape[3] - 2, BORDERED)


class Pending(NamedTuple):
    """activation(x, normalised by `moments`, × weight + bias) + skip"""

    x: Map
    moments: Tensor
    weight: Tensor
    bias: Tensor
    eps: float
    activation: str
    skip: Map | Chunks | None


Source: TypeAlias = Photo | Pending | Map


def extent(source: Source) -> tuple[int, int, int]:
    """Its samples, height and width."""
    x = source.x if isinstance(source, Pending) else source
    if isinstance(x, Photo):
        samples, height, width, _ = x.pixels.shape
        return samples, height, width
    return x.samples, x.height, x.width


def as_grain(planes: Tensor) -> Tensor:
    """From (3, side, side). With a fourth channel, of zeros, a pixel's grain is one load."""
    return F.pad(planes.permute(1, 2, 0), [0, 1]).contiguous()
