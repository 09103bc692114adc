"""Finds out whether there is enough memory for a job, before it starts.

A GPU that runs out of memory says so, but the host's system would rather kill the process.
"""

import contextlib
import math
import os
import re
from pathlib import Path

import torch

NEGLIGIBLE_BYTES = 2**28
"""A job that needs less than this is not checked, since the check would take too long."""

_MEMINFO = Path("/proc/meminfo")
_CGROUPS = (
    (Path("/sys/fs/cgroup"), "memory.max", "anon"),
    (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes", "total_rss"),
)
"""For cgroups v2 and v1: the folder, the limit's file, and the key of the anonymous memory."""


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
    for folder, limit, used in _CGROUPS:
        with contextlib.suppress(
            OSError, KeyError, ValueError
        ):  # The file says "max" for no limit.
            allowed = int((folder / limit).read_text())
            free = min(free, allowed - _table(folder / "memory.stat")[used])
    return free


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
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
            return 1024 * int(found[1])
    return None
