"""The terms that both losses on VGG-16 are made of: second moments, nearest neighbours, content."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.compiling import compilable
from styleforge.training.features import LossNetwork, mixed_precision
from styleforge.training.losses.base import (
    chroma,
    colour_error,
    light_error,
    squared_error,
    standardise,
    taps_of_tiles,
    tile_vectors,
)
from styleforge.training.losses.sliced import SlicedDistance, patches

EDGE_TAP, FIRST_DEEP_TAP, FULL_SIZE_TAPS = 1, 2, 4
QUERIES, BANK = 2048, 4096
"""The numbers of a sample's and of a painting's vectors that are matched with each other."""
WIDEST_TAP = 512
GRAM_SIZE_WEIGHT, COVARIANCE_SIZE_WEIGHT = 0.04, 0.15


class VggTerms:
    """Holds the statistics of paintings, and compares pictures with them and with photos."""

    def __init__(
        self, network: LossNetwork, paintings: Sequence[Tensor], once: bool = False
    ) -> None:
        """Each of `paintings` is (paintings, tiles, 3, side, side). They are indexed as one list.

        Paintings that are compared with only `once` keep fewer vectors.
        """
        self._network = network
        self._patches = SlicedDistance([taps_of_tiles(patches, p) for p in paintings], once=once)
        self._palette = SlicedDistance([taps_of_tiles(_colours, p) for p in paintings], once=once)
        measured = [self._measure(each, QUERIES if once else BANK) for each in paintings]
        self._targets = [
            _Target(
                *[torch.cat(parts) if tap[1:] else parts[0] for parts in zip(*tap, strict=True)]
            )
            for tap in zip(*measured, strict=True)
        ]

    def moments(self) -> Tensor:
        """Returns each painting's means and deviations, for all channels of the full-size taps."""
        targets = self._targets[:FULL_SIZE_TAPS]
        return torch.cat([each[:, 0] for t in targets for each in (t.mean, t.std)], 1)

    def __call__(self, painted: Tensor, photos: Tensor, styles: Tensor) -> dict[str, Tensor]:
        """Returns each sample's unweighted terms. `styles` indexes each sample's painting.

        The result also has the `gram_size` of that painting.
        """
        taps = [tap[:, None] for tap in self._taps(painted)]
        chosen = [_some_positions(tap, QUERIES) for tap in taps[FIRST_DEEP_TAP:]]
        return {
            **_moment_errors(taps, self._targets, styles),
            **_content_errors(taps[EDGE_TAP:FULL_SIZE_TAPS], self._network(photos)[EDGE_TAP:]),
            "nearest": _nearest_error(
                taps[FIRST_DEEP_TAP:], chosen, self._targets[FIRST_DEEP_TAP:], styles
            ),
            "patches": self._patches(patches(painted), styles),
            "palette": self._palette(_colours(painted), styles),
            "speckle": _speckle(chroma(painted)),
            "light": light_error(painted, photos),
            "colour": colour_error(painted, photos),
        }

    def _measure(self, paintings: Tensor, count: int) -> list["_Target"]:
        taps = taps_of_tiles(self._taps, paintings)
        counts = [count if index >= FIRST_DEEP_TAP else 1 for index in range(len(taps))]
        return _targets_of(taps, list(map(_random_positions, taps, counts)))

    def _taps(self, image: Tensor) -> list[Tensor]:
        """Returns the network's taps, and its deep ones at half size, which make large shapes."""
        return [*self._network(image), *self._network(F.avg_pool2d(image, 2))[FIRST_DEEP_TAP:]]


class _Target(NamedTuple):
    """Statistics at one tap. The leading axis indexes paintings."""

    mean: Tensor
    std: Tensor
    scale: Tensor
    """These are (1, channels). `scale` evens out the channels without amplifying constant ones."""
    covariance: Tensor
    """(channels, channels)."""
    bank: Tensor
    """(vectors, channels): unit vectors of the centred and evened features."""


def _random_positions(tap: Tensor, count: int) -> Tensor:
    return torch.randint(tap[0, :, 0].numel(), (count,), device=tap.device)


def _some_positions(tap: Tensor, most: int) -> Tensor:
    count = tap[0, :, 0].numel()
    return _random_positions(tap, most) if count > most else torch.arange(count, device=tap.device)


@compilable
def _targets_of(taps: list[Tensor], banked: list[Tensor]) -> list[_Target]:
    targets = []
    for tap, chosen in zip(taps, banked, strict=True):
        mean, covariance = _moments(tap)
        std = covariance.diagonal(0, 1, 2)[:, None].sqrt()
        scale = 1 / (std + 0.5 * std.mean(2, keepdim=True) + 0.01)
        bank = F.normalize((tile_vectors(tap)[:, chosen] - mean) * scale, dim=2)
        targets.append(_Target(mean, std, scale, covariance, bank))
    return targets


@compilable
def _moment_errors(taps: list[Tensor], targets: list[_Target], styles: Tensor) -> dict[str, Tensor]:
    """Compares the Gram matrices of all taps together, and each tap's moments after `scale`."""
    grams, covariances, means = [], [], []
    for tap, target in zip(taps, targets, strict=True):
        mean, covariance = _moments(tap)
        their_mean, theirs = target.mean[styles], target.covariance[styles]
        scale = target.scale[styles]
        norms = _squared_norms(covariance + mean.mT * mean, theirs + their_mean.mT * their_mean)
        grams.append(norms * (1e4 / tap.shape[2] ** 4))
        covariances.append(_squared_norms(scale.mT * scale * covariance, scale.mT * scale * theirs))
        means.append(2 * ((mean - their_mean) * scale).square().mean((1, 2)))
    gram = torch.stack(grams).sum(0)
    evened = _by_direction(torch.stack(covariances, 1), COVARIANCE_SIZE_WEIGHT).mean(0)
    return {
        "gram": _by_direction(gram, GRAM_SIZE_WEIGHT),
        "gram_size": gram[2].detach(),
        "covariance": evened + torch.stack(means).mean(0).log1p(),
    }


def _squared_norms(ours: Tensor, theirs: Tensor) -> Tensor:
    """Returns (3, N), for the difference of two batches of matrices, for ours and for theirs."""
    return torch.stack([each.square().sum((1, 2)) for each in (ours - theirs, ours, theirs)])


def _by_direction(squared_norms: Tensor, size_weight: float) -> Tensor:
    """Returns 2 · (1 − the cosine between two matrices), and a penalty on their ratio in size.

    Too small a size costs its squared error, and too large a one little. A plain squared error
    grows without bound on a smooth picture, drowns the palette, and washes the subject out.
    """
    ours, theirs = (squared_norms[1:] + 0.1).sqrt()
    direction = (squared_norms[0] - (ours - theirs).square()) / (ours * theirs)
    ratio = ours / theirs
    return direction + (1 - ratio).relu().square() + size_weight * (ratio.log() ** 2 + 0.05).sqrt()


def _moments(tap: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the mean and the covariance of (N, tiles, channels, h, w), in float32."""
    features = tile_vectors(tap)
    positions, channels = features.shape[1:]
    mean = features.mean(1, keepdim=True, dtype=torch.float32)
    # One long product with a small result would use few of a GPU's cores, so it is split.
    splits = math.gcd(positions, (WIDEST_TAP // channels) ** 2)
    # The mean's gradient through the covariance is zero, so it need not be computed.
    centred = (features - mean.detach().to(tap.dtype)).unflatten(1, (splits, -1))
    return mean, (centred.mT @ centred).sum(1, dtype=torch.float32) / positions


@compilable
def _nearest_error(
    taps: list[Tensor], chosen: list[Tensor], targets: list[_Target], styles: Tensor
) -> Tensor:
    """Returns the cosine distance to the nearest neighbour, from ours to theirs and back."""
    errors = []
    for tap, positions, target in zip(taps, chosen, targets, strict=True):
        features, bank = tile_vectors(tap).index_select(1, positions), target.bank[styles]
        ours = F.normalize((features - target.mean[styles]) * target.scale[styles], dim=2)
        # Only the best pairs have a gradient, so the whole table of cosines needs no backward pass.
        with torch.no_grad(), mixed_precision(ours.device):
            cosines = ours @ bank.mT
        forth = ours * bank.take_along_dim(cosines.argmax(2)[..., None], 1)
        back = bank * ours.take_along_dim(cosines.argmax(1)[..., None], 1)
        errors.append(1 - 0.7 * forth.sum(2).mean(1) - 0.3 * back.sum(2).mean(1))
    return torch.stack(errors).mean(0)


@compilable
def _content_errors(taps: list[Tensor], subject: list[Tensor]) -> dict[str, Tensor]:
    """Compares the first tap as it is, and the deep ones standardised."""
    edges, *deep = [(a[:, 0].float(), b.float()) for a, b in zip(taps, subject, strict=True)]
    content = [squared_error(standardise(ours), standardise(theirs)) for ours, theirs in deep]
    return {"edges": squared_error(*edges), "content": torch.stack(content).sum(0)}


def _colours(image: Tensor) -> list[Tensor]:
    """Returns the colours of small areas. Their chroma is raised, or brightness would swamp it."""
    small = F.avg_pool2d(image, 8)
    return [small + 2 * chroma(small)]


def _speckle(colours: Tensor) -> Tensor:
    return (colours[..., 1:-1, 1:-1] - F.avg_pool2d(colours, 3, stride=1)).abs().mean((1, 2, 3))
