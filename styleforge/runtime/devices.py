"""Chooses the device, and describes it."""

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

MIN_SHARED_BYTES, SM80_SHARED_BYTES = 64 * 1024, 99 * 1024
"""The shared memory that a block may have on every supported GPU, and on every one from sm_80."""


def choose_device(device: DeviceLike) -> torch.device:
    """Checks and returns the device. The default is torch's current GPU, or else the CPU."""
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
    """Returns a GPU's compute capability as one number: 90 for sm_90."""
    major, minor = torch.cuda.get_device_capability(device)
    return 10 * major + minor


class Limits(NamedTuple):
    """The properties of a GPU that decide which kernel is launched, and on what grid."""

    processors: int
    shared_bytes: int
    """The most shared memory that one block may have."""
    cluster: int
    """The most blocks in a cluster; 1 if there are no clusters."""
    has_pdl: bool
    """Whether it has programmatic dependent launch."""

    @classmethod
    def of(cls, arch: int, shared_bytes: int, processors: int = 128) -> "Limits":
        return cls(processors, shared_bytes, cluster=8 if arch >= 90 else 1, has_pdl=arch >= 90)


@functools.cache
def gpu_limits(device: torch.device) -> Limits:
    facts = torch.cuda.get_device_properties(device)
    shared = facts.shared_memory_per_block_optin  # type: ignore[attr-defined]
    return Limits.of(architecture(device), shared, facts.multi_processor_count)


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "cpu":
        threads = torch.get_num_threads()
        return f"{_processor()} CPU, {threads} thread{'s' * (threads > 1)}"
    return str(device)


def cores() -> int:
    """Returns the number of CPU cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def tuned_convolutions(device: torch.device) -> Iterator[None]:
    """Makes a GPU the current one, and lets cuDNN benchmark its algorithms on each new shape."""
    if device.type != "cuda":
        yield
        return
    # torch.backends.cudnn.flags would reset TF32 and every other setting too.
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
