"""Resizes, turns and blurs uint8 (H, W, C) tensors on any device, to the pixels that Pillow gives.

Like Pillow, each filter runs along the rows and then along the columns, and rounds in between.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

CPU_BAND, GPU_BAND = 2**19, 2**25
"""The elements in a band. A CPU's floats then fit its cache, and a GPU's take little memory."""
BLUR_PASSES = 3


class Filter(NamedTuple):
    support: float
    weight: Callable[[np.ndarray], np.ndarray]


LANCZOS = Filter(3, lambda x: np.sinc(x) * np.sinc(x / 3))
BILINEAR = Filter(1, lambda x: 1 - abs(x))
BOX = Filter(0.5, lambda x: 1.0 * ((x > -0.5) & (x <= 0.5)))

_TURNS = {
    Image.Transpose.FLIP_LEFT_RIGHT: (False, [1]),
    Image.Transpose.FLIP_TOP_BOTTOM: (False, [0]),
    Image.Transpose.ROTATE_180: (False, [0, 1]),
    Image.Transpose.TRANSPOSE: (True, []),
    Image.Transpose.ROTATE_90: (True, [0]),
    Image.Transpose.ROTATE_270: (True, [1]),
    Image.Transpose.TRANSVERSE: (True, [0, 1]),
}
"""For each turn: whether the axes are swapped, and which are then flipped."""


def in_bands(function: Callable[..., Tensor], *tensors: Tensor, growth: float = 1) -> Tensor:
    """Applies a function of rows to a few at a time, so that its floats are never held whole.

    `growth` is the ratio of the function's widest rows to those that it is given.
    """
    band = GPU_BAND if tensors[0].is_cuda else CPU_BAND
    rows = max(1, int(band / growth) // math.prod(tensors[0].shape[1:]))
    if rows >= len(tensors[0]):
        return function(*tensors)
    return torch.cat(list(map(function, *(each.split(rows) for each in tensors))))


def resize(pixels: Tensor, size: tuple[int, int], filter: Filter = LANCZOS) -> Tensor:
    """Returns contiguous pixels of this width and height."""
    if pixels.shape[:2] == size[::-1]:
        return pixels.contiguous()
    for length in size:
        if length != pixels.shape[1]:
            taps = _taps(pixels.shape[1], length, filter, pixels.device)
            growth = max(1, length / pixels.shape[1])
            pixels = in_bands(functools.partial(_resample, *taps), pixels, growth=growth)
        pixels = pixels.transpose(0, 1)
    return pixels.contiguous()


def turn(pixels: Tensor, how: Image.Transpose | None) -> Tensor:
    if how is None:
        return pixels
    is_swapped, flipped = _TURNS[how]
    return (pixels.transpose(0, 1) if is_swapped else pixels).flip(flipped).contiguous()


def blur(grey: Tensor, sigma: float) -> Tensor:
    """Approximates a Gaussian blur of (H, W, 1) by box blurs, whose cost is the same at any radius.

    Each box has a fractional radius, so that its variance is exact (Gwosdek et al., 2011).
    """
    if sigma == 0:
        return grey
    variance = sigma**2 / BLUR_PASSES
    whole = math.floor((math.sqrt(12 * variance + 1) - 1) / 2)
    fraction = (2 * whole + 1) * (whole * (whole + 1) - 3 * variance)
    fraction /= 6 * (variance - (whole + 1) ** 2)
    plane = grey[..., 0]
    for _ in range(2):
        growth = 1 + 2 * whole / plane.shape[1]
        plane = in_bands(functools.partial(_box_blurs, whole, fraction), plane, growth=growth).T
    return plane.contiguous()[..., None]


def _resample(indices: Tensor, weights: Tensor, rows: Tensor) -> Tensor:
    """`embedding_bag` is a sparse matrix product: each new column is a weighted sum of a few."""
    columns = rows.transpose(0, 1).to(torch.float32, memory_format=torch.contiguous_format)
    sums = F.embedding_bag(indices, columns.flatten(1), mode="sum", per_sample_weights=weights)
    return sums.add_(0.5).clamp_(0, 255).byte().view(len(sums), len(rows), -1).transpose(0, 1)


@functools.lru_cache(maxsize=32)
def _taps(old: int, new: int, filter: Filter, device: torch.device) -> tuple[Tensor, Tensor]:
    """Returns the indices and the weights of the old columns, each as (new, taps)."""
    stretch = max(old / new, 1)
    reach, centres = filter.support * stretch, (np.arange(new)[:, None] + 0.5) * (old / new)
    first, end = ((centres + side + 0.5).astype(np.int64).clip(0, old) for side in (-reach, reach))
    indices = first + np.arange((end - first).max())
    weights = filter.weight((indices + 0.5 - centres) / stretch) * (indices < end)
    weights /= weights.sum(1, keepdims=True)
    return (
        torch.from_numpy(indices.clip(max=old - 1)).to(device),
        torch.from_numpy(weights.astype(np.float32)).to(device),
    )


def _box_blurs(whole: int, fraction: float, rows: Tensor) -> Tensor:
    length, span = rows.shape[1], 2 * whole + 1
    rows = rows.to(torch.float32, memory_format=torch.contiguous_format)
    for _ in range(BLUR_PASSES):
        sums = F.pad(rows, (whole + 2, whole + 1), "replicate").cumsum_(1)
        inner = sums.narrow(1, span + 1, length) - sums.narrow(1, 1, length)
        outer = sums.narrow(1, span + 2, length) - sums.narrow(1, 0, length)
        rows = inner.lerp_(outer, fraction).div_(span + 2 * fraction).round_()
    return rows.byte()
