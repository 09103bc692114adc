"""Prepares any picture for learning a style from it."""

import numpy as np
from PIL import Image, ImageOps, ImageStat

from styleforge.errors import StyleForgeError

MAX_ASPECT = 4
PALE = 200
"""A logo that is brighter than this on average was made for a dark background."""
FLAT_GRADIENT, FLAT_SHARE = 2.5, 0.4
"""A picture is flat if at least FLAT_SHARE of its pixels have a gradient under FLAT_GRADIENT."""
BUSY_GRADIENT = 23
"""The mean gradient of a lively painting."""
MAX_REPEATS = 8


def as_painting(picture: Image.Image, side: int) -> Image.Image:
    """Returns an RGB picture, which the caller scales to the area of a square of `side`."""
    if picture.mode == "RGBA":
        picture = _on_background(picture)
    longest = MAX_ASPECT * min(picture.size)
    picture = ImageOps.fit(picture, (min(picture.width, longest), min(picture.height, longest)))
    if (_gradients(picture, side) < FLAT_GRADIENT).mean() < FLAT_SHARE:
        return picture
    # A style with as few edges as a logo would blur every photo. Tiling the picture adds edges.
    for repeats in range(1, MAX_REPEATS + 1):
        tiled = _tiled(picture, repeats, 2 * side)
        if _gradients(tiled, side).mean() >= BUSY_GRADIENT:
            break
    return tiled


def _on_background(picture: Image.Image) -> Image.Image:
    """Crops to the visible part, and lays that on white or black, whichever contrasts with it."""
    if (visible := picture.getbbox()) is None:
        raise StyleForgeError("The painting is wholly transparent.")
    picture = picture.crop(visible)
    light = ImageStat.Stat(picture.convert("L"), picture.getchannel("A")).mean[0]
    background = Image.new("RGBA", picture.size, "black" if light > PALE else "white")
    return Image.alpha_composite(background, picture).convert("RGB")


def _tiled(picture: Image.Image, repeats: int, side: int) -> Image.Image:
    """Tiles the picture with mirrored copies, so that there are no seams to learn."""
    tile = np.asarray(_scaled(picture, side // repeats))
    more = [(0, (repeats - 1) * length) for length in tile.shape[:2]]
    return Image.fromarray(np.pad(tile, [*more, (0, 0)], "symmetric"))


def _gradients(picture: Image.Image, side: int) -> np.ndarray:
    """Returns each pixel's |dx| + |dy|, in the channel where that is largest."""
    rgb = np.asarray(_scaled(picture, side), np.int16)
    here = rgb[:-1, :-1]
    return (abs(rgb[1:, :-1] - here) + abs(rgb[:-1, 1:] - here)).max(2)


def _scaled(picture: Image.Image, side: int) -> Image.Image:
    aspect = (picture.width / picture.height) ** 0.5
    return picture.resize((round(side * aspect), round(side / aspect)), Image.Resampling.LANCZOS)
