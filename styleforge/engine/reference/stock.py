"""The `torch` backend: a network in stock PyTorch, from uint8 to uint8 like the fused engine."""

import torch
from torch import Tensor, nn

from styleforge.engine.ir.norms import NormInfo, RunningMoments, describe_norms
from styleforge.engine.reference import moments
from styleforge.networks.base import Network, NetworkSpec
from styleforge.styles.style import Weights


class Stock(nn.Module):
    """Paints uint8 (N, H, W, 3). It takes over `network`, and converts it in place."""

    def __init__(
        self,
        network: Network,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        memory_format: torch.memory_format = torch.contiguous_format,
    ) -> None:
        super().__init__()
        self.network: Network = network.to(device, dtype, memory_format=memory_format)  # type: ignore[call-overload]
        self.dtype, self.memory_format = dtype, memory_format

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, enabled=False):  # `dtype` sets the precision.
            return to_pixels(self.network(to_planes(pixels, self.dtype, self.memory_format)))


def stock_network(weights: Weights, device: torch.device) -> Stock:
    """Builds the network in float32, in the layout in which it is fastest."""
    network = weights.build()
    return Stock(network, device, memory_format=stock_layout(network.spec, device))


def stock_layout(spec: NetworkSpec, device: torch.device) -> torch.memory_format:
    return spec.cpu_memory_format if device.type == "cpu" else torch.contiguous_format


def use_running_moments(stock: Stock, running: RunningMoments) -> Stock:
    """Replaces each norm, in place, by one that updates and uses its part of `running`."""
    for norm, info in describe_norms(stock.network, running.moments.device).items():
        stock.network.set_submodule(info.name, _RunningNorm(norm, info, running.of(info)))
    return stock


class _RunningNorm(nn.Module):
    def __init__(self, norm: nn.Module, info: NormInfo, running: RunningMoments) -> None:
        super().__init__()
        self.weight, self.bias = norm.get_parameter("weight"), norm.get_parameter("bias")
        self._info, self._running = info, running

    def forward(self, x: Tensor) -> Tensor:
        found = moments.reduce(x, self._info.groups)
        if self._info.scopes is not None:
            found = moments.blend(found, self._info.scopes)
        found = moments.update_running(found, self._running)
        return moments.normalise(x, found, self.weight, self.bias, self._info.eps)


def to_planes(pixels: Tensor, dtype: torch.dtype, memory_format: torch.memory_format) -> Tensor:
    # Without `memory_format` the result would be channels-last, in which eager PyTorch is slower.
    return pixels.permute(0, 3, 1, 2).to(dtype, memory_format=memory_format)


def to_pixels(planes: Tensor) -> Tensor:
    rounded = planes.clamp(0, 255).round().permute(0, 2, 3, 1)
    return rounded.to(torch.uint8, memory_format=torch.contiguous_format)
