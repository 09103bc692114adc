"""The command line: one file to a command."""

import sys

import typer

from styleforge.cli import apply, bench, kernels, learn, serve, sheet, styles, train
from styleforge.cli.common import say
from styleforge.errors import StyleForgeError

app = typer.Typer(
    help="Paint a photo in the style of a painting, on fused kernels for GPU and CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (serve.serve, apply.apply, sheet.sheet, learn.learn, train.train, bench.bench):
    app.command()(command)
app.add_typer(styles.app, name="styles")
app.add_typer(kernels.app, name="kernels")


def main() -> None:
    try:
        app(prog_name="styleforge")
    except StyleForgeError as error:
        say(str(error))
        sys.exit(1)
