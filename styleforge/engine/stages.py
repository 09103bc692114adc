"""Each network as a list of stages: a convolution, a norm, and what comes with them."""

from typing import NamedTuple

import torch
from torch import Tensor

from styleforge.networks import Network, Norm, steady
from styleforge.networks.classic import Classic
from styleforge.networks.layers import Conv, Filter

CENTRE = steady.CENTRE
"""Taken off the pixels. For classic it only spares float16 an offset that the norm removes."""


class Stage(NamedTuple):
    conv: Conv
    norm: Norm
    activation: str = "identity"
    filter: Filter | None = None
    """Follows the norm."""
    opens_block: bool = False
    closes_block: bool = False
    """Adds the block's input, which is that of the stage that opened it."""
    weigh: Conv | None = None
    """Turns this stage's input into weights. `conv` then reads the block's input, through SKA."""
    gain: float = 1.0
    """On the convolution's input."""


def stages_of(network: Network) -> list[Stage]:
    """All but the last convolution, which has no norm."""
    return _classic(network) if isinstance(network, Classic) else _steady(network)


def reach_of(network: Network) -> int:
    """No pixel of the result depends on one farther away than this, but through the moments."""
    reach, scale = network.last.conv2d.kernel_size[0] // 2, 1
    for stage in stages_of(network):
        conv = stage.conv.conv2d
        reach += scale * (conv.kernel_size[0] // 2 + (stage.weigh is not None))
        scale = scale * conv.stride[0] // stage.conv.up
        if stage.filter:
            reach += scale * stage.filter.border
            scale = scale * stage.filter.down // stage.filter.up
    return reach


def grain_of(network: Network) -> Tensor:
    return network.grain if isinstance(network, Classic) else torch.zeros(3, 1, 1)


def _classic(network: Classic) -> list[Stage]:
    stages = [
        Stage(network.conv1, network.in1, "relu"),
        Stage(network.conv2, network.in2, "relu"),
        Stage(network.conv3, network.in3, "relu"),
    ]
    for block in network.blocks:
        stages.append(Stage(block.conv1, block.in1, "relu", opens_block=True))
        stages.append(Stage(block.conv2, block.in2, closes_block=True))
    stages.append(Stage(network.deconv1, network.in4, "relu"))
    stages.append(Stage(network.deconv2, network.in5, "relu"))
    return stages


def _steady(network: steady.Steady) -> list[Stage]:
    stages = [
        Stage(network.conv1, network.norm1, filter=network.down1, gain=1 / steady.SPREAD),
        Stage(network.conv2, network.norm2, filter=network.down2),
        Stage(network.conv3, network.norm3),
    ]
    for block in network.blocks:
        if isinstance(block, steady.Residual):
            stages.append(Stage(block.conv1, block.norm1, filter=block.filter, opens_block=True))
            stages.append(Stage(block.conv2, block.norm2, closes_block=True))
        else:
            assert isinstance(block, steady.Brush)
            stages.append(Stage(block.conv1, block.norm1, "silu", opens_block=True))
            stages.append(Stage(block.conv2, block.norm2, closes_block=True, weigh=block.weigh))
    stages.append(Stage(network.conv4, network.norm4, filter=network.up1))
    stages.append(Stage(network.conv5, network.norm5, filter=network.up2))
    stages.append(Stage(network.conv6, network.norm6, "silu"))
    return stages
