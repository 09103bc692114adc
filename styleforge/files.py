"""Writes files atomically, so that no reader, crash or full disk results in half a file."""

import contextlib
import functools
import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from styleforge.errors import StyleForgeError

MAX_SLUG = 40


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a temporary path, whose file replaces `path` atomically unless the block raises."""
    temporary = path.parent / f".styleforge-{secrets.token_hex(8)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise StyleForgeError(f"Cannot write {path}: {cause(error)}.") from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def check_writable(folder: Path) -> None:
    """Raises unless `folder` can be written in, without creating it. Call it before long work."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise StyleForgeError(f"Cannot write in {folder}: {cause(error)}.") from error


def refuse_originals(targets: Iterable[Path], originals: Iterable[Path]) -> None:
    taken = set(map(os.path.realpath, originals))
    for target in targets:
        if os.path.realpath(target) in taken:
            raise StyleForgeError(f"{target} is an original; choose another output.")


@functools.cache
def hash_tree(folder: Path) -> str:
    """Hashes the names and contents of a folder's files, as they were at the first call."""
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        digest.update(f"{file.relative_to(folder).as_posix()}\0".encode() + file.read_bytes())
    return digest.hexdigest()


def slug(text: str, default: str) -> str:
    """Turns any text into something that is safe in a file's name."""
    return re.sub(r"[^\w-]+", "-", text)[:MAX_SLUG].strip("-") or default


def cause(error: OSError) -> str:
    """Returns the system's reason for a failure, in lower case, to end a sentence with."""
    return (error.strerror or str(error)).lower()
