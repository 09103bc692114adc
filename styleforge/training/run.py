"""A whole training run, from folders of photos and paintings to checkpoints and trained models."""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.runtime.devices import tuned_convolutions
from styleforge.training.checkpoint import Checkpoint, damaged
from styleforge.training.data import load_photos
from styleforge.training.features import LossNetwork, Vgg16
from styleforge.training.model import StyledNetwork
from styleforge.training.pretrained import load_loss_network
from styleforge.training.recipes import Recipe
from styleforge.training.settings import Settings
from styleforge.training.trainer import Objective, Trainer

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
    """A training run. It resumes from its own checkpoint in `out`, if there is one."""

    def __init__(
        self,
        kind: str,
        folders: Folders,
        recipes: Sequence[Recipe],
        loss_weights: Path | None,
        settings: Settings,
        device: torch.device,
    ) -> None:
        """`kind` goes into the checkpoint's name, so that runs can share a folder."""
        self._folders, self._recipes = folders, recipes
        self._settings, self._device = settings, device
        networks.check_network(settings.network)
        if settings.freeze and not folders.start:
            raise StyleForgeError("--freeze needs --start, to name the convolutions that stay.")
        network = "" if settings.network == networks.DEFAULT else settings.network
        name = network, "frozen" * settings.freeze, kind, "checkpoint.safetensors"
        self._checkpoint = folders.out / "-".join(filter(None, name))
        torch.manual_seed(settings.seed)
        saved = Checkpoint.read(self._checkpoint, recipes) if self._checkpoint.exists() else None
        features = load_loss_network(loss_weights, saved.loss_network if saved else Vgg16)
        self.loss_network = type(features)
        if saved and not isinstance(features, saved.loss_network):
            raise StyleForgeError(
                f"{folders.out} holds a run on {saved.loss_network.name}, not on {features.name}; "
                "name that loss network, or choose another folder."
            )
        photos = load_photos(folders.photos).to(device)
        start = folders.start if settings.freeze or not saved else None
        model, objective = self._set_up(features.to(device), photos, start)
        if saved and settings.freeze and not _has_convolutions(saved, model):
            raise StyleForgeError(
                f"{folders.out} holds a run on other convolutions than those of {folders.start}; "
                "name the first --start, or choose another folder."
            )
        self._trainer = Trainer(model.to(device), objective, photos, settings)
        if saved:
            try:
                self._trainer.restore(saved.state, saved.done)
            except (KeyError, RuntimeError) as error:
                raise damaged(self._checkpoint) from error

    def _set_up(
        self, features: LossNetwork, photos: Tensor, start: Path | None
    ) -> tuple[StyledNetwork, Objective]:
        """Makes the model, from the trained ones in `start` if that is given."""
        raise NotImplementedError

    def export(self) -> Path:
        """Writes what was trained, and returns the folder that it is in."""
        raise NotImplementedError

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


def _has_convolutions(saved: Checkpoint, model: StyledNetwork) -> bool:
    weights = model.network.named_parameters(prefix="model/network")
    return all(name in saved.state and torch.equal(saved.state[name], t) for name, t in weights)
