"""The two ends of a network: from uint8 RGB to the first convolution, and back from the last."""

import math

import torch
from torch import Tensor

from styleforge.ops.layout import Layout, Map, empty_map
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import load

THREADS = 256
"""Threads share nothing here, so any size that divides a multiprocessor would do."""


def load_kernel(block: int) -> Kernel:
    return Kernel("pixels.cu", f"load_pixels<{block}>")


def store_kernel(block: int) -> Kernel:
    return Kernel("pixels.cu", f"store_pixels<{block}>")


def load_pixels(pixels: Tensor, grain: Tensor, centre: float, layout: Layout) -> Map:
    """pixels (N, H, W, 3) + grain (side, side, 4), tiled, − centre: as float16, in `layout`."""
    samples, height, width, _ = pixels.shape
    y = empty_map((samples, 3, height, width), layout, torch.float16, pixels.device)
    parts = math.ceil(y.slots / THREADS)
    load(load_kernel(layout.block), pixels.device).launch(
        samples * parts, THREADS,
        pixels.contiguous(), grain, grain.shape[1], float(centre), y.data, y.struct, parts,
    )  # fmt: skip
    return y


def store_pixels(x: Map, bias: Tensor, height: int, width: int) -> Tensor:
    """The top left height × width of x + bias, as uint8 (N, H, W, 3)."""
    pixels = x.data.new_empty((x.samples, height, width, 3), dtype=torch.uint8)
    parts = math.ceil(height * width / THREADS)
    load(store_kernel(x.layout.block), pixels.device).launch(
        x.samples * parts, THREADS, x.data, x.struct, bias, pixels, height, width, parts
    )
    return pixels
