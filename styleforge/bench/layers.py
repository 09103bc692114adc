"""Times each layer: a convolution, with all that runs between it and the one before."""

import itertools
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor

from styleforge.engine.reference.stock import stock_network
from styleforge.engine.registry import choose_path, shared_engine
from styleforge.networks.base import Network
from styleforge.networks.layers import Conv
from styleforge.styles.style import Weights
from styleforge.timing.stopwatch import wait_for

GPU_RUNS, CPU_RUNS = 7, 3
HEAD_START_CYCLES = 50_000_000
"""The GPU idles this long first, so that it never has to wait for the host within a run."""

Run = Callable[[Callable[[], None]], None]
"""A function that paints once, and calls its argument after each convolution."""


def time_layers(weights: Weights, pixels: Tensor, with_fused: bool) -> dict[str, dict[str, float]]:
    """Returns the median milliseconds by contender and layer."""
    runs = {"torch": _stock(weights, pixels)}
    if with_fused:
        runs["fused"] = _fused(weights, pixels)
    network = weights.build()
    names = {module: name for name, module in network.named_modules()}
    labels = [_label(names[conv], conv) for conv in _convolutions(network)]
    return {
        name: dict(zip(labels, _medians(run, pixels.device), strict=True))
        for name, run in runs.items()
    }


def _convolutions(network: Network) -> list[Conv]:
    return [*(stage.conv for stage in network.spec.stages(network)), network.last]


def _label(name: str, conv: Conv) -> str:
    outputs, inputs, size, _ = conv.conv2d.weight.shape
    return f"{name}: {size}×{size}, {inputs}→{outputs}"


def _stock(weights: Weights, pixels: Tensor) -> Run:
    stock = stock_network(weights, pixels.device)
    *convolutions, _ = _convolutions(stock.network)

    def run(mark: Callable[[], None]) -> None:
        hooks = [conv.register_forward_hook(lambda *_: mark()) for conv in convolutions]
        stock(pixels)
        mark()
        for hook in hooks:
            hook.remove()

    return run


def _fused(weights: Weights, pixels: Tensor) -> Run:
    plan = shared_engine(weights.convolutions, pixels.device, choose_path(pixels.device)).plan
    style = plan.pack_style(weights.norms)

    def run(mark: Callable[[], None]) -> None:
        state = plan.begin(pixels)
        for prepared in plan.stages:
            plan.convolve(state)
            mark()
            moments = plan.adjust_moments(prepared.norm, plan.reduce_moments(state), None)
            plan.normalise(state, moments, style)
        plan.finish(state, pixels.shape[1], pixels.shape[2])
        mark()

    return run


def _medians(run: Run, device: torch.device) -> list[float]:
    run(lambda: None)
    if device.type == "cuda":
        laps = [_gpu_laps(run) for _ in range(GPU_RUNS)]
    else:
        laps = [_clock_laps(run, device) for _ in range(CPU_RUNS)]
    return [round(statistics.median(layer), 4) for layer in zip(*laps, strict=True)]


def _gpu_laps(run: Run) -> list[float]:
    events: list[torch.cuda.Event] = []

    def mark() -> None:
        events.append(torch.cuda.Event(enable_timing=True))
        events[-1].record()

    torch.cuda._sleep(HEAD_START_CYCLES)
    mark()
    run(mark)
    events[-1].synchronize()
    return [start.elapsed_time(end) for start, end in itertools.pairwise(events)]


def _clock_laps(run: Run, device: torch.device) -> list[float]:
    times: list[float] = []

    def mark() -> None:
        wait_for(device)
        times.append(time.perf_counter())

    mark()
    run(mark)
    return [1000 * (end - start) for start, end in itertools.pairwise(times)]
