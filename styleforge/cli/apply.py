"""`styleforge apply`"""

import contextlib
import json
import math
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from styleforge.cli.common import Backend, Device, Network, Quality, printable, progress_bar, say
from styleforge.cli.controls import files_of, with_controls
from styleforge.media import JPEG_QUALITY
from styleforge.pipeline.controls import Controls
from styleforge.pipeline.reports import Outcome, Outcomes, Progress


@with_controls
def apply(
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Photos, videos or folders.")
    ],
    style: Annotated[
        str,
        typer.Option(
            "--style",
            "-s",
            help="A style's name or file, any picture, or a blend such as kiss:2,scream:1.",
        ),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="A file for one input, or a folder.")],
    max_side: Annotated[
        int | None, typer.Option(min=1, help="Shrink pictures whose longer side is over this.")
    ] = None,
    backend: Backend = "auto",
    network: Network = None,
    device: Device = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Paint again where a result exists.")
    ] = False,
    format: Annotated[
        str | None,
        typer.Option(
            help="png, jpg, webp or tif; for videos and animations mp4, mov, mkv or webm.",
            show_default="each file's own",
        ),
    ] = None,
    quality: Quality = JPEG_QUALITY,
    videos: Annotated[
        bool, typer.Option("--videos", help="Paint the videos in a folder too.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Report on every file, on standard output.")
    ] = False,
    *,
    controls: Controls,
) -> None:
    """Paint photos and videos. A bad file does not stop the others, but makes the exit status 1."""
    from styleforge.pipeline.batch import paint_files
    from styleforge.pipeline.image import ImagePipeline, PaintOptions
    from styleforge.pipeline.jobs import Job, plan_batch
    from styleforge.runtime.devices import device_name

    options = PaintOptions(
        controls=controls,
        network=network,
        backend=backend,
        device=device,
        max_side=max_side,
        quality=quality,
    )
    pipeline = ImagePipeline(style, options)
    also_read = [*files_of(controls), *pipeline.blend.files]
    jobs, passed_over = plan_batch(inputs, out, format, also_read, videos, overwrite)
    outcomes: list[Outcome] = []
    start = time.perf_counter()
    with contextlib.suppress(KeyboardInterrupt), progress_bar(len(jobs)) as show:

        def watch(job: Job, clip: Progress) -> None:
            whole = f" of {clip.total_seconds:.1f}" if clip.total_seconds else ""
            note = f"{printable(job.source.name)}: {clip.seconds:.1f}{whole} s, {clip.network}"
            show(len(outcomes) + min(clip.seconds / (clip.total_seconds or math.inf), 1), note)

        for outcome in paint_files(jobs, pipeline, overwrite, watch):
            outcomes.append(outcome)
            show(len(outcomes), "files")
            if outcome.error:
                is_nested = outcome.source not in inputs and outcome.source.parent not in inputs
                say(f"{outcome.source.parent}: {outcome.error}" if is_nested else outcome.error)
    seconds = time.perf_counter() - start
    count = Counter(outcome.status for outcome in outcomes)
    if kept := count["skipped"]:
        say(f"Kept {kept} of {len(jobs)} already at {out}; --overwrite paints them again.")
    if count["painted"]:
        where = f"{pipeline.backend} backend, {device_name(pipeline.device)}"
        say(f"Painted {count['painted']} of {len(jobs)} to {out} ({where}).")
    if as_json:
        report = {
            "style": pipeline.blend.name,
            "backend": pipeline.backend,
            "device": device_name(pipeline.device),
            "seconds": round(seconds, 3),
            **{status: count[status] for status in ("painted", "skipped", "failed")},
            "warnings": Outcomes.of(outcomes, passed_over).warnings,
            "files": [
                each._asdict() | ({"warnings": each.warnings} if each.warnings else {})
                for each in outcomes
            ],
        }
        print(json.dumps(report, indent=1, default=str))
    if len(outcomes) < len(jobs):
        say("Stopped. Without --overwrite, the same command goes on with the unfinished files.")
        raise KeyboardInterrupt
    if count["failed"]:
        raise typer.Exit(1)
