"""The form in which a network is trained, with norm parameters for each sample."""

from collections.abc import Mapping
from typing import Protocol

import torch
from torch import Tensor, nn

from styleforge import networks
from styleforge.networks.base import CENTRE, split_norms
from styleforge.styles.convolutions import Convolutions
from styleforge.training.compiling import compilable
from styleforge.training.convolution import prepare_convolutions
from styleforge.training.data import random_grain
from styleforge.training.features import mixed_precision
from styleforge.training.steadiness import paint_with_flicker_loss

OUTPUT_SCALE, OUTPUT_SHIFT = 0.25, 0.5
"""These take the last convolution's unit range to 0–1. Exporting folds them into its weights."""


class SampleLoss(Protocol):
    @property
    def flicker_weight(self) -> float:
        """The weight that the flicker loss needs beside this loss."""

    def __call__(self, painted: Tensor, photos: Tensor, styles: Tensor, boldness: Tensor) -> Tensor:
        """Returns each sample's loss. The arguments are those of `Loss.terms`."""


class StyledNetwork(nn.Module):
    """The base of the trained models. A style is one row of all its norms' scales and shifts."""

    def __init__(self, network: str, backend: str | None = "auto") -> None:
        """Without a `backend` the layers are stock ones, which take one row for all samples."""
        super().__init__()
        self._name = network
        self.network = networks.network_class(network)()
        if backend:
            self.network.use_operators(backend)
        self._sizes = self.network.style_sizes()
        for name in self._sizes:
            self.network.get_parameter(name).requires_grad_(False)  # The rows replace these.
        prepare_convolutions(self.network)
        self._frozen: Convolutions | None = None

    def neutral_row(self) -> Tensor:
        return self.row_of({name: self.network.get_parameter(name) for name in self._sizes})

    def row_of(self, norms: Mapping[str, Tensor]) -> Tensor:
        return torch.cat([norms[name].detach() for name in self._sizes]).float()

    def norms_of(self, rows: Tensor) -> dict[str, Tensor]:
        return split_norms(rows, self._sizes)

    def paint(self, photos: Tensor, rows: Tensor) -> Tensor:
        """Maps photos in 0–255 to paintings in 0–1. `rows` is one style, or one for each sample."""
        if self.network.spec.has_grain:
            grain = self.network.get_buffer("grain")
            grain.copy_(random_grain(grain))  # With fixed grain, it would memorise the tile.
            photos = photos - CENTRE  # This keeps pixels plus grain exact in bfloat16.
        return self._forward(photos, rows)

    @compilable
    def _forward(self, photos: Tensor, rows: Tensor) -> Tensor:
        with mixed_precision(photos.device):
            painted = torch.func.functional_call(self.network, self.norms_of(rows), (photos,))
        return painted.float() * OUTPUT_SCALE + OUTPUT_SHIFT

    def batch_loss(
        self, loss: SampleLoss, photos: Tensor, rows: Tensor, styles: Tensor, boldness: Tensor
    ) -> Tensor:
        """Paints photos in 0–255, and returns the mean loss, with the flicker loss for video."""
        painted, flicker = paint_with_flicker_loss(
            self.network,
            lambda batch, samples: self.paint(batch, rows[samples] if rows.ndim > 1 else rows),
            photos,
        )
        return loss(painted, photos / 255, styles, boldness).mean() + loss.flicker_weight * flicker

    @torch.no_grad()
    def load_convolutions(self, convolutions: Convolutions, freeze: bool = False) -> None:
        """This undoes `export_convolutions`. Frozen ones are not trained, and keep their hash."""
        state = {name: t.float() for name, t in convolutions.tensors.items()}
        weight, bias = self._last_names()
        state[weight] = state[weight] / (255 * OUTPUT_SCALE)
        state[bias] = (state[bias] / 255 - OUTPUT_SHIFT) / OUTPUT_SCALE
        self.network.load_state_dict(state, strict=False)  # The norms and inner biases differ.
        if freeze:
            self.network.eval().requires_grad_(False)
            self._frozen = convolutions

    @torch.no_grad()
    def export_convolutions(self) -> Convolutions:
        """Returns them for the plain network, which has biases and gives 0–255."""
        if self._frozen:
            return self._frozen
        blank = networks.blank(self._name).state_dict()
        zeros = {name: torch.zeros(t.shape) for name, t in blank.items()}
        state = zeros | self.network.state_dict()
        weight, bias = self._last_names()
        state[weight] = 255 * OUTPUT_SCALE * state[weight]
        state[bias] = 255 * (OUTPUT_SCALE * state[bias] + OUTPUT_SHIFT)
        return Convolutions.of(self._name, {k: t for k, t in state.items() if k not in self._sizes})

    def _last_names(self) -> list[str]:
        """Returns the names of the last convolution's weight and bias."""
        names = {parameter: name for name, parameter in self.network.named_parameters()}
        return [names[parameter] for parameter in self.network.last.parameters()]
