"""`styleforge apply`"""

import contextlib
import copy
import json
import math
import os
import time
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from styleforge.cli import streams
from styleforge.cli.common import Backend, Device, Network, Quality, printable, progress_bar, say
from styleforge.cli.completion import style_names, words
from styleforge.cli.controls import files_of, with_controls
from styleforge.errors import StyleForgeError
from styleforge.files import DASH
from styleforge.media import JPEG_QUALITY
from styleforge.pipeline.controls import Controls
from styleforge.pipeline.reports import Outcome, Outcomes, Progress


class ApplyCommand(TyperCommand):
    """Notes every `-s` in the context. Typer passes on only the last, as for any option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        parser = self.make_parser(ctx)
        every_style = copy.copy(next(each for each in self.params if each.name == "style"))
        every_style.multiple = True
        every_style.add_to_parser(parser, ctx)
        ctx.meta["styles"] = parser.parse_args(list(args))[0].get("style")
        return super().parse_args(ctx, args)


@with_controls
def apply(
    context: typer.Context,
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Photos, videos or folders; - is standard input."),
    ],
    style: Annotated[
        str,
        typer.Option(
            "--style",
            "-s",
            help="A style's name or file, any picture, or a blend such as kiss:2,scream:1.",
            autocompletion=style_names,
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(
            "--out", "-o", help="A folder, or for one input a file; - is standard output."
        ),
    ],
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
            autocompletion=words("png", "jpg", "webp", "tif", "mp4", "mov", "mkv", "webm"),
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
    from styleforge.pipeline.jobs import Job, plan_batch, suffix_of
    from styleforge.runtime.devices import device_name

    if out == DASH and (len(inputs) > 1 or any(map(os.path.isdir, inputs))):
        raise StyleForgeError("Standard output takes one result; for several, name a folder.")
    if out == DASH and as_json:
        raise StyleForgeError("--json and -o - both need standard output; leave one out.")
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
    also_read += [streams.origin(DASH)] if DASH in inputs else []
    outcomes: list[Outcome] = []

    def watch(job: Job, clip: Progress) -> None:
        whole = f" of {clip.total_seconds:.1f}" if clip.total_seconds else ""
        note = f"{printable(job.source.name)}: {clip.seconds:.1f}{whole} s, {clip.network}"
        show(len(outcomes) + min(clip.seconds / (clip.total_seconds or math.inf), 1), note)

    with contextlib.ExitStack() as stack:
        target = stack.enter_context(streams.writing(out, suffix_of(format)))
        stdin = stack.enter_context(streams.reading(DASH)) if DASH in inputs else None
        sources = [stdin if stdin and each == DASH else each for each in inputs]
        jobs, passed_over = plan_batch(sources, target, format, also_read, videos, overwrite)
        if dropped := [each for each in context.meta["styles"] if each != style]:
            blend = ",".join([*dropped, style])
            say(f"Leaving out {' and '.join(dropped)}: only the last -s counts. -s {blend} blends.")
        start = time.perf_counter()
        with contextlib.suppress(KeyboardInterrupt), progress_bar(len(jobs)) as show:
            for outcome in paint_files(jobs, pipeline, overwrite, watch):
                outcomes.append(outcome)
                show(len(outcomes), "files")
                if outcome.error:
                    is_nested = {outcome.source, outcome.source.parent}.isdisjoint(sources)
                    say(f"{outcome.source.parent}: {outcome.error}" if is_nested else outcome.error)
        seconds = time.perf_counter() - start
    count = Counter(outcome.status for outcome in outcomes)
    if kept := count["skipped"]:
        say(f"Kept {kept} of {len(jobs)} already at {out}; --overwrite paints them again.")
    if count["painted"]:
        where = f"{pipeline.backend} backend, {device_name(pipeline.device)}"
        say(f"Painted {count['painted']} of {len(jobs)} to {streams.output_name(out)} ({where}).")
    if as_json:
        report = {
            "style": pipeline.blend.name,
            "backend": pipeline.backend,
            "device": device_name(pipeline.device),
            "seconds": round(seconds, 3),
            **{status: count[status] for status in ("painted", "skipped", "failed")},
            "warnings": Outcomes.of(outcomes, passed_over).warnings,
            "files": [
                each._asdict()
                | ({"source": DASH} if each.source == stdin else {})
                | ({"warnings": each.warnings} if each.warnings else {})
                for each in outcomes
            ],
        }
        print(json.dumps(report, indent=1, default=str))
    if len(outcomes) < len(jobs):
        say("Stopped. Without --overwrite, the same command goes on with the unfinished files.")
        raise KeyboardInterrupt
    if count["failed"]:
        raise typer.Exit(1)
