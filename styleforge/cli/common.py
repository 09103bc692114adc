"""What the commands share: options, and ways to print."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Device = Annotated[
    str | None, typer.Option(help="cpu, cuda, cuda:1 and so on.", show_default="a GPU, if any")
]

LOG_SECONDS = 15

# Without markup, so that brackets and colons in a file's name stay as they are.
output = Console(markup=False, emoji=False, highlight=False)
_messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    """One line on standard error."""
    _messages.print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in message))


@contextlib.contextmanager
def progress_bar(total: int, done: int = 0) -> Iterator[Callable[[int, str], None]]:
    """Yields show(done, note): a bar on a terminal, and in a log a line now and then."""
    note_column = TextColumn("{task.description}", markup=False)
    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), note_column)
    logged = time.monotonic()
    with Progress(
        *columns, console=_messages, transient=True, disable=not _messages.is_terminal
    ) as bar:
        task = bar.add_task("", total=total, completed=done)

        def show(done: int, note: str) -> None:
            nonlocal logged
            bar.update(task, completed=done, description=note)
            if bar.disable and time.monotonic() - logged > LOG_SECONDS:
                say(f"{done}/{total} {note}")
                logged = time.monotonic()

        yield show
