"""Times stock models beside their `fuse()`, eagerly and in both layouts.

cuDNN keeps PyTorch's default settings, since both sides run the same convolutions.
"""

import copy
import importlib.util
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from styleforge.bench.swap_cases import Case
from styleforge.errors import StyleForgeError
from styleforge.media.pixels import decibels, psnr
from styleforge.nn import fuse, fuse_report
from styleforge.timing.measure import Spread, time_graphs, time_requests
from styleforge.timing.stopwatch import wait_for, wall_clock

LAYOUTS = {"contiguous": torch.contiguous_format, "channels-last": torch.channels_last}
ROUNDS, RUNS = 25, 2
"""The turns are short, since the speed of a host drifts within seconds."""
LAYER_CALLS = 100
"""A small layer's run is a loop of this many calls, so that the wait for the GPU hardly counts."""

Call = Callable[[], tuple[Tensor, ...]]
"""Returns the output, and then any gradients."""


def time_swap(case: Case, device: torch.device) -> dict[str, Any]:
    """Returns one row of the results. Its times are microseconds, by contender and by layout."""
    row: dict[str, Any] = {"name": case.name, "kind": case.kind}
    if case.needs and not importlib.util.find_spec(case.needs):
        return row | {"missing": case.needs}
    gpu = device if device.type == "cuda" else -1
    with torch.cuda.device(gpu), torch.set_grad_enabled(case.with_backward):
        model, inputs = _build(case, device)
        swaps: dict[str, Callable[[Any], nn.Module]] = {"stock": lambda model: model}
        swaps["fused"] = partial(fuse, backend="fused")
        if case.kind == "graph" and importlib.util.find_spec("liger_kernel"):
            swaps["liger"] = _liger
        dy = torch.randn_like(inputs[0]) if case.with_backward else None
        calls: dict[str, Call] = {}
        for layout, memory_format in LAYOUTS.items():
            stock = copy.deepcopy(model).to(memory_format=memory_format)
            for name, swap in swaps.items():
                calls[f"{name} {layout}"] = _bind(swap(stock), inputs, dy, memory_format)
        firsts = {key: wall_clock(call, device) for key, call in calls.items()}
        outputs = {key: tensors for key, (tensors, _) in firsts.items()}
        row |= _agreement(case, outputs, [name for name in swaps if name != "stock"])
        spreads = _measure(case, calls, device)
    cells = {k: {**spreads[k]._asdict(), "first_call_ms": round(firsts[k][1], 1)} for k in calls}
    row["us"] = {name: {each: cells[f"{name} {each}"] for each in LAYOUTS} for name in swaps}
    return row | {"dtype": str(inputs[0].dtype).removeprefix("torch."), "norms": _counts(model)}


@torch.no_grad()
def _build(case: Case, device: torch.device) -> tuple[nn.Module, list[Tensor]]:
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    with device:
        model, inputs = case.build()
    for module in model.modules():
        # Weights of one and biases of zero would agree even with a norm that ignored them.
        if isinstance(module, nn.GroupNorm | nn.InstanceNorm2d):
            module.weight.uniform_(0.5, 1.5)
            module.bias.uniform_(-0.5, 0.5)
    # diffusers' own `to` warns of layers that must stay in float32, though these models have none.
    return nn.Module.to(model, device, dtype).eval(), [each.to(dtype) for each in inputs]


def _liger(stock: nn.GroupNorm) -> nn.Module:
    from liger_kernel.transformers.group_norm import LigerGroupNorm

    norm = LigerGroupNorm(stock.num_channels, stock.num_groups, eps=stock.eps)
    norm.weight, norm.bias = stock.weight, stock.bias
    return norm


def _bind(
    model: nn.Module, inputs: list[Tensor], dy: Tensor | None, layout: torch.memory_format
) -> Call:
    x, others = inputs[0].clone(memory_format=layout), inputs[1:]
    if dy is None:

        def forward() -> tuple[Tensor, ...]:
            y = model(x, *others)
            return (y if isinstance(y, Tensor) else y.sample,)

        return forward
    leaves, dy = [x.requires_grad_(), *model.parameters()], dy.clone(memory_format=layout)

    def forward_backward() -> tuple[Tensor, ...]:
        y = model(x, *others)
        return y, *torch.autograd.grad(y, leaves, dy)

    return forward_backward


@torch.no_grad()
def _agreement(
    case: Case, outputs: dict[str, tuple[Tensor, ...]], names: list[str]
) -> dict[str, dict[str, float | None]]:
    """Returns each contender's worst PSNR against stock, whose largest magnitude is the peak."""
    for key, tensors in outputs.items():
        if not all(each.isfinite().all() and each.min() < each.max() for each in tensors):
            raise StyleForgeError(f"{case.name}: the result of {key} is constant or not finite.")

    def worst(name: str, part: slice) -> float | None:
        pairs = (
            pair
            for each in LAYOUTS
            for pair in zip(
                outputs[f"{name} {each}"][part], outputs[f"stock {each}"][part], strict=True
            )
        )
        return decibels(min(psnr(a, b, peak=b.abs().max().item()) for a, b in pairs))

    parts = {"psnr_db": slice(1)} | ({"gradients_db": slice(1, None)} if case.with_backward else {})
    return {key: {name: worst(name, part) for name in names} for key, part in parts.items()}


def _measure(case: Case, calls: dict[str, Call], device: torch.device) -> dict[str, Spread]:
    if case.kind == "graph":
        return time_graphs(calls)
    repeats = LAYER_CALLS if case.kind == "layer" else 1

    def run(call: Call) -> None:
        for _ in range(repeats):
            call()
        wait_for(device)

    timings = time_requests({key: partial(run, call) for key, call in calls.items()}, ROUNDS, RUNS)
    return {
        key: Spread(*(round(1000 * ms / repeats, 2) for ms in timing[:3]))
        for key, timing in timings.items()
    }


def _counts(model: nn.Module) -> dict[str, int]:
    report = fuse_report(fuse(model))
    merged = sum(activation != "identity" for activation in report.swapped.values())
    return {"swapped": len(report.swapped), "merged": merged, "left": len(report.left)}
