"""Declares the controls: what a user can adjust besides the style.

The command line's flags, the web API's parameters, the page's Adjust panel and the library's
docstrings are all generated from these declarations. `adjustments` applies them. This module
imports no torch, so that the command line's help can use it.
"""

import dataclasses
import math
import numbers
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from styleforge.errors import StyleForgeError

if TYPE_CHECKING:
    from styleforge.media.reading import ImageLike

FEATHER = 0.01
SHEET_SIDE = 480
"""The default `max_side` of a sheet's tiles."""


class Slider(NamedTuple):
    """A slider's range, in the units that it shows: the control's value × `scale`."""

    low: float
    high: float
    step: float
    scale: float = 1


@dataclass(frozen=True)
class Control:
    kind: type
    """float, bool, or Path for a picture."""
    default: Any
    help: str
    _: dataclasses.KW_ONLY
    limits: tuple[float, float] | None = None
    aliases: tuple[str, ...] = ()
    """Further spellings of its flag."""
    label: str | None = None
    """Its label in the Adjust panel. One without a label belongs to the Mask panel."""
    slider: Slider | None = None
    summary: str | None = None
    """The words beside the timer when it is not at its default. They may format its value."""

    def check(self, name: str, value: Any) -> None:
        if self.limits is None:
            return
        low, high = self.limits
        is_number = isinstance(value, numbers.Real) and math.isfinite(value)
        if not is_number or not low <= value <= high:
            span = f"from {low} to {high}" if math.isfinite(high) else f"of {low} or more"
            raise StyleForgeError(f"{name} must be a number {span}, not {value!r}.")


def _control(kind: type, default: Any, help: str, **more: Any) -> Any:
    control = Control(kind, default, help, **more)
    return dataclasses.field(default=default, metadata={"control": control})


@dataclass(frozen=True, kw_only=True)
class Controls:
    strength: float = _control(
        float,
        1.0,
        "From 0, the photo, to 1, the painting.",
        limits=(0, 1),
        label="Strength, %",
        slider=Slider(0, 100, step=1, scale=100),
        summary="strength {:.0%}",
    )
    stroke: float = _control(
        float,
        1.0,
        "2 makes the strokes twice as large.",
        limits=(0.1, math.inf),
        label="Stroke size",
        slider=Slider(0.5, 4, step=0.1),
        summary="strokes ×{:g}",
    )
    keep_colors: bool = _control(
        bool,
        False,
        "Keep the photo's own colours.",
        aliases=("--keep-colours",),
        label="Keep the photo’s colours",
        summary="the photo’s colours",
    )
    mask: "ImageLike | None" = _control(  # noqa: RUF009 (it returns a field)
        Path,
        None,
        "Paint only where this picture is white or, if it has alpha, opaque.",
        summary="a mask",
    )
    invert_mask: bool = _control(bool, False, "Paint the rest instead.")
    feather: float = _control(
        float, FEATHER, "The mask's soft edge, as a share of the longer side.", limits=(0, 1)
    )
    keep_metadata: bool = _control(
        bool,
        False,
        "Keep the author, copyright, description and date, but never the position.",
        label="Keep the author, copyright and date",
        summary="the author and date kept",
    )

    def __post_init__(self) -> None:
        for name, control in CONTROLS.items():
            control.check(name, getattr(self, name))

    def summaries(self) -> list[str]:
        """Describes each control that is not at its default, in a few words."""
        values = ((control, getattr(self, name)) for name, control in CONTROLS.items())
        return [c.summary.format(value) for c, value in values if c.summary and value != c.default]


CONTROLS: dict[str, Control] = {f.name: f.metadata["control"] for f in dataclasses.fields(Controls)}
