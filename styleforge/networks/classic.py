"""Johnson's feed-forward style network, with the layer names of pytorch/examples."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from styleforge.networks.base import BytesPerPixel, Network, NetworkSpec, Stage
from styleforge.networks.layers import Conv, add_grain

GRAIN_SIDE = 384


def _norm(channels: int) -> nn.InstanceNorm2d:
    return nn.InstanceNorm2d(channels, affine=True)


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1, self.in1 = Conv(channels, channels, 3), _norm(channels)
        self.conv2, self.in2 = Conv(channels, channels, 3), _norm(channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.in2(self.conv2(F.relu(self.in1(self.conv1(x)))))

    def stages(self) -> list[Stage]:
        return [
            Stage(self.conv1, self.in1, "relu", opens_block=True),
            Stage(self.conv2, self.in2, closes_block=True),
        ]


class Classic(Network):
    """The default network for photos.

    `grain` is a fixed tile of faint colour noise that is added to the photo. Convolutions turn a
    flat area into a flat area, so without it a clear sky would get no brush strokes.
    """

    grain: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("grain", torch.zeros(3, GRAIN_SIDE, GRAIN_SIDE))
        self.conv1, self.in1 = Conv(3, 32, 9), _norm(32)
        self.conv2, self.in2 = Conv(32, 64, 3, stride=2), _norm(64)
        self.conv3, self.in3 = Conv(64, 128, 3, stride=2), _norm(128)
        self.res1, self.res2, self.res3, self.res4, self.res5 = (Residual(128) for _ in range(5))
        self.deconv1, self.in4 = Conv(128, 64, 3, up=2), _norm(64)
        self.deconv2, self.in5 = Conv(64, 32, 3, up=2), _norm(32)
        self.deconv3 = Conv(32, 3, 9)

    @property
    def blocks(self) -> tuple[Residual, ...]:
        return self.res1, self.res2, self.res3, self.res4, self.res5

    @property
    def last(self) -> Conv:  # type: ignore[override]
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
        return self.deconv3(x)[:, :, :height, :width]  # The sides were rounded up to fours.

    def stages(self) -> list[Stage]:
        return [
            Stage(self.conv1, self.in1, "relu"),
            Stage(self.conv2, self.in2, "relu"),
            Stage(self.conv3, self.in3, "relu"),
            *(stage for block in self.blocks for stage in block.stages()),
            Stage(self.deconv1, self.in4, "relu"),
            Stage(self.deconv2, self.in5, "relu"),
        ]

    spec = NetworkSpec(
        label="Classic",
        stages=stages,
        min_side=8,  # Reflection and InstanceNorm both need two pixels at a quarter of the size.
        border=6,
        bytes_per_pixel=BytesPerPixel(
            stock_cpu=950, stock_gpu=640, fused_cpu=200, fused_cpu_strips=40, fused_gpu=170
        ),
        has_grain=True,
        learning_step_seconds=0.08,
    )
