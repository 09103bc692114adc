"""Converts between PIL images and the tensors that a Stylizer takes."""

import math

import numpy as np
import torch
from PIL import Image
from torch import Tensor


def on_white(image: Image.Image) -> Image.Image:
    """Lays an RGB or RGBA image on white, so that colours hidden under its alpha have no effect."""
    if image.mode == "RGB":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def to_batch(image: Image.Image) -> Tensor:
    """Returns the image as uint8 (1, H, W, 3)."""
    return torch.from_numpy(np.array(on_white(image)))[None]


def psnr(a: Tensor, b: Tensor, peak: float = 255) -> float:
    """Returns the PSNR in dB, by default of uint8 pictures. It is infinite for equal ones."""
    error = (a.float() - b.float()).square().mean().item()
    return 10 * math.log10(peak**2 / error) if error else math.inf


def decibels(value: float | None) -> float | None:
    """Rounds a PSNR for JSON, which has no infinity, so that equal pictures give None."""
    return None if value is None or math.isinf(value) else round(value, 1)
