"""What the losses share: the recipes' weights, and the terms that need no loss network."""

import math
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.features import LossNetwork
from styleforge.training.recipes import LossWeights

JITTER = 8
"""Pictures are cropped by this many pixels at a random offset, so that the loss network's grid is
not learned."""


class Loss:
    """A picture's distance from a painting's style and from a photo's content."""

    has_dial: ClassVar[bool]
    """Whether the loss depends on the boldness."""
    style_floor: ClassVar[float]
    """The sum of the style terms falls to about this, if the network can paint the style."""
    flicker_weight: ClassVar[float]
    """The weight that the flicker loss needs beside these terms."""

    def __init__(
        self,
        network: LossNetwork,
        paintings: Sequence[Tensor],
        weights: Sequence[LossWeights],
        crop: int,
    ) -> None:
        self._network = network
        self._weights = torch.tensor(weights, device=paintings[0].device)
        # The loss network pads with zeros, so features near an edge are unlike the rest. If a
        # painting had a smaller share of them than a sample has, the network would learn to paint
        # a frame. So it is cut into tiles as large as a sample.
        self._measure([_tiles(painting, crop - JITTER) for painting in paintings])

    def terms(self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor) -> Tensor:
        """Returns a batch's weighted terms as (N, terms), in the order of `LossWeights`.

        The pictures are in 0–1. `styles` indexes each sample's painting, and `boldness` has a value
        for each sample.
        """
        excess = squared_error(painted, painted.clamp(0, 1))
        painted, photos = _jitter(painted, photos)
        terms = self._terms(painted, photos, styles, boldness) | {"range": excess}
        table = torch.stack([terms[name] for name in LossWeights._fields], dim=1)
        return table * self._weights[styles]

    def _measure(self, paintings: Sequence[Tensor]) -> None:
        """Takes the statistics of each painting, which is a batch of tiles."""
        raise NotImplementedError

    def _terms(
        self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor
    ) -> dict[str, Tensor]:
        """Returns each sample's unweighted terms, except for `range`."""
        raise NotImplementedError


def light_error(painted: Tensor, photos: Tensor) -> Tensor:
    small = (F.avg_pool2d(image, 4) for image in (painted, photos))
    return squared_error(*(standardise(each.mean(1, keepdim=True)) for each in small))


def colour_error(painted: Tensor, photos: Tensor) -> Tensor:
    small = (F.avg_pool2d(image, 8) for image in (painted, photos))
    return squared_error(*(standardise(chroma(each)) for each in small))


def chroma(image: Tensor) -> Tensor:
    return image - image.mean(1, keepdim=True)


def standardise(x: Tensor) -> Tensor:
    """Removes each channel's mean and the common scale, so that a painting can keep its palette.

    The loss then sees only what is lighter or redder than the rest of the picture.
    """
    x = x - x.mean((2, 3), keepdim=True)
    return x / ((x.square().mean((1, 2, 3), keepdim=True) + 1e-8).sqrt() + 0.02)


def squared_error(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().mean((1, 2, 3))


def vectors(features: Tensor) -> Tensor:
    """Returns (N, channels, h, w) as float32 (N, positions, channels)."""
    return features.flatten(2).mT.float()


def sample_vectors(features: Tensor, count: int) -> Tensor:
    """Returns (count, channels), drawn at random from a whole batch of feature maps."""
    every = vectors(features).flatten(0, 1)
    return every[torch.randint(len(every), (count,))]


def _tiles(painting: Tensor, side: int) -> Tensor:
    """Returns a batch of overlapping squares that cover a (1, 3, H, W) painting."""
    side = min(side, *painting.shape[2:])
    tops, lefts = (
        torch.linspace(0, length - side, math.ceil(length / side) + 1).int().tolist()
        for length in painting.shape[2:]
    )
    return torch.cat([painting[:, :, y : y + side, x : x + side] for y in tops for x in lefts])


def _jitter(*images: Tensor) -> list[Tensor]:
    # This crops by indices, since a slice's offset on the host would be frozen into the CUDA graph.
    device, side = images[0].device, images[0].shape[2] - JITTER
    offsets = torch.randint(JITTER + 1, (2, 1), device=device)
    rows, columns = offsets + torch.arange(side, device=device)
    return [image.index_select(2, rows).index_select(3, columns) for image in images]
