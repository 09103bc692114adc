"""Times contenders against each other. Their runs are interleaved, so that drift favours none."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from styleforge.engine.stylizer import Painter
from styleforge.runtime.devices import between_events
from styleforge.timing.stopwatch import wall_clock

T = TypeVar("T")

WARM_UP_CALLS = 3
"""One call plans the convolutions, one captures a CUDA graph, and one uploads it."""
RUNS_PER_ROUND = 5
"""The first run after another contender's finds the host's caches cold. The median ignores it."""
MAX_ROUNDS = 6
GRAPH_CALLS, GRAPH_MS = 20, 4
"""A graph repeats a short call, so that its own launch is a small part of its time."""
MIN_GRAPH_ROUNDS, MAX_GRAPH_ROUNDS, GRAPH_SECONDS = 3, 15, 1
CALL_ROUNDS = 7
TURN_MS = 200


class Timing(NamedTuple):
    """Milliseconds. A network's are from uint8 pixels on the device to uint8 pixels on it."""

    median_ms: float
    p10_ms: float
    p90_ms: float
    runs: int
    first_call_ms: float
    """The first call includes the set-up. It counts as a run only if it was the only call."""


class Spread(NamedTuple):
    median: float
    p10: float
    p90: float


def time_painters(
    painters: Mapping[str, Painter], pixels: Tensor, seconds: float
) -> tuple[dict[str, Tensor], dict[str, Timing]]:
    """Returns each painter's picture and its time.

    If `seconds` is 0, each painter is called once. Otherwise all warm up, and then run in rounds:
    at least one, and more until that time is over. The picture is that of the last timed run. A
    CPU's runs are long, so there the warm-up and each round are a single run.
    """
    outputs: dict[str, Tensor] = {}
    times: dict[str, list[float]] = {name: [] for name in painters}

    def run_round(calls: int) -> None:
        for name, paint in painters.items():
            for _ in range(calls):
                outputs[name], ms = _time_call(paint, pixels)
                times[name].append(ms)

    warm_up, runs = (1, 1) if pixels.is_cpu else (WARM_UP_CALLS, RUNS_PER_ROUND)
    warm_up, runs = (warm_up, runs) if seconds else (0, 1)
    run_round(warm_up)
    deadline = time.perf_counter() + seconds
    for _ in range(MAX_ROUNDS):
        run_round(runs)
        if time.perf_counter() >= deadline:
            break
    return outputs, {name: _summarise(each[warm_up:], each[0]) for name, each in times.items()}


def time_graphs(calls: Mapping[str, Callable[[], object]]) -> dict[str, Spread]:
    """Returns each call's microseconds on the GPU, without host time, by replaying CUDA graphs."""
    graphs = {name: _capture(call) for name, call in calls.items()}
    times: dict[str, list[float]] = {name: [] for name in calls}
    deadline = time.perf_counter() + GRAPH_SECONDS
    for done in range(MAX_GRAPH_ROUNDS):
        if done >= MIN_GRAPH_ROUNDS and time.perf_counter() >= deadline:
            break
        for name, (graph, repeats) in graphs.items():
            graph.replay()  # This warms the caches, and hides the timed replay's launch.
            _, ms = between_events(graph.replay, torch.cuda.current_stream())
            times[name].append(1000 * ms / repeats)
    return {name: _spread(each, 2) for name, each in times.items()}


def time_calls(calls: Mapping[str, Callable[[], object]]) -> dict[str, Spread]:
    """Returns each call's microseconds on a CPU, by the wall clock, after a round of warm-up."""
    rounds = [
        [1000 * wall_clock(call)[1] for call in calls.values()] for _ in range(1 + CALL_ROUNDS)
    ]
    return {name: _spread([row[i] for row in rounds[1:]], 2) for i, name in enumerate(calls)}


def time_requests(
    calls: Mapping[str, Callable[[], object]], rounds: int, runs: int
) -> dict[str, Timing]:
    """Times whole requests by the wall clock, in rounds, after one of warm-up.

    In a round each has `runs` runs, or fewer if they are so long that cold caches do not matter.
    """

    def turn(call: Callable[[], object]) -> list[float]:
        times: list[float] = []
        while len(times) < runs and sum(times) < TURN_MS:
            times.append(wall_clock(call)[1])
        return times

    first = {name: turn(call)[0] for name, call in calls.items()}
    turns = [{name: turn(call) for name, call in calls.items()} for _ in range(rounds)]
    return {n: _summarise([ms for each in turns for ms in each[n]], first[n]) for n in calls}


def _time_call(paint: Painter, pixels: Tensor) -> tuple[Tensor, float]:
    if not pixels.is_cuda:
        return wall_clock(lambda: paint(pixels), pixels.device)
    stream = torch.cuda.current_stream(pixels.device)
    stream.synchronize()  # The GPU starts idle, so the host's time to launch is counted.
    return between_events(lambda: paint(pixels), stream)


def _capture(call: Callable[[], object]) -> tuple[torch.cuda.CUDAGraph, int]:
    """Returns a graph, and how often it repeats the call."""
    ms = min(between_events(call, torch.cuda.current_stream())[1] for _ in range(WARM_UP_CALLS))
    graph, repeats = torch.cuda.CUDAGraph(), GRAPH_CALLS if ms < GRAPH_MS else 1
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        for _ in range(repeats):
            call()
    return graph, repeats


def _summarise(runs: list[float], first: float) -> Timing:
    return Timing(*_spread(runs, 4), len(runs), round(first, 4))


def _spread(runs: list[float], digits: int) -> Spread:
    return Spread(*(round(float(each), digits) for each in np.percentile(runs, [50, 10, 90])))
