"""The interface of a path's own convolutions, which fuse the norms on both sides."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from styleforge.engine.ir.layout import FeatureMap
from styleforge.engine.ir.sources import DeferredNorm, Skip, Source

RGB = 3
TOTALS = 16
"""The doubles that kernels/cuda/norm/totals.cuh needs for each group, in an order of its own."""


class ConvShape(NamedTuple):
    """Nearest-neighbour upsampling by `up`, reflection padding, and a `size`×`size` convolution."""

    inputs: int
    outputs: int
    size: int
    stride: int = 1
    up: int = 1

    def output_side(self, side: int) -> int:
        return -(-side * self.up // self.stride)


class ConvResult(NamedTuple):
    y: FeatureMap
    partials: Tensor
    """The moments of parts of y, as (N, C, parts, 3); or from a GPU's kernel, its `totals`."""
    saved_input: Skip | None


class PackedConv(Protocol):
    """A convolution whose weights are laid out for one path's kernel.

    With `reverse` a kernel may visit its tiles in the opposite order. Layers alternate, so that
    each begins on what the last one left in the cache.
    """

    def to_map(
        self, source: Source, totals: Tensor, *, save_input: bool = False, reverse: bool = False
    ) -> ConvResult:
        """Convolves `source`. With `save_input` it also materialises it, for use as a skip.

        `totals` are float64 zeros (N, groups, TOTALS), to which a GPU's blocks add their moments.
        """

    def to_pixels(
        self, source: DeferredNorm, bias: Tensor, height: int, width: int, *, reverse: bool = False
    ) -> Tensor:
        """Returns the top left height × width of the result + bias, as uint8 (N, H, W, 3)."""


class ConvBackend(Protocol):
    def __call__(self, shape: ConvShape, weight: Tensor, device: torch.device) -> PackedConv | None:
        """Packs a Conv2d's weight. It returns None for a shape that it has no kernel for."""
