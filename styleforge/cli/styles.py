"""`styleforge styles`"""

from pathlib import Path
from typing import Annotated

import typer
from rich.table import Table

from styleforge import paths
from styleforge.cli.common import Overwrite, check_style_output, output, printable, say

app = typer.Typer(help="List the styles, or import, export or remove your own.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.callback(invoke_without_command=True)
def styles(context: typer.Context) -> None:
    if context.invoked_subcommand:
        return
    from styleforge.styles.home import stored_styles
    from styleforge.styles.store import list_styles

    own = stored_styles()
    table = Table("Name", "Painting", "Artist", box=None, pad_edge=False)
    table.columns[0].overflow = "fold"
    for style in list_styles():
        artist = f"{style.artist} (yours)".strip() if style.name in own else style.artist
        table.add_row(*map(printable, (style.name, style.title, artist)))
    output.print(table)
    if own:
        say(f"Yours are kept in {paths.user_styles()}.")


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    name: Annotated[str | None, typer.Option(show_default="the style's own")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Keep a picture's style, a style file or a fast_neural_style checkpoint among yours."""
    from styleforge.pipeline.styles import import_style

    say(f"Imported {import_style(file, name=name, overwrite=overwrite).name}.")


@app.command()
def export(
    name: Name,
    out: Annotated[Path, typer.Option("--out", "-o", help="Such as NAME.safetensors.")],
    overwrite: Overwrite = False,
) -> None:
    """Save a style as one file, to keep or to share."""
    from styleforge.styles.store import named_style

    style = named_style(name)
    check_style_output(out, overwrite, [])
    style.save(out)
    say(f"Saved {name} as {out}.")


@app.command()
def remove(name: Name) -> None:
    """Delete one of your own styles."""
    from styleforge.styles.store import remove_style

    remove_style(name)
    say(f"Removed {name}.")
