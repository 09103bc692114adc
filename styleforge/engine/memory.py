"""What a painting needs of memory, so that one that cannot fit is refused before it is begun."""

import math

import torch

from styleforge.errors import StyleForgeError
from styleforge.media.reading import Size, area
from styleforge.runtime.memory import free_memory, has_room

CPU_BYTES_PER_PIXEL = {
    "classic": {"torch": 950, "fused": 40},
    "steady": {"torch": 650, "fused": 100},
}
"""Stock PyTorch's peak, most of it the last upsampled map and its copies. For the fused backend,
the photo and the result, and the thinnest strip of a picture of ordinary shape."""
GPU_BYTES_PER_PIXEL = {
    "classic": {"torch": 640, "fused": 6},
    "steady": {"torch": 520, "fused": 6},
}
"""A little under the peaks, since a GPU that runs out after all does no harm. The fused
backend can work in strips, and then holds only the photo and the result whole."""
MAX_STOCK_GPU_PIXELS = 2**31 // 64
"""PyTorch's reflection padding has 32-bit indices on a GPU, and gets 64 channels at full size."""


def check_room(
    size: Size, network: str, backend: str, device: torch.device, pictures: int = 1
) -> None:
    if backend == "torch":
        _check_indices(size, device, pictures)
    each = (GPU_BYTES_PER_PIXEL if device.type == "cuda" else CPU_BYTES_PER_PIXEL)[network][backend]
    if not has_room(device, each * pictures * area(size)):
        raise no_room(size, device, free_memory(device) / each)


def _check_indices(size: Size, device: torch.device, pictures: int) -> None:
    width, height = (4 * math.ceil(side / 4) for side in size)
    if device.type == "cuda" and pictures * width * height >= MAX_STOCK_GPU_PIXELS:
        raise StyleForgeError(
            f"Stock PyTorch takes {MAX_STOCK_GPU_PIXELS // 10**6} megapixels at most on a GPU, not "
            f"{size[0]}×{size[1]}; use the fused backend alone, or choose a smaller output size."
        )


def no_room(size: Size, device: torch.device, fit: float | None = None) -> StyleForgeError:
    limit = "" if fit is None else f", only about {fit / 1e6:.1f} megapixels"
    return StyleForgeError(
        f"There is not enough memory on {device} to paint {size[0]}×{size[1]}{limit}; "
        "choose a smaller output size or larger strokes."
    )
