"""The steps that a plan is made of: on the fused kernels, and in stock PyTorch."""

from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.stock import to_pixels, to_planes
from styleforge.engine.unrolled import unrolled_filter
from styleforge.networks.classic import add_grain
from styleforge.networks.layers import Aggregate, Filter
from styleforge.ops import map_norm, moments, norm, pixels, ska
from styleforge.ops.activations import ACTIVATIONS
from styleforge.ops.conv import Convolved
from styleforge.ops.conv_shapes import Shape
from styleforge.ops.conv_weights import Tiled
from styleforge.ops.instance_norm import reference as stock_instance_norm
from styleforge.ops.layout import Layout, Map, pack, unpack
from styleforge.ops.sources import Pending, Source


class Steps(Protocol):
    filters_pending: bool
    """Whether `filter` applies a norm itself. If not, it takes the map written out and padded."""

    def load(self, photo: Tensor, grain: Tensor, centre: float, layout: Layout, /) -> Map: ...

    def convolve(self, x: Tensor, weight: Tensor, stride: int, /) -> Tensor: ...

    def gather(self, x: Map, groups: int, /) -> Tensor: ...

    def merge(self, partials: Tensor, groups: int, /) -> Tensor: ...

    def blend(self, planes: Tensor, scopes: Tensor, /) -> Tensor: ...

    def remember(self, frame: Tensor, share: Tensor, memory: Tensor, /) -> Tensor: ...

    def normalise(
        self, x: Map, by: Tensor, weight: Tensor, bias: Tensor, eps: float, activation: str,
        skip: Map | None, layout: Layout, /,
    ) -> Map: ...  # fmt: skip

    def filter(self, layer: Filter, x: Any, /) -> Tensor: ...

    def aggregate(self, x: Map, weights: Map, /) -> Map:
        """Both have a border of one pixel. That of the result is finite, but means nothing."""

    def store(self, x: Map, bias: Tensor, height: int, width: int, /) -> Tensor: ...


class Tiles(Protocol):
    """What `ops.conv` and `ops.cpu.conv` do."""

    def prepare(
        self, shape: Shape, weight: Tensor, dtype: torch.dtype, device: torch.device, /
    ) -> Tiled | None:
        """None for a convolution that it has no way to run."""

    def to_map(self, source: Source, conv: Tiled, keeps: bool, backwards: bool, /) -> Convolved: ...

    def to_pixels(
        self, source: Pending, conv: Tiled, bias: Tensor, height: int, width: int, backwards: bool,
        /,
    ) -> Tensor: ...  # fmt: skip


class FusedSteps:
    """float16 on an NVIDIA GPU: cuDNN for the convolutions, our kernels for all the rest."""

    filters_pending = False
    load = staticmethod(pixels.load_pixels)
    gather = staticmethod(map_norm.moments)
    merge = staticmethod(norm.merge)
    blend = staticmethod(moments.blend)
    remember = staticmethod(moments.remember)
    normalise = staticmethod(map_norm.normalise)
    filter = staticmethod(Filter.fused)
    store = staticmethod(pixels.store_pixels)

    def convolve(self, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        # Not F.conv2d: under torch.backends.cudnn.benchmark it would tune for every new size.
        with torch.autocast("cuda", enabled=False):
            y = torch.cudnn_convolution(
                x, weight, padding=(0, 0), stride=(stride, stride), dilation=(1, 1), groups=1,
                benchmark=False, deterministic=False, allow_tf32=False,
            )  # fmt: skip
        return y.contiguous(memory_format=torch.channels_last)

    def aggregate(self, x: Map, weights: Map) -> Map:
        return x._replace(data=ska(x.data, weights.data.unflatten(1, (-1, 9)), backend="fused"))


class StockSteps:
    """The reference for FusedSteps, and the way to give torch.compile the same convolutions."""

    filters_pending = False
    remember = staticmethod(moments.stock_remember)

    def load(self, photo: Tensor, grain: Tensor, centre: float, layout: Layout) -> Map:
        planes = to_planes(photo, grain.dtype, torch.channels_last)
        return pack(add_grain(planes - centre, grain.permute(2, 0, 1)[:3]), layout)

    def convolve(self, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        return F.conv2d(x, weight, stride=stride)

    def gather(self, x: Map, groups: int) -> Tensor:
        return moments.stock_gather(unpack(x), groups)

    def merge(self, partials: Tensor, groups: int) -> Tensor:
        return moments.stock_merge(partials, groups)

    def blend(self, planes: Tensor, scopes: Tensor) -> Tensor:
        return moments.stock_blend(planes, scopes)

    def normalise(
        self, x: Map, by: Tensor, weight: Tensor, bias: Tensor, eps: float, activation: str,
        skip: Map | None, layout: Layout,
    ) -> Map:  # fmt: skip
        y = moments.stock_normalise(unpack(x), by, weight, bias, eps)
        y = ACTIVATIONS[activation].reference(y)
        return pack(y if skip is None else y + unpack(skip), layout)

    def filter(self, layer: Filter, padded: Tensor) -> Tensor:
        return unrolled_filter(layer, padded)

    def aggregate(self, x: Map, weights: Map) -> Map:
        return pack(Aggregate.stock(x.data, unpack(weights)), x.layout)

    def store(self, x: Map, bias: Tensor, height: int, width: int) -> Tensor:
        return to_pixels(unpack(x)[:, :, :height, :width] + bias[:, None, None])


class InstanceNormSteps(StockSteps):
    """For photos on a network with no other norm: torch.compile does better with PyTorch's own."""

    def gather(self, x: Map, groups: int) -> Tensor:
        return x.data.new_empty(0)

    def normalise(
        self, x: Map, by: Tensor, weight: Tensor, bias: Tensor, eps: float, activation: str,
        skip: Map | None, layout: Layout,
    ) -> Map:  # fmt: skip
        y = stock_instance_norm(unpack(x), weight, bias, eps, activation)
        return pack(y if skip is None else y + unpack(skip), layout)
