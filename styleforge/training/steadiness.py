"""What keeps video still: a photo that has moved a little, and caught noise, must paint alike."""

from collections.abc import Callable

import torch
from torch import Tensor

from styleforge.networks import Network
from styleforge.networks.steady import Steady

WEIGHT = 15.0
MAX_SHIFT = 3
"""With 0, every phase of a network that works at a quarter of the size."""
MAX_NOISE = 4.0
"""The standard deviation, in levels of 255, of a phone's sensor indoors."""
MARGIN = 16
"""The two are reflected at different places, so near the border they may differ."""


def paint_with_twins(
    network: Network, paint: Callable[[Tensor, Tensor], Tensor], photos: Tensor
) -> tuple[Tensor, Tensor]:
    """The paintings, and the loss for how unlike them those of the photos' twins come out.

    `paint` takes square photos in 0–255, and for each the index of the one in `photos` that it
    stems from. Half of the photos get a twin, if the network is the steady one.
    """
    count, side, device = len(photos), photos.shape[2], photos.device
    originals = torch.arange(count, device=device)
    if not isinstance(network, Steady):
        return paint(photos, originals), photos.new_zeros(())
    chosen = (originals[: (count + 1) // 2] + torch.randint(count, (1,), device=device)) % count
    # Indices rather than slices: an offset on the host would be frozen into the CUDA graph.
    shift = torch.randint(MAX_SHIFT + 1, (2, 1), device=device)
    rows, columns = (shift + torch.arange(side, device=device)).clamp(max=side - 1)

    def moved(images: Tensor) -> Tensor:
        return images.index_select(0, chosen).index_select(2, rows).index_select(3, columns)

    twins = moved(photos)
    painted, of_twins = paint(
        torch.cat([photos, (twins + _noise(twins)).clamp(0, 255)]), torch.cat([originals, chosen])
    ).split([count, len(chosen)])
    difference = (moved(painted) - of_twins)[:, :, MARGIN:-MARGIN, MARGIN:-MARGIN]
    return painted, WEIGHT * difference.square().mean()


def _noise(like: Tensor) -> Tensor:
    """Of another strength for each sample; half of it in brightness, and half in each colour."""
    strength = MAX_NOISE * torch.rand_like(like[:, :1, :1, :1])
    return strength * (torch.randn_like(like) + torch.randn_like(like[:, :1])) / 2**0.5
