"""A style network whose strokes move with the picture, for video.

Strided convolutions and nearest-neighbour upsampling alias, which ties strokes to the pixel grid.
Here the size changes only through low-pass filters, and no grain is added.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from styleforge.networks.base import CENTRE, BytesPerPixel, Network, NetworkSpec, Stage
from styleforge.networks.layers import Aggregate, Conv, Filter
from styleforge.nn import SwitchNormAbs2d

SPREAD = 64.0
"""Pixels are brought to about ±1, which keeps the running statistics within float16."""
GROUP = 4
MOMENTUM = 0.99
INSTANCE_EPS = 1e-2
"""With a smaller eps, InstanceNorm would magnify a blank frame's rounding errors to a pattern."""


def _conv(inputs: int, outputs: int, size: int = 3, pads: bool = True) -> Conv:
    return Conv(inputs, outputs, size, bias=False, pads=pads)


def _norm(channels: int) -> nn.GroupNorm:
    return nn.GroupNorm(channels // GROUP, channels)


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1, self.norm1 = _conv(channels, channels), _norm(channels)
        self.filter = Filter(up=2, down=2)
        self.conv2, self.norm2 = _conv(channels, channels, pads=False), _norm(channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.norm2(self.conv2(self.filter(self.norm1(self.conv1(x)))))

    def stages(self) -> list[Stage]:
        return [
            Stage(self.conv1, self.norm1, filter=self.filter, opens_block=True),
            Stage(self.conv2, self.norm2, closes_block=True),
        ]


class SkaBlock(nn.Module):
    """A residual block that predicts a 3×3 filter for every pixel, and applies it by SKA."""

    def __init__(self, channels: int, hidden: int = 64, filters: int = 16) -> None:
        super().__init__()
        self.conv1, self.norm1 = _conv(channels, hidden), _norm(hidden)
        self.weigh, self.aggregate = _conv(hidden, filters * 9, 1), Aggregate()
        self.conv2, self.norm2 = _conv(channels, channels, 1), _norm(channels)

    def forward(self, x: Tensor) -> Tensor:
        weights = self.weigh(F.silu(self.norm1(self.conv1(x))))
        return x + self.norm2(self.conv2(self.aggregate(x, weights)))

    def stages(self) -> list[Stage]:
        return [
            Stage(self.conv1, self.norm1, "silu", opens_block=True),
            Stage(self.conv2, self.norm2, closes_block=True, ska_weights=self.weigh),
        ]


class Steady(Network):
    """The default network for video."""

    def __init__(self) -> None:
        super().__init__()
        # No style has touched the first norm's input, so its running statistics hold for them all.
        self.conv1 = _conv(3, 32, 5)
        self.norm1 = SwitchNormAbs2d(32, momentum=MOMENTUM, backend="torch")
        self.down1 = Filter(up=1, down=2)
        self.conv2 = _conv(32, 64, pads=False)
        self.norm2 = nn.InstanceNorm2d(64, INSTANCE_EPS, affine=True)
        self.down2 = Filter(up=1, down=2)
        self.conv3, self.norm3 = _conv(64, 128, pads=False), _norm(128)
        self.blocks = nn.Sequential(
            Residual(128), SkaBlock(128), *(Residual(128) for _ in range(3))
        )
        self.conv4, self.norm4, self.up1 = _conv(128, 64), _norm(64), Filter(up=2, down=1)
        self.conv5, self.norm5 = _conv(64, 32, pads=False), _norm(32)
        self.up2 = Filter(up=2, down=1)
        self.conv6, self.norm6 = _conv(32, 32, pads=False), _norm(32)
        self.last = Conv(32, 3, 5)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        x = self.down1(self.norm1(self.conv1((x - CENTRE) / SPREAD)))
        x = self.down2(self.norm2(self.conv2(x)))
        x = self.blocks(self.norm3(self.conv3(x)))
        x = self.up1(self.norm4(self.conv4(x)))
        x = self.up2(self.norm5(self.conv5(x)))
        x = F.silu(self.norm6(self.conv6(x)))
        return self.last(x)[:, :, :height, :width]  # The sides were rounded up to fours.

    def stages(self) -> list[Stage]:
        return [
            Stage(self.conv1, self.norm1, filter=self.down1, gain=1 / SPREAD),
            Stage(self.conv2, self.norm2, filter=self.down2),
            Stage(self.conv3, self.norm3),
            *(stage for block in self.blocks for stage in block.stages()),  # type: ignore[operator]
            Stage(self.conv4, self.norm4, filter=self.up1),
            Stage(self.conv5, self.norm5, filter=self.up2),
            Stage(self.conv6, self.norm6, "silu"),
        ]

    spec = NetworkSpec(
        label="Steady",
        stages=stages,
        min_side=25,  # The residual blocks reflect six pixels at a quarter of the size.
        border=33,
        bytes_per_pixel=BytesPerPixel(
            stock_cpu=650, stock_gpu=520, fused_cpu=265, fused_cpu_strips=100, fused_gpu=170
        ),
        for_video=True,
        cpu_memory_format=torch.channels_last,  # The filters' depthwise convolutions need it.
        learning_step_seconds=0.14,
    )
