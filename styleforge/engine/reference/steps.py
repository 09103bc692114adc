"""The plan's steps in stock PyTorch.

They are the reference for every path, and the way to give torch.compile the same convolutions.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.engine.ir.layout import FeatureMap, Layout, pack, unpack
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.ir.sources import DeferredNorm, PixelInput
from styleforge.engine.reference import moments
from styleforge.engine.reference.stock import to_pixels, to_planes
from styleforge.engine.reference.unrolled import unrolled_filter
from styleforge.networks.layers import Aggregate, Filter, add_grain
from styleforge.ops._common.activations import Activation
from styleforge.ops._norm.moments import merge_moments
from styleforge.ops._norm.reference import instance_norm


class ReferenceSteps:
    def load_pixels(self, source: PixelInput, layout: Layout) -> FeatureMap:
        pixels, grain, centre = source
        planes = to_planes(pixels, grain.dtype, torch.channels_last)
        return pack(add_grain(planes - centre, grain.permute(2, 0, 1)[:3]), layout)

    def convolve(self, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        return F.conv2d(x, weight, stride=stride)

    def reduce_moments(self, x: FeatureMap, groups: int) -> Tensor:
        return moments.reduce(unpack(x), groups)

    def merge_moments(self, partials: Tensor, groups: int) -> Tensor:
        return merge_moments(partials, groups)

    def blend_moments(self, planes: Tensor, scopes: Tensor) -> Tensor:
        return moments.blend(planes, scopes)

    def update_running(self, frame: Tensor, running: RunningMoments) -> Tensor:
        return moments.update_running(frame, running)

    def normalise(self, source: DeferredNorm, layout: Layout) -> FeatureMap:
        y = self._activated(source)
        return pack(y if source.skip is None else y + unpack(source.skip.as_map()), layout)

    def filter(self, layer: Filter, source: DeferredNorm) -> Tensor:
        return unrolled_filter(layer, self.normalise(source, Layout(1, layer.border)).data)

    def aggregate(self, x: FeatureMap, weights: FeatureMap) -> FeatureMap:
        return pack(Aggregate.stock(x.data, unpack(weights)), x.layout)

    def store_pixels(self, x: FeatureMap, bias: Tensor, height: int, width: int) -> Tensor:
        return to_pixels(unpack(x)[:, :, :height, :width] + bias[:, None, None])

    def _activated(self, norm: DeferredNorm) -> Tensor:
        y = moments.normalise(unpack(norm.x), norm.moments, norm.weight, norm.bias, norm.eps)
        return Activation(norm.activation).reference(y)


class InstanceNormSteps(ReferenceSteps):
    """Uses PyTorch's own InstanceNorm, which torch.compile makes faster than separate moments.

    It serves only photos in one piece, on a network that has no other norm.
    """

    def reduce_moments(self, x: FeatureMap, groups: int) -> Tensor:
        return x.data.new_empty(0)

    def _activated(self, norm: DeferredNorm) -> Tensor:
        activation = Activation(norm.activation)
        return instance_norm(unpack(norm.x), norm.weight, norm.bias, norm.eps, activation)
