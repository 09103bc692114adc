"""A network as convolutions, each followed by the steps that prepare the next one's input.

The plan says what to compute and in which layouts. A `Steps` object says how.
"""

import copy
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.engine.reindex import Reindexed, reindex
from styleforge.engine.stages import CENTRE, Stage, grain_of, stages_of
from styleforge.engine.statistics import Statistics, statistics_of
from styleforge.engine.steps import Steps
from styleforge.networks import Network
from styleforge.networks.layers import Filter
from styleforge.ops.layout import Layout, Map


class Ready(NamedTuple):
    """A stage with its tensors on the device."""

    stage: Stage
    weigh: Reindexed | None
    conv: Reindexed
    statistics: Statistics
    layout: Layout
    """In which the norm writes: as the filter, or else the next convolution, wants to read."""
    filter: Filter | None


class Plan:
    """The convolutions of a network, which serve every style that was learned on them."""

    def __init__(
        self, network: Network, steps: Steps, dtype: torch.dtype, device: torch.device
    ) -> None:
        self._steps = steps
        stages, self._statistics = stages_of(network), statistics_of(network, device)
        convs = [reindex(stage.conv, dtype, device, stage.gain) for stage in stages]
        self.last = reindex(network.last, dtype, device)
        self.stages = [
            Ready(
                stage,
                reindex(stage.weigh, dtype, device) if stage.weigh else None,
                conv,
                self._statistics[stage.norm],
                Layout(1, stage.filter.border) if stage.filter else following.reads,
                copy.deepcopy(stage.filter).to(device) if stage.filter else None,
            )
            for stage, conv, following in zip(stages, convs, [*convs[1:], self.last], strict=True)
        ]
        self._bias = network.last.get_parameter("conv2d.bias").to(device, torch.float32)
        self._grain = grain_of(network).to(device, dtype).contiguous()

    def pack_style(self, parameters: Mapping[str, Tensor]) -> Tensor:
        """Every norm's weight and bias as one (2, channels) tensor: a new style is one copy."""
        rows = [
            torch.cat([parameters[f"{each.name}.{kind}"] for each in self._statistics.values()])
            for kind in ("weight", "bias")
        ]
        return torch.stack(rows).to(self._grain.device, torch.float32)

    def __call__(
        self, pixels: Tensor, style: Tensor, share: Tensor | None = None,
        memory: Tensor | None = None,
    ) -> Tensor:  # fmt: skip
        """uint8 (N, H, W, 3) to the same, painted in a packed style.

        A frame of video has a `share` in the `memory`, which is updated and then used by the norms.
        """
        steps = self._steps
        x = steps.load(pixels, self._grain, CENTRE, self.stages[0].conv.reads)
        skip = None
        for stage, weigh, conv, statistics, layout, filter in self.stages:
            if stage.opens_block:
                skip = x
            elif not stage.closes_block:
                skip = None
            if weigh and skip:
                x = steps.aggregate(skip, self._convolve(x, weigh))
            x = self._convolve(x, conv)
            moments = steps.gather(x, statistics.groups)
            if statistics.scopes is not None:
                moments = steps.blend(moments, statistics.scopes)
            if share is not None and memory is not None:
                moments = steps.remember(moments, share, memory[:, statistics.place])
            weight, bias = style[:, statistics.channels]
            added = skip if stage.closes_block else None
            x = steps.normalise(
                x, moments, weight, bias, statistics.eps, stage.activation, added, layout
            )
            if filter:
                size = filter.output_side(x.height), filter.output_side(x.width)
                x = Map(steps.filter(filter, x.data), size[0], size[1], Layout(1, 1))
        x = self._convolve(x, self.last)
        return steps.store(x, self._bias, pixels.shape[1], pixels.shape[2])

    def _convolve(self, x: Map, conv: Reindexed) -> Map:
        data = self._steps.convolve(x.data, conv.weight, conv.stride)
        return Map(data, conv.output_side(x.height), conv.output_side(x.width), conv.writes)
