"""The loss on VGG-16 for a gallery of paintings, which has a dial."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.losses.base import Loss, chroma, gradient, squared_error
from styleforge.training.losses.vgg_terms import VggTerms
from styleforge.training.recipes import LossWeights


class Term(NamedTuple):
    key: str
    """The weight in a recipe that scales this term, by its ratio to its default."""
    gentle: float
    bold: float
    """The weights at boldness 0 and 1. Between them the weight changes geometrically."""


TERMS = {
    "gram": Term("style", 0.03, 0.5),
    "covariance": Term("style", 0.045, 0.4),
    "nearest": Term("style", 0.22, 0.6),
    "patches": Term("patches", 0.2, 0.4),
    "palette": Term("patches", 0.1, 0.2),
    "speckle": Term("detail", 1, 1),
    "edges": Term("content", 0.1, 0.035),
    "content": Term("content", 0.2, 0.03),
    "skin_edges": Term("content", 7, 0.4),
    "light": Term("light", 0.3, 0.1),
    "tone": Term("light", 3, 0.1),
    "colour": Term("colour", 0.12, 0.02),
    "skin": Term("colour", 200, 2),
}
SKIN, SKIN_SPREAD = (0.13, -0.02, -0.11), 0.06
"""The middle and the spread of the chroma of skin, which varies far less than its brightness."""
LIVELY_GRAM, DULL_GRAM = 40.0, 10.0
"""The sizes of a lively and of a dull painting's Gram matrices."""


class VggLoss(Loss):
    has_dial, flicker_weight = True, 130.0

    def _measure(self, paintings: Sequence[Tensor]) -> None:
        self._unweighted = VggTerms(self._network, paintings)

    def _terms(
        self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor
    ) -> dict[str, Tensor]:
        terms = self._unweighted(painted, photos, styles)
        # The root makes `gram` grow with a painting's contrast as fast as `edges` does.
        terms["gram"] = terms["gram"] * (LIVELY_GRAM * (terms["gram_size"] + DULL_GRAM)).sqrt()
        terms["tone"] = squared_error(_brightness(painted), _brightness(photos))
        terms |= _skin_errors(painted, photos)
        sums: dict[str, Tensor] = {}
        for name, (key, gentle, bold) in TERMS.items():
            weight = gentle * (bold / gentle) ** boldness / getattr(LossWeights(), key)
            sums[key] = sums.get(key, 0) + weight * terms[name]
        return sums


def _brightness(image: Tensor) -> Tensor:
    return F.avg_pool2d(image, 8).mean(1, keepdim=True)


def _skin_errors(painted: Tensor, photos: Tensor) -> dict[str, Tensor]:
    """Returns the change in chroma, and the added edges, where the photo has the colour of skin."""
    ours, theirs = (chroma(F.avg_pool2d(image, 8)) for image in (painted, photos))
    offsets = torch.stack([theirs[:, index] - value for index, value in enumerate(SKIN)])
    likeness = torch.exp(offsets.square().sum(0) / (-2 * SKIN_SPREAD**2))[:, None]
    edges = F.adaptive_avg_pool2d(gradient(painted - photos), (ours.shape[2], ours.shape[3]))
    return {
        "skin": (likeness * (ours - theirs).square()).mean((1, 2, 3)),
        "skin_edges": (likeness * edges).mean((1, 2, 3)),
    }
