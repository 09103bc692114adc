"""Johnson's feed-forward style network, with the layer names of pytorch/examples."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from styleforge.networks.layers import Conv

Norm = Callable[[int], nn.InstanceNorm2d]

GRAIN_SIDE = 384


class Residual(nn.Module):
    def __init__(self, channels: int, norm: Norm) -> None:
        super().__init__()
        self.conv1, self.in1 = Conv(channels, channels, 3), norm(channels)
        self.conv2, self.in2 = Conv(channels, channels, 3), norm(channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.in2(self.conv2(F.relu(self.in1(self.conv1(x)))))


class Classic(nn.Module):
    """RGB 0–255 (N, 3, H, W) to the same, painted.

    `grain` is a fixed tile of faint colour noise that is added to the photo. Convolutions turn a
    flat area into a flat area, so without it a clear sky would get no brush strokes.
    """

    MIN_SIDE = 8
    """Reflection and InstanceNorm both need two pixels at a quarter of the size."""

    grain: Tensor

    def __init__(self, norm: Norm = partial(nn.InstanceNorm2d, affine=True)) -> None:  # noqa: B008
        super().__init__()
        self.register_buffer("grain", torch.zeros(3, GRAIN_SIDE, GRAIN_SIDE))
        self.conv1, self.in1 = Conv(3, 32, 9), norm(32)
        self.conv2, self.in2 = Conv(32, 64, 3, stride=2), norm(64)
        self.conv3, self.in3 = Conv(64, 128, 3, stride=2), norm(128)
        self.res1, self.res2, self.res3, self.res4, self.res5 = (
            Residual(128, norm) for _ in range(5)
        )
        self.deconv1, self.in4 = Conv(128, 64, 3, up=2), norm(64)
        self.deconv2, self.in5 = Conv(64, 32, 3, up=2), norm(32)
        self.deconv3 = Conv(32, 3, 9)

    @property
    def blocks(self) -> tuple[Residual, ...]:
        return self.res1, self.res2, self.res3, self.res4, self.res5

    @property
    def last(self) -> Conv:
        return self.deconv3

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        x = add_grain(x, self.grain)
        x = F.relu(self.in1(self.conv1(x)))
        x = F.relu(self.in2(self.conv2(x)))
        x = F.relu(self.in3(self.conv3(x)))
        for block in self.blocks:
            x = block(x)
        x = F.relu(self.in4(self.deconv1(x)))
        x = F.relu(self.in5(self.deconv2(x)))
        return self.deconv3(x)[:, :, :height, :width]  # the sides were rounded up to fours


def add_grain(x: Tensor, grain: Tensor) -> Tensor:
    height, width = x.shape[2:]
    side = grain.shape[1]
    copies = [(length + side - 1) // side for length in (height, width)]
    return x + grain.tile(copies)[:, :height, :width]
