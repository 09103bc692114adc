"""Chooses the device, and describes it."""

import contextlib
import functools
import logging
import platform
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch

from styleforge.errors import StyleForgeError
from styleforge.runtime.threads import make_forks_single_threaded

log = logging.getLogger(__name__)

T = TypeVar("T")
DeviceLike = str | torch.device | None

_SM_SHARED_KIB = {75: 64, 80: 164, 87: 164, 90: 228, 100: 228, 103: 228, 110: 228}
"""An SM's shared memory by architecture, for a GPU that is not at hand. The others have 100."""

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
    sm_shared_bytes: int
    """An SM's shared memory. For each block the driver reserves its excess over `shared_bytes`."""
    cluster: int
    """The most blocks in a cluster; 1 if there are no clusters."""
    has_pdl: bool
    """Whether it has programmatic dependent launch."""

    @classmethod
    def of(cls, arch: int, processors: int = 128) -> "Limits":
        """Returns the limits that NVIDIA documents for an architecture."""
        sm = 1024 * _SM_SHARED_KIB.get(arch, 100)
        block, cluster = sm - 1024 * (arch >= 80), 8 if arch >= 90 else 1
        return cls(processors, block, sm, cluster, has_pdl=arch >= 90)

    def shared_bytes_for(self, blocks: int) -> int:
        """Returns the most shared memory that each of so many blocks on one SM may have."""
        return self.sm_shared_bytes // blocks - (self.sm_shared_bytes - self.shared_bytes)


@functools.cache
def gpu_limits(device: torch.device) -> Limits:
    facts: Any = torch.cuda.get_device_properties(device)
    return Limits.of(architecture(device), facts.multi_processor_count)._replace(
        shared_bytes=facts.shared_memory_per_block_optin,
        sm_shared_bytes=facts.shared_memory_per_multiprocessor,
    )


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


def between_events(action: Callable[[], T], stream: torch.cuda.Stream) -> tuple[T, float]:
    """Returns the result of `action`, and the milliseconds that it took on the stream."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record(stream)
    result = action()
    end.record(stream)
    end.synchronize()
    return result, start.elapsed_time(end)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()
