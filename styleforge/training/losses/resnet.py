"""The loss on ResNet-18, which compares distributions by sliced Wasserstein distances."""

from collections.abc import Sequence

from torch import Tensor

from styleforge.training.losses.base import Loss, colour_error, light_error, squared_error
from styleforge.training.losses.sliced import SlicedDistance, patches

CONTENT_TAP = 2


class ResNetLoss(Loss):
    has_dial, style_floor, flicker_weight = False, 0.22, 12.0

    def _measure(self, paintings: Sequence[Tensor]) -> None:
        self._style = SlicedDistance(map(self._network, paintings))
        pixels = [patches(painting) for painting in paintings]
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


def _centred(taps: Sequence[Tensor]) -> list[Tensor]:
    """Takes each patch's mean colour out of it."""
    by_colour = (tap.unflatten(1, (3, -1)) for tap in taps)
    return [(each - each.mean(2, keepdim=True)).flatten(1, 2) for each in by_colour]
