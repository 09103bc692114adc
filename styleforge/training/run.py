"""A whole training run, from folders of photos and paintings to checkpoints and style files."""

import dataclasses
import hashlib
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.runtime.devices import tuned_convolutions
from styleforge.styles.archive import read_archive, write_archive
from styleforge.styles.store import style_file
from styleforge.styles.style import Style, Weights, read_style, write_style
from styleforge.training.data import load_painting, load_photos
from styleforge.training.features import LossNetwork
from styleforge.training.loss import Loss
from styleforge.training.model import ManyStyles
from styleforge.training.recipes import Recipe
from styleforge.training.settings import Settings
from styleforge.training.trainer import Trainer

CHECKPOINT_SECONDS = 60
REPORT_SECONDS = 0.25


class Folders(NamedTuple):
    photos: Path
    paintings: Path
    out: Path


class Progress(NamedTuple):
    step: int
    loss: float


class Run:
    """A training run. It resumes from its network's checkpoint in `out`, if there is one."""

    def __init__(
        self,
        folders: Folders,
        recipes: list[Recipe],
        loss_network: LossNetwork,
        settings: Settings,
        device: torch.device,
    ) -> None:
        photos, paintings, self._out = folders
        self._recipes, self._settings, self._device = recipes, settings, device
        networks.check_network(settings.network)
        prefix = "" if settings.network == networks.DEFAULT else f"{settings.network}-"
        self._checkpoint = self._out / f"{prefix}checkpoint.safetensors"
        torch.manual_seed(settings.seed)
        targets = [load_painting(paintings, recipe).to(device) for recipe in recipes]
        # A run may resume with more steps or other photos, but not with other styles.
        self._identity = hashlib.sha256(
            repr([dataclasses.astuple(recipe) for recipe in recipes]).encode()
        ).hexdigest()
        self._model = ManyStyles(len(recipes), settings.network).to(device)
        loss = Loss(loss_network.to(device), targets, [r.loss for r in recipes], settings.crop)
        self._trainer = Trainer(self._model, loss, load_photos(photos).to(device), settings)
        if self._checkpoint.exists():
            self._resume(self._checkpoint)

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
            header = {"identity": self._identity, "done": self.done}
            write_archive(self._checkpoint, "checkpoint", header, self._trainer.state())

    def export(self) -> list[Path]:
        """Writes the convolutions and a file for each style, and returns the styles' files.

        A style that is there already keeps its weights for the other network.
        """
        trained = self._model.export()
        trained[0].convolutions.save(self._out)
        files = [style_file(self._out, recipe.name) for recipe in self._recipes]
        for recipe, weights, file in zip(self._recipes, trained, files, strict=True):
            both = _weights_in(file) | {self._settings.network: weights}
            write_style(Style(recipe.name, recipe.title, recipe.artist, both), file)
        return files

    def _resume(self, file: Path) -> None:
        header, state = read_archive(file, "checkpoint")
        if header.get("identity") != self._identity:
            raise StyleForgeError(
                f"{self._out} holds a run with other paintings or recipes; choose another folder."
            )
        try:
            self._trainer.restore(state, header["done"])
        except (KeyError, RuntimeError) as error:
            raise StyleForgeError(f"{file} is damaged; delete it to start again.") from error


def _weights_in(file: Path) -> dict[str, Weights]:
    try:
        style = read_style(file)
    except StyleForgeError:  # The file is missing or unusable.
        return {}
    return {network: style.weights(network) for network in style.networks}
