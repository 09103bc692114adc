"""Photos and paintings as tensors."""

import logging
import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.media.finding import find_images
from styleforge.media.pixels import on_white, to_batch
from styleforge.media.reading import ImageLike, is_in_memory, read_image
from styleforge.pipeline.style_image import adjust
from styleforge.training.recipes import SIZES, Recipe
from styleforge.training.settings import PHOTO_SIDE

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_PHOTOS = 20_000
"""All photos are held on the device, at a quarter of a megabyte each."""
MAX_ZOOM = 2.5
"""Crops are zoomed by up to this factor, because users paint photos far larger than a crop, in
which everything is smoother and broader."""
GRAIN_STD = 8.0


def load_photos(folder: Path) -> Tensor:
    """Returns the middle square of each readable photo, as uint8 (photos, 3, side, side)."""
    return torch.cat(load_folder(folder, "photos", MAX_PHOTOS, middle_square)).permute(0, 3, 1, 2)


def load_folder(
    folder: Path, noun: str, limit: int, prepare: Callable[[Image.Image], T]
) -> list[T]:
    """Reads and prepares up to `limit` pictures, and leaves out the unreadable with a warning."""
    files = find_images(folder)
    if len(files) > limit:
        log.warning("Using %d of the %d %s, evenly spread.", limit, len(files), noun)
        files = [files[i * len(files) // limit] for i in range(limit)]

    def load(file: Path) -> T | None:
        try:
            return prepare(read_image(file))
        except StyleForgeError as error:
            log.warning("%s Leaving it out.", error)
            return None

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        loaded = [each for each in pool.map(load, files) if each is not None]
    if not loaded:
        raise StyleForgeError(f"There are no readable {noun} in {folder}.")
    return loaded


def fitting_photos(own: ImageLike | Iterable[ImageLike] | None) -> Tensor:
    """Loads the example photos and the user's pictures or folders, as `load_photos` does."""
    is_one = isinstance(own, str | os.PathLike) or is_in_memory(own)
    sources: Any = [] if own is None else [own] if is_one else own
    if not isinstance(sources, Iterable):
        raise StyleForgeError(f"photos are pictures or folders, not {type(own).__name__}.")
    return torch.cat(
        [
            load_photos(Path(each))
            if isinstance(each, str | os.PathLike) and Path(each).is_dir()
            else middle_square(read_image(each)).permute(0, 3, 1, 2)
            for each in (paths.PHOTOS, *sources)
        ]
    )


def middle_square(picture: Image.Image, side: int = PHOTO_SIDE) -> Tensor:
    """Returns uint8 (1, side, side, 3)."""
    return to_batch(ImageOps.fit(picture, (side, side)))


def load_painting(folder: Path, recipe: Recipe) -> Tensor:
    """Crops, scales and adjusts a painting by its recipe. Returns (1, 3, H, W) in 0–1."""
    image = on_white(read_image(folder / recipe.painting))
    sides = image.size * 2
    left, top, right, bottom = (f * side for f, side in zip(recipe.crop, sides, strict=True))
    aspect = math.sqrt((right - left) / (bottom - top))
    size = max(round(recipe.size * aspect), SIZES[0]), max(round(recipe.size / aspect), SIZES[0])
    image = image.resize(size, Image.Resampling.LANCZOS, (left, top, right, bottom))
    rgb = to_batch(image).permute(0, 3, 1, 2) * (recipe.brightness / 255)
    return adjust(rgb, recipe.contrast, recipe.saturation)


def random_crops(photos: Tensor, count: int, side: int) -> Tensor:
    """Returns (count, 3, side, side) in 0–255, of photos zoomed, moved and mirrored at random."""
    device = photos.device
    chosen = photos[torch.randint(len(photos), (count,), device=device)].float()
    zoom, mirror, x, y = torch.rand(4, count, device=device)
    extent = side / PHOTO_SIDE / MAX_ZOOM ** (zoom * zoom)  # Most crops are zoomed only a little.
    slack, zero = 1 - extent, torch.zeros_like(extent)
    transform = torch.stack(
        [
            extent * (1 - 2 * mirror.round()),
            zero,
            slack * (2 * x - 1),
            zero,
            extent,
            slack * (2 * y - 1),
        ],
        dim=1,
    ).view(count, 2, 3)
    grid = F.affine_grid(transform, [count, 3, side, side], align_corners=False)
    return F.grid_sample(chosen, grid, "bicubic", "reflection", align_corners=False).clamp(0, 255)


def random_grain(like: Tensor) -> Tensor:
    """Returns noise in colour but not in brightness.

    Photos have next to no fine colour detail, so the network can tell the grain from the photo. The
    values are whole numbers, so that pixels plus grain is exact in float16.
    """
    noise = torch.randn_like(like)
    return ((noise - noise.mean(0)) * GRAIN_STD).round()
