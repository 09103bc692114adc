"""The forms of a convolution's input. Two of them are lazy, and may never be materialised."""

from typing import NamedTuple, Protocol, TypeAlias

from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.ir.layout import FeatureMap


class PixelInput(NamedTuple):
    """Stands for pixels + grain − centre, with the grain tiled over the picture."""

    pixels: Tensor
    """uint8 (N, H, W, 3)."""
    grain: Tensor
    """(side, side, 4), from `pack_grain`."""
    centre: float


class Skip(Protocol):
    """A residual block's input, in whatever layout the path that saved it prefers."""

    @property
    def data(self) -> Tensor: ...

    def as_map(self) -> FeatureMap: ...


class DeferredNorm(NamedTuple):
    """Stands for activation(normalise(x, moments) × weight + bias) + skip.

    Whichever kernel reads it next applies the norm as it loads x.
    """

    x: FeatureMap
    moments: Tensor
    """float32 (N, groups, 3): each group's count, mean and centred sum of squares.

    On a GPU they may instead be the float64 totals that a convolution added up.
    """
    weight: Tensor
    bias: Tensor
    eps: float
    activation: str
    skip: Skip | None = None


Source: TypeAlias = PixelInput | DeferredNorm | FeatureMap


def extent(source: Source) -> tuple[int, int, int]:
    """Returns the number of samples, the height and the width."""
    x = source.x if isinstance(source, DeferredNorm) else source
    if isinstance(x, PixelInput):
        samples, height, width, _ = x.pixels.shape
        return samples, height, width
    return x.samples, x.height, x.width


def pack_grain(planes: Tensor) -> Tensor:
    """Takes (3, side, side), and adds a fourth channel of zeros so that a pixel is one load."""
    return F.pad(planes.permute(1, 2, 0), [0, 1]).contiguous()
