"""Turns the declared controls into the options of a command."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from styleforge.pipeline.controls import CONTROLS, Control, Controls


def with_controls(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the command's parameter `controls` by one option for each control."""
    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "controls"
    ]
    parameters = [*own, *(_option(name, control) for name, control in CONTROLS.items())]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        controls = Controls(**{name: arguments.pop(name) for name in CONTROLS})
        command(**arguments, controls=controls)

    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def files_of(controls: Controls) -> list[Path]:
    """Returns the files that the controls name, which no result may overwrite."""
    return [value for name in CONTROLS if isinstance(value := getattr(controls, name), Path)]


def _option(name: str, control: Control) -> inspect.Parameter:
    flags = f"--{name.replace('_', '-')}", *control.aliases
    parsing = _number_or(control.words) if control.words else {}
    option = typer.Option(*flags, help=control.help, rich_help_panel="Controls", **parsing)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=control.default,
        annotation=Annotated[control.kind, option],
    )


def _number_or(words: tuple[str, ...]) -> dict[str, Any]:
    """Returns the settings of an option that takes a number or one of these words."""

    def parse(text: str) -> float | str:
        try:
            return text if text in words else float(text)
        except ValueError:
            raise typer.BadParameter(f"{text!r} is not a number or {' or '.join(words)}.") from None

    return {"parser": parse, "metavar": f"<{'|'.join(['float', *words])}>"}
