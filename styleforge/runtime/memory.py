"""Finds out whether there is enough memory for a job, before it starts.

A GPU that runs out of memory says so, but the host's system would rather kill the process.
"""

import contextlib
import ctypes
import itertools
import math
import os
import platform
import re
import traceback
from collections.abc import Iterator
from pathlib import Path

import torch

from styleforge.errors import Exhausted
from styleforge.runtime import cgroups

NEGLIGIBLE_BYTES = 2**28
"""A job that needs less than this is not checked, since the check would take too long."""

_MEMINFO = Path("/proc/meminfo")
_CGROUP_LIMITS = {"memory.max": "anon", "memory.limit_in_bytes": "total_rss"}
"""For cgroups v2 and v1: the limit's file, and the key of the anonymous memory."""
_PROCESS_LIMITS = {"Max address space": "VmSize", "Max data size": "VmData"}
"""For `ulimit -v` and `ulimit -d`: the names of the limit, and of what counts against it."""
_NO_MEMORY = re.compile(
    "allocate memory|not enough memory|bad_alloc|can't start new thread|NVML_SUCCESS == r"
)
"""Torch's CPU allocator, C++ and Python's threads raise a plain RuntimeError with these words. So
does the GPU's allocator on a MIG slice, where it fails to ask NVML who holds the memory."""


def has_room(device: torch.device, needed: float) -> bool:
    return needed < NEGLIGIBLE_BYTES or needed <= free_memory(device)


def free_memory(device: torch.device) -> float:
    """Returns the bytes that this process could still take; infinite where the system does not say.

    For a GPU it returns the total, since the free amount is slow to query and running out is safe.
    """
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    free = math.inf
    with contextlib.suppress(AttributeError, OSError, KeyError, ValueError):
        free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        free = 1024 * _table(_MEMINFO)["MemAvailable:"]
    for folder, (limit, used) in itertools.product(
        cgroups.folders("memory"), _CGROUP_LIMITS.items()
    ):
        for allowed in cgroups.numbers(folder / limit):
            with contextlib.suppress(OSError, KeyError, ValueError):
                free = min(free, allowed - _table(folder / "memory.stat")[used])
    for limit, used in _PROCESS_LIMITS.items():
        if (most := _own_figure("limits", limit)) is not None:
            free = min(free, most - 1024 * (_own_figure("status", f"{used}:") or 0))
    return max(free, 0)


@contextlib.contextmanager
def out_of_memory_as(message: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        explain_out_of_memory(error, message)
        raise


def explain_out_of_memory(error: Exception, message: str) -> None:
    """Raises `Exhausted` if `error` is any allocator's way of saying that it has run out."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or _NO_MEMORY.search(str(error)):
        traceback.clear_frames(error.__traceback__)  # The frames hold what filled the memory.
        raise Exhausted(message) from error


def gpu_room(device: torch.device, needed: float) -> float:
    """Returns the bytes that new tensors can take, within torch's per-process memory fraction.

    If they are fewer than `needed`, the allocator first gives back what it has cached.
    """

    def room() -> float:
        free, total = torch.cuda.mem_get_info(device)
        allowed = total * torch.cuda.get_per_process_memory_fraction(device)
        return free if allowed >= total else min(free, allowed - torch.cuda.memory_reserved(device))

    if (found := room()) >= needed:
        return found
    torch.cuda.empty_cache()
    return room()


def _table(file: Path) -> dict[str, int]:
    return {name: int(value) for name, value, *_ in map(str.split, file.read_text().splitlines())}


def resident_memory() -> int | None:
    """Returns this process's resident set size in bytes, where the system tells."""
    with contextlib.suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return None


def peak_resident_memory() -> int | None:
    """Returns this process's peak resident set size. `getrusage` would count its parent's too."""
    kilobytes = _own_figure("status", "VmHWM:")
    return kilobytes and 1024 * kilobytes


def reset_peak_resident_memory() -> bool:
    """Lowers the peak to the present resident set size. Returns whether the system allows that."""
    with contextlib.suppress(OSError):
        return bool(Path("/proc/self/clear_refs").write_text("5"))
    return False


def _own_figure(file: str, name: str) -> int | None:
    """Returns the number after `name` in a file of /proc/self, if there is one."""
    with contextlib.suppress(OSError):
        if found := re.search(rf"{name}\s*(\d+)", Path("/proc/self", file).read_text()):
            return int(found[1])
    return None


def trim_heap() -> None:
    """Returns freed memory to the system. glibc would keep what each thread has freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
