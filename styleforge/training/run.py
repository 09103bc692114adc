"""A whole training run, from folders of photos and paintings to checkpoints and style files."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.runtime.devices import tuned_convolutions
from styleforge.styles.store import style_file
from styleforge.styles.style import Style, read_style, with_weights, write_style
from styleforge.training.checkpoint import Checkpoint, damaged
from styleforge.training.data import load_painting, load_photos
from styleforge.training.features import Vgg16
from styleforge.training.losses import loss_class
from styleforge.training.model import ManyStyles
from styleforge.training.pretrained import load_loss_network
from styleforge.training.recipes import Recipe
from styleforge.training.settings import Settings
from styleforge.training.start import starting_dials
from styleforge.training.trainer import Trainer

CHECKPOINT_SECONDS = 60
REPORT_SECONDS = 0.25


class Folders(NamedTuple):
    photos: Path
    paintings: Path
    out: Path
    start: Path | None = None
    """A folder of trained models to go on from. Without one, training starts from scratch."""


class Progress(NamedTuple):
    step: int
    loss: float


class Run:
    """A training run. It resumes from its network's checkpoint in `out`, if there is one."""

    def __init__(
        self,
        folders: Folders,
        recipes: list[Recipe],
        loss_weights: Path | None,
        settings: Settings,
        device: torch.device,
    ) -> None:
        photos, paintings, self._out, start = folders
        self._recipes, self._settings, self._device = recipes, settings, device
        networks.check_network(settings.network)
        prefix = "" if settings.network == networks.DEFAULT else f"{settings.network}-"
        self._checkpoint = self._out / f"{prefix}checkpoint.safetensors"
        torch.manual_seed(settings.seed)
        targets = [load_painting(paintings, recipe).to(device) for recipe in recipes]
        saved = Checkpoint.read(self._checkpoint, recipes) if self._checkpoint.exists() else None
        features = load_loss_network(loss_weights, saved.loss_network if saved else Vgg16)
        self.loss_network = type(features)
        if saved and not isinstance(features, saved.loss_network):
            raise StyleForgeError(
                f"{self._out} holds a run on {saved.loss_network.name}, not on {features.name}; "
                "name that loss network, or choose another folder."
            )
        objective = loss_class(features)
        self._model = ManyStyles(len(recipes), settings.network, objective.has_dial)
        if start and not saved:
            names = [recipe.name for recipe in recipes]
            self._model.start_from(starting_dials(start, names, settings.network))
        loss = objective(features.to(device), targets, [r.loss for r in recipes], settings.crop)
        self._model.to(device)
        self._trainer = Trainer(self._model, loss, load_photos(photos).to(device), settings)
        if saved:
            try:
                self._trainer.restore(saved.state, saved.done)
            except (KeyError, RuntimeError) as error:
                raise damaged(self._checkpoint) from error

    @property
    def done(self) -> int:
        return self._trainer.done

    def train(self) -> Iterator[Progress]:
        """Takes the remaining steps, and reports now and then. Stopping early loses no step."""
        torch.manual_seed(self._settings.seed + self.done)  # A resumed run gets new crops.
        saved = reported = -math.inf  # An early checkpoint reveals an unwritable folder.
        with tuned_convolutions(self._device):
            while self.done < self._settings.steps:
                loss = self._trainer.step()
                now = time.monotonic()
                if now - reported < REPORT_SECONDS and self.done < self._settings.steps:
                    continue
                if not loss.isfinite():
                    raise StyleForgeError(f"Training diverged at step {self.done}.")
                if now - saved > CHECKPOINT_SECONDS:
                    self.checkpoint()
                    saved = now
                yield Progress(self.done, loss.item())
                reported = time.monotonic()
        self.checkpoint()

    def checkpoint(self) -> None:
        if self.done:
            saved = Checkpoint(self.loss_network, self.done, self._trainer.state())
            saved.write(self._checkpoint, self._recipes)

    def export(self) -> list[Path]:
        """Writes the convolutions and a file for each style, and returns the styles' files.

        A style that is there already keeps its weights for the other network.
        """
        trained = self._model.export()
        trained[0].convolutions.save(self._out)
        files = [style_file(self._out, recipe.name) for recipe in self._recipes]
        for recipe, weights, file in zip(self._recipes, trained, files, strict=True):
            both = with_weights(_style_in(file), weights)
            style = Style(recipe.name, recipe.title, recipe.artist, both, boldness=recipe.boldness)
            write_style(style, file)
        return files


def _style_in(file: Path) -> Style | None:
    try:
        return read_style(file)
    except StyleForgeError:  # The file is missing or unusable.
        return None
