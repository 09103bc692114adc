"""What keeps video still: a photo that has moved a little, and caught noise, must paint alike."""

from collections.abc import Callable

import torch
from torch import Tensor

from styleforge.networks.base import Network

WEIGHT = 12.0
MAX_SHIFT = 4.0
"""Every phase of a network that works at a quarter of the size. A camera moves by fractions too."""
LOBES = 8
"""Of the Lanczos filter that moves a picture; with fewer it would blur it."""
MAX_NOISE = 4.0
"""The standard deviation, in levels of 255, of a phone's sensor indoors."""
MARGIN = 16
"""The two are reflected at different places, so near the border they may differ."""


def paint_with_twins(
    network: Network, paint: Callable[[Tensor, Tensor], Tensor], photos: Tensor
) -> tuple[Tensor, Tensor]:
    """The paintings, and the loss for how unlike them those of the photos' twins come out.

    `paint` takes square photos in 0–255, and for each the index of the one in `photos` that it
    stems from. Half of the photos get a twin, if the network is for video.
    """
    count, side, device = len(photos), photos.shape[2], photos.device
    originals = torch.arange(count, device=device)
    if not network.spec.for_video:
        return paint(photos, originals), photos.new_zeros(())
    chosen = (originals[: (count + 1) // 2] + torch.randint(count, (1,), device=device)) % count
    rows, columns = _shifts(side, device)

    def moved(images: Tensor) -> Tensor:
        return rows @ images.index_select(0, chosen) @ columns.mT

    twins = moved(photos)
    painted, of_twins = paint(
        torch.cat([photos, (twins + _noise(twins)).clamp(0, 255)]), torch.cat([originals, chosen])
    ).split([count, len(chosen)])
    difference = (moved(painted) - of_twins)[:, :, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return painted, WEIGHT * difference.square().mean()


def _shifts(side: int, device: torch.device) -> Tensor:
    """Two matrices that resample a side at a random offset.

    An offset on the host would be frozen into the CUDA graph.
    """
    pixels = torch.arange(side, device=device)
    places = (pixels + MAX_SHIFT * torch.rand(2, 1, device=device)).clamp(max=side - 1)
    distances = pixels - places[:, :, None]
    taps = distances.sinc() * (distances / LOBES).sinc() * (distances.abs() < LOBES)
    return taps / taps.sum(2, keepdim=True)


def _noise(like: Tensor) -> Tensor:
    """Of another strength for each sample; half of it in brightness, and half in each colour."""
    strength = MAX_NOISE * torch.rand_like(like[:, :1, :1, :1])
    return strength * (torch.randn_like(like) + torch.randn_like(like[:, :1])) / 2**0.5
