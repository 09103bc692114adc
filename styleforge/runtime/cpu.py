"""Builds the CPU's kernels once into the cache, and runs them on PyTorch's own threads.

A library's name ends in its checksum, since loading a damaged one could crash the process.
"""

import contextlib
import ctypes
import functools
import hashlib
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

import torch

from styleforge import paths
from styleforge.errors import StyleForgeError
from styleforge.files import write_atomically
from styleforge.runtime import cache, cpu_build
from styleforge.runtime.arguments import Argument, Signature
from styleforge.runtime.threads import make_forks_single_threaded

CPU = torch.device("cpu")

_MAX_FIELDS = 32
_JOB_COUNTER = bytes(8)
"""The first member of `Launch` in kernels/cpu/common/jobs.h."""

_building = threading.Lock()


@functools.cache
def library() -> ctypes.CDLL:
    """Returns the loaded library, or raises a StyleForgeError that says why there is none."""
    try:
        with _building:
            if found := cached():
                return ctypes.CDLL(str(found))
            with tempfile.TemporaryDirectory() as folder:
                return ctypes.CDLL(str(_store(cpu_build.build(Path(folder)))))
    except OSError as error:
        raise StyleForgeError(f"The fused CPU kernels cannot be loaded: {error}.") from error


def cached() -> Path | None:
    for file in _folder().glob(f"{cpu_build.fingerprint()}-*.so"):
        with contextlib.suppress(OSError):
            if file.name == _name(file.read_bytes()):
                return file
    return None


def launch(name: str, *fields: Argument) -> None:
    """Runs a kernel of kernels/cpu, given the fields of its struct."""
    packed = _JOB_COUNTER + _signature(library(), name).pack(fields, CPU)
    struct = ctypes.create_string_buffer(packed)
    threads = ctypes.c_int64(torch.get_num_threads())
    start, grain = ctypes.c_int64(0), ctypes.c_int64(1)
    if _parallel_for()(start, threads, grain, getattr(library(), name), struct):
        raise MemoryError(f"The kernel {name} could not get its working memory.")


@functools.cache
def _signature(kernels: ctypes.CDLL, name: str) -> Signature:
    sizes = (ctypes.c_int64 * _MAX_FIELDS)()
    count = getattr(kernels, f"{name}_field_sizes")(sizes)
    return Signature(name, sizes[:count])


@functools.cache
def _parallel_for() -> Callable[..., int]:
    """PyTorch's stable C interface has this. Our own threads would compete with its idle ones."""
    make_forks_single_threaded()
    return ctypes.CDLL(torch._C.__file__).torch_parallel_for


def _store(built: Path) -> Path:
    data = built.read_bytes()
    try:
        write_atomically(entry := _folder() / _name(data), data)
    except StyleForgeError:
        cache.warn_unwritable(paths.kernel_cache())
        return built
    return entry


def _folder() -> Path:
    return paths.kernel_cache().absolute() / "cpu"


def _name(data: bytes) -> str:
    return f"{cpu_build.fingerprint()}-{hashlib.sha256(data).hexdigest()[:32]}.so"
