"""Converts uint8 RGB for the first convolution, and the last one's output back, by pixels.cu."""

import math

import torch
from torch import Tensor

from styleforge.engine.ir.layout import FeatureMap, Layout, empty_map
from styleforge.engine.ir.sources import PixelInput
from styleforge.runtime.compiler import Kernel
from styleforge.runtime.launch import load

THREADS = 256
"""Threads share nothing here, so any block size that fills an SM would do."""


def load_pixels(source: PixelInput, layout: Layout) -> FeatureMap:
    pixels, grain, centre = source
    samples, height, width, _ = pixels.shape
    y = empty_map((samples, 3, height, width), layout, torch.float16, pixels.device)
    parts = math.ceil(y.slots / THREADS)
    inputs = pixels.contiguous(), grain, grain.shape[1], float(centre)
    load(Kernel("pixels.cu", f"load_pixels<{layout.block}>"), pixels.device).launch(
        samples * parts, THREADS, *inputs, y.data, y.struct, parts
    )
    return y


def store_pixels(x: FeatureMap, bias: Tensor, height: int, width: int) -> Tensor:
    pixels = x.data.new_empty((x.samples, height, width, 3), dtype=torch.uint8)
    parts = math.ceil(height * width / THREADS)
    load(Kernel("pixels.cu", f"store_pixels<{x.layout.block}>"), pixels.device).launch(
        x.samples * parts, THREADS, x.data, x.struct, bias, pixels, height, width, parts
    )
    return pixels
