"""`styleforge bench`"""

import json
import re
from pathlib import Path
from typing import Annotated

import typer
from rich.markdown import Markdown

from styleforge import networks
from styleforge.cli.common import NETWORKS, Device, check_output, output, say
from styleforge.cli.completion import network_names
from styleforge.errors import StyleForgeError
from styleforge.files import DASH, write_atomically


def bench(
    size: Annotated[
        list[str] | None,
        typer.Option(
            help="WIDTHxHEIGHT; may be repeated.", show_default="512x512; on a GPU 1080p and 4K too"
        ),
    ] = None,
    with_compile: Annotated[
        bool,
        typer.Option(
            "--compile/--no-compile",
            help="The rivals that take minutes to start: torch.compile, and on a CPU "
            "ONNX Runtime and OpenVINO if they are installed.",
        ),
    ] = True,
    autotune: Annotated[
        bool, typer.Option("--autotune", help="Time torch.compile's max-autotune mode too.")
    ] = False,
    engine: Annotated[bool, typer.Option(help="Time the whole network.")] = True,
    operators: Annotated[
        bool | None,
        typer.Option(help="Time each operator by itself.", show_default="unless --size is given"),
    ] = None,
    swap: Annotated[
        bool, typer.Option("--swap", help="Time stock models beside their fuse(), too.")
    ] = False,
    files: Annotated[
        bool, typer.Option("--files", help="Time one photo from file to file, too.")
    ] = False,
    jobs: Annotated[
        bool, typer.Option("--jobs", help="Time a folder of JPEGs, and learning a style, too.")
    ] = False,
    video: Annotated[
        bool, typer.Option("--video", help="Measure flicker, and time whole clips, too.")
    ] = False,
    big: Annotated[
        bool, typer.Option("--big", help="Time very large photos, and their memory, too.")
    ] = False,
    network: Annotated[
        str, typer.Option(help=f"The one to time: {NETWORKS}.", autocompletion=network_names)
    ] = networks.DEFAULT,
    json_file: Annotated[
        Path | None,
        typer.Option("--json", help="Record the results; - prints them in place of the tables."),
    ] = None,
    device: Device = None,
    any_picture: Annotated[
        bool, typer.Option("--any-picture", help="Time making a style, and refining it, too.")
    ] = False,
) -> None:
    """Time the engine and the operators beside stock PyTorch, and check that they agree."""
    from styleforge.bench import report, suite
    from styleforge.bench.any_picture import time_any_picture
    from styleforge.bench.files import time_files
    from styleforge.bench.jobs import time_jobs, time_learning
    from styleforge.bench.operator_cases import cases_for
    from styleforge.bench.report.swap import swap_line
    from styleforge.bench.swap import time_swap
    from styleforge.bench.swap_cases import swap_cases_for
    from styleforge.bench.video import time_video
    from styleforge.runtime.devices import choose_device

    if json_file and json_file != DASH:
        check_output(json_file, overwrite=True, originals=[])
    chosen = choose_device(device)
    default_sizes = suite.SIZES if chosen.type == "cuda" else suite.SIZES[:1]
    sizes = [_parse_size(text) for text in size] if size else default_sizes
    with_operators = not (size and engine) if operators is None else operators
    if not (engine or with_operators or swap or files or jobs or video or big or any_picture):
        raise StyleForgeError("With --no-engine and --no-operators there is nothing to time.")
    sizes = sizes if engine else []
    cases = cases_for(chosen) if with_operators else []
    run = suite.Suite(
        chosen,
        network,
        sizes,
        cases,
        with_compile=with_compile,
        with_autotune=autotune,
        with_big=big,
    )
    for doing in run:
        say(doing)
    results = run.results
    for case in swap_cases_for(chosen).values() if swap else ():
        row = time_swap(case, chosen)
        results.setdefault("swap", []).append(row)
        say(swap_line(row))
    if files:
        results["files"] = time_files(chosen, say)
    if jobs:
        results["jobs"] = time_jobs(chosen, say)
    elif any_picture:
        say("Learning a style.")
        results["jobs"] = {"learning": time_learning(chosen)}
    if any_picture:
        say("Making a style of a picture.")
        results["any_picture"] = time_any_picture(chosen)
    if video:
        results["video"] = time_video(chosen, say)
    text, record = report.markdown(results), json.dumps(results, indent=1)
    if json_file == DASH:
        print(record)
        return
    output.print(Markdown(text) if output.is_terminal else text, soft_wrap=not output.is_terminal)
    if json_file:
        write_atomically(json_file, f"{record}\n".encode())


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d{0,3})[x×]([1-9]\d{0,3})", text)
    if match is None:
        raise StyleForgeError(f"A size looks like 1920x1080, with sides under 10000, not {text!r}.")
    return int(match[1]), int(match[2])
