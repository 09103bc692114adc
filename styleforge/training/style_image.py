"""Making any picture fit to learn a style from."""

import numpy as np
from PIL import Image, ImageOps, ImageStat

from styleforge.errors import StyleForgeError

MAX_ASPECT = 4
PALE = 200
"""A logo that is brighter than this on average was made for a dark ground."""
FLAT_STEP, FLAT_SHARE = 2.5, 0.4
"""A picture is flat if this share of its pixels differ from their neighbours by less than this."""
BUSY_STEP = 23
"""The mean of that difference in a lively painting."""
MAX_REPEATS = 8


def as_painting(picture: Image.Image, side: int) -> Image.Image:
    """RGB, to be scaled to the area of a square of `side`."""
    if picture.mode == "RGBA":
        picture = _on_a_ground(picture)
    longest = MAX_ASPECT * min(picture.size)
    picture = ImageOps.fit(picture, (min(picture.width, longest), min(picture.height, longest)))
    if (_steps(picture, side) < FLAT_STEP).mean() < FLAT_SHARE:
        return picture
    # A style with as few edges as a logo has would blur every photo. Wallpaper of it has enough.
    for repeats in range(1, MAX_REPEATS + 1):
        wallpaper = _wallpaper(picture, repeats, 2 * side)
        if _steps(wallpaper, side).mean() >= BUSY_STEP:
            break
    return wallpaper


def _on_a_ground(picture: Image.Image) -> Image.Image:
    """What is visible of it, on white or black, whichever sets it off."""
    if (visible := picture.getbbox()) is None:
        raise StyleForgeError("The painting is wholly transparent.")
    picture = picture.crop(visible)
    light = ImageStat.Stat(picture.convert("L"), picture.getchannel("A")).mean[0]
    ground = Image.new("RGBA", picture.size, "black" if light > PALE else "white")
    return Image.alpha_composite(ground, picture).convert("RGB")


def _wallpaper(picture: Image.Image, repeats: int, side: int) -> Image.Image:
    """Mirrored, so that there are no seams to learn."""
    tile = np.asarray(_scaled(picture, side // repeats))
    more = [(0, (repeats - 1) * length) for length in tile.shape[:2]]
    return Image.fromarray(np.pad(tile, [*more, (0, 0)], "symmetric"))


def _steps(picture: Image.Image, side: int) -> np.ndarray:
    """For each pixel, how far its most changeable channel is from the next across and down."""
    rgb = np.asarray(_scaled(picture, side), np.int16)
    here = rgb[:-1, :-1]
    return (abs(rgb[1:, :-1] - here) + abs(rgb[:-1, 1:] - here)).max(2)


def _scaled(picture: Image.Image, side: int) -> Image.Image:
    aspect = (picture.width / picture.height) ** 0.5
    return picture.resize((round(side * aspect), round(side / aspect)), Image.Resampling.LANCZOS)
