"""Measures the peak memory of painting, and times a very large picture under a memory cap."""

import statistics
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from styleforge.engine.registry import shared_engine
from styleforge.engine.stylizer import Painter, fused_painter
from styleforge.media.pixels import decibels, psnr
from styleforge.runtime import host_pool
from styleforge.runtime.memory import peak_resident_memory, reset_peak_resident_memory, trim_heap
from styleforge.styles.style import Weights
from styleforge.timing.contenders import path_of
from styleforge.timing.stopwatch import wall_clock

CAP_BYTES = 3.5 * 2**30
"""The cap on PyTorch's allocator. It leaves half a GiB of a 4 GiB card for CUDA itself."""


def peak_megabytes(
    painters: Mapping[str, Painter], weights: Weights, pixels: Tensor
) -> dict[str, int]:
    """Returns the memory that one more call of each painter adds.

    A CUDA graph would hide that memory, so the engine's plan is called without one.
    """
    calls = {name: painters[name] for name in ("torch", "torch-fp16") if name in painters}
    for name in painters:
        if path := path_of(name, pixels.device):
            plan = shared_engine(weights.convolutions, pixels.device, path).plan
            calls[name] = partial(plan, style=plan.pack_style(weights.norms))
    if not pixels.is_cuda and not reset_peak_resident_memory():
        return {}
    peak = _gpu_peak if pixels.is_cuda else _host_peak
    return {name: round(peak(partial(call, pixels)) / 1e6) for name, call in calls.items()}


def time_under_memory_cap(weights: Weights, pixels: Tensor, names: list[str]) -> dict[str, Any]:
    """Times each of the engine's paths with all of the GPU's memory, and then under the cap."""
    rows = {}
    for name in names:
        if (path := path_of(name, pixels.device)) is None:
            continue
        paint = partial(fused_painter(weights, pixels.device, path), pixels)
        whole, free = _time_with_cap(1.0, paint)
        in_strips, capped = _time_with_cap(CAP_BYTES / torch.cuda.mem_get_info()[1], paint)
        rows[name] = {"free": free, "capped": capped, "psnr_db": decibels(psnr(in_strips, whole))}
    _, height, width, _ = pixels.shape
    return {"width": width, "height": height, "cap_gib": CAP_BYTES / 2**30, "contenders": rows}


def _time_with_cap(fraction: float, paint: Callable[[], Tensor]) -> tuple[Tensor, dict[str, float]]:
    before, device = torch.cuda.get_per_process_memory_fraction(), torch.device("cuda")
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.set_per_process_memory_fraction(min(fraction, before))
    try:
        painted = paint().cpu()
        ms = statistics.median(wall_clock(paint, device)[1] for _ in range(3))
    finally:
        torch.cuda.set_per_process_memory_fraction(before)
    return painted, {"ms": round(ms, 1), "gib": round(torch.cuda.max_memory_reserved() / 2**30, 2)}


def _gpu_peak(call: Callable[[], object]) -> int:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before


def _host_peak(call: Callable[[], object]) -> int:
    host_pool.release()
    trim_heap()  # Memory that is reused from the heap would not show.
    reset_peak_resident_memory()
    before = peak_resident_memory() or 0
    call()
    return (peak_resident_memory() or 0) - before
