"""Lets `-` stand for standard input or output.

A stream passes through a temporary file, since codecs seek, and so that a command that fails
writes nothing.
"""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from styleforge.errors import StyleForgeError
from styleforge.files import DASH, atomic_path, cause


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Yields `path`, or for `-` a copy of standard input, with a picture's own suffix."""
    if path != DASH:
        yield path
        return
    from styleforge.media.opening import peek

    if sys.stdin is None or sys.stdin.isatty():
        raise StyleForgeError("Nothing is piped to standard input, which - stands for.")
    with tempfile.TemporaryDirectory(prefix="styleforge-") as folder:
        with atomic_path(file := Path(folder, "stdin")) as part, part.open("wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        if header := peek(file):
            suffix = "jpg" if header.format in ("JPEG", "MPO") else str(header.format).lower()
            file = file.rename(f"{file}.{suffix}")
        yield file


@contextlib.contextmanager
def writing(path: Path, suffix: str | None) -> Iterator[Path]:
    """Yields `path`, or for `-` a place whose file goes to standard output afterwards.

    That place is a file with the `suffix`, or without one a folder for a single file.
    """
    if path != DASH:
        yield path
        return
    if sys.stdout is None or sys.stdout.isatty():
        raise StyleForgeError("Standard output is a terminal; redirect it, or name a file.")
    with tempfile.TemporaryDirectory(prefix="styleforge-") as folder:
        yield Path(folder, f"stdout{suffix}" if suffix else "")
        for file in Path(folder).iterdir():
            _send(file)


def origin(path: Path) -> Path:
    """Returns the file that no result may overwrite, which for `-` a shell may have redirected."""
    return Path("/dev/stdin") if path == DASH else path


def output_name(path: Path) -> str:
    return "standard output" if path == DASH else str(path)


def _send(file: Path) -> None:
    try:
        with file.open("rb") as result:
            shutil.copyfileobj(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # The reader has had enough, and Typer ends the command quietly.
        raise
    except OSError as error:
        raise StyleForgeError(f"Cannot write to standard output: {cause(error)}.") from error
