"""`styleforge sheet`"""

from pathlib import Path
from typing import Annotated

import typer

from styleforge.cli import streams
from styleforge.cli.common import (
    Backend,
    Device,
    Network,
    Overwrite,
    Quality,
    check_output,
    progress_bar,
    say,
)
from styleforge.cli.completion import style_names
from styleforge.cli.controls import files_of, with_controls
from styleforge.media import JPEG_QUALITY
from styleforge.pipeline.controls import SHEET_SIDE, Controls


@with_controls
def sheet(
    photo: Annotated[Path, typer.Argument(metavar="PHOTO", help="A photo; - is standard input.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The sheet's file; - is standard output, as PNG.")
    ],
    style: Annotated[
        list[str] | None,
        typer.Option(
            "--style",
            "-s",
            help="As for apply; may be repeated.",
            show_default="all",
            autocompletion=style_names,
        ),
    ] = None,
    max_side: Annotated[int, typer.Option(min=1, help="Each tile's longer side.")] = SHEET_SIDE,
    backend: Backend = "auto",
    network: Network = None,
    device: Device = None,
    overwrite: Overwrite = False,
    quality: Quality = JPEG_QUALITY,
    *,
    controls: Controls,
) -> None:
    """Paint one photo in every style, side by side."""
    from styleforge.media.writing import check_writable_format, write_image
    from styleforge.pipeline.image import ImagePipeline, PaintOptions
    from styleforge.pipeline.sheet import lay_out, paint_tiles
    from styleforge.styles.store import styles_on

    options = PaintOptions(
        controls=controls, network=network, backend=backend, device=device, max_side=max_side
    )
    pipelines = [ImagePipeline(each, options) for each in style or styles_on(network)]
    styles = (file for each in pipelines for file in each.blend.files)
    with streams.writing(out, ".png") as target, streams.reading(photo) as source:
        check_writable_format(target.name)
        check_output(target, overwrite, [streams.origin(photo), *files_of(controls), *styles])
        tiles = []
        with progress_bar(len(pipelines)) as show:
            for tile in paint_tiles(source, pipelines):
                tiles.append(tile)
                show(len(tiles), "styles")
        write_image(lay_out(tiles), target, quality)
    say(f"Saved the sheet to {streams.output_name(out)}.")
