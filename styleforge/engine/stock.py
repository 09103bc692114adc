"""A network as stock PyTorch runs it, between the same uint8 ends as the fused engine."""

import torch
from torch import Tensor, nn

from styleforge.styles.style import Weights


class Stock(nn.Module):
    """uint8 (N, H, W, 3) to the same. Takes over `network`, and converts it in place."""

    def __init__(
        self,
        network: nn.Module,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        memory_format: torch.memory_format = torch.contiguous_format,
    ) -> None:
        super().__init__()
        self.network = network.to(device, dtype, memory_format=memory_format)  # type: ignore[call-overload]
        self.dtype, self.memory_format = dtype, memory_format

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, enabled=False):  # the precision is `dtype`
            return to_pixels(self.network(to_planes(pixels, self.dtype, self.memory_format)))


def stock_network(weights: Weights, device: torch.device) -> Stock:
    """In float32, and in the layout in which it is quickest."""
    return Stock(weights.build(), device, memory_format=stock_layout(weights, device))


def stock_layout(weights: Weights, device: torch.device) -> torch.memory_format:
    # A CPU's depthwise convolutions, of which steady's filters are made, want channels-last.
    last = weights.convolutions.network == "steady" and device.type == "cpu"
    return torch.channels_last if last else torch.contiguous_format


def to_planes(pixels: Tensor, dtype: torch.dtype, memory_format: torch.memory_format) -> Tensor:
    # Left to itself the result would be channels-last, in which eager PyTorch is slower.
    return pixels.permute(0, 3, 1, 2).to(dtype, memory_format=memory_format)


def to_pixels(planes: Tensor) -> Tensor:
    rounded = planes.clamp(0, 255).round().permute(0, 2, 3, 1)
    return rounded.to(torch.uint8, memory_format=torch.contiguous_format)
