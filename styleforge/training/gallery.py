"""Trains a network with a table of styles, one for each painting."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.styles.store import style_file
from styleforge.styles.style import Dial, Style, Weights, read_style, with_weights, write_style
from styleforge.training.data import load_painting
from styleforge.training.features import LossNetwork
from styleforge.training.losses import Loss, loss_class
from styleforge.training.model import StyledNetwork
from styleforge.training.recipes import Recipe
from styleforge.training.run import Folders, Run
from styleforge.training.settings import Settings
from styleforge.training.start import starting_dials
from styleforge.training.trainer import Objective


class ManyStyles(StyledNetwork):
    """A style's norms are its row of `styles`, plus (2 · boldness − 1) times that of `reach`."""

    def __init__(self, styles: int, network: str = networks.DEFAULT, dial: bool = True) -> None:
        super().__init__(network)
        self.styles = nn.Parameter(self.neutral_row().repeat(styles, 1))
        self.reach = nn.Parameter(torch.zeros_like(self.styles)) if dial else None

    def rows(self, styles: Tensor, boldness: Tensor) -> Tensor:
        if self.reach is None:
            return self.styles[styles]
        return self.styles[styles] + (2 * boldness[:, None] - 1) * self.reach[styles]

    def objective(self, loss: Loss) -> Objective:
        """Samples are assigned to the styles round-robin."""

        def batch_loss(photos: Tensor, styles: Tensor, boldness: Tensor) -> Tensor:
            return self.batch_loss(loss, photos, self.rows(styles, boldness), styles, boldness)

        return Objective(lambda numbers: numbers % len(self.styles), batch_loss)

    @torch.no_grad()
    def start_from(self, styles: Sequence[Dial], freeze: bool = False) -> None:
        """Takes the first style's convolutions, and each style's norms. This undoes `export`."""
        self.load_convolutions(styles[0].convolutions, freeze)
        for index, (_, *ends) in enumerate(styles):
            gentle, bold = map(self.row_of, ends)
            self.styles[index] = (bold + gentle) / 2
            if self.reach is not None:
                self.reach[index] = (bold - gentle) / 2

    @torch.no_grad()
    def export(self) -> Sequence[Weights | Dial]:
        shared = self.export_convolutions()
        if self.reach is None:
            return [Weights(shared, self.norms_of(row)) for row in self.styles.cpu()]
        ends = torch.stack([self.styles - self.reach, self.styles + self.reach], 1).cpu()
        return [Dial(shared, *map(self.norms_of, pair)) for pair in ends]


class GalleryRun(Run):
    def __init__(
        self,
        folders: Folders,
        recipes: Sequence[Recipe],
        loss_weights: Path | None,
        settings: Settings,
        device: torch.device,
    ) -> None:
        self._paintings = [load_painting(folders.paintings, each).to(device) for each in recipes]
        super().__init__("", folders, recipes, loss_weights, settings, device)

    def _set_up(
        self, features: LossNetwork, photos: Tensor, start: Path | None
    ) -> tuple[StyledNetwork, Objective]:
        settings, recipes, kind = self._settings, self._recipes, loss_class(features)
        self._model = ManyStyles(len(recipes), settings.network, kind.has_dial)
        if start:
            dials = starting_dials(start, [each.name for each in recipes], settings.network)
            self._model.start_from(dials, settings.freeze)
        loss = kind(features, self._paintings, [each.loss for each in recipes], settings.crop)
        return self._model, self._model.objective(loss)

    def export(self) -> Path:
        """A style that is in the folder already keeps its weights for the other network."""
        trained, out = self._model.export(), self._folders.out
        trained[0].convolutions.save(out)
        for recipe, weights in zip(self._recipes, trained, strict=True):
            file = style_file(out, recipe.name)
            both = with_weights(_style_in(file), weights)
            style = Style(recipe.name, recipe.title, recipe.artist, both, boldness=recipe.boldness)
            write_style(style, file)
        return file.parent


def _style_in(file: Path) -> Style | None:
    try:
        return read_style(file)
    except StyleForgeError:  # The file is missing or unusable.
        return None
