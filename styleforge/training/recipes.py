"""The settings for training on each painting, which docs/training.md explains."""

import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from styleforge.errors import StyleForgeError
from styleforge.files import cause
from styleforge.media.reading import find_images

SIZES = range(96, 2049)


class LossWeights(NamedTuple):
    style: float = 3.0
    patches: float = 1.0
    detail: float = 1.0
    content: float = 0.1
    light: float = 0.08
    colour: float = 0.02
    range: float = 10.0


STYLE_TERMS = 3
"""The number of leading terms in `LossWeights` that compare with the painting, not the photo."""


@dataclass(frozen=True)
class Recipe:
    painting: str
    """The file's path within the folder of paintings."""
    name: str
    title: str = ""
    artist: str = ""
    crop: tuple[float, float, float, float] = (0, 0, 1, 1)
    """Left, top, right and bottom, as fractions of the painting."""
    size: int = 416
    """The crop is scaled to the area of a square of this side."""
    brightness: float = 1.0
    contrast: float = 1.0
    saturation: float = 1.0
    loss: LossWeights = field(default_factory=LossWeights)

    def __post_init__(self) -> None:
        left, top, right, bottom = self.crop
        if not all(isinstance(text, str) for text in (self.painting, self.title, self.artist)):
            raise ValueError("painting, title and artist are text")
        if not re.fullmatch(r"\w[\w-]*", self.name):
            raise ValueError(f"the name {self.name!r} may hold only letters, digits and hyphens")
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise ValueError(f"the crop of {self.name} is not within 0 to 1")
        if self.size not in SIZES:
            raise ValueError(f"the size of {self.name} is not within {SIZES[0]} to {SIZES[-1]}")
        factors = (self.brightness, self.contrast, self.saturation, *self.loss)
        if not all(0 <= factor < math.inf for factor in factors):
            raise ValueError(f"{self.name} has a negative factor or loss weight")


def read_recipes(path: Path) -> list[Recipe]:
    try:
        return [
            Recipe(**{**entry, "loss": LossWeights(**entry.get("loss", {}))})
            for entry in json.loads(path.read_bytes())
        ]
    except OSError as error:
        raise StyleForgeError(f"Cannot read {path}: {cause(error)}.") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise StyleForgeError(f"{path.name} is not a list of recipes: {error}.") from error


def recipes_for(paintings: Path, known: list[Recipe]) -> list[Recipe]:
    """Returns the known recipes whose painting is in the folder, then defaults for the rest."""
    files = [path.relative_to(paintings).as_posix() for path in find_images(paintings)]
    if not files:
        raise StyleForgeError(f"There are no paintings in {paintings}.")
    recipes = [recipe for recipe in known if recipe.painting in files]
    for file in sorted(set(files) - {recipe.painting for recipe in recipes}):
        title = Path(file).stem
        recipes.append(Recipe(file, "-".join(re.findall(r"\w+", title.lower())) or "style", title))
    owners: dict[str, Recipe] = {}
    for recipe in recipes:
        if (owner := owners.setdefault(recipe.name.lower(), recipe)) is not recipe:
            raise StyleForgeError(
                f"{owner.painting} and {recipe.painting} would both be the style {recipe.name}; "
                "rename one."
            )
    return recipes
