"""Refuses a picture that cannot fit in memory, before it is painted."""

import math

import torch

from styleforge.errors import Exhausted, StyleForgeError
from styleforge.networks.base import NetworkSpec
from styleforge.runtime.memory import free_memory, has_room

FUSED_GPU_STRIPS_BYTES = 6
"""In strips a GPU holds only the photo and the result whole, which take this much for a pixel."""
MIN_STRIP_ROWS = 200
"""Every network's thinnest strip has at least about this many rows; a shorter picture is uncut."""
MAX_STOCK_GPU_PIXELS = 2**31 // 64
"""PyTorch's reflection padding has 32-bit indices on a GPU, and gets 64 channels at full size."""


def check_room(
    size: tuple[int, int], spec: NetworkSpec, backend: str, device: torch.device, pictures: int = 1
) -> None:
    """Raises unless so many pictures of this width and height fit."""
    needs = spec.bytes_per_pixel
    if backend == "torch":
        _check_indices(size, device, pictures)
        each = needs.stock_gpu if device.type == "cuda" else needs.stock_cpu
    elif device.type == "cuda":
        each = FUSED_GPU_STRIPS_BYTES
    else:
        each = needs.fused_cpu if size[1] < MIN_STRIP_ROWS else needs.fused_cpu_strips
    padded = spec.padded(size[0]) * spec.padded(size[1])
    if not has_room(device, each * pictures * padded):
        fit = free_memory(device) / each * math.prod(size) / padded
        raise Exhausted(no_room(size, device, fit))


def _check_indices(size: tuple[int, int], device: torch.device, pictures: int) -> None:
    width, height = (4 * math.ceil(side / 4) for side in size)
    if device.type == "cuda" and pictures * width * height >= MAX_STOCK_GPU_PIXELS:
        raise StyleForgeError(
            f"Stock PyTorch takes {MAX_STOCK_GPU_PIXELS // 10**6} megapixels at most on a GPU, not "
            f"{size[0]}×{size[1]}; use the fused backend alone, or choose a smaller output size."
        )


def no_room(size: tuple[int, int], device: torch.device, fit: float = 0) -> str:
    """Returns the message for a picture that does not fit, where only `fit` pixels would."""
    limit = f", only about {fit / 1e6:.1f} megapixels" * (fit >= 1e5)
    return (
        f"There is not enough memory on {device} to paint {size[0]}×{size[1]}{limit}; "
        "choose a smaller output size or larger strokes."
    )
