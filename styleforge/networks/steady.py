"""A style network whose strokes move with the picture, for video.

Strided convolutions and nearest-neighbour upsampling alias, which ties strokes to the pixel grid.
Here the size changes only through low-pass filters, and no grain is added.
"""

from torch import Tensor, nn
from torch.nn import functional as F

from styleforge.networks.layers import Aggregate, Conv, Filter
from styleforge.nn import SwitchNormAbs2d

CENTRE, SPREAD = 128.0, 64.0
"""Pixels are brought to about ±1, which keeps the running statistics within float16."""
GROUP = 4
MOMENTUM = 0.99
FLAT = 1e-2
"""InstanceNorm's eps. With a smaller one it would blow a blank frame's rounding up to a pattern."""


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


class Brush(nn.Module):
    """A residual block that works out a 3×3 filter for every pixel, and applies it by SKA."""

    def __init__(self, channels: int, hidden: int = 64, filters: int = 16) -> None:
        super().__init__()
        self.conv1, self.norm1 = _conv(channels, hidden), _norm(hidden)
        self.weigh, self.aggregate = _conv(hidden, filters * 9, 1), Aggregate()
        self.conv2, self.norm2 = _conv(channels, channels, 1), _norm(channels)

    def forward(self, x: Tensor) -> Tensor:
        weights = self.weigh(F.silu(self.norm1(self.conv1(x))))
        return x + self.norm2(self.conv2(self.aggregate(x, weights)))


class Steady(nn.Module):
    """RGB 0–255 (N, 3, H, W) to the same, painted."""

    MIN_SIDE = 25
    """The residual blocks reflect six pixels at a quarter of the size."""

    def __init__(self) -> None:
        super().__init__()
        # No style has touched the first norm's input, so its running statistics hold for them all.
        self.conv1 = _conv(3, 32, 5)
        self.norm1 = SwitchNormAbs2d(32, momentum=MOMENTUM, backend="torch")
        self.down1 = Filter(up=1, down=2)
        self.conv2, self.norm2 = _conv(32, 64, pads=False), nn.InstanceNorm2d(64, FLAT, affine=True)
        self.down2 = Filter(up=1, down=2)
        self.conv3, self.norm3 = _conv(64, 128, pads=False), _norm(128)
        self.blocks = nn.Sequential(Residual(128), Brush(128), *(Residual(128) for _ in range(3)))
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
        return self.last(x)[:, :, :height, :width]  # the sides were rounded up to fours
