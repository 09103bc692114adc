"""`styleforge sheet`"""

from pathlib import Path
from typing import Annotated

import typer

from styleforge.api import SHEET_SIDE, paint_tiles
from styleforge.cli.common import (
    Backend,
    Device,
    Network,
    Overwrite,
    check_output,
    progress_bar,
    say,
)
from styleforge.cli.painting import Feather, InvertMask, KeepColors, Mask, Strength, Stroke
from styleforge.engine.easel import Easel
from styleforge.media.controls import FEATHER, Controls, read_mask
from styleforge.media.sheet import lay_out
from styleforge.media.writing import check_writable_format, write_image
from styleforge.styles.store import styles_on


def sheet(
    photo: Annotated[Path, typer.Argument(metavar="PHOTO")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The sheet's file.")],
    style: Annotated[
        list[str] | None,
        typer.Option("--style", "-s", help="As for apply; may be repeated.", show_default="all"),
    ] = None,
    max_side: Annotated[int, typer.Option(min=1, help="Each tile's longer side.")] = SHEET_SIDE,
    backend: Backend = "auto",
    network: Network = None,
    device: Device = None,
    overwrite: Overwrite = False,
    strength: Strength = 1.0,
    stroke: Stroke = 1.0,
    keep_colors: KeepColors = False,
    mask: Mask = None,
    invert_mask: InvertMask = False,
    feather: Feather = FEATHER,
) -> None:
    """Paint one photo in every style, side by side."""
    check_writable_format(out.name)
    check_output(out, overwrite, [photo, mask] if mask else [photo])
    controls = Controls(strength, stroke, keep_colors, read_mask(mask, invert_mask), feather)
    easels = [
        Easel(each, controls, network, backend, device, max_side)
        for each in style or styles_on(network)
    ]
    tiles = []
    with progress_bar(len(easels)) as show:
        for tile in paint_tiles(photo, easels):
            tiles.append(tile)
            show(len(tiles), "styles")
    write_image(lay_out(tiles), out)
    say(f"Saved the sheet as {out}.")
