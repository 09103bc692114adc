"""The classic network with a table of styles, in the form that trains well."""

import torch
from torch import Tensor, nn

from styleforge import networks
from styleforge.networks.classic import Classic
from styleforge.nn import fuse
from styleforge.styles.convolutions import Convolutions
from styleforge.styles.style import Weights
from styleforge.training.data import random_grain
from styleforge.training.loss import mixed_precision

OUTPUT_SCALE, OUTPUT_SHIFT = 0.25, 0.5
"""From the last convolution's unit range to 0–1. `export` folds them into it."""


class ManyStyles(nn.Module):
    def __init__(self, styles: int) -> None:
        super().__init__()
        self.network = fuse(Classic())  # whose norms also take a weight for each sample
        self._sizes = {
            name: shape[0] for name, shape in networks.style_shapes(self.network).items()
        }
        neutral = torch.cat([self.network.get_parameter(name).detach() for name in self._sizes])
        self.styles = nn.Parameter(neutral.repeat(styles, 1))
        for name in self._sizes:
            self.network.get_parameter(name).requires_grad_(False)  # rows of `styles` stand in
        for module in self.network.modules():
            if isinstance(module, nn.Conv2d) and module is not self.network.deconv3.conv2d:
                module.bias = None  # the norm removes it, so it would only cost time

    def forward(self, photos: Tensor, styles: Tensor) -> Tensor:
        """Photos in 0–255 to paintings in 0–1, each sample in its own style."""
        self.network.grain.copy_(
            random_grain(self.network.grain)
        )  # or one tile is learned by heart
        norms = self._norms(self.styles[styles])
        with mixed_precision(photos.device):
            # Centred for the sake of bfloat16. The first norm removes any offset.
            painted = torch.func.functional_call(self.network, norms, (photos - 128,))
        return painted.float() * OUTPUT_SCALE + OUTPUT_SHIFT

    @torch.no_grad()
    def export(self) -> list[Weights]:
        """Each style on the plain network, which has biases and paints in 0–255."""
        blank = networks.blank("classic").state_dict()
        state = {
            name: torch.zeros(t.shape) for name, t in blank.items()
        } | self.network.state_dict()
        weight, bias = "deconv3.conv2d.weight", "deconv3.conv2d.bias"
        state[weight] = 255 * OUTPUT_SCALE * state[weight]
        state[bias] = 255 * (OUTPUT_SCALE * state[bias] + OUTPUT_SHIFT)
        shared = Convolutions.of(
            "classic", {k: t for k, t in state.items() if k not in self._sizes}
        )
        return [Weights(shared, self._norms(row)) for row in self.styles.cpu()]

    def _norms(self, styles: Tensor) -> dict[str, Tensor]:
        return dict(zip(self._sizes, styles.split(list(self._sizes.values()), -1), strict=True))
