"""The flicker loss for video: a slightly shifted, noisy copy of a photo must be painted alike."""

from collections.abc import Callable

import torch
from torch import Tensor

from styleforge.networks.base import Network

MAX_SHIFT = 4.0
"""Shifts of up to this many pixels cover every phase of a network that works at a quarter of the
size. They are fractional, as a camera's movements are."""
LOBES = 8
"""The lobes of the Lanczos filter that shifts a picture. With fewer, the filter would blur."""
MAX_NOISE = 4.0
"""The standard deviation, in levels of 255, of a phone's sensor indoors."""
MARGIN = 16
"""The loss ignores a border this wide, since a photo and its copy are reflected at different
places."""


def paint_with_flicker_loss(
    network: Network, paint: Callable[[Tensor, Tensor], Tensor], photos: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns the paintings of `photos`, and the flicker loss.

    If the network is for video, half of the photos get a shifted, noisy copy. The loss compares the
    copy's painting with the shifted painting of the original.

    `paint` takes square photos in 0–255, and for each the index of its original in `photos`.
    """
    count, side, device = len(photos), photos.shape[2], photos.device
    originals = torch.arange(count, device=device)
    if not network.spec.for_video:
        return paint(photos, originals), photos.new_zeros(())
    chosen = (originals[: (count + 1) // 2] + torch.randint(count, (1,), device=device)) % count
    rows, columns = _shifts(side, device)

    def moved(images: Tensor) -> Tensor:
        return rows @ images.index_select(0, chosen) @ columns.mT

    copies = moved(photos)
    painted, painted_copies = paint(
        torch.cat([photos, (copies + _noise(copies)).clamp(0, 255)]), torch.cat([originals, chosen])
    ).split([count, len(chosen)])
    difference = (moved(painted) - painted_copies)[:, :, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return painted, difference.square().mean()


def _shifts(side: int, device: torch.device) -> Tensor:
    """Returns two matrices, for rows and for columns, that resample at a random offset.

    The offset stays on the device, since one on the host would be frozen into the CUDA graph.
    """
    pixels = torch.arange(side, device=device)
    places = (pixels + MAX_SHIFT * torch.rand(2, 1, device=device)).clamp(max=side - 1)
    distances = pixels - places[:, :, None]
    taps = distances.sinc() * (distances / LOBES).sinc() * (distances.abs() < LOBES)
    return taps / taps.sum(2, keepdim=True)


def _noise(like: Tensor) -> Tensor:
    """Returns noise of a random strength for each sample.

    Half of its variance is in brightness, and half is independent for each colour.
    """
    strength = MAX_NOISE * torch.rand_like(like[:, :1, :1, :1])
    return strength * (torch.randn_like(like) + torch.randn_like(like[:, :1])) / 2**0.5
