"""AdaIN (Huang and Belongie, 2017) in stock PyTorch, with random weights. It is only for timing."""

import torch
from torch import Tensor, nn

from styleforge.engine.reference.stock import to_pixels, to_planes

ENCODER = 3, 64, 64, "down", 128, 128, "down", 256, 256, 256, 256, "down", 512
"""The channels of VGG-19, up to relu4_1."""
DECODER = 512, 256, "up", 256, 256, 256, 128, "up", 128, 64, "up", 64, 3


class AdaIN(nn.Module):
    def __init__(self, dtype: torch.dtype, memory_format: torch.memory_format) -> None:
        super().__init__()
        self.encoder, self.decoder = _layers(*ENCODER), _layers(*DECODER)[:-1]
        self._dtype, self._memory_format = dtype, memory_format
        self.to(dtype, memory_format=memory_format)  # type: ignore[call-overload]

    @torch.no_grad()
    def forward(self, pixels: Tensor, picture: Tensor) -> Tensor:
        """Paints uint8 (N, H, W, 3) in the style of a picture in 0–1 (1, 3, h, w)."""
        content = self.encoder(to_planes(pixels, self._dtype, self._memory_format) / 255)
        style = self.encoder(picture.to(self._dtype, memory_format=self._memory_format))
        (variance, mean), (their_variance, their_mean) = (
            torch.var_mean(each, (2, 3), keepdim=True) for each in (content, style)
        )
        scale = ((their_variance + 1e-5) / (variance + 1e-5)).sqrt()
        return to_pixels(
            255 * self.decoder(torch.addcmul(their_mean - scale * mean, content, scale))
        )


def _layers(channels: int, *steps: int | str) -> nn.Sequential:
    layers = nn.Sequential()
    for step in steps:
        if isinstance(step, int):
            conv = nn.Conv2d(channels, step, 3, padding=1, padding_mode="reflect")
            nn.init.kaiming_normal_(conv.weight)  # Maps that faded to zero would be quicker.
            layers.extend([conv, nn.ReLU(inplace=True)])
            channels = step
        else:
            layers.append(nn.MaxPool2d(2) if step == "down" else nn.Upsample(scale_factor=2))
    return layers
