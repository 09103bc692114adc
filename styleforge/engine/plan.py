"""A network as convolutions, with the norm between each two, to be run one stage at a time.

The plan says what to compute and in which layouts. A `Steps` object says how, and `Tiles`, if
there are any, take over the convolutions that they fit, norms and all.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.engine.reindex import Reindexed, reindex
from styleforge.engine.stages import CENTRE, Stage, grain_of, reach_of, stages_of
from styleforge.engine.statistics import Statistics, statistics_of
from styleforge.engine.steps import Steps, Tiles
from styleforge.networks import Network
from styleforge.networks.layers import Conv, Filter
from styleforge.ops.conv_shapes import Shape
from styleforge.ops.conv_weights import Tiled
from styleforge.ops.layout import BORDERED, Layout, Map
from styleforge.ops.sources import Chunks, Pending, Photo, Source, as_grain, as_map


class Ready(NamedTuple):
    """A stage with its tensors on the device."""

    stage: Stage
    weigh: Reindexed | None
    conv: Reindexed | Tiled
    statistics: Statistics
    filter: Filter | None


@dataclass
class Work:
    """Pictures on their way through a plan. Each step lets go of what it has used up."""

    x: Source
    done: int = 0
    """The stages whose convolution has run."""
    skip: Map | Chunks | None = None
    partials: Tensor | None = None
    """Moments of x, if its convolution gathered them."""

    @property
    def map(self) -> Map:
        assert isinstance(self.x, Map)
        return self.x


class Plan:
    """The convolutions of a network, which serve every style that was learned on them."""

    def __init__(
        self, network: Network, steps: Steps, dtype: torch.dtype, device: torch.device,
        tiles: Tiles | None = None,
    ) -> None:  # fmt: skip
        def ready(conv: Conv, gain: float = 1) -> Reindexed | Tiled:
            outputs, inputs, size, _ = conv.conv2d.weight.shape
            shape = Shape(inputs, outputs, size, conv.conv2d.stride[0], conv.up)
            tiled = (
                tiles.prepare(shape, gain * conv.conv2d.weight, dtype, device) if tiles else None
            )
            return tiled or reindex(conv, dtype, device, gain)

        self.steps, self._tiles, self.reach = steps, tiles, reach_of(network)
        self._statistics = statistics_of(network, device)
        self.stages = [
            Ready(
                stage,
                reindex(stage.weigh, dtype, device) if stage.weigh else None,
                ready(stage.conv, stage.gain),
                self._statistics[stage.norm],
                copy.deepcopy(stage.filter).to(device) if stage.filter else None,
            )
            for stage in stages_of(network)
        ]
        self._last = ready(network.last)
        self._bias = network.last.get_parameter("conv2d.bias").to(device, torch.float32)
        self._grain = as_grain(grain_of(network)).to(device, dtype)

    def pack_style(self, parameters: Mapping[str, Tensor]) -> Tensor:
        """Every norm's weight and bias as one (2, channels) tensor: a new style is one copy."""
        rows = [
            torch.cat([parameters[f"{s.name}.{kind}"].float() for s in self._statistics.values()])
            for kind in ("weight", "bias")
        ]
        return torch.stack(rows).to(self._grain.device)

    def __call__(
        self, pixels: Tensor, style: Tensor, share: Tensor | None = None,
        memory: Tensor | None = None,
    ) -> Tensor:  # fmt: skip
        """uint8 (N, H, W, 3) to the same, painted in a packed style.

        A frame of video has a `share` in the `memory`, which is updated and then used by the norms.
        """
        work = self.begin(pixels)
        for ready in self.stages:
            self.convolve(work)
            self.normalise(work, self.settle(ready, self.gather(work), share, memory), style)
        return self.finish(work, pixels.shape[1], pixels.shape[2])

    def begin(self, pixels: Tensor, top: int = 0) -> Work:
        """`pixels` are the rows of a picture from `top` on."""
        return Work(Photo(pixels, self._grain.roll(-top, 0) if top else self._grain, CENTRE))

    def convolve(self, work: Work) -> None:
        stage, weigh, conv, *_ = self.stages[work.done]
        if weigh:
            assert work.skip is not None
            self._write_out(work, weigh.reads)
            work.x = self.steps.aggregate(as_map(work.skip), self._convolve(work.map, weigh))
        if isinstance(conv, Tiled):
            assert self._tiles
            backwards = work.done % 2 == 1
            work.x, work.partials, kept = self._tiles.to_map(
                work.x, conv, stage.opens_block, backwards
            )
            work.skip = kept if stage.opens_block else work.skip
        else:
            self._write_out(work, conv.reads)
            work.skip = work.map if stage.opens_block else work.skip
            work.x, work.partials = self._convolve(work.map, conv), None
        work.done += 1

    def gather(self, work: Work) -> Tensor:
        groups = self.stages[work.done - 1].statistics.groups
        if work.partials is None:
            return self.steps.gather(work.map, groups)
        return self.steps.merge(work.partials, groups)

    def settle(
        self, ready: Ready, moments: Tensor, share: Tensor | None, memory: Tensor | None
    ) -> Tensor:
        """From the moments of a stage's whole map to those that its norm goes by."""
        if ready.statistics.scopes is not None:
            moments = self.steps.blend(moments, ready.statistics.scopes)
        if share is not None and memory is not None:
            moments = self.steps.remember(moments, share, memory[:, ready.statistics.place])
        return moments

    def normalise(self, work: Work, moments: Tensor, style: Tensor) -> None:
        """Unless a filter follows, this leaves the work to whatever reads the map next."""
        stage, _, _, statistics, filter = self.stages[work.done - 1]
        weight, bias = style[:, statistics.channels]
        height, width = work.map.height, work.map.width
        skip = work.skip if stage.closes_block else None
        work.x = Pending(work.map, moments, weight, bias, statistics.eps, stage.activation, skip)
        work.skip = None if stage.closes_block else work.skip
        if filter:
            if self.steps.filters_pending:
                filtered = self.steps.filter(filter, work.x)
            else:
                self._write_out(work, Layout(1, filter.border))
                filtered = self.steps.filter(filter, work.map.data)
            work.x = Map(filtered, filter.output_side(height), filter.output_side(width), BORDERED)

    def finish(self, work: Work, height: int, width: int) -> Tensor:
        """The last convolution, to the top left height × width pixels."""
        if isinstance(self._last, Tiled):
            assert self._tiles
            assert isinstance(work.x, Pending)
            backwards = work.done % 2 == 1
            return self._tiles.to_pixels(work.x, self._last, self._bias, height, width, backwards)
        self._write_out(work, self._last.reads)
        return self.steps.store(self._convolve(work.map, self._last), self._bias, height, width)

    def _write_out(self, work: Work, layout: Layout) -> None:
        if isinstance(work.x, Photo):
            work.x = self.steps.load(*work.x, layout)
        elif isinstance(work.x, Pending):
            skip = None if work.x.skip is None else as_map(work.x.skip)
            work.x = self.steps.normalise(*work.x[:-1], skip, layout)

    def _convolve(self, x: Map, conv: Reindexed) -> Map:
        data = self.steps.convolve(x.data, conv.weight, conv.stride)
        return Map(data, conv.output_side(x.height), conv.output_side(x.width), conv.writes)
