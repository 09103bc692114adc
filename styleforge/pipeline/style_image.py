"""Prepares any picture for the encoder, and for learning a style from it."""

import math

import torch
from PIL import Image, ImageStat
from torch import Tensor
from torch.nn import functional as F

from styleforge.errors import StyleForgeError
from styleforge.media.picture import Picture
from styleforge.media.reading import ImageLike, read_image

SIDE = 448
"""A picture is scaled to the area of a square of this side, which sets the size of its strokes."""
MAX_ASPECT = 4
CONTRAST, SATURATION = 1.25, 1.1
"""The picture is adjusted by these factors, since a style comes out flatter than its picture."""
PALE = 200
"""A logo that is brighter than this on average was made for a dark background."""


def read_style_image(source: ImageLike, device: torch.device) -> Tensor:
    """Returns (1, 3, SIDE, SIDE) in 0–1, made of four parts of the picture that cover most of it.

    A square picture stays whole. With one size for all, a GPU plans the encoder only once.
    """
    image = read_image(source)
    if image.mode == "RGBA":
        image = _on_background(image)
    width, height = (min(side, MAX_ASPECT * min(image.size)) for side in image.size)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    # Averaging whole blocks is quick, and leaves at least a factor of two to the better filter.
    factor = max(1, math.isqrt(width * height) // (2 * SIDE))
    if factor > 1 or (width, height) != image.size:  # Otherwise this would only make a copy.
        image = image.reduce(factor, (left, top, left + width, top + height))
    rgb = Picture.of(image, device).to(device).pixels[None].permute(0, 3, 1, 2) / 255
    aspect = (rgb.shape[3] / rgb.shape[2]) ** 0.5
    height, width = round(SIDE / aspect), round(SIDE * aspect)
    rgb = F.interpolate(rgb, (height, width), mode="bicubic", antialias=True)
    rows, half = 1 if width > 2 * height else 4 if height > 2 * width else 2, SIDE // 2
    a, b, c, d = (
        rgb[..., y : y + half, x : x + half]
        for y in _starts(height, half, rows)
        for x in _starts(width, half, 4 // rows)
    )
    square = torch.cat([torch.cat([a, b], 3), torch.cat([c, d], 3)], 2)
    return adjust(square, CONTRAST, SATURATION)


def adjust(rgb: Tensor, contrast: float, saturation: float) -> Tensor:
    """Scales the brightness of (1, 3, H, W) about its mean, and the chroma. Clamps it to 0–1."""
    grey = rgb.mean(1, keepdim=True)
    light = grey.mean() + contrast * (grey - grey.mean())
    return (light + saturation * (rgb - grey)).clamp(0, 1)


def _starts(length: int, side: int, count: int) -> list[int]:
    """Centres `count` windows of `side` on equal shares of `length`, and keeps them inside it."""
    centred = (round((index + 0.5) * length / count - side / 2) for index in range(count))
    return [min(max(start, 0), length - side) for start in centred]


def _on_background(picture: Image.Image) -> Image.Image:
    """Crops to the visible part, and lays that on white or black, whichever contrasts with it."""
    if (visible := picture.getbbox()) is None:
        raise StyleForgeError("The painting is wholly transparent.")
    picture = picture.crop(visible)
    light = ImageStat.Stat(picture.convert("L"), picture.getchannel("A")).mean[0]
    background = Image.new("RGBA", picture.size, "black" if light > PALE else "white")
    return Image.alpha_composite(background, picture).convert("RGB")
