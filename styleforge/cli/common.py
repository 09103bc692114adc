"""What the commands share: options, and ways to print."""

import contextlib
import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from styleforge import networks
from styleforge.cli.completion import network_names, words
from styleforge.errors import StyleForgeError
from styleforge.files import check_writable, refuse_originals, remove_stale_parts

NETWORKS = " or ".join(networks.NAMES)

Device = Annotated[
    str | None, typer.Option(help="cpu, cuda, cuda:1 and so on.", show_default="a GPU, if any")
]
Backend = Annotated[
    str, typer.Option(help="auto, fused or torch.", autocompletion=words("auto", "fused", "torch"))
]
Network = Annotated[
    str | None,
    typer.Option(
        help=f"{NETWORKS}.", show_default="classic; for video, steady", autocompletion=network_names
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")]
Quality = Annotated[int, typer.Option(min=1, max=100, help="The quality of a JPEG result.")]
LossNetwork = Annotated[
    Path | None, typer.Option(help="A VGG-16 or a ResNet-18 in safetensors, for the loss.")
]

LOG_SECONDS = 15
_NOT_STYLE_FILES = re.compile(
    r"onnx|pth?|pt2|ckpt|pkl|np[yz]|h5|tflite|mlmodel|gguf|json|zip|jpe?g|png|webp|tiff?|mp4"
)

# Markup is off, so that brackets and colons in a file's name stay as they are.
output = Console(markup=False, emoji=False, highlight=False)
_messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    """Prints one line on standard error."""
    _messages.print(printable(message))


class LogToStderr(logging.Handler):
    """Prints the library's warnings as `say` does, which is safe for any file's name."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def printable(text: str) -> str:
    """Escapes the characters that could control a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def check_output(file: Path, overwrite: bool, originals: Sequence[Path]) -> None:
    """Checks, before the work starts, that `file` can be written and that nothing would be lost."""
    refuse_originals([file], originals)
    if os.path.isdir(file):  # noqa: PTH112 (Path's raises on a name that is too long)
        raise StyleForgeError(f"{file} is a folder; name a file.")
    if os.path.exists(file) and not os.path.isfile(file):  # noqa: PTH110, PTH113
        raise StyleForgeError(f"{file} is a device or a pipe; name a file.")
    if os.path.lexists(file) and not overwrite:
        raise StyleForgeError(f"{file} exists; --overwrite replaces it.")
    check_writable(file.parent)
    remove_stale_parts(file.parent)


def check_style_output(file: Path, overwrite: bool, originals: Sequence[Path]) -> None:
    """Also refuses a name that promises another format. A style file may have any other name."""
    check_output(file, overwrite, originals)
    if _NOT_STYLE_FILES.fullmatch(suffix := file.suffix[1:].lower()):
        raise StyleForgeError(
            f"Cannot write {file.name}: a style is saved as safetensors, not as {suffix}; "
            f"name it {file.stem}.safetensors."
        )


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
