"""The layers that the networks are made of."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from styleforge import ops
from styleforge.ops._filtered_lrelu.geometry import GAIN, Options
from styleforge.runtime.backends import runs_fused

TAPS, CUT_OFF, KAISER_BETA = 12, 0.22, 4.25
"""These define the low-pass filter. The cut-off is in cycles per pixel of the higher rate."""
SLOPE = 0.2


class Conv(nn.Module):
    """Nearest-neighbour upsampling if asked for, reflection padding, then a convolution."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int,
        stride: int = 1,
        up: int = 1,
        *,
        bias: bool = True,
        pads: bool = True,
    ) -> None:
        """Unless it `pads`, the input must bring its own border."""
        super().__init__()
        self.up = up
        self.pad = nn.ReflectionPad2d(size // 2) if pads and size > 1 else nn.Identity()
        self.conv2d = nn.Conv2d(inputs, outputs, size, stride, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.up > 1:
            x = F.interpolate(x, scale_factor=self.up)
        return self.conv2d(self.pad(x))


class Filter(nn.Module):
    """A leaky ReLU between low-pass filters, which resample by `up` and `down`, each 1 or 2.

    The operator would pad with zeros and so draw a frame. The map is reflected first instead, far
    enough to leave the result a border of one pixel for the next convolution.
    """

    taps: Tensor

    def __init__(self, up: int, down: int) -> None:
        super().__init__()
        self.up, self.down, self.backend = up, down, "torch"
        self.border = {(1, 2): 8, (2, 2): 6, (2, 1): 3}[up, down]
        before = 1 if up > 1 else -1  # This centres the result.
        self.options = Options(up, down, [before, 0, before, 0], GAIN, SLOPE)
        self.register_buffer("taps", low_pass())

    def forward(self, x: Tensor) -> Tensor:
        run = self.fused if runs_fused(self.backend, x) else self.stock
        return run(F.pad(x, [self.border] * 4, mode="reflect"))

    @property
    def filters(self) -> tuple[Tensor | None, Tensor | None]:
        """The operator's fu and fd."""
        taps = self.taps.float()
        return taps if self.up > 1 else None, taps if self.down > 1 else None

    def fused(self, padded: Tensor) -> Tensor:
        up, down, padding, gain, slope = self.options[:5]
        fu, fd = self.filters
        return ops.filtered_lrelu(
            padded, fu, fd, None, up, down, padding, gain, slope, backend="fused"
        )

    def stock(self, padded: Tensor) -> Tensor:
        """This is several times faster than the operator's reference, which filters zeros too."""
        x, channels = padded, padded.shape[1]
        across = self.taps.to(x.dtype).repeat(channels, 1, 1, 1)
        down, crop = across.mT, TAPS - 2
        if self.up > 1:
            x = F.conv_transpose2d(x, 2 * across, None, (1, 2), (0, crop), groups=channels)
            x = F.conv_transpose2d(x, 2 * GAIN * down, None, (2, 1), (crop, 0), groups=channels)
            x = F.leaky_relu(x, SLOPE)
        else:
            x, down = F.leaky_relu(x[:, :, 1:, 1:], SLOPE), GAIN * down
        if self.down > 1:
            x = F.conv2d(x, down, None, (2, 1), groups=channels)
            x = F.conv2d(x, across, None, (1, 2), groups=channels)
        return x

    def output_side(self, side: int) -> int:
        """Both sides are counted without their borders."""
        return -(-side * self.up // self.down)


class Aggregate(nn.Module):
    """SKA over 3×3 pixels, on reflected maps: x (N, C, H, W) by weights (N, Cw × 9, H, W)."""

    def __init__(self) -> None:
        super().__init__()
        self.backend = "torch"

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        padded = F.pad(x, [1] * 4, mode="reflect")
        if runs_fused(self.backend, x, weights):
            spread = F.pad(weights, [1] * 4).unflatten(1, (-1, 9))
            return ops.ska(padded, spread, backend="fused")[:, :, 1:-1, 1:-1]
        return self.stock(padded, weights)

    @staticmethod
    def stock(padded: Tensor, weights: Tensor) -> Tensor:
        height, width = weights.shape[2:]
        taps = weights.unflatten(1, (1, -1, 9)).unbind(3)
        padded = padded.unflatten(1, (-1, taps[0].shape[2]))
        windows = [padded[..., i : i + height, j : j + width] for i in range(3) for j in range(3)]
        y = windows[0] * taps[0]
        for window, tap in zip(windows[1:], taps[1:], strict=True):
            y = torch.addcmul(y, window, tap)
        return y.flatten(1, 2)


def add_grain(x: Tensor, grain: Tensor) -> Tensor:
    """Adds a (3, side, side) tile of noise, repeated over (N, 3, H, W)."""
    height, width = x.shape[2:]
    side = grain.shape[1]
    copies = [(length + side - 1) // side for length in (height, width)]
    return x + grain.tile(copies)[:, :height, :width]


def low_pass() -> Tensor:
    """Returns a windowed sinc, rounded to float16 as it will be in a file of weights."""
    places = torch.arange(TAPS, device="cpu") - (TAPS - 1) / 2
    window = torch.kaiser_window(TAPS, periodic=False, beta=KAISER_BETA, device="cpu")
    taps = torch.sinc(2 * CUT_OFF * places) * window
    return (taps / taps.sum()).half().float()
