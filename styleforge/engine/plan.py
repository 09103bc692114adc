"""A network as a list of convolutions, each followed by one step that prepares the next's input.

The plan says what to compute and in which layouts. A `Steps` object says how.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from styleforge.engine.reindex import Reindexed, reindex
from styleforge.engine.steps import Steps
from styleforge.networks.classic import Classic, Conv
from styleforge.ops.layout import Layout, Map

CENTRE = 128.0
"""Taken off the pixels, so that float16 spends no digits on an offset that the norm removes."""


class Stage(NamedTuple):
    conv: Reindexed
    norm: str
    """The norm's name in the network."""
    channels: slice
    """Its place in a packed style."""
    eps: float
    activation: str
    opens_block: bool
    closes_block: bool
    """Adds the input of the stage that opened the block."""


class Plan:
    """The convolutions of a network, which serve every style that was learned on them."""

    def __init__(
        self, network: Classic, steps: Steps, dtype: torch.dtype, device: torch.device
    ) -> None:
        self._steps = steps
        self.stages: list[Stage] = []
        names = {module: name for name, module in network.named_modules()}

        def add(
            conv: Conv, norm: nn.InstanceNorm2d, opens: bool = False, closes: bool = False
        ) -> None:
            start = self.stages[-1].channels.stop if self.stages else 0
            channels = slice(start, start + norm.num_features)
            activation = "identity" if closes else "relu"
            fast = reindex(conv, dtype, device)
            self.stages.append(
                Stage(fast, names[norm], channels, norm.eps, activation, opens, closes)
            )

        add(network.conv1, network.in1)
        add(network.conv2, network.in2)
        add(network.conv3, network.in3)
        for block in network.blocks:
            add(block.conv1, block.in1, opens=True)
            add(block.conv2, block.in2, closes=True)
        add(network.deconv1, network.in4)
        add(network.deconv2, network.in5)
        self.last = reindex(network.deconv3, dtype, device)
        self._bias = network.get_parameter("deconv3.conv2d.bias").to(device, torch.float32)
        self._grain = network.grain.to(device, dtype).contiguous()

    def handovers(self) -> list[tuple[Stage, Layout]]:
        """Each stage, with the layout in which the next convolution wants its result."""
        following = [*(stage.conv for stage in self.stages[1:]), self.last]
        return [(stage, conv.reads) for stage, conv in zip(self.stages, following, strict=True)]

    def pack_style(self, parameters: Mapping[str, Tensor]) -> Tensor:
        """Every norm's weight and bias as one (2, channels) tensor: a new style is one copy."""
        rows = [
            torch.cat([parameters[f"{stage.norm}.{kind}"] for stage in self.stages])
            for kind in ("weight", "bias")
        ]
        return torch.stack(rows).to(self._grain.device, torch.float32)

    def __call__(self, pixels: Tensor, style: Tensor) -> Tensor:
        """uint8 (N, H, W, 3) to the same, painted in a packed style."""
        steps = self._steps
        x = steps.load(pixels, self._grain, CENTRE, self.stages[0].conv.reads)
        skip = None
        for stage, layout in self.handovers():
            if stage.opens_block:
                skip = x
            elif not stage.closes_block:
                skip = None
            x = self._convolve(x, stage.conv)
            weight, bias = style[:, stage.channels]
            added = skip if stage.closes_block else None
            x = steps.norm(x, weight, bias, stage.eps, stage.activation, added, layout)
        x = self._convolve(x, self.last)
        return steps.store(x, self._bias, pixels.shape[1], pixels.shape[2])

    def _convolve(self, x: Map, conv: Reindexed) -> Map:
        data = self._steps.convolve(x.data, conv.weight, conv.stride)
        return Map(data, conv.output_side(x.height), conv.output_side(x.width), conv.writes)
