"""One style, ready to paint batches of pixels on one device."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from styleforge.engine.fused import fused_engine, fused_path
from styleforge.engine.memory import check_room, no_room
from styleforge.engine.stock import stock_network
from styleforge.errors import StyleForgeError
from styleforge.networks import NETWORKS
from styleforge.ops.layout import MAX_SLOTS
from styleforge.runtime.backends import choose_backend, reason_against
from styleforge.runtime.devices import DeviceLike, choose_device
from styleforge.styles.store import BlendLike, find_blend
from styleforge.styles.style import Weights

Painter = Callable[[Tensor], Tensor]
"""uint8 (N, H, W, 3) to the same."""

_BORDERS = 32
"""The most that padding adds to a side, in any layout."""


class Stylizer:
    """Paints uint8 (N, H, W, 3) tensors. `.backend` and `.device` say what runs, and where."""

    def __init__(
        self,
        style: BlendLike,
        *,
        network: str | None = None,
        backend: str = "auto",
        device: DeviceLike = None,
    ) -> None:
        blend = find_blend(style)
        self.style = blend.shares[0][0] if len(blend.shares) == 1 else blend
        parts = blend.parts(network)
        self.network = parts[0][0].convolutions.network
        self.device = choose_device(device)
        self.backend = choose_backend(backend, reason_against(backend, self.device))
        self._paint = mixed(parts, self._painter)

    def __call__(self, pixels: Tensor) -> Tensor:
        """A new tensor of the same shape, on the device that `pixels` is on."""
        _check(pixels)
        if pixels.numel() == 0:
            return pixels.clone()
        size = pixels.shape[2], pixels.shape[1]
        check_room(size, self.network, self.backend, self.device, len(pixels))
        return self._paint(pixels.to(self.device)).to(pixels.device)

    def _painter(self, weights: Weights) -> Painter:
        if self.backend == "torch":
            return stock_network(weights, self.device)
        return fused_painter(weights, self.device, fused_path(self.device))


def fused_painter(weights: Weights, device: torch.device, path: str) -> Painter:
    engine = fused_engine(weights.convolutions, device, path)
    style = engine.plan.pack_style(weights.norms)
    return lambda pixels: engine(pixels, style)


def mixed(parts: Sequence[tuple[Weights, float]], painter: Callable[[Weights], Painter]) -> Painter:
    """A painter for pictures of any size, from that of each part of a blend."""
    min_side = max(NETWORKS[weights.convolutions.network].MIN_SIDE for weights, _ in parts)
    paint = _average([(painter(weights), share) for weights, share in parts])
    return functools.partial(paint_any_size, paint, min_side)


def _average(painters: Sequence[tuple[Painter, float]]) -> Painter:
    """Styles on different convolutions have no weights in common, so their pictures are mixed."""
    if len(painters) == 1:
        return painters[0][0]

    def paint(pixels: Tensor) -> Tensor:
        total = torch.zeros_like(pixels, dtype=torch.float32, memory_format=torch.contiguous_format)
        for painter, share in painters:
            total.add_(painter(pixels), alpha=share)
        return total.round_().byte()

    return paint


def paint_any_size(paint: Painter, min_side: int, pixels: Tensor) -> Tensor:
    """Call `paint`, also on a picture too small for the network; explain one that is too large."""
    _, height, width, _ = pixels.shape
    if min(height, width) < min_side:
        rows, columns = (
            torch.arange(max(side, min_side), device=pixels.device).clamp(max=side - 1)
            for side in (height, width)
        )
        grown = pixels[:, rows][:, :, columns]
        return paint_any_size(paint, min_side, grown)[:, :height, :width].contiguous()
    try:
        return paint(pixels)
    except (torch.OutOfMemoryError, MemoryError) as error:
        raise no_room((width, height), pixels.device) from error


def _check(pixels: Tensor) -> None:
    if not isinstance(pixels, Tensor):
        raise StyleForgeError(f"A Stylizer takes a tensor, not {type(pixels).__name__}.")
    if pixels.dtype != torch.uint8 or pixels.ndim != 4 or pixels.shape[3] != 3:
        raise StyleForgeError(
            f"A Stylizer takes uint8 (N, H, W, 3), not {pixels.dtype} {tuple(pixels.shape)}."
        )
    if (pixels.shape[1] + _BORDERS) * (pixels.shape[2] + _BORDERS) > MAX_SLOTS:
        raise StyleForgeError("A Stylizer takes pictures of up to a billion pixels.")
