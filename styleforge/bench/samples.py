"""The pictures that the benchmarks paint."""

from pathlib import Path

import torch
from PIL import Image, ImageOps

from styleforge import paths
from styleforge.media.pixels import to_batch
from styleforge.media.reading import Size, read_image

PHOTO = paths.PHOTOS / "bridge.jpg"
ODD_SIZES = [(1023, 767), (641, 338), (334, 1001), (1917, 1079)]
"""Together with 512×512, these sizes cover every remainder modulo four on each axis."""
CPU_ODD_SIZES = [(256, 192), (161, 87), (86, 253), (199, 150)]


def photo(size: Size, file: Path = PHOTO) -> Image.Image:
    return ImageOps.fit(read_image(file), size)


def pixels(size: Size, device: torch.device, file: Path = PHOTO) -> torch.Tensor:
    return to_batch(photo(size, file)).to(device)


def odd_sizes(device: torch.device) -> list[Size]:
    return CPU_ODD_SIZES if device.type == "cpu" else ODD_SIZES
