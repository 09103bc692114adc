"""The settings for training on each painting, which docs/training.md explains."""

import json
import logging
import math
import re
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from styleforge.errors import StyleForgeError
from styleforge.files import cause
from styleforge.media.finding import find_images

log = logging.getLogger(__name__)

SIZES = range(96, 2049)


class LossWeights(NamedTuple):
    style: float = 3.0
    patches: float = 1.0
    detail: float = 1.0
    content: float = 0.1
    light: float = 0.08
    colour: float = 0.02
    range: float = 10.0
    calm: float = 0.0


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
    boldness: float = 0.6
    """The style's default. Training covers the whole dial, whatever this is."""

    def __post_init__(self) -> None:
        for key in ("painting", "name", "title", "artist"):
            _require(isinstance(value := getattr(self, key), str), key, "text", value)
        is_name = re.fullmatch(r"\w[\w-]*", self.name)
        _require(is_name, "name", "only letters, digits and hyphens", self.name)
        crop = self.crop
        is_box = isinstance(crop, list | tuple) and len(crop) == 4 and all(map(_is_factor, crop))
        is_box = is_box and crop[0] < crop[2] <= 1 and crop[1] < crop[3] <= 1
        _require(is_box, "crop", "left, top, right and bottom, within 0 to 1", crop)
        _require(self.size in SIZES, "size", f"within {SIZES[0]} to {SIZES[-1]}", self.size)
        is_share = _is_factor(self.boldness) and self.boldness <= 1
        _require(is_share, "boldness", "a number from 0 to 1", self.boldness)
        factors = {key: getattr(self, key) for key in ("brightness", "contrast", "saturation")}
        for key, value in (factors | self.loss._asdict()).items():
            _require(_is_factor(value), key, "a number that is not negative", value)


def _is_factor(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def _require(holds: object, key: str, wanted: str, value: object) -> None:
    if not holds:
        raise ValueError(f"{key} must be {wanted}, not {json.dumps(value, ensure_ascii=False)}")


def read_recipes(path: Path) -> list[Recipe]:
    try:
        entries = json.loads(path.read_bytes())
    except OSError as error:
        raise StyleForgeError(f"Cannot read {path}: {cause(error)}.") from error
    except ValueError as error:
        raise StyleForgeError(f"{path.name} is not a list of recipes: {error}.") from error
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise StyleForgeError(f"{path.name} is not a list of recipes, as in [{{…}}, {{…}}].")
    recipes = []
    for number, entry in enumerate(entries, 1):
        try:
            recipes.append(_recipe(entry))
        except ValueError as error:
            names = ", ".join(str(entry[key]) for key in ("name", "painting") if key in entry)
            which = f"recipe {number} of {path.name}" + f" ({names})" * bool(names)
            raise StyleForgeError(f"In {which}, {error}.") from error
    return recipes


def _recipe(entry: dict[str, Any]) -> Recipe:
    loss = entry.get("loss", {})
    _require(isinstance(loss, dict), "loss", 'weights by name, as in {"style": 3}', loss)
    for given, known in ((entry, [f.name for f in fields(Recipe)]), (loss, LossWeights._fields)):
        for key in given:
            _require(key in known, "a key", f"one of {', '.join(known)}", key)
    if missing := [key for key in ("painting", "name") if key not in entry]:
        raise ValueError(f"the key {missing[0]} is missing")
    return Recipe(**{**entry, "loss": LossWeights(**loss)})


def recipes_for(paintings: Path, known: list[Recipe], expect_all: bool = False) -> list[Recipe]:
    """Returns the known recipes whose painting is in the folder, then defaults for the rest.

    It warns of a recipe whose painting is there under a similar name, and with `expect_all` of
    any whose painting is missing.
    """
    files = [path.relative_to(paintings).as_posix() for path in find_images(paintings)]
    if not files:
        raise StyleForgeError(f"There are no paintings in {paintings}.")
    recipes = [recipe for recipe in known if recipe.painting in files]
    others = sorted(set(files) - {recipe.painting for recipe in recipes})
    by_stem = {Path(file).stem.casefold(): file for file in others}
    for recipe in (each for each in known if each.painting not in files):
        similar = by_stem.get(Path(recipe.painting).stem.casefold())
        if similar or expect_all:
            log.warning(
                "The recipe %s is not used, since there is no %s in %s%s",
                *(recipe.name, recipe.painting, paintings),
                f"; did you mean {similar}?" if similar else ".",
            )
    for file in others:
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
