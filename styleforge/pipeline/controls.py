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
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from styleforge.errors import StyleForgeError

if TYPE_CHECKING:
    from styleforge.media.reading import ImageLike

FEATHER = 0.01
SHEET_SIDE = 480
"""The default `max_side` of a sheet's tiles."""
AUTO_STROKE_SIDE = 1024
"""Automatic strokes are as large, relative to the picture, as at this longer side."""

Stroke = float | Literal["auto"]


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
    words: tuple[str, ...] = ()
    """The words that it takes besides numbers."""
    aliases: tuple[str, ...] = ()
    """Further spellings of its flag."""
    label: str | None = None
    """Its label in the Adjust panel. One without a label belongs to the Mask panel."""
    slider: Slider | None = None
    page_default: Any = None
    """Its first value on the page, where that is not `default`."""
    summary: str | None = None
    """The words beside the timer once it has been changed. They may format its value."""

    @property
    def initial(self) -> Any:
        """Its first value on the page."""
        return self.default if self.page_default is None else self.page_default

    def check(self, name: str, value: Any) -> None:
        is_word = isinstance(value, str) and value in self.words
        if self.limits is None or is_word or value is self.default:
            return
        low, high = self.limits
        is_number = isinstance(value, numbers.Real) and math.isfinite(value)
        if not is_number or not low <= value <= high:
            span = f"from {low} to {high}" if math.isfinite(high) else f"of {low} or more"
            words = "".join(f", or {word!r}" for word in self.words)
            raise StyleForgeError(f"{name} must be a number {span}{words}, not {value!r}.")


def _control(kind: type, default: Any, help: str, **more: Any) -> Any:
    control = Control(kind, default, help, **more)
    return dataclasses.field(default=default, metadata={"control": control})


@dataclass(frozen=True, kw_only=True)
class Controls:
    boldness: float | None = _control(
        float,
        None,
        "From 0, gentle, to 1, nearly abstract. By default each style has its own.",
        limits=(0, 1),
        label="Boldness, %",
        slider=Slider(0, 100, step=1, scale=100),
        summary="boldness {:.0%}",
    )
    strength: float = _control(
        float,
        1.0,
        "From 0, the photo, to 1, the painting.",
        limits=(0, 1),
        label="Strength, %",
        slider=Slider(0, 100, step=1, scale=100),
        summary="strength {:.0%}",
    )
    stroke: Stroke = _control(  # noqa: RUF009 (it returns a field)
        float,
        1.0,
        f'2 makes the strokes twice as large. "auto" scales them up beyond {AUTO_STROKE_SIDE} px.',
        limits=(0.1, math.inf),
        words=("auto",),
        label="Stroke size",
        slider=Slider(0.5, 4, step=0.1),
        summary="strokes ×{:g}",
    )
    sharp: bool = _control(
        bool,
        False,
        "With strokes above 1, add the fine detail of a second pass at full size.",
        label="Keep large strokes sharp",
        page_default=True,
        summary="no fine pass",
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
        """Describes each control that has been changed on the page, in a few words."""
        values = ((control, getattr(self, name)) for name, control in CONTROLS.items())
        return [c.summary.format(value) for c, value in values if c.summary and value != c.initial]


CONTROLS: dict[str, Control] = {f.name: f.metadata["control"] for f in dataclasses.fields(Controls)}
