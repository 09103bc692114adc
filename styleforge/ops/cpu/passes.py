"""The two passes of kernels/cpu/norm.cpp, over float32 or float64 (N, C, H, W)."""

import torch
from torch import Tensor

from styleforge.ops.cpu.arguments import MAX_PARTS, typed, view
from styleforge.ops.norm import MOMENTS
from styleforge.runtime import cpu
from styleforge.runtime.arguments import Argument, Long

PART_ELEMENTS = 2**15


def flat(x: Tensor, channels_last: bool) -> Tensor:
    """A dense (N, C, …) in planes or in pixels, with the strides by which the kernels tell."""
    samples, channels = x.shape[:2]
    pixels = x.numel() // (samples * channels)
    steps = (1, channels) if channels_last or pixels == 1 else (pixels, 1)
    return x.as_strided((samples, channels, 1, pixels), (channels * pixels, steps[0], 0, steps[1]))


def gather(x: Tensor) -> Tensor:
    """The moments of each part of each plane, as (N, C, parts, 3)."""
    parts = _parts(x)
    partials = blank_partials(x, parts)
    cpu.launch(typed("gather", x), view(x), partials, Long(parts))
    return partials


def blank_partials(x: Tensor, parts: int) -> Tensor:
    stored = torch.zeros(len(x), parts, MOMENTS, x.shape[1], dtype=x.dtype, device=x.device)
    return stored.permute(0, 3, 1, 2)


def write(source: Argument, y: Tensor) -> None:
    cpu.launch(typed("normalise", y), source, view(y), Long(_parts(y)))


def _parts(x: Tensor) -> int:
    pixels = x.shape[2] * x.shape[3]
    elements = pixels * (1 if x.stride(3) == 1 else x.shape[1])
    return min(-(-elements // PART_ELEMENTS), pixels, MAX_PARTS)
