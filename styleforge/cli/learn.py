"""`styleforge learn`"""

import contextlib
import shlex
import time
from pathlib import Path
from typing import Annotated

import typer

from styleforge import networks
from styleforge.cli import streams
from styleforge.cli.common import (
    NETWORKS,
    Backend,
    Device,
    LossNetwork,
    check_output,
    check_style_output,
    progress_bar,
    say,
)
from styleforge.cli.completion import network_names
from styleforge.files import DASH, check_writable
from styleforge.paths import user_styles
from styleforge.training.settings import CPU_SCHEDULE, GPU_SCHEDULE


def learn(
    painting: Annotated[
        Path, typer.Argument(metavar="PAINTING", help="Any picture; - is standard input.")
    ],
    name: Annotated[str, typer.Option(help="What to call the style.")],
    photos: Annotated[
        list[Path] | None,
        typer.Option(help="A photo or folder of yours to train on too; may be repeated."),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(
            min=1, show_default=f"{GPU_SCHEDULE.steps} on a GPU, {CPU_SCHEDULE.steps} on a CPU"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="Save to this file or to -, not among your styles."),
    ] = None,
    preview: Annotated[
        Path | None, typer.Option(help="A picture to keep up to date with the style so far.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a style of this name, and the files.")
    ] = False,
    loss_network: LossNetwork = None,
    backend: Backend = "auto",
    network: Annotated[
        str | None,
        typer.Option(
            help=f"{NETWORKS}. Video needs steady.",
            show_default=networks.DEFAULT,
            autocompletion=network_names,
        ),
    ] = None,
    device: Device = None,
) -> None:
    """Refine the style of a picture, and keep it among your styles. Ctrl-C cancels."""
    from styleforge.media.writing import check_writable_format, write_image
    from styleforge.runtime.devices import device_name
    from styleforge.styles import home
    from styleforge.styles.store import check_name_is_free
    from styleforge.training.fitter import FitOptions, StyleFitter
    from styleforge.training.preview import Previewer

    with (
        streams.writing(out, ".safetensors") if out else contextlib.nullcontext() as target,
        streams.reading(painting) as source,
    ):
        originals = [streams.origin(painting), *(photos or [])]
        if target:
            check_style_output(target, overwrite, originals)
        else:
            check_name_is_free(name, overwrite)
            check_writable(user_styles())
        if preview:
            check_writable_format(preview.name)
            check_output(preview, overwrite, originals)
        options = FitOptions(
            photos=photos,
            network=network,
            steps=steps,
            backend=backend,
            device=device,
            loss_weights=loss_network,
        )
        fitter = StyleFitter(source, name, options)
        own = [each for each in photos or [] if each.is_file()]
        previewer = Previewer(own[0] if own else None, fitter)
        say(f"Learning {name} on {device_name(fitter.device)}, {fitter.backend} backend.")
        start = time.perf_counter()
        try:
            with progress_bar(fitter.steps) as show:
                for report in fitter:
                    show(report.step, f"loss {report.loss:.3f}")
                    if preview and (picture := previewer(report)):
                        write_image(picture, preview)
        except KeyboardInterrupt:
            say("Cancelled; no style was saved.")
            raise
        if target:
            report.style.save(target)
    where = streams.output_name(out) if out else home.keep(report.style)
    say(f"Learned it in {time.perf_counter() - start:.1f} s: {where}")
    if out != DASH:
        say(f"Try: styleforge apply photo.jpg -s {shlex.quote(str(out or name))} -o painted.png")
