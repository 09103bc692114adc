"""Measures how closely the fused kernels agree with stock fp32."""

import itertools

import torch

from styleforge import paths
from styleforge.bench import samples
from styleforge.media.finding import find_images
from styleforge.media.pixels import decibels, psnr
from styleforge.styles.store import bundled_styles
from styleforge.timing.contenders import build_contenders


def worst_psnrs(network: str, device: torch.device) -> dict[str, float | None]:
    """Returns each style's worst PSNR over the example photos.

    A GPU paints each photo at every size, and a CPU paints each at one size.
    """
    files, sizes = find_images(paths.PHOTOS), samples.odd_sizes(device)
    pairs = itertools.product([(512, 512), *sizes], files)
    chosen = zip(itertools.cycle(sizes), files) if device.type == "cpu" else pairs
    photos = [samples.pixels(size, device, file) for size, file in chosen]
    worst = {}
    for style in bundled_styles():
        stock, fused = build_contenders(["torch", "fused"], style, network, device).values()
        worst[style.name] = decibels(min(psnr(fused(each), stock(each)) for each in photos))
    return worst
