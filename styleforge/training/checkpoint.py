"""The file from which a training run resumes. docs/training.md describes its versions."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.styles.archive import read_archive, read_header, write_archive
from styleforge.training.features import LOSS_NETWORKS, LossNetwork, ResNet18
from styleforge.training.recipes import Recipe, read_recipes, recipes_for

_KIND = "checkpoint"
_IDENTIFYING = "painting name title artist crop size brightness contrast saturation loss"
"""The keys of a recipe that must stay the same while its run goes on. Checkpoints hold their hash,
so this list cannot change."""


class Checkpoint(NamedTuple):
    loss_network: type[LossNetwork]
    done: int
    state: dict[str, Tensor]

    @classmethod
    def read(cls, file: Path, recipes: Sequence[Recipe]) -> "Checkpoint":
        """A run may resume with more steps or other photos, but not with other styles."""
        header, state = read_archive(file, _KIND)
        if header.get("identity") != _identity(recipes):
            raise StyleForgeError(
                f"{file.parent} holds a run with other paintings or recipes; choose another folder."
            )
        try:
            name = header["loss_network"] if header["version"] > 1 else ResNet18.name
            return cls(LOSS_NETWORKS[name], header["done"], state)
        except (KeyError, TypeError) as error:
            raise damaged(file) from error

    def write(self, file: Path, recipes: Sequence[Recipe]) -> None:
        progress = {"loss_network": self.loss_network.name, "done": self.done}
        write_archive(file, _KIND, {"identity": _identity(recipes), **progress}, self.state)


def bundled_recipes(paintings: Path, out: Path) -> list[Recipe]:
    """Returns the paintings' recipes: the first release's if the run in `out` began with those."""
    if begun := [read_header(f, _KIND) for f in out.glob("*checkpoint.safetensors")]:
        earlier = recipes_for(paintings, read_recipes(paths.V1_STYLE_LIST))
        if any(header.get("identity") == _identity(earlier) for header in begun):
            return earlier
    return recipes_for(paintings, read_recipes(paths.STYLE_LIST))


def damaged(file: Path) -> StyleForgeError:
    return StyleForgeError(f"{file} is damaged; delete it to start again.")


def _identity(recipes: Sequence[Recipe]) -> str:
    values = [tuple(getattr(recipe, key) for key in _IDENTIFYING.split()) for recipe in recipes]
    # The first release's recipes had no `calm`.
    return hashlib.sha256(repr(values).replace(", calm=0.0)", ")").encode()).hexdigest()
