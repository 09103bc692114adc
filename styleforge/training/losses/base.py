"""What the losses share: the recipes' weights, and the terms that need no loss network."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.features import LossNetwork
from styleforge.training.recipes import LossWeights

JITTER = 8
"""Pictures are cropped by this many pixels at a random offset, so that the loss network's grid is
not learned."""
FLAT_GRADIENT = 0.015
"""A photo counts as flat where its gradient at half size is below about this."""


class Loss:
    """A picture's distance from a painting's style and from a photo's content."""

    has_dial: ClassVar[bool]
    """Whether the loss depends on the boldness."""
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
        self._measure([tiles(painting, crop) for painting in paintings])

    def __call__(self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor) -> Tensor:
        """Returns each sample's loss."""
        return self.terms(painted, photos, styles, boldness).sum(1)

    def terms(self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor) -> Tensor:
        """Returns a batch's weighted terms as (N, terms), in the order of `LossWeights`.

        The pictures are in 0–1. `styles` indexes each sample's painting, and `boldness` has a value
        for each sample.
        """
        terms = {"range": range_error(painted), "calm": _calm_error(painted, photos)}
        painted, photos = jitter(painted, photos)
        terms |= self._terms(painted, photos, styles, boldness)
        table = torch.stack([terms[name] for name in LossWeights._fields], dim=1)
        return table * self._weights[styles]

    def _measure(self, paintings: Sequence[Tensor]) -> None:
        """Takes the statistics of each painting, as `tiles` returns it."""
        raise NotImplementedError

    def _terms(
        self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor
    ) -> dict[str, Tensor]:
        """Returns each sample's unweighted terms, except for `range` and `calm`."""
        raise NotImplementedError


def range_error(painted: Tensor) -> Tensor:
    return squared_error(painted, painted.clamp(0, 1))


def _calm_error(painted: Tensor, photos: Tensor) -> Tensor:
    """Returns the edges that were added where the photo is flat."""
    busy = F.avg_pool2d(gradient(photos), 7, 1, 3, count_include_pad=False)
    flat = torch.exp(-(busy / FLAT_GRADIENT).square())
    return (flat * gradient(painted - photos)).mean((1, 2, 3))


def gradient(image: Tensor) -> Tensor:
    """Returns |dx| + |dy| at half size, as the mean of the colours."""
    small = F.avg_pool2d(image, 2)
    steps = small[..., 1:, :].diff(dim=3).abs() + small[..., 1:].diff(dim=2).abs()
    return steps.mean(1, keepdim=True)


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


def taps_of_tiles(taps: Callable[[Tensor], list[Tensor]], paintings: Tensor) -> list[Tensor]:
    """Applies `taps` to (paintings, tiles, 3, side, side), and keeps the two leading axes."""
    return [tap.unflatten(0, paintings.shape[:2]) for tap in taps(paintings.flatten(0, 1))]


def tile_vectors(tap: Tensor) -> Tensor:
    """Returns (paintings, tiles, channels, h, w) as (paintings, positions, channels)."""
    return tap.flatten(3).mT.flatten(1, 2)


def sample_vectors(tap: Tensor, count: int) -> Tensor:
    """Returns `count` of each painting's `tile_vectors`, drawn at random, in float32."""
    every = tile_vectors(tap)
    return every[:, torch.randint(every.shape[1], (count,), device=tap.device)].float()


def tiles(painting: Tensor, crop: int) -> Tensor:
    """Returns (1, tiles, 3, side, side): overlapping squares that cover a (1, 3, H, W) painting.

    The loss network pads with zeros, so features near an edge are unlike the rest. If a painting
    had a smaller share of them than a sample has, the network would learn to paint a frame. So the
    tiles are as large as a sample.
    """
    side = min(crop - JITTER, *painting.shape[2:])
    tops, lefts = (
        torch.linspace(0, length - side, math.ceil(length / side) + 1).int().tolist()
        for length in painting.shape[2:]
    )
    return torch.stack([painting[..., y : y + side, x : x + side] for y in tops for x in lefts], 1)


def jitter(*images: Tensor) -> list[Tensor]:
    # This crops by indices, since a slice's offset on the host would be frozen into the CUDA graph.
    device, side = images[0].device, images[0].shape[2] - JITTER
    offsets = torch.randint(JITTER + 1, (2, 1), device=device)
    rows, columns = offsets + torch.arange(side, device=device)
    return [image.index_select(2, rows).index_select(3, columns) for image in images]
