"""Times each operator beside eager PyTorch, torch.compile and a copy. See docs/performance.md."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from styleforge.bench.operator_cases import Call, Case
from styleforge.media.pixels import decibels, psnr
from styleforge.timing.measure import time_calls, time_graphs

Calls = dict[str, Callable[[], object]]


def time_case(
    case: Case,
    channels_last: bool,
    device: torch.device,
    with_compile: bool,
    with_backward: bool = True,
) -> dict[str, Any]:
    call = case.call(channels_last, device)
    contenders = {"eager": call.stock, "fused": call.fused}
    if with_compile:
        torch.compiler.reset()
        contenders["compile"] = torch.compile(call.stock, dynamic=False, fullgraph=True)

    measure = time_graphs if device.type == "cuda" else time_calls
    y = call.fused(*call.inputs)
    source = y.new_empty(sum(each.numel() for each in (y, *call.inputs)) // 2).normal_()
    # `neg` stands in for the copy. In a graph, `copy_` becomes a memcpy node, which takes 1.5 times
    # as long on some machines.
    forward: Calls = {"copy": partial(torch.neg, source, out=torch.empty_like(source))}
    forward |= {name: partial(run, *call.inputs) for name, run in contenders.items()}
    row = {
        "operator": case.operator,
        "shape": list(case.shape),
        "layout": "channels-last" if channels_last else "contiguous",
        "psnr_db": decibels(_psnr(y, call)),
        "forward_us": {name: spread._asdict() for name, spread in measure(forward).items()},
    }
    if with_backward:
        dy = torch.randn_like(y)
        both = {
            name: partial(_forward_backward, run, call.inputs, dy)
            for name, run in contenders.items()
        }
        row["both_us"] = {name: spread._asdict() for name, spread in measure(both).items()}
    return row


def _forward_backward(run: Callable[..., Tensor], inputs: list[Tensor], dy: Tensor) -> object:
    leaves = [each.detach().requires_grad_() for each in inputs]
    return torch.autograd.grad(run(*leaves), leaves, dy)


def _psnr(y: Tensor, call: Call) -> float:
    """Returns the PSNR against stock PyTorch in float32, whose largest magnitude is the peak."""
    exact = call.stock(*(each.float() for each in call.inputs))
    return psnr(y, exact, peak=exact.abs().max().item())
