"""The four steps that a plan is made of: on the fused kernels, and in stock PyTorch."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.stock import to_pixels, to_planes
from styleforge.networks.classic import add_grain
from styleforge.ops import map_norm, pixels
from styleforge.ops.instance_norm import reference as stock_instance_norm
from styleforge.ops.layout import Layout, Map, pack, unpack


class Steps(Protocol):
    def load(self, photo: Tensor, grain: Tensor, centre: float, layout: Layout, /) -> Map: ...

    def convolve(self, x: Tensor, weight: Tensor, stride: int, /) -> Tensor: ...

    def norm(
        self, x: Map, weight: Tensor, bias: Tensor, eps: float, activation: str,
        skip: Map | None, layout: Layout, /,
    ) -> Map: ...  # fmt: skip

    def store(self, x: Map, bias: Tensor, height: int, width: int, /) -> Tensor: ...


class FusedSteps:
    """float16 on an NVIDIA GPU: cuDNN for the convolutions, our kernels for all the rest."""

    load = staticmethod(pixels.load_pixels)
    store = staticmethod(pixels.store_pixels)

    def convolve(self, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        # Not F.conv2d: under torch.backends.cudnn.benchmark it would tune for every new size.
        with torch.autocast("cuda", enabled=False):
            y = torch.cudnn_convolution(
                x, weight, padding=(0, 0), stride=(stride, stride), dilation=(1, 1), groups=1,
                benchmark=False, deterministic=False, allow_tf32=False,
            )  # fmt: skip
        return y.contiguous(memory_format=torch.channels_last)

    def norm(
        self, x: Map, weight: Tensor, bias: Tensor, eps: float, activation: str,
        skip: Map | None, layout: Layout,
    ) -> Map:  # fmt: skip
        moments = map_norm.moments(x)
        return map_norm.normalise(x, moments, weight, bias, eps, activation, skip, layout)


class StockSteps:
    """The reference for FusedSteps, and the way to give torch.compile the same convolutions."""

    def load(self, photo: Tensor, grain: Tensor, centre: float, layout: Layout) -> Map:
        planes = to_planes(photo, grain.dtype, torch.channels_last)
        return pack(add_grain(planes - centre, grain), layout)

    def convolve(self, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        return F.conv2d(x, weight, stride=stride)

    def norm(
        self, x: Map, weight: Tensor, bias: Tensor, eps: float, activation: str,
        skip: Map | None, layout: Layout,
    ) -> Map:  # fmt: skip
        y = stock_instance_norm(unpack(x), weight, bias, eps, activation)
        return pack(y if skip is None else y + unpack(skip), layout)

    def store(self, x: Map, bias: Tensor, height: int, width: int) -> Tensor:
        return to_pixels(unpack(x)[:, :, :height, :width] + bias[:, None, None])
