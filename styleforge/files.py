"""Writes files atomically, so that no reader, crash or full disk results in half a file."""

import contextlib
import errno
import functools
import hashlib
import os
import platform
import re
import secrets
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from styleforge.errors import Exhausted, StyleForgeError

DASH = Path("-")
"""On the command line it stands for standard input or output."""
NO_DISK = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
MAX_SLUG = 40
STALE_SECONDS = 24 * 3600
"""Another machine's temporary file counts as abandoned when it has not changed for this long."""

_OUR_PARTS = f".styleforge-{zlib.crc32(os.fsencode(platform.node())):08x}-"
"""A temporary file's name begins with this, and goes on with its process's ID."""


def write_atomically(path: Path, data: bytes | memoryview) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a temporary path, whose file replaces `path` atomically unless the block raises."""
    temporary = path.parent / f"{_OUR_PARTS}{os.getpid()}-{secrets.token_hex(8)}.part"
    try:
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            kind = Exhausted if error.errno in NO_DISK else StyleForgeError
            raise kind(f"Cannot write {path}: {cause(error)}.") from error
        raise


def remove_stale_parts(folder: Path) -> None:
    """Removes the temporary files that killed processes have left behind."""
    with contextlib.suppress(OSError):
        for part in folder.glob(".styleforge-*.part"):
            import psutil  # Most runs find no such file.

            owner = re.match(rf"{re.escape(_OUR_PARTS)}(\d{{1,9}})-", part.name)
            with contextlib.suppress(OSError):
                is_old = time.time() - part.stat().st_mtime > STALE_SECONDS
                if not psutil.pid_exists(int(owner[1])) if owner else is_old:
                    part.unlink()


def real_path(path: Path) -> Path:
    """Follows links as `Path.resolve` does, but does not raise on a loop."""
    return Path(os.path.realpath(path))


def real_paths(paths: Iterable[Path]) -> Iterator[str]:
    """Yields `os.path.realpath` of each, but follows a folder's links only once."""
    real_folder = functools.cache(os.path.realpath)
    for path in paths:
        folder, name = os.path.split(path)
        within = f"{real_folder(folder).rstrip(os.sep)}{os.sep}{name}"
        is_plain = name not in ("", os.curdir, os.pardir) and not os.path.islink(within)  # noqa: PTH114
        yield within if is_plain else os.path.realpath(path)


def refuse_dash(output: Path) -> None:
    if output == DASH:
        raise StyleForgeError("Cannot write to standard output, as - asks; name a path.")


def check_writable(folder: Path) -> None:
    """Raises unless `folder` can be written in, without creating it. Call it before long work."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise StyleForgeError(f"Cannot write in {folder}: {cause(error)}.") from error


def refuse_originals(targets: Iterable[Path], originals: Iterable[Path]) -> None:
    taken, targets = set(real_paths(originals)), list(targets)
    for target, real in zip(targets, real_paths(targets), strict=True):
        if real in taken:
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
