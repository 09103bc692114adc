"""Draws the encoder's training pictures: crops in random colours, some as posters or drawings."""

import math
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.data import load_folder, middle_square
from styleforge.training.losses.base import chroma

STORED_SIDE, MAX_PICTURES = 512, 10_000
"""All pictures are held on the device, as squares of this side."""
MAX_ENLARGEMENT = 1.3
PHOTO_SHARE, POSTER_SHARE, DRAWING_SHARE, GREY_SHARE, FLAT_SHARE = 0.12, 0.08, 0.05, 0.07, 0.025
POSTER_COLOURS = 6


class StylePictures:
    """A picture is drawn in proportion to the area of its middle square, up to the stored size."""

    def __init__(self, folder: Path, photos: Tensor, side: int) -> None:
        loaded = load_folder(
            folder,
            "pictures",
            MAX_PICTURES,
            lambda each: (middle_square(each, STORED_SIDE), min(*each.size, STORED_SIDE)),
        )
        self._pictures = torch.cat([each for each, _ in loaded]).permute(0, 3, 1, 2)
        self._pictures, self._photos, self._side = self._pictures.to(photos.device), photos, side
        self._sides = torch.tensor([float(side) for _, side in loaded], device=photos.device)
        self._bounds = (self._sides.square().cumsum(0) / self._sides.square().sum())[:-1]

    def draw(self, count: int) -> Tensor:
        """Returns (count, 3, side, side) in 0–1."""
        device = self._photos.device
        chosen = torch.searchsorted(self._bounds, torch.rand(count, device=device))
        pictures = self._crops(self._pictures[chosen], self._sides[chosen])
        photos = self._photos[torch.randint(len(self._photos), (count,), device=device)]
        pictures = _sometimes(PHOTO_SHARE, self._crops(photos, photos.shape[2]), pictures)
        pictures = _sometimes(POSTER_SHARE, _poster(pictures), pictures)
        return _recoloured(_sometimes(DRAWING_SHARE, _drawing(pictures), pictures))

    def _crops(self, pictures: Tensor, sides: Tensor | int) -> Tensor:
        """Turns, mirrors and zooms, from the whole picture to a little over its own resolution."""
        zoom, mirror, turn, tilt, x, y = torch.rand(6, len(pictures), device=pictures.device)
        extent = 0.9 * (self._side / 0.9 / MAX_ENLARGEMENT / sides) ** zoom
        angle = torch.where(turn < 0.6, 0, torch.where(turn < 0.85, (4 * tilt).floor(), 4 * tilt))
        cos, sin = extent * (angle * math.pi / 2).cos(), extent * (angle * math.pi / 2).sin()
        sign, slack = 1 - 2 * mirror.round(), 1 - extent
        rows = cos * sign, -sin, slack * (2 * x - 1), sin * sign, cos, slack * (2 * y - 1)
        size = [len(pictures), 3, self._side, self._side]
        grid = F.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), size, align_corners=False)
        crops = F.grid_sample(pictures / 255, grid, "bicubic", "reflection", align_corners=False)
        return crops.clamp(0, 1)


def _uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return like.new_empty(len(like), channels, 1, 1).uniform_(low, high)


def _sometimes(share: float, changed: Tensor, pictures: Tensor) -> Tensor:
    return torch.where(_uniform(pictures, 0, 1) < share, changed, pictures)


def _blurred(pictures: Tensor, width: int) -> Tensor:
    for _ in range(2):
        pictures = F.avg_pool2d(pictures, width, 1, width // 2, count_include_pad=False)
    return pictures


def _poster(pictures: Tensor) -> Tensor:
    """Gives each pixel the nearest of a few of the picture's colours, which are then scattered."""
    pixels = _blurred(pictures, 7).flatten(2)
    palette = pixels[..., torch.randint(pixels.shape[2], (POSTER_COLOURS,), device=pixels.device)]
    distances = (pixels[:, :, None] - palette[..., None]).square().sum(1).sqrt()
    inks = (palette + 0.15 * torch.randn_like(palette)).clamp(0, 1)
    return (inks @ (-250 * distances).softmax(1)).view(pictures.shape)


def _drawing(pictures: Tensor) -> Tensor:
    """Draws lines on paper, by a difference of blurs."""
    light = pictures.mean(1, keepdim=True)
    lines = _blurred(light, 5) - _blurred(light, 3)
    lines = lines / (lines.std((2, 3), keepdim=True) + 1e-4) - _uniform(pictures, 0.4, 1.4)
    paper = _uniform(pictures, 0.85, 1) - _uniform(pictures, 0, 0.06, 3)
    return paper.lerp(_uniform(pictures, 0, 0.3, 3), (1.5 * lines).clamp(0, 1))


def _recoloured(pictures: Tensor) -> Tensor:
    """Changes hue, saturation, contrast and brightness. A few pictures end grey or nearly flat."""
    light, colours = pictures.mean(1, keepdim=True), chroma(pictures)
    hue = _uniform(pictures, -math.pi, math.pi)
    # A hue that follows the brightness gives many colours, which few of the pictures have.
    hue = _sometimes(0.3, hue + _uniform(pictures, -12, 12) * _blurred(light, 3), hue)
    across = (colours.roll(1, 1) - colours.roll(-1, 1)) / math.sqrt(3)
    colours = _sometimes(0.55, colours * hue.cos() + across * hue.sin(), colours)
    colours = _sometimes(0.12, colours + chroma(_uniform(pictures, -0.25, 0.25, 3)), colours)
    colours = _sometimes(GREY_SHARE, 0 * colours, colours * _uniform(pictures, -0.3, 0.6).exp())
    mean = light.mean((2, 3), keepdim=True)
    light = (light - mean) * _uniform(pictures, -0.15, 0.4).exp() + mean
    pictures = light + _uniform(pictures, -0.08, 0.14) + colours
    flat = _uniform(pictures, -0.1, 1.1, 3) + (light - mean) * _uniform(pictures, -0.2, 0.3).relu()
    return _sometimes(FLAT_SHARE, flat, pictures).clamp(0, 1)
