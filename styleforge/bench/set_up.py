"""What is paid once: for compiling the kernels, and for the first picture of each size."""

import tempfile
from pathlib import Path
from typing import Any

import torch

from styleforge.bench import ladder, samples
from styleforge.bench.timing import race, wall_clock
from styleforge.engine.catalogue import engine_kernels
from styleforge.engine.fused import fused_path
from styleforge.runtime import cpu_build
from styleforge.runtime.compiler import compile_kernel
from styleforge.runtime.devices import architecture, limits
from styleforge.styles.style import Style


def time_set_up(style: Style, network: str, device: torch.device) -> dict[str, Any]:
    compile_ms = _time_compiling(network, device)
    painters = ladder.contenders(["torch", "fused"], style, network, device)
    new_sizes = {}
    for size in samples.odd_sizes(device):
        _, timings = race(painters, samples.pixels(size, device), 0)
        firsts = {name: round(timing.first_call_ms, 1) for name, timing in timings.items()}
        new_sizes["{}x{}".format(*size)] = firsts
    return {"compile_kernels_ms": round(compile_ms), "first_call_at_a_new_size_ms": new_sizes}


def _time_compiling(network: str, device: torch.device) -> float:
    if device.type == "cpu":
        with tempfile.TemporaryDirectory() as folder:
            return wall_clock(lambda: cpu_build.build(Path(folder)))[1]
    kernels = engine_kernels(network, limits(device).shared_bytes, fused_path(device))
    return wall_clock(lambda: [compile_kernel(each, architecture(device)) for each in kernels])[1]
