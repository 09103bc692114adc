"""Which device to use, and what to call it."""

import contextlib
import functools
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from styleforge.errors import StyleForgeError

DeviceLike = str | torch.device | None


def choose_device(device: DeviceLike) -> torch.device:
    """The device that was asked for, checked; by default torch's current GPU, or else the CPU."""
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise StyleForgeError(f"{device!r} is not a device; try cpu, cuda or cuda:1.") from error
    if chosen.type == "cpu":
        return torch.device("cpu")
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    present = accelerator is not None and accelerator.type == chosen.type
    if not present or (chosen.index or 0) >= torch.accelerator.device_count():
        raise StyleForgeError(f"PyTorch finds no device {chosen} on this machine.")
    if chosen.index is None:
        return torch.device(chosen.type, torch.accelerator.current_device_index())
    return chosen


def architecture(device: torch.device) -> int:
    """A GPU's compute capability as one number: 90 for sm_90."""
    major, minor = torch.cuda.get_device_capability(device)
    return 10 * major + minor


class Limits(NamedTuple):
    """What a launch is planned by."""

    processors: int
    shared_bytes: int
    """The most that one block may have."""
    cluster: int
    """The most blocks in a cluster; 1 if there are no clusters."""
    starts_early: bool
    """Whether a kernel can start before the last one has ended."""


@functools.cache
def limits(device: torch.device) -> Limits:
    facts = torch.cuda.get_device_properties(device)
    hopper = architecture(device) >= 90
    shared = facts.shared_memory_per_block_optin  # type: ignore[attr-defined]
    return Limits(facts.multi_processor_count, shared, 8 if hopper else 1, hopper)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "cpu":
        threads = torch.get_num_threads()
        return f"{_processor()} CPU, {threads} thread{'s' * (threads > 1)}"
    return str(device)


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def tuned_convolutions(device: torch.device) -> Iterator[None]:
    """On a GPU: make it the current one, and let cuDNN try its algorithms on each new shape."""
    if device.type != "cuda":
        yield
        return
    # Not cudnn.flags, which would reset TF32 and every other setting too.
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        with torch.cuda.device(device):
            yield
    finally:
        torch.backends.cudnn.benchmark = before


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()
