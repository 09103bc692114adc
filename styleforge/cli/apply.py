"""`styleforge apply`"""

from pathlib import Path
from typing import Annotated

import typer

from styleforge.cli.common import Device, progress_bar, say
from styleforge.engine.stylizer import Stylizer
from styleforge.errors import StyleForgeError
from styleforge.media.batch import plan_jobs
from styleforge.media.pixels import from_batch, to_batch
from styleforge.media.reading import read_image
from styleforge.media.writing import write_image
from styleforge.runtime.devices import device_name
from styleforge.styles.store import find_style


def apply(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Photos or folders.")],
    style: Annotated[str, typer.Option("--style", "-s", help="A style's name or file.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="A file for one photo, or a folder.")],
    max_side: Annotated[
        int | None, typer.Option(min=1, help="Shrink photos whose longer side is over this.")
    ] = None,
    backend: Annotated[str, typer.Option(help="auto, fused or torch.")] = "auto",
    network: Annotated[str | None, typer.Option(show_default="the style's first")] = None,
    device: Device = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Paint again where a result exists.")
    ] = False,
) -> None:
    """Paint photos. A bad file does not stop the others, but makes the exit status 1."""
    jobs = plan_jobs(inputs, out)
    chosen = find_style(style)
    to_do = [job for job in jobs if overwrite or not job.is_done]
    if kept := len(jobs) - len(to_do):
        say(f"Kept {kept} of {len(jobs)} already at {out}; --overwrite paints them again.")
    stylizer, painted = None, 0
    with progress_bar(len(to_do)) as show:
        for done, (source, target) in enumerate(to_do):
            show(done, "photos")
            try:
                photo = read_image(source, max_side)
            except StyleForgeError as error:
                say(str(error))
                continue
            # Not before there is something to paint: it may have a notice of its own to log.
            stylizer = stylizer or Stylizer(chosen, network=network, backend=backend, device=device)
            try:
                write_image(from_batch(stylizer(to_batch(photo)), photo), target)
                painted += 1
            except StyleForgeError as error:
                say(str(error))
    if stylizer and painted:
        where = f"{stylizer.backend} backend, {device_name(stylizer.device)}"
        say(f"Painted {painted} of {len(jobs)} to {out} ({where}).")
    if painted < len(to_do):
        raise typer.Exit(1)
