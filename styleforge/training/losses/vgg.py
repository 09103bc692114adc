"""The loss on VGG-16, which compares second moments and nearest neighbours, and has a dial."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.features import mixed_precision
from styleforge.training.losses.base import (
    Loss,
    chroma,
    colour_error,
    light_error,
    sample_vectors,
    squared_error,
    standardise,
    vectors,
)
from styleforge.training.losses.sliced import SlicedDistance, patches
from styleforge.training.recipes import LossWeights


class Term(NamedTuple):
    key: str
    """The weight in a recipe that scales this term, by its ratio to its default."""
    gentle: float
    bold: float
    """The weights at boldness 0 and 1. Between them the weight changes geometrically."""


TERMS = {
    "gram": Term("style", 0.06, 0.5),
    "covariance": Term("style", 0.06, 0.4),
    "nearest": Term("style", 0.22, 0.6),
    "patches": Term("patches", 0.2, 0.4),
    "speckle": Term("detail", 1, 1),
    "edges": Term("content", 0.1, 0.035),
    "content": Term("content", 0.2, 0.03),
    "light": Term("light", 0.3, 0.1),
    "tone": Term("light", 3, 0.1),
    "colour": Term("colour", 0.12, 0.02),
    "skin": Term("colour", 200, 2),
}
SKIN, SKIN_SPREAD = (0.13, -0.02, -0.11), 0.06
"""The middle and the spread of the chroma of skin, which varies far less than its brightness."""
LIVELY_GRAM = 40.0
"""The size of a lively painting's Gram matrices. Between paintings it differs fifteenfold."""
EDGE_TAP, FIRST_DEEP_TAP = 1, 2
QUERIES, BANK = 2048, 4096
"""The numbers of a sample's and of a painting's vectors that are matched with each other."""


class VggLoss(Loss):
    has_dial, style_floor, flicker_weight = True, 0.8, 90.0

    def _measure(self, paintings: Sequence[Tensor]) -> None:
        self._patches = SlicedDistance(map(patches, paintings))
        measured = [[_Target.of(tap) for tap in self._taps(painting)] for painting in paintings]
        self._targets = [
            _Target(*map(torch.stack, zip(*tap, strict=True)))
            for tap in zip(*measured, strict=True)
        ]

    def _terms(
        self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor
    ) -> dict[str, Tensor]:
        sums: dict[str, Tensor] = {}
        for name, value in self._unweighted(painted, photos, styles).items():
            key, gentle, bold = TERMS[name]
            weight = gentle * (bold / gentle) ** boldness / getattr(LossWeights(), key)
            sums[key] = sums.get(key, 0) + weight * value
        return sums

    def _unweighted(self, painted: Tensor, photos: Tensor, styles: Tensor) -> dict[str, Tensor]:
        """Returns each sample's value of each of `TERMS`."""
        taps, subject = self._taps(painted), [tap.float() for tap in self._network(photos)[1:]]
        gram, covariance, nearest, size = [], [], [], []
        for index, (tap, targets) in enumerate(zip(taps, self._targets, strict=True)):
            target, ours = _Target(*(each[styles] for each in targets)), vectors(tap)
            mean, moments = _moments(ours)
            gram.append(_gram_size(moments - target.gram))
            size.append(_gram_size(target.gram))
            covariance.append(target.covariance_error(mean, moments))
            if index >= FIRST_DEEP_TAP:
                nearest.append(target.nearest_error(ours))
        content = [
            squared_error(standardise(ours.float()), standardise(theirs))
            for ours, theirs in zip(taps[FIRST_DEEP_TAP:], subject[1:], strict=False)
        ]
        # The root makes `gram` grow with a painting's contrast only as fast as `edges` does.
        evening = (LIVELY_GRAM / (torch.stack(size).sum(0) + 1)).sqrt()
        return {
            "gram": torch.stack(gram).sum(0) * evening,
            "covariance": torch.stack(covariance).mean(0),
            "nearest": torch.stack(nearest).mean(0),
            "patches": self._patches(patches(painted), styles),
            "speckle": _speckle(chroma(painted)),
            "edges": squared_error(taps[EDGE_TAP], subject[0]),
            "content": torch.stack(content).sum(0),
            "light": light_error(painted, photos),
            "tone": squared_error(_brightness(painted), _brightness(photos)),
            "colour": colour_error(painted, photos),
            "skin": _skin_error(painted, photos),
        }

    def _taps(self, image: Tensor) -> list[Tensor]:
        """Returns the network's taps, and its deep ones at half size, which make large shapes."""
        return [*self._network(image), *self._network(F.avg_pool2d(image, 2))[FIRST_DEEP_TAP:]]


class _Target(NamedTuple):
    """A painting's statistics at one tap. A leading axis may index paintings or samples."""

    mean: Tensor
    """(1, channels)."""
    gram: Tensor
    """(channels, channels)."""
    scale: Tensor
    """(1, channels), which evens out the channels without amplifying nearly constant ones."""
    bank: Tensor
    """(BANK, channels): unit vectors of the centred and evened features."""

    @classmethod
    def of(cls, tap: Tensor) -> "_Target":
        mean, gram = (each.mean(0) for each in _moments(vectors(tap)))
        std = (gram.diagonal() - mean.square()).clamp(min=0).sqrt()
        scale = 1 / (std + 0.5 * std.mean() + 0.01)
        bank = F.normalize((sample_vectors(tap, BANK) - mean) * scale, dim=1)
        return cls(mean, gram, scale, bank)

    def covariance_error(self, mean: Tensor, gram: Tensor) -> Tensor:
        scales = self.scale.mT * self.scale
        ours = (gram - mean.mT * mean) * scales
        theirs = (self.gram - self.mean.mT * self.mean) * scales
        relative = (ours - theirs).square().sum((1, 2)) / (theirs.square().sum((1, 2)) + 1)
        return relative + 2 * ((mean - self.mean) * self.scale).square().mean((1, 2))

    def nearest_error(self, features: Tensor) -> Tensor:
        """Returns the cosine distance to the nearest neighbour, from ours to theirs and back."""
        if (count := features.shape[1]) > QUERIES:
            chosen = torch.randint(count, (QUERIES,), device=features.device)
            features = features.index_select(1, chosen)
        ours = F.normalize((features - self.mean) * self.scale, dim=2)
        # Only the best pairs have a gradient, so the whole table of cosines needs no backward pass.
        with torch.no_grad(), mixed_precision(ours.device):
            cosines = ours @ self.bank.mT
        forth = ours * self.bank.take_along_dim(cosines.argmax(2)[..., None], 1)
        back = self.bank * ours.take_along_dim(cosines.argmax(1)[..., None], 1)
        return 1 - 0.7 * forth.sum(2).mean(1) - 0.3 * back.sum(2).mean(1)


def _moments(features: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the mean and the Gram matrix of (N, positions, channels)."""
    return features.mean(1, keepdim=True), features.mT @ features / features.shape[1]


def _speckle(colours: Tensor) -> Tensor:
    return (colours[..., 1:-1, 1:-1] - F.avg_pool2d(colours, 3, stride=1)).abs().mean((1, 2, 3))


def _brightness(image: Tensor) -> Tensor:
    return F.avg_pool2d(image, 8).mean(1, keepdim=True)


def _skin_error(painted: Tensor, photos: Tensor) -> Tensor:
    """Returns the change in chroma where the photo has the colour of skin."""
    ours, theirs = (chroma(F.avg_pool2d(image, 8)) for image in (painted, photos))
    offsets = torch.stack([theirs[:, index] - value for index, value in enumerate(SKIN)])
    likeness = torch.exp(offsets.square().sum(0) / (-2 * SKIN_SPREAD**2))
    return (likeness[:, None] * (ours - theirs).square()).mean((1, 2, 3))


def _gram_size(gram: Tensor) -> Tensor:
    return 1e4 * gram.square().mean((1, 2)) / gram.shape[1] ** 2
