"""Chooses the device, and describes it."""

import contextlib
import functools
import logging
import platform
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from styleforge.errors import StyleForgeError
from styleforge.runtime.threads import make_forks_single_threaded

log = logging.getLogger(__name__)

DeviceLike = str | torch.device | None

MIN_SHARED_BYTES, SM80_SHARED_BYTES = 64 * 1024, 99 * 1024
"""The shared memory that a block may have on every supported GPU, and on every one from sm_80."""

_ALWAYS_BUILT_FOR = 75
"""No release of PyTorch has dropped this architecture, or any later one."""
_DRIVERS = {"12": 525, "13": 580}
"""The oldest NVIDIA driver for each major version of CUDA."""


def choose_device(device: DeviceLike) -> torch.device:
    """Checks and returns the device. The default is torch's current GPU, or else the CPU.

    It logs the reason when it passes over a GPU that cannot be used.
    """
    make_forks_single_threaded()
    if device is None:
        if reason := why_not_gpu():
            _log_once(reason)
        device = "cuda" if not reason and torch.cuda.is_available() else "cpu"
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise StyleForgeError(f"{device!r} is not a device; try cpu, cuda or cuda:1.") from error
    if chosen.type == "cpu":
        return torch.device("cpu")
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    present = accelerator is not None and accelerator.type == chosen.type
    is_missing = not present or (chosen.index or 0) >= torch.accelerator.device_count()
    if chosen.type == "cuda" and (reason := why_not_gpu(None if is_missing else chosen)):
        raise StyleForgeError(reason)
    if is_missing:
        raise StyleForgeError(f"PyTorch finds no device {chosen} on this machine.")
    if chosen.index is None:
        return torch.device(chosen.type, torch.accelerator.current_device_index())
    return chosen


def why_not_gpu(device: torch.device | None = None) -> str | None:
    """Says why PyTorch cannot use an NVIDIA GPU, by default the current one, and what to do.

    It returns None if PyTorch can, and on a machine that has none.
    """
    if torch.version.hip:
        return None
    if torch.version.cuda is None:
        return shutil.which("nvidia-smi") and (
            "This PyTorch is built without CUDA, and cannot use the GPU; install a CUDA build "
            "from pytorch.org."
        )
    if not torch.cuda.is_available():
        return _why_cuda_fails(torch.version.cuda)
    if torch.cuda._is_in_bad_fork():
        return (
            "A forked process cannot use the GPU once its parent has started CUDA; start the "
            "process with the spawn method."
        )
    # `get_arch_list` bars every later fork from the GPU, and so would break ZeroGPU's workers.
    if (arch := architecture(device)) >= _ALWAYS_BUILT_FOR:
        return None
    built_for = map(int, re.findall(r"\d+", " ".join(torch.cuda.get_arch_list())))
    if arch < (oldest := min(built_for, default=0)):
        return (
            f"The {torch.cuda.get_device_name(device)} (sm_{arch}) is too old for this PyTorch, "
            f"which needs sm_{oldest} or later; its build for CUDA 12.6, from pytorch.org, runs "
            "on older cards, though without the fused kernels."
        )
    return None


def _why_cuda_fails(version: str) -> str | None:
    """Asks torch, which tells the reason only as it fails to start CUDA."""
    try:
        torch.cuda.init()
    except RuntimeError as error:
        if found := re.search(r"too old \(found version (\d+)0(\d)0\)", str(error)):
            number = _DRIVERS.get(version.split(".")[0])
            return (
                f"The NVIDIA driver is too old: it runs CUDA {found[1]}.{found[2]}, and this "
                f"PyTorch needs {version}; update it{f' to {number} or later' if number else ''}, "
                f"or install a PyTorch that is built for CUDA {found[1]}."
            )
        if not re.search("no NVIDIA driver|No CUDA GPUs|forked", str(error)):
            why = str(error).splitlines()[0].split("? ")[-1].rstrip(".")
            return f"CUDA does not start ({why}); check the driver with nvidia-smi, or reboot."
    return None


@functools.cache
def _log_once(reason: str) -> None:
    log.warning("%s Running on the CPU.", reason)


def architecture(device: torch.device | None) -> int:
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
