"""The networks' convolutions, rewritten for a fast backward pass. The results are the same."""

from torch import Tensor, nn
from torch.nn import functional as F

from styleforge.engine.ir.conv import RGB
from styleforge.engine.ir.reindex import RGB_BLOCK, space_to_depth_weights
from styleforge.networks.base import Network
from styleforge.networks.layers import Conv


class TrainingConv(nn.Module):
    """Keeps maps channels-last, and runs a layer that reads or writes RGB by space-to-depth.

    Three channels fill little of a matrix product, and a block of pixels has 48.
    """

    def __init__(self, conv: Conv) -> None:
        super().__init__()
        self.conv2d, self._up = conv.conv2d, conv.up
        self._border = conv.pad.padding[0] if isinstance(conv.pad, nn.ReflectionPad2d) else 0

    def forward(self, x: Tensor) -> Tensor:
        if self._up > 1:
            x = F.interpolate(x, scale_factor=self._up)
        # On a GPU, reflection in two dimensions would leave the map channels-first.
        pixels = x.permute(0, 2, 3, 1)
        if self._border:
            pixels = F.pad(pixels, [0, 0, *[self._border] * 4], "reflect")
        if RGB in self.conv2d.weight.shape[:2]:
            return self._by_blocks(pixels)[:, : x.shape[2], : x.shape[3]].permute(0, 3, 1, 2)
        return self.conv2d(pixels.permute(0, 3, 1, 2))

    def _by_blocks(self, pixels: Tensor) -> Tensor:
        """Convolves (N, H, W, C), after padding its sides to whole blocks."""
        b = RGB_BLOCK
        pixels = F.pad(pixels, [0, 0, 0, -pixels.shape[2] % b, 0, -pixels.shape[1] % b])
        blocks = pixels.unflatten(2, (-1, b)).unflatten(1, (-1, b)).transpose(2, 3).flatten(3)
        bias = None if self.conv2d.bias is None else self.conv2d.bias.repeat(b * b)
        y = F.conv2d(blocks.permute(0, 3, 1, 2), space_to_depth_weights(self.conv2d.weight), bias)
        y = y.permute(0, 2, 3, 1).unflatten(3, (b, b, -1))
        return y.transpose(2, 3).flatten(3, 4).flatten(1, 2)


def prepare_convolutions(network: Network) -> None:
    """Swaps in `TrainingConv`, and drops the biases that a norm would cancel."""
    last = network.last
    for name, module in list(network.named_modules()):
        if isinstance(module, Conv):
            if module is not last:
                module.conv2d.bias = None
            network.set_submodule(name, TrainingConv(module))
