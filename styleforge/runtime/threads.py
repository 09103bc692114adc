"""Decides how many threads to compute on.

A container may see every core of its host and be granted two. More threads than that spend the
quota on waiting for each other, and are then all throttled.
"""

import functools
import math
import os

import torch

from styleforge.runtime import cgroups


def cores() -> int:
    """Returns the number of CPU cores that this process may keep busy."""
    return quota() or _visible_cores()


@functools.cache
def quota() -> int | None:
    """Returns the cores that a control group or a Space grants, if they are fewer than it shows."""
    granted = [float(text)] if (text := os.environ.get("CPU_CORES", "")).isdecimal() else []
    for folder in cgroups.folders("cpu"):
        version_1 = folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        match cgroups.numbers(folder / "cpu.max") or cgroups.numbers(*version_1):
            case [microseconds, period]:
                granted.append(microseconds / period)
    return min((math.ceil(n) for n in granted if 0 < n < _visible_cores()), default=None)


@functools.cache
def make_forks_single_threaded() -> None:
    """Call this before computing. A fork has none of OpenMP's threads, and would wait for them."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


# Torch counts the host's cores. This is done on import, so that a later `set_num_threads` holds.
if quota() and "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > cores():
    torch.set_num_threads(cores())
