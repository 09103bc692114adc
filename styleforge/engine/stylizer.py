"""The Stylizer, which paints batches of pixels in one style on one device."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from styleforge.engine.ir.layout import MAX_SLOTS
from styleforge.engine.ir.norms import RunningMoments
from styleforge.engine.memory import check_room, no_room
from styleforge.engine.path import EnginePath
from styleforge.engine.reference.stock import stock_network, to_pixels
from styleforge.engine.registry import choose_path, shared_engine
from styleforge.errors import StyleForgeError
from styleforge.runtime.backends import choose_backend, reason_against
from styleforge.runtime.devices import DeviceLike, choose_device
from styleforge.runtime.memory import explain_out_of_memory
from styleforge.styles.store import BlendLike, find_blend
from styleforge.styles.style import Weights

Painter = Callable[[Tensor], Tensor]
"""A function that paints uint8 (N, H, W, 3)."""

_BORDERS = 32
"""The most that padding adds to a side, in any layout."""
_OVERSHOOT = 0.5
"""Floats may lie this far outside 0 to 1, as after bicubic resizing. More means a wrong range."""


class Stylizer:
    """Paints batches of pixels. Its public subclass, in `pipeline`, has the details."""

    def __init__(
        self,
        style: BlendLike,
        *,
        network: str | None = None,
        backend: str = "auto",
        device: DeviceLike = None,
        boldness: float | None = None,
    ) -> None:
        blend = find_blend(style).at(boldness)
        self.style = blend.shares[0][0] if len(blend.shares) == 1 else blend
        parts = blend.parts(network)
        self.network = parts[0][0].convolutions.network
        self._spec = parts[0][0].convolutions.network_class.spec
        self.device = choose_device(device)
        self.backend = choose_backend(backend, reason_against(backend, self.device))
        self._paint = blend_painter(parts, self._painter)

    def __call__(self, pixels: Tensor) -> Tensor:
        """Paints a batch, and returns a new tensor of the same shape, type and device.

        Args:
            pixels: RGB, as uint8 (N, H, W, 3), or as float (N, 3, H, W) from 0 to 1. Floats are
                clamped and rounded to 256 levels, so no gradient flows.
        """
        _check(pixels)
        if pixels.is_floating_point():
            painted = self(_quantise(pixels)).permute(0, 3, 1, 2)
            return torch.empty_like(pixels).copy_(painted).div_(255)
        if pixels.numel() == 0:
            return pixels.clone()
        size = pixels.shape[2], pixels.shape[1]
        check_room(size, self._spec, self.backend, self.device, len(pixels))
        return self._paint(pixels.to(self.device)).to(pixels.device)

    def _painter(self, weights: Weights) -> Painter:
        if self.backend == "torch":
            return stock_network(weights, self.device)
        return fused_painter(weights, self.device, choose_path(self.device))


def fused_painter(
    weights: Weights, device: torch.device, path: EnginePath, running: RunningMoments | None = None
) -> Painter:
    engine = shared_engine(weights.convolutions, device, path)
    style = engine.plan.pack_style(weights.norms)
    return lambda pixels: engine(pixels, style, running)


def blend_painter(
    parts: Sequence[tuple[Weights, float]], painter: Callable[[Weights], Painter]
) -> Painter:
    """Combines a `painter` for each part of a blend into one that takes pictures of any size."""
    min_side = max(weights.convolutions.network_class.spec.min_side for weights, _ in parts)
    paint = average([(painter(weights), share) for weights, share in parts])
    return functools.partial(paint_any_size, paint, min_side)


def average(painters: Sequence[tuple[Painter, float]]) -> Painter:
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
    """Pads a picture that is too small for the network, and explains one that is too large."""
    _, height, width, _ = pixels.shape
    if min(height, width) < min_side:
        painted = paint_any_size(paint, min_side, pad_to(min_side, pixels))
        return painted[:, :height, :width].contiguous()
    try:
        return paint(pixels)
    except (MemoryError, RuntimeError) as error:
        explain_out_of_memory(error, no_room((width, height), pixels.device))
        raise


def pad_to(min_side: int, pixels: Tensor) -> Tensor:
    """Repeats the last row and column until each side is that long. The sizes may be symbolic."""
    for axis in (1, 2):
        side = pixels.shape[axis]
        places = torch.arange(torch.sym_max(side, min_side), device=pixels.device)
        pixels = pixels.index_select(axis, places.clamp(max=side - 1))
    return pixels


def _quantise(planes: Tensor) -> Tensor:
    """Only a CPU's tensor has its range checked, since a GPU would have to be waited for."""
    planes = planes.detach()
    if planes.is_cpu and planes.numel():
        low, high = map(float, planes.aminmax())
        if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
            raise StyleForgeError(
                f"A Stylizer takes floats from 0 to 1, not from {low:.3g} to {high:.3g}."
            )
    return to_pixels(planes.float() * 255)


def _check(pixels: Tensor) -> None:
    if not isinstance(pixels, Tensor):
        raise StyleForgeError(f"A Stylizer takes a tensor, not {type(pixels).__name__}.")
    channels = 1 if pixels.is_floating_point() else 3 if pixels.dtype == torch.uint8 else None
    if channels is None or pixels.ndim != 4 or pixels.shape[channels] != 3:
        raise StyleForgeError(
            "A Stylizer takes uint8 (N, H, W, 3) or float (N, 3, H, W), "
            f"not {pixels.dtype} {tuple(pixels.shape)}."
        )
    height, width = pixels.shape[2:] if channels == 1 else pixels.shape[1:3]
    if (height + _BORDERS) * (width + _BORDERS) > MAX_SLOTS:
        raise StyleForgeError("A Stylizer takes pictures of up to a billion pixels.")
