"""Writing files so that a reader, a crash or a full disk never meets half of one."""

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
    with drafting(path) as draft:
        draft.write_bytes(data)


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A file to write, which replaces `path` in one step if the block ends well."""
    draft = path.parent / f".styleforge-{secrets.token_hex(8)}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise StyleForgeError(f"Cannot write {path}: {cause(error)}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def check_writable(folder: Path) -> None:
    """Before long work, and without making the folder."""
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
    """Of the names and contents of its files, as they were when this was first asked."""
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        digest.update(f"{file.relative_to(folder).as_posix()}\0".encode() + file.read_bytes())
    return digest.hexdigest()


def slug(text: str, default: str) -> str:
    """Any text as part of a file's name."""
    return re.sub(r"[^\w-]+", "-", text)[:MAX_SLUG].strip("-") or default


def cause(error: OSError) -> str:
    """The system's reason for a failure, to end a sentence with."""
    return (error.strerror or str(error)).lower()
