"""The colour grade that the gentle end aims at: a photo's shapes in a picture's colours."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.losses.base import chroma

MEAN_LIGHT, LIGHT_STD = (0.3, 0.68), (0.18, 0.28)
"""The picture's brightness and contrast are followed within these, so the photo stays legible."""
CHROMA_SHARE = 0.8
"""The share of the picture's chroma, beyond its toning, that the photo's own chroma takes on."""
MIN_CHROMA_STD = 0.03
"""A photo's chroma is taken to spread at least this far, so a grey photo's noise is not raised."""


class Palette(NamedTuple):
    """The colours of pictures. The leading axis indexes pictures or samples."""

    mean: Tensor
    """(3, 1): the mean colour."""
    light_std: Tensor
    """(1, 1): the standard deviation of the brightness."""
    toning: Tensor
    """(3, 1): the change in chroma for one standard deviation of brightness."""
    spread: Tensor
    """(3, 3): the root of the covariance of the chroma that toning leaves."""

    @staticmethod
    def of(pictures: Tensor) -> "Palette":
        """Measures (N, 3, H, W), at a quarter of the size so that noise does not count."""
        pixels = F.avg_pool2d(pictures, 4).flatten(2)
        mean = pixels.mean(2, keepdim=True)
        light, colours = (pixels - mean).mean(1, keepdim=True), chroma(pixels - mean)
        light_std = light.std(2, keepdim=True) + 1e-3
        toning = (colours * light / light_std).mean(2, keepdim=True)
        rest = colours - toning * light / light_std
        return Palette(mean, light_std, toning, _root((rest[:, None] * rest[:, :, None]).mean(3)))

    def grade(self, photos: Tensor) -> Tensor:
        """Returns (N, 3, H, W) photos in 0–1, each in the colours of its own row."""
        own = Palette.of(photos)
        centred = photos.flatten(2) - own.mean
        light = centred.mean(1, keepdim=True) / (own.light_std + 0.02)
        # Half of the photo's own toning stays, since it often tells a face from its background.
        colours = chroma(centred) - 0.5 * own.toning * light
        variance = own.spread.square().sum((1, 2), keepdim=True) / 2 + MIN_CHROMA_STD**2
        colours = (self.spread[..., None] * colours[:, None]).sum(2) * variance.rsqrt()
        brightness = self.mean.mean(1, keepdim=True).clamp(*MEAN_LIGHT)
        brightness = brightness + self.light_std.clamp(*LIGHT_STD) * light
        colours = chroma(self.mean) + self.toning * light + CHROMA_SHARE * colours
        # Colour fades towards black and white, as it must to stay in range.
        room = (6 * brightness * (1 - brightness)).clamp(0, 1)
        return (brightness + room * colours).clamp(0, 1).unflatten(2, photos.shape[2:])


def _root(covariance: Tensor) -> Tensor:
    """Returns the square roots of (N, 3, 3) covariances of chroma, whose rank is at most two."""
    trace = covariance.diagonal(0, 1, 2).sum(1)[:, None, None]
    product = (trace.square() - covariance.square().sum((1, 2), keepdim=True)) / 2
    geometric = product.clamp(min=0).sqrt()  # This is the geometric mean of the two eigenvalues.
    plane = torch.eye(3, device=covariance.device) - 1 / 3
    return (covariance + geometric * plane) / (trace + 2 * geometric + 1e-10).sqrt()
