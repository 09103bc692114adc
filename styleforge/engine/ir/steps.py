"""The interface of a path's kernels, other than its own convolutions."""

from typing import Protocol

from torch import Tensor

from styleforge.engine.ir.layout import FeatureMap, Layout
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.ir.sources import DeferredNorm, PixelInput
from styleforge.networks.layers import Filter


class Steps(Protocol):
    """Moments are float32 (N, groups, 3): a count, a mean and a centred sum of squares.

    A path whose convolutions add up totals takes those for moments too.
    """

    def load_pixels(self, source: PixelInput, layout: Layout, /) -> FeatureMap:
        """Materialises the network's input."""

    def convolve(self, x: Tensor, weight: Tensor, stride: int, /) -> Tensor:
        """Runs a library's convolution, without padding or bias, on channels-last tensors."""

    def reduce_moments(self, x: FeatureMap, groups: int, /) -> Tensor:
        """Returns the moments of each group of channels, without the map's border."""

    def merge_moments(self, partials: Tensor, groups: int, /) -> Tensor:
        """Merges (N, C, parts, 3) over the parts and over each group's channels."""

    def blend_moments(self, planes: Tensor, scopes: Tensor, /) -> Tensor:
        """Returns the moments that `switch_norm_abs` normalises by, given each plane's."""

    def update_running(self, frame: Tensor, running: RunningMoments, /) -> Tensor:
        """Mixes one frame's moments into the running ones in place, and returns those."""

    def normalise(self, source: DeferredNorm, layout: Layout, /) -> FeatureMap:
        """Materialises a deferred norm, border included."""

    def filter(self, layer: Filter, source: DeferredNorm, /) -> Tensor:
        """Returns the layer's result, with a border of one pixel."""

    def aggregate(self, x: FeatureMap, weights: FeatureMap, /) -> FeatureMap:
        """Runs SKA on maps with a border of one pixel. The result's border is merely finite."""

    def store_pixels(self, x: FeatureMap, bias: Tensor, height: int, width: int, /) -> Tensor:
        """Returns the top left height × width of x + bias, as uint8 (N, H, W, 3)."""
