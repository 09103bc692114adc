"""Trains the encoder, along with the convolutions that its styles run on."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from styleforge.errors import StyleForgeError
from styleforge.styles.encoder import (
    MIN_SIDE,
    POOLED,
    Encoder,
    encoder_networks,
    read_encoder,
    write_encoder,
)
from styleforge.training.features import LossNetwork, Vgg16, mixed_precision
from styleforge.training.losses.base import JITTER
from styleforge.training.losses.picture import PictureLoss
from styleforge.training.model import StyledNetwork
from styleforge.training.run import Folders, Run
from styleforge.training.settings import Settings
from styleforge.training.start import starting_dials
from styleforge.training.style_pictures import StylePictures
from styleforge.training.trainer import Objective

PROBE_WEIGHT = 1.0
MOMENTS = 2 * (64 + 128 + 256 + 512)
"""The length of `VggTerms.moments`."""


class AnyStyle(StyledNetwork):
    """A style's norms are the encoder's output for a picture.

    `probe` learns VGG's moments from the encoder's pooled vector, and is not exported. It teaches
    the encoder to tell textures apart long before the painting loss would.
    """

    def __init__(self, network: str) -> None:
        super().__init__(network)
        self.encoder, self.probe = Encoder(network), nn.Linear(POOLED, MOMENTS)
        for layer in self.encoder.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
        for weight in (self.encoder.head.weight, self.probe.weight):
            nn.init.zeros_(weight)
        self.encoder.head.bias.detach().copy_(self.neutral_row().repeat(2))

    @torch.no_grad()
    def start_from(self, folder: Path, freeze: bool = False) -> None:
        """Goes on from the folder's encoder for this network, or else from the mean of its styles.

        In the second case the layers before the head come from another network's encoder, if the
        folder has one.
        """
        trained = encoder_networks(folder)
        if self._name in trained:
            encoder, convolutions = read_encoder(folder, self._name)
            self.encoder.load_state_dict(encoder.state_dict())
        else:
            ((convolutions, *ends),) = starting_dials(folder, [""], self._name)
            self.encoder.head.bias.copy_(torch.cat([self.row_of(end) for end in ends]))
            if trained:
                other, _ = read_encoder(folder, trained[0])
                other.head = self.encoder.head
                self.encoder.load_state_dict(other.state_dict())
        self.load_convolutions(convolutions, freeze)

    def objective(self, features: LossNetwork, pictures: StylePictures) -> Objective:
        """Each sample has a picture of its own, whose statistics are measured on the spot."""

        def batch_loss(photos: Tensor, drawn: Tensor, boldness: Tensor) -> Tensor:
            loss = PictureLoss(features, drawn[:, None], once=True)
            with mixed_precision(drawn.device):
                pooled = self.encoder.pool(drawn)
            gentle, bold = self.encoder.ends(pooled).unbind(1)
            rows = gentle.lerp(bold, boldness[:, None])
            styles = torch.arange(len(drawn), device=drawn.device)
            probe = F.mse_loss(self.probe(pooled), loss.terms.moments().log1p())
            return self.batch_loss(loss, photos, rows, styles, boldness) + PROBE_WEIGHT * probe

        return Objective(lambda numbers: pictures.draw(len(numbers)), batch_loss)


class EncoderRun(Run):
    def __init__(
        self, folders: Folders, loss_weights: Path | None, settings: Settings, device: torch.device
    ) -> None:
        if settings.crop < MIN_SIDE + JITTER:
            raise StyleForgeError(f"The encoder needs a --crop of {MIN_SIDE + JITTER} or more.")
        super().__init__("encoder", folders, [], loss_weights, settings, device)

    def _set_up(
        self, features: LossNetwork, photos: Tensor, start: Path | None
    ) -> tuple[StyledNetwork, Objective]:
        if not isinstance(features, Vgg16):
            raise StyleForgeError(f"The encoder trains on {Vgg16.name}, not on {features.name}.")
        self._model = AnyStyle(self._settings.network)
        if start:
            self._model.start_from(start, self._settings.freeze)
        pictures = StylePictures(self._folders.paintings, photos, self._settings.crop - JITTER)
        return self._model, self._model.objective(features, pictures)

    def export(self) -> Path:
        write_encoder(self._model.encoder, self._model.export_convolutions(), self._folders.out)
        return self._folders.out
