"""SKA in stock PyTorch."""

import itertools

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.ops._common.tensors import compute_dtype, dense, is_channels_last


def ska(x: Tensor, w: Tensor) -> Tensor:
    _, channels, height, width = x.shape
    size, dtype = kernel_size(w), compute_dtype(x.dtype)
    padded, shared = F.pad(x.to(dtype), [size // 2] * 4), _without_outside_taps(w.to(dtype))
    copies = -(-channels // w.shape[1])
    y = torch.zeros_like(x, dtype=dtype)
    for a, b in itertools.product(range(size), repeat=2):
        weights = shared[:, :, a * size + b].repeat(1, copies, 1, 1)[:, :channels]
        y = y + padded[:, :, a : a + height, b : b + width] * weights
    return dense(y.to(x.dtype), is_channels_last(x))


def _without_outside_taps(w: Tensor) -> Tensor:
    """Zeroes the weights of taps outside the image, since NaN times the zero padding is NaN."""
    size, (height, width) = kernel_size(w), w.shape[3:]
    inside = F.pad(w.new_ones(height, width), [size // 2] * 4) > 0
    taps = itertools.product(range(size), repeat=2)
    return w.where(torch.stack([inside[a : a + height, b : b + width] for a, b in taps]), 0)


def kernel_size(w: Tensor) -> int:
    return round(int(w.shape[2]) ** 0.5)
