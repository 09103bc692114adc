"""The loss on VGG-16 for any picture, from a colour grade at boldness 0 to its strokes at 1."""

import torch
from torch import Tensor
from torch.nn import functional as F

from styleforge.training.features import LossNetwork
from styleforge.training.losses.base import jitter, range_error, squared_error
from styleforge.training.losses.grade import Palette
from styleforge.training.losses.vgg_terms import VggTerms

STYLE_WEIGHTS = {
    "gram": (0.3, 12),
    "covariance": (0.015, 0.6),
    "nearest": (0.015, 0.6),
    "patches": (0.06, 1.0),
    "palette": (0.2, 1.8),
}
SUBJECT_WEIGHTS = {
    "speckle": (1, 1),
    "edges": (0.04, 0.022),
    "content": (0.1, 0.05),
    "light": (0.15, 0.22),
    "colour": (0.02, 0.03),
    "tone": (8, 5),
    "pixels": (7, 0.05),
    "range": (10, 10),
}
"""Both tables give the weights at boldness 0 and 1. Between them a weight changes geometrically."""
GRADE_ONLY = 0.2
"""Below this boldness the style terms fade to nothing, so that the gentle end has no strokes."""
MIN_CONTRAST, MAX_GAIN = 0.16, 2.0
"""A picture's contrast is raised towards this deviation, or its style would wash photos out."""
FLAT, LIVELY = 0.015, 0.06
"""The style terms fade in between these deviations, so a flat colour gives only a grade."""


class PictureLoss:
    """Unlike a gallery's loss, it needs no recipe, and its subject is the photo after grading."""

    flicker_weight = 110.0

    def __init__(self, network: LossNetwork, pictures: Tensor, once: bool = False) -> None:
        """`pictures` is (pictures, tiles, 3, side, side). `once` is that of `VggTerms`."""
        mean = pictures.mean((1, 3, 4), keepdim=True)
        light = (pictures - mean).mean(2, keepdim=True)
        gain = (MIN_CONTRAST / (light.std((1, 3, 4), keepdim=True) + 1e-3)).clamp(1, MAX_GAIN)
        raised = (pictures + (gain - 1) * light).clamp(0, 1)
        self.terms = VggTerms(network, [raised], once)
        self._palette = Palette.of(raised.transpose(1, 2).flatten(2, 3))
        spread = (pictures - mean).std((1, 2, 3, 4))
        self._liveliness = ((spread - FLAT) / (LIVELY - FLAT)).clamp(0, 1)

    def __call__(self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor) -> Tensor:
        """Returns each sample's loss. The arguments are those of `Loss.terms`."""
        graded = Palette(*[each[styles] for each in self._palette]).grade(photos)
        terms = {
            "range": range_error(painted),
            "pixels": (painted - graded).abs().mean((1, 2, 3)),
            "tone": squared_error(F.avg_pool2d(painted, 16), F.avg_pool2d(graded, 16)),
        }
        painted, graded = jitter(painted, graded)
        terms |= self.terms(painted, graded, styles)
        for name in ("patches", "palette"):  # A few nearly flat pictures would dominate a batch.
            terms[name] = terms[name].log1p()
        liveliness = self._liveliness[styles]
        boldness = boldness * liveliness
        share = liveliness * (boldness / GRADE_ONLY).clamp(max=1)
        style = share * _weighted(terms, STYLE_WEIGHTS, boldness)
        return style + _weighted(terms, SUBJECT_WEIGHTS, boldness)


def _weighted(
    terms: dict[str, Tensor], weights: dict[str, tuple[float, float]], boldness: Tensor
) -> Tensor:
    parts = [
        terms[k] * gentle * (bold / gentle) ** boldness for k, (gentle, bold) in weights.items()
    ]
    return torch.stack(parts).sum(0)
