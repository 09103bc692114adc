"""Each declared control reaches every front end."""

import inspect

import pytest

import styleforge
from styleforge.pipeline.controls import CONTROLS, Controls
from tests.released.interface import commands

PAINTERS = ["stylize", "compare", "sheet", "stylize_files", "stylize_video"]


@pytest.mark.parametrize("name", PAINTERS)
def test_the_public_signatures_have_the_declared_defaults(name):
    parameters = inspect.signature(getattr(styleforge, name)).parameters
    assert {n: parameters[n].default for n in CONTROLS} == vars(Controls())


@pytest.mark.parametrize("command", ["apply", "sheet"])
def test_the_commands_have_a_flag_for_each(command):
    flags = commands()[f"styleforge {command}"]
    for name, control in CONTROLS.items():
        assert flags[f"--{name.replace('_', '-')}"][0] == repr(control.default)


def test_only_the_controls_that_were_changed_are_summarised():
    assert Controls(sharp=True).summaries() == []
    changed = Controls(strength=0.5, stroke=2.0, mask="a.png", feather=0.1)
    assert changed.summaries() == ["strength 50%", "strokes ×2", "no fine pass", "a mask"]
