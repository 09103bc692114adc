"""The command line, with one module for each command.

A command imports the library only when it runs, so that `--help` and `--version` need no torch.
"""

import logging
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

import styleforge
from styleforge.cli import apply, bench, kernels, learn, serve, sheet, styles, train
from styleforge.cli.common import LogToStderr, output, say
from styleforge.cli.signals import interruptible
from styleforge.errors import StyleForgeError

app = typer.Typer(
    help="Paint a photo in the style of a painting, on fused kernels for GPU and CPU.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command(cls=apply.ApplyCommand)(apply.apply)
for command in (sheet.sheet, learn.learn, train.train, bench.bench):
    app.command()(command)
app.add_typer(styles.app, name="styles")
app.add_typer(kernels.app, name="kernels")


def _print_version(wanted: bool) -> None:
    if wanted:
        output.print(f"styleforge {styleforge.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def _absolute_dash(argument: str) -> str:
    """Spells out ./-, alone or joined to an option, since a Path would shorten it to -."""
    match = re.fullmatch(r"(|-\w|--[\w-]+=)\./-/?", argument)
    return f"{match[1]}{Path.cwd() / '-'}" if match else argument


_log_handler = LogToStderr()


def main() -> None:
    logging.getLogger("styleforge").addHandler(_log_handler)
    warnings.filterwarnings("ignore", "CUDA initialization")  # `choose_device` gives the reason.
    try:
        with interruptible():
            app([_absolute_dash(each) for each in sys.argv[1:]], prog_name="styleforge")
    except StyleForgeError as error:
        say(str(error))
        sys.exit(1)
