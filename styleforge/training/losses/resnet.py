"""The loss on ResNet-18, which compares distributions by sliced Wasserstein distances."""

from collections.abc import Sequence

from torch import Tensor

from styleforge.training.features import LossNetwork
from styleforge.training.losses.base import (
    Loss,
    colour_error,
    light_error,
    squared_error,
    taps_of_tiles,
)
from styleforge.training.losses.sliced import SlicedDistance, patches
from styleforge.training.recipes import STYLE_TERMS, LossWeights

CONTENT_TAP = 2
PICTURE_WEIGHTS = LossWeights(content=0.12, light=0.18, colour=0.03)
STYLE_FLOOR = 0.22
"""The sum of the style terms falls to about this, if the network can paint the style."""
MIN_STYLE_WEIGHT = 0.3
"""The style terms of a plaid or a logo stay far above the floor and would dissolve the subject, so
they are weighted down. Below this weight the style would merely tint."""


class ResNetLoss(Loss):
    has_dial, flicker_weight = False, 12.0

    def _measure(self, paintings: Sequence[Tensor]) -> None:
        self._style = SlicedDistance(taps_of_tiles(self._network, each) for each in paintings)
        pixels = [taps_of_tiles(patches, painting) for painting in paintings]
        self._patches = SlicedDistance(pixels)
        self._detail = SlicedDistance(map(_centred, pixels), decorrelate=True)

    def _terms(
        self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor
    ) -> dict[str, Tensor]:
        taps, subject = self._network(painted), self._network(photos)[CONTENT_TAP].float()
        spread = subject.var((2, 3)).mean(1) + 1e-4
        pixels = patches(painted)
        return {
            "style": self._style(taps, styles),
            "patches": self._patches(pixels, styles),
            "detail": self._detail(_centred(pixels), styles),
            "content": squared_error(taps[CONTENT_TAP], subject) / spread,
            "light": light_error(painted, photos),
            "colour": colour_error(painted, photos),
        }


class ResNetPictureLoss(ResNetLoss):
    """The loss for any one picture, which has no recipe."""

    def __init__(self, network: LossNetwork, picture: Tensor, crop: int) -> None:
        super().__init__(network, [picture], [PICTURE_WEIGHTS], crop)

    def __call__(self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor) -> Tensor:
        terms = self.terms(painted, photos, styles, boldness)
        style, subject = terms[:, :STYLE_TERMS].sum(1), terms[:, STYLE_TERMS:].sum(1)
        weight = (STYLE_FLOOR / style.detach().mean()).clamp(MIN_STYLE_WEIGHT, 1)
        # The value stays the plain sum, which falls as the style improves.
        return subject + weight * style + ((1 - weight) * style).detach()


def _centred(taps: Sequence[Tensor]) -> list[Tensor]:
    """Takes each patch's mean colour out of it."""
    by_colour = (tap.unflatten(-3, (3, -1)) for tap in taps)
    return [(each - each.mean(-3, keepdim=True)).flatten(-4, -3) for each in by_colour]
