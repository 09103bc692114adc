"""The command line: one file to a command."""

import sys

import typer

from styleforge.cli.apply import apply
from styleforge.cli.bench import bench
from styleforge.cli.common import say
from styleforge.cli.kernels import kernels
from styleforge.cli.serve import serve
from styleforge.cli.styles import styles
from styleforge.cli.train import train
from styleforge.errors import StyleForgeError

app = typer.Typer(
    help="Paint a photo in the style of a painting, on fused CUDA kernels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (serve, apply, styles, train, bench):
    app.command()(command)
app.add_typer(kernels, name="kernels")


def main() -> None:
    try:
        app(prog_name="styleforge")
    except StyleForgeError as error:
        say(str(error))
        sys.exit(1)
