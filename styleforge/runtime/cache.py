"""Keeps compiled kernels on disk.

An entry is a SHA-256 of the rest, a line with the kernel's symbol and the sizes of its parameters,
and the cubin. Entries appear atomically and processes that race write the same bytes, so nothing
is locked.
"""

import functools
import hashlib
import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.files import write_atomically
from styleforge.runtime import compiler
from styleforge.runtime.compiler import Binary, Kernel
from styleforge.runtime.threads import cores

log = logging.getLogger(__name__)

_CHECKSUM_SIZE = hashlib.sha256().digest_size


def lookup(kernel: Kernel, arch: int) -> Binary | None:
    """Returns None for a missing entry, and for a damaged one, on which the driver may crash."""
    try:
        entry = _entry(kernel, arch).read_bytes()
    except OSError:
        return None
    checksum, body = entry[:_CHECKSUM_SIZE], entry[_CHECKSUM_SIZE:]
    if hashlib.sha256(body).digest() != checksum:
        return None
    header, cubin = body.split(b"\n", 1)
    symbol, *sizes = header.split()
    return Binary(symbol, tuple(map(int, sizes)), cubin)


def fetch(kernel: Kernel, arch: int, *, must_store: bool = False) -> Binary:
    """Returns the cached kernel, or compiles it and stores it if the cache can be written."""
    if cached := lookup(kernel, arch):
        return cached
    binary = compiler.compile_kernel(kernel, arch)
    header = b" ".join([binary.symbol, *(b"%d" % size for size in binary.parameter_sizes)])
    body = header + b"\n" + binary.cubin
    try:
        write_atomically(_entry(kernel, arch), hashlib.sha256(body).digest() + body)
    except StyleForgeError:
        if must_store:
            raise
        warn_unwritable(paths.kernel_cache())
    return binary


def fetch_all(jobs: Iterable[tuple[Kernel, int]], *, must_store: bool = False) -> Iterator[Binary]:
    """Fetches each (kernel, architecture) pair, and compiles on all cores."""
    with ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(lambda job: fetch(*job, must_store=must_store), jobs)


def _entry(kernel: Kernel, arch: int) -> Path:
    return paths.kernel_cache() / f"sm_{arch}" / f"{compiler.fingerprint(kernel, arch)}.kernel"


@functools.cache
def warn_unwritable(folder: Path) -> None:
    log.warning(
        "Cannot write to %s, so every start compiles the kernels again; "
        "set STYLEFORGE_CACHE to a writable folder.",
        folder,
    )
