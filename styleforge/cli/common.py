"""What the commands share: options, and ways to print."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from styleforge import networks
from styleforge.errors import StyleForgeError
from styleforge.files import check_writable, refuse_originals
from styleforge.training.settings import HUB_MODEL

NETWORKS = " or ".join(networks.NAMES)

Device = Annotated[
    str | None, typer.Option(help="cpu, cuda, cuda:1 and so on.", show_default="a GPU, if any")
]
Backend = Annotated[str, typer.Option(help="auto, fused or torch.")]
Network = Annotated[
    str | None, typer.Option(help=f"{NETWORKS}.", show_default="classic; for video, steady")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")]
LossNetwork = Annotated[
    Path | None, typer.Option(help=f"A local copy of {HUB_MODEL}, in safetensors.")
]

LOG_SECONDS = 15

# Markup is off, so that brackets and colons in a file's name stay as they are.
output = Console(markup=False, emoji=False, highlight=False)
_messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    """Prints one line on standard error."""
    _messages.print(printable(message))


def printable(text: str) -> str:
    """Escapes the characters that could control a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def check_output(file: Path, overwrite: bool, originals: Sequence[Path]) -> None:
    """Checks, before the work starts, that `file` can be written and that nothing would be lost."""
    refuse_originals([file], originals)
    if os.path.isdir(file):  # noqa: PTH112 (Path's raises on a name that is too long)
        raise StyleForgeError(f"{file} is a folder; name a file.")
    if os.path.lexists(file) and not overwrite:
        raise StyleForgeError(f"{file} exists; --overwrite replaces it.")
    check_writable(file.parent)


@contextlib.contextmanager
def progress_bar(total: int, done: int = 0) -> Iterator[Callable[[float, str], None]]:
    """Yields show(done, note), which draws a bar on a terminal, or else logs a line at times."""
    note_column = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), note_column)
    logged = time.monotonic()
    with Progress(
        *columns, console=_messages, transient=True, disable=not _messages.is_terminal
    ) as bar:
        task = bar.add_task("", total=total, completed=done)

        def show(done: float, note: str) -> None:
            nonlocal logged
            bar.update(task, completed=done, description=note)
            if bar.disable and time.monotonic() - logged > LOG_SECONDS:
                say(f"{int(done)}/{total} {note}")
                logged = time.monotonic()

        yield show
