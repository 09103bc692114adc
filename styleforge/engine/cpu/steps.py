"""The plan's steps on the CPU's kernels. Those on moments are tiny, and stay in stock PyTorch."""

import torch
from torch import Tensor

from styleforge.engine.cpu import maps
from styleforge.engine.ir.layout import FeatureMap, Layout
from styleforge.engine.ir.sources import DeferredNorm
from styleforge.engine.reference.steps import ReferenceSteps
from styleforge.networks.layers import Filter
from styleforge.ops._common import cpu
from styleforge.ops._filtered_lrelu.cpu import launch_filters
from styleforge.ops._norm.cpu import partial_moments
from styleforge.ops._ska import cpu as ska


class CpuSteps(ReferenceSteps):
    def convolve(self, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            y = super().convolve(x, weight, stride)
        return y.contiguous(memory_format=torch.channels_last)

    def reduce_moments(self, x: FeatureMap, groups: int) -> Tensor:
        return self.merge_moments(partial_moments(x.inside), groups)

    def normalise(self, source: DeferredNorm, layout: Layout) -> FeatureMap:
        x = source.x
        y = maps.empty(x.samples, x.channels, x.height, x.width, layout.pad)
        cpu.write(maps.norm_source(source), y.data)
        return y

    def filter(self, layer: Filter, source: DeferredNorm) -> Tensor:
        x, options = source.x, layer.options
        assert source.activation == "identity" and source.skip is None
        height, width = map(layer.output_side, (x.height, x.width))
        y = maps.empty(x.samples, x.channels, height, width, pad=1).data
        activation = cpu.ActivationStruct("leaky_relu", options.gain, options.slope, options.clamp)
        read = maps.norm_source(source, activation)
        launch_filters(read, layer.border, *layer.filters, options, y)
        return y

    def aggregate(self, x: FeatureMap, weights: FeatureMap) -> FeatureMap:
        bordered = maps.empty(x.samples, x.channels, x.height, x.width, pad=1)
        cpu.write(maps.plain_source(x.inside), bordered.data)
        w = weights.data.unflatten(1, (-1, 9))
        return bordered._replace(data=ska.launch_forward(bordered.data, w))
