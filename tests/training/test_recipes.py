"""A recipe that is wrong, or that goes unused, is named."""

import json
import re

import pytest

from styleforge import StyleForgeError
from styleforge.training.recipes import Recipe, read_recipes, recipes_for

WAVE = {"painting": "wave.jpg", "name": "wave"}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (WAVE | {"contrast": "1.2"}, 'contrast must be a number that is not negative, not "1.2"'),
        (WAVE | {"loss": {"style": -1}}, "style must be a number that is not negative, not -1"),
        (WAVE | {"loss": 3}, "loss must be weights by name"),
        (WAVE | {"crop": [0, 0, 1]}, "crop must be left, top, right and bottom"),
        (WAVE | {"size": "416"}, 'size must be within 96 to 2048, not "416"'),
        (WAVE | {"title": None}, "title must be text, not null"),
        (WAVE | {"contrst": 1}, 'one of painting, name, .*, not "contrst"'),
        (WAVE | {"name": "../x"}, "name must be only letters, digits and hyphens"),
        (WAVE | {"crop": [0, 0, 2, 1]}, "crop must be .* within 0 to 1"),
        (WAVE | {"size": 5}, "size must be within 96 to 2048, not 5"),
        (WAVE | {"boldness": 1.5}, "boldness must be a number from 0 to 1"),
        ({"name": "wave"}, "the key painting is missing"),
    ],
)
def test_a_wrong_entry(tmp_path, entry, message):
    (tmp_path / "mine.json").write_text(json.dumps([WAVE, entry]))
    name = re.escape(entry["name"])
    with pytest.raises(StyleForgeError, match=rf"^In recipe 2 of mine\.json \({name}.*{message}"):
        read_recipes(tmp_path / "mine.json")


@pytest.mark.parametrize("expect_all", [False, True])
def test_an_entry_whose_painting_is_missing(tmp_path, caplog, expect_all):
    (tmp_path / "Wave.JPG").touch()
    recipes_for(tmp_path, [Recipe("wave.jpg", "great"), Recipe("kiss.jpg", "kiss")], expect_all)
    assert caplog.messages == [
        f"The recipe great is not used, since there is no wave.jpg in {tmp_path}; did you mean "
        "Wave.JPG?",
        *[f"The recipe kiss is not used, since there is no kiss.jpg in {tmp_path}."] * expect_all,
    ]
