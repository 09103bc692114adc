"""The stopwatch. Every time that StyleForge shows or records is taken here."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from styleforge.engine.stylizer import Painter

T = TypeVar("T")

WARM_UP_CALLS = 3
"""One plans the convolutions, one captures a CUDA graph, and one uploads it."""
RUNS_PER_TURN = 5
"""The first run after another contender's finds the host's caches cold. The median sheds it."""
MAX_TURNS = 6


class Timing(NamedTuple):
    """Milliseconds from uint8 pixels on the device to uint8 pixels on the device."""

    median_ms: float
    p10_ms: float
    p90_ms: float
    runs: int
    first_call_ms: float
    """Set-up included. It counts as a run only if it was the only call."""


def race(
    painters: Mapping[str, Painter], pixels: Tensor, seconds: float
) -> tuple[dict[str, Tensor], dict[str, Timing]]:
    """Each painter's picture and time. They take turns, so that drift favours none of them.

    With no `seconds` to spend each is called once. Otherwise all warm up, and then take at
    least one turn, and more until that time is over. The picture is that of the last timed run.
    """
    outputs: dict[str, Tensor] = {}
    times: dict[str, list[float]] = {name: [] for name in painters}

    def take_turns(calls: int) -> None:
        for name, paint in painters.items():
            for _ in range(calls):
                outputs[name], ms = _time_call(paint, pixels)
                times[name].append(ms)

    warm_up, runs = (WARM_UP_CALLS, RUNS_PER_TURN) if seconds else (0, 1)
    take_turns(warm_up)
    deadline = time.perf_counter() + seconds
    for _ in range(MAX_TURNS):
        take_turns(runs)
        if time.perf_counter() >= deadline:
            break
    return outputs, {name: _summarise(each[warm_up:], each[0]) for name, each in times.items()}


def wall_clock(action: Callable[[], T], device: torch.device | None = None) -> tuple[T, float]:
    """The result of `action` and its milliseconds, until `device` has finished too."""
    _wait_for(device)
    start = time.perf_counter()
    result = action()
    _wait_for(device)
    return result, 1000 * (time.perf_counter() - start)


def _time_call(paint: Painter, pixels: Tensor) -> tuple[Tensor, float]:
    if not pixels.is_cuda:
        return wall_clock(lambda: paint(pixels), pixels.device)
    stream = torch.cuda.current_stream(pixels.device)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    stream.synchronize()  # from an idle GPU, so the host's time to launch is counted
    start.record(stream)
    output = paint(pixels)
    end.record(stream)
    end.synchronize()
    return output, start.elapsed_time(end)


def _wait_for(device: torch.device | None) -> None:
    if device is not None and device.type != "cpu":
        torch.accelerator.synchronize(device)


def _summarise(runs: list[float], first: float) -> Timing:
    median, low, high = (round(float(ms), 4) for ms in np.percentile(runs, [50, 10, 90]))
    return Timing(median, low, high, len(runs), round(first, 4))
