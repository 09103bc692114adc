"""The options of the commands that paint."""

from pathlib import Path
from typing import Annotated

import typer

_CONTROLS = "Controls"

Strength = Annotated[
    float, typer.Option(help="From 0, the photo, to 1, the painting.", rich_help_panel=_CONTROLS)
]
Stroke = Annotated[
    float, typer.Option(help="2 makes the strokes twice as large.", rich_help_panel=_CONTROLS)
]
KeepColors = Annotated[
    bool,
    typer.Option(
        "--keep-colors", "--keep-colours", help="Keep the photo's own colours.",
        rich_help_panel=_CONTROLS,
    ),
]  # fmt: skip
Mask = Annotated[
    Path | None,
    typer.Option(
        help="Paint only where this picture is white or, if it has alpha, opaque.",
        rich_help_panel=_CONTROLS,
    ),
]
InvertMask = Annotated[
    bool, typer.Option("--invert-mask", help="Paint the rest instead.", rich_help_panel=_CONTROLS)
]
Feather = Annotated[
    float,
    typer.Option(
        help="The mask's soft edge, as a share of the longer side.", rich_help_panel=_CONTROLS
    ),
]
