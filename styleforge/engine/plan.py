"""Runs a network one stage at a time, on any path.

The plan decides what is computed, and in which layouts. A path's `Steps` do the computing, and its
`ConvBackend`, if it has one, takes over the convolutions that it has kernels for.
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.engine.ir.conv import TOTALS, ConvBackend, ConvShape, PackedConv
from styleforge.engine.ir.layout import BORDERED, FeatureMap, Layout
from styleforge.engine.ir.norms import NormInfo, RunningMoments, describe_norms
from styleforge.engine.ir.reindex import ReindexedConv, reindex
from styleforge.engine.ir.sources import DeferredNorm, PixelInput, Skip, Source, pack_grain
from styleforge.engine.ir.steps import Steps
from styleforge.networks.base import CENTRE, Network, Stage
from styleforge.networks.layers import Conv, Filter


class PreparedStage(NamedTuple):
    """A stage whose tensors are on the device, in the form that the path takes."""

    stage: Stage
    ska_weights: ReindexedConv | None
    conv: ReindexedConv | PackedConv
    norm: NormInfo
    filter: Filter | None


@dataclass
class Activations:
    """A batch between two steps. Each step overwrites what it has consumed, which frees it."""

    x: Source
    totals: Tensor
    """Zeros for each norm's groups, as (groups, N × TOTALS). One launch clears them all.

    A convolution that is run again adds to them again, so strips use `Steps.reduce_moments`.
    """
    done: int = 0
    """The number of stages whose convolution has run."""
    skip: Skip | None = None
    partials: Tensor | None = None
    """The partial moments of x, if its convolution's epilogue computed them."""

    @property
    def map(self) -> FeatureMap:
        assert isinstance(self.x, FeatureMap)
        return self.x


class Plan:
    """Holds a network's convolutions, and paints in any style that was learned on them."""

    def __init__(
        self,
        network: Network,
        steps: Steps,
        dtype: torch.dtype,
        device: torch.device,
        conv_backend: ConvBackend | None = None,
    ) -> None:
        def prepare(conv: Conv, gain: float = 1) -> ReindexedConv | PackedConv:
            outputs, inputs, size, _ = conv.conv2d.weight.shape
            shape = ConvShape(inputs, outputs, size, conv.conv2d.stride[0], conv.up)
            if conv_backend and (packed := conv_backend(shape, gain * conv.conv2d.weight, device)):
                return packed
            return reindex(conv, dtype, device, gain)

        self.steps, self.reach = steps, network.reach()
        self._norms = describe_norms(network, device)
        self._groups = sum(norm.groups for norm in self._norms.values())
        self.stages = [
            PreparedStage(
                stage,
                reindex(stage.ska_weights, dtype, device) if stage.ska_weights else None,
                prepare(stage.conv, stage.gain),
                self._norms[stage.norm],
                copy.deepcopy(stage.filter).to(device) if stage.filter else None,
            )
            for stage in network.spec.stages(network)
        ]
        self._last = prepare(network.last)
        self._bias = network.last.get_parameter("conv2d.bias").to(device, torch.float32)
        grain = network.get_buffer("grain") if network.spec.has_grain else torch.zeros(3, 1, 1)
        self._grain = pack_grain(grain).to(device, dtype)

    def pack_style(self, parameters: Mapping[str, Tensor]) -> Tensor:
        """Packs all norms' weights and biases as (2, channels), so that a style is one copy."""
        rows = [
            torch.cat([parameters[f"{norm.name}.{kind}"].float() for norm in self._norms.values()])
            for kind in ("weight", "bias")
        ]
        return torch.stack(rows).to(self._grain.device)

    def __call__(
        self, pixels: Tensor, style: Tensor, running: RunningMoments | None = None
    ) -> Tensor:
        """Paints uint8 (N, H, W, 3) in a packed style.

        A frame of video first updates the `running` moments, and is then normalised by them.
        """
        state = self.begin(pixels)
        for prepared in self.stages:
            self.convolve(state)
            moments = self.adjust_moments(prepared.norm, self.reduce_moments(state), running)
            self.normalise(state, moments, style)
        return self.finish(state, pixels.shape[1], pixels.shape[2])

    def begin(self, pixels: Tensor, top: int = 0) -> Activations:
        """`pixels` are the rows of a picture from `top` on, which places the grain."""
        grain = self._grain.roll(-top, 0) if top else self._grain
        totals = pixels.new_zeros((self._groups, len(pixels) * TOTALS), dtype=torch.float64)
        return Activations(PixelInput(pixels, grain, CENTRE), totals)

    def convolve(self, state: Activations) -> None:
        """Runs the next stage's convolution."""
        stage, ska_weights, conv, norm, _ = self.stages[state.done]
        if ska_weights:
            assert state.skip is not None
            self._materialise(state, ska_weights.reads)
            state.x = self.steps.aggregate(
                state.skip.as_map(), self._convolve(state.map, ska_weights)
            )
        if isinstance(conv, ReindexedConv):
            self._materialise(state, conv.reads)
            state.skip = state.map if stage.opens_block else state.skip
            state.x, state.partials = self._convolve(state.map, conv), None
        else:
            own = state.totals[norm.running_slice]
            totals = own.view(-1, norm.groups, TOTALS)
            state.x, state.partials, saved = conv.to_map(
                state.x, totals, save_input=stage.opens_block, reverse=state.done % 2 == 1
            )
            state.skip = saved if stage.opens_block else state.skip
        state.done += 1

    def reduce_moments(self, state: Activations) -> Tensor:
        """Returns the moments of the last convolution's output."""
        groups = self.stages[state.done - 1].norm.groups
        if state.partials is None:
            return self.steps.reduce_moments(state.map, groups)
        return self.steps.merge_moments(state.partials, groups)

    def adjust_moments(
        self, norm: NormInfo, moments: Tensor, running: RunningMoments | None
    ) -> Tensor:
        """Turns a whole map's moments into those by which it is normalised."""
        if norm.scopes is not None:
            moments = self.steps.blend_moments(moments, norm.scopes)
        if running is not None:
            moments = self.steps.update_running(moments, running.of(norm))
        return moments

    def normalise(self, state: Activations, moments: Tensor, style: Tensor) -> None:
        """Defers the stage's norm to the next reader of the map, and runs the stage's filter."""
        stage, _, _, norm, filter = self.stages[state.done - 1]
        weight, bias = style[:, norm.style_slice]
        height, width = state.map.height, state.map.width
        skip = state.skip if stage.closes_block else None
        state.x = DeferredNorm(state.map, moments, weight, bias, norm.eps, stage.activation, skip)
        state.skip = None if stage.closes_block else state.skip
        if filter:
            data = self.steps.filter(filter, state.x)
            state.x = FeatureMap(
                data, filter.output_side(height), filter.output_side(width), BORDERED
            )

    def finish(self, state: Activations, height: int, width: int) -> Tensor:
        """Runs the last convolution, and returns the top left height × width pixels."""
        if isinstance(self._last, ReindexedConv):
            self._materialise(state, self._last.reads)
            y = self._convolve(state.map, self._last)
            return self.steps.store_pixels(y, self._bias, height, width)
        assert isinstance(state.x, DeferredNorm)
        return self._last.to_pixels(state.x, self._bias, height, width, reverse=state.done % 2 == 1)

    def _materialise(self, state: Activations, layout: Layout) -> None:
        if isinstance(state.x, PixelInput):
            state.x = self.steps.load_pixels(state.x, layout)
        elif isinstance(state.x, DeferredNorm):
            state.x = self.steps.normalise(state.x, layout)

    def _convolve(self, x: FeatureMap, conv: ReindexedConv) -> FeatureMap:
        data = self.steps.convolve(x.data, conv.weight, conv.stride)
        return FeatureMap(data, conv.output_side(x.height), conv.output_side(x.width), conv.writes)
