"""Runs `app.py` in ZeroGPU mode without a GPU. The workers are real forks that use the CPU."""

import copyreg
import runpy
from pathlib import Path
from typing import Any

import torch


def _cpu() -> torch.device:
    return torch.device("cpu")


def _as_cpu(device: torch.device) -> Any:
    return _cpu, ()


def _start_cuda(*arguments: Any, **options: Any) -> None:
    """Fails where a real worker would."""
    if torch.cuda._is_in_bad_fork():
        raise RuntimeError("The server has made a call after which no fork can use the GPU.")


if __name__ == "__main__":
    copyreg.pickle(torch.device, _as_cpu)  # Every device in a job unpickles as the CPU.

    from spaces.zero import torch as zero

    from styleforge.training import settings

    settings.GPU_SCHEDULE = settings.CPU_SCHEDULE
    zero.init = zero.move = _start_cuda
    runpy.run_path(str(Path(__file__).parents[2] / "app.py"))["launch"]().block_thread()
