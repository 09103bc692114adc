"""A plan's steps on the CPU's kernels. `ops.cpu.conv` has all convolutions but the 1×1."""

import math

import torch
from torch import Tensor

from styleforge.engine.steps import StockSteps
from styleforge.networks.layers import SLOPE, Filter
from styleforge.ops.cpu import filters, maps, passes
from styleforge.ops.cpu.ska import ska
from styleforge.ops.filtered_lrelu import GAIN
from styleforge.ops.layout import Layout, Map
from styleforge.ops.sources import Pending


class CpuSteps(StockSteps):
    filters_pending = True

    def convolve(self, x: Tensor, weight: Tensor, stride: int) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            y = super().convolve(x, weight, stride)
        return y.contiguous(memory_format=torch.channels_last)

    def gather(self, x: Map, groups: int) -> Tensor:
        return self.merge(passes.gather(x.inside), groups)

    def normalise(
        self, x: Map, by: Tensor, weight: Tensor, bias: Tensor, eps: float, activation: str,
        skip: Map | None, layout: Layout,
    ) -> Map:  # fmt: skip
        y = maps.blank(x.samples, x.channels, x.height, x.width, layout.pad)
        passes.write(maps.source(Pending(x, by, weight, bias, eps, activation, skip)), y.data)
        return y

    def filter(self, layer: Filter, x: Tensor | Pending) -> Tensor:
        assert isinstance(x, Pending)
        height, width = map(layer.output_side, (x.x.height, x.x.width))
        y = maps.blank(x.x.samples, x.x.channels, height, width, pad=1).data
        fu, fd = (layer.taps if factor > 1 else None for factor in (layer.up, layer.down))
        source = maps.source(x._replace(activation="leaky"), (GAIN, SLOPE, math.inf))
        filters.run(source, layer.border, fu, fd, layer.up, layer.down, layer.padding, False, y)
        return y

    def aggregate(self, x: Map, weights: Map) -> Map:
        bordered = maps.blank(x.samples, x.channels, x.height, x.width, pad=1)
        passes.write(maps.as_it_is(x.inside), bordered.data)
        return bordered._replace(data=ska(bordered.data, weights.data.unflatten(1, (-1, 9))))
