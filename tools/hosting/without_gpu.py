"""`app.py` on ZeroGPU where there is no GPU: the workers are real forks, and paint on the CPU."""

import copyreg
import runpy
from pathlib import Path
from typing import Any

import torch


def _cpu() -> torch.device:
    return torch.device("cpu")


def _as_cpu(device: torch.device) -> Any:
    return _cpu, ()


if __name__ == "__main__":
    copyreg.pickle(torch.device, _as_cpu)  # whatever device a job names, the worker gets the CPU

    from spaces.zero import torch as zero

    from styleforge.training import settings

    settings.GPU_SCHEDULE = settings.CPU_SCHEDULE
    zero.init = zero.move = lambda *arguments, **options: None
    runpy.run_path(str(Path(__file__).parents[2] / "app.py"))["launch"]().block_thread()
