"""Times the one-off costs: compiling the kernels, and the first picture of each size."""

import tempfile
from pathlib import Path
from typing import Any

import torch

from styleforge import networks
from styleforge.bench import samples
from styleforge.engine.registry import choose_path
from styleforge.runtime import cpu_build
from styleforge.runtime.compiler import compile_kernel
from styleforge.runtime.devices import architecture, gpu_limits
from styleforge.runtime.dry_run import kernels_of
from styleforge.styles.style import Style
from styleforge.timing.contenders import build_contenders
from styleforge.timing.measure import time_painters
from styleforge.timing.stopwatch import wall_clock


def time_set_up(style: Style, network: str, device: torch.device) -> dict[str, Any]:
    compile_ms = _time_compiling(network, device)
    painters = build_contenders(["torch", "fused"], style, network, device)
    new_sizes = {}
    for size in samples.odd_sizes(device):
        _, timings = time_painters(painters, samples.pixels(size, device), 0)
        firsts = {name: round(timing.first_call_ms, 1) for name, timing in timings.items()}
        new_sizes["{}x{}".format(*size)] = firsts
    return {"compile_kernels_ms": round(compile_ms), "first_call_at_a_new_size_ms": new_sizes}


def _time_compiling(network: str, device: torch.device) -> float:
    if device.type == "cpu":
        with tempfile.TemporaryDirectory() as folder:
            return wall_clock(lambda: cpu_build.build(Path(folder)))[1]
    kernels = kernels_of(
        choose_path(device).launches(networks.network_class(network), gpu_limits(device))
    )
    return wall_clock(lambda: [compile_kernel(each, architecture(device)) for each in kernels])[1]
