"""`styleforge styles`"""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from styleforge import networks, paths
from styleforge.cli import streams
from styleforge.cli.common import (
    NETWORKS,
    Overwrite,
    check_output,
    check_style_output,
    output,
    printable,
    say,
)
from styleforge.cli.completion import network_names, own_style_names, style_names
from styleforge.errors import StyleForgeError
from styleforge.files import DASH

app = typer.Typer(help="List the styles, or import, export or remove your own.")


@app.callback(invoke_without_command=True)
def styles(
    context: typer.Context,
    as_json: Annotated[bool, typer.Option("--json", help="List them as JSON.")] = False,
) -> None:
    if context.invoked_subcommand:
        return
    from styleforge.styles.store import describe_styles

    listed = describe_styles()
    if as_json:
        print(json.dumps(listed, indent=1))
        return
    table = Table("Name", "Painting", "Artist", box=None, pad_edge=False)
    table.columns[0].overflow = "fold"
    for style in listed:
        artist = style["artist"] if style["bundled"] else f"{style['artist']} (yours)".strip()
        table.add_row(*map(printable, (style["name"], style["title"], artist)))
    output.print(table)
    if not all(style["bundled"] for style in listed):
        say(f"Yours are kept in {paths.user_styles()}.")


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file; - is standard input.")],
    name: Annotated[str | None, typer.Option(show_default="the style's own")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Keep a picture's style, a style file or a fast_neural_style checkpoint among yours."""
    from styleforge.pipeline.styles import import_style
    from styleforge.styles.archive import is_archive

    with streams.reading(file) as source:
        if file == DASH and name is None and not is_archive(source):
            raise StyleForgeError("A piped picture or checkpoint has no name; give it a --name.")
        say(f"Imported {import_style(source, name=name, overwrite=overwrite).name}.")


@app.command()
def export(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="A style's name. For ONNX also its file, any picture, or a blend.",
            autocompletion=style_names,
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(
            "--out",
            "-o",
            help="NAME.safetensors, NAME.onnx, or - for safetensors on standard output.",
        ),
    ],
    overwrite: Overwrite = False,
    network: Annotated[
        str | None,
        typer.Option(
            help=f"For ONNX: {NETWORKS}.",
            show_default=networks.DEFAULT,
            autocompletion=network_names,
        ),
    ] = None,
    boldness: Annotated[
        float | None, typer.Option(help="For ONNX: from 0 to 1.", show_default="the style's own")
    ] = None,
) -> None:
    """Save a style as one file: to keep or to share, or as ONNX for another runtime."""
    from styleforge.pipeline.export import export_onnx
    from styleforge.styles.store import named_style

    if out.suffix.lower() == ".onnx":
        check_output(out, overwrite, [])
        export_onnx(name, out, network=network, boldness=boldness)
    elif network is not None or boldness is not None:
        raise StyleForgeError(
            "A style's file holds every network and boldness; only an .onnx file takes a choice."
        )
    else:
        with streams.writing(out, ".safetensors") as target:
            style = named_style(name)
            check_style_output(target, overwrite, [])
            style.save(target)
    say(f"Saved {name} to {streams.output_name(out)}.")


@app.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="NAME", autocompletion=own_style_names)],
) -> None:
    """Delete one of your own styles."""
    from styleforge.styles.store import remove_style

    remove_style(name)
    say(f"Removed {name}.")
