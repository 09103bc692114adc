"""The command line, with one module for each command.

A command imports the library only when it runs, so that `--help` and `--version` need no torch.
"""

import contextlib
import logging
import signal
import sys
import warnings
from collections.abc import Iterator
from typing import Annotated

import typer

import styleforge
from styleforge.cli import apply, bench, kernels, learn, serve, sheet, styles, train
from styleforge.cli.common import LogToStderr, output, say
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


@contextlib.contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Makes SIGTERM stop a command as Ctrl-C does, so that it cleans up and saves its work."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
        if received:
            sys.exit(128 + received[0])


_log_handler = LogToStderr()


def main() -> None:
    logging.getLogger("styleforge").addHandler(_log_handler)
    warnings.filterwarnings("ignore", "CUDA initialization")  # `choose_device` gives the reason.
    try:
        with _termination_as_interrupt():
            app(prog_name="styleforge")
    except StyleForgeError as error:
        say(str(error))
        sys.exit(1)
