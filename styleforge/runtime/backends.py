"""Chooses between the fused kernels and stock PyTorch, before anything runs and never silently."""

import functools
import logging
from typing import Literal

import torch
from torch import Tensor

from styleforge.errors import StyleForgeError
from styleforge.runtime import compiler, cpu, dry_run, plans
from styleforge.runtime.devices import architecture

log = logging.getLogger(__name__)

BACKENDS = ("auto", "fused", "torch")
MIN_CPU_ELEMENTS = 2**18
"""Below this a call's time in Python, about half a millisecond, outweighs what it saves."""


@functools.cache
def unavailable_reason(device: torch.device) -> str | None:
    """Says in a sentence why the fused kernels cannot run on `device`; None if they can.

    For a CPU the only way to know is to build them, which takes some seconds the first time.
    """
    try:
        if device.type == "cpu":
            cpu.library()
        elif device.type == "cuda" and not torch.version.hip:
            compiler.check_arch(architecture(device))
        else:
            return f"The fused kernels need a CPU or an NVIDIA GPU, and the device is {device}."
    except StyleForgeError as error:
        return str(error)
    return None


def reason_against(backend: str, device: torch.device, trains: bool = False) -> str | None:
    """Says why `backend` cannot use the kernels, or why `auto` should not.

    The `torch` backend gets None, so that it never waits for a build.
    """
    if backend == "auto" and trains and device.type == "cpu":
        return "The fused CPU kernels gain nothing while gradients are recorded."
    return None if backend == "torch" or dry_run.is_active() else unavailable_reason(device)


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise StyleForgeError(f"The backend must be auto, fused or torch, not {backend!r}.")


def planned_backend(backend: str, reason: str | None) -> Literal["fused", "torch"]:
    """Returns the backend that will really run, given the `reason` from `reason_against`."""
    check_backend(backend)
    if backend == "fused" and reason:
        raise StyleForgeError(reason)
    return "torch" if backend == "torch" or reason else "fused"


def choose_backend(backend: str, reason: str | None) -> Literal["fused", "torch"]:
    """Returns what `planned_backend` does, and logs the reason when `auto` takes `torch`."""
    planned = planned_backend(backend, reason)
    if backend == "auto" and reason:
        _log_once(reason)
    return planned


def runs_fused(backend: str, x: Tensor, *others: Tensor | None) -> bool:
    """Says whether an operator's call on these inputs runs on the kernels."""
    wanted = any(each is not None and each.requires_grad for each in (x, *others))
    unsuited = None
    is_exporting = torch.compiler.is_exporting() or torch.jit.is_tracing()  # type: ignore[attr-defined]
    if is_exporting and torch.onnx.is_in_onnx_export():
        unsuited = "ONNX has no form for the fused kernels."
    elif backend == "auto" and x.is_cpu:
        if is_exporting:
            unsuited = "The fused CPU kernels stay out of a model that is being exported."
        elif x.numel() < MIN_CPU_ELEMENTS:
            unsuited = "The fused CPU kernels gain nothing on small tensors."
    return _runs_fused(backend, x.device, wanted and torch.is_grad_enabled(), unsuited)


def _runs_fused(backend: str, device: torch.device, trains: bool, unsuited: str | None) -> bool:
    reason = unsuited or reason_against(backend, device, trains)
    if plans.is_transformed():
        reason = reason or "The fused operators do not support torch.func or forward-mode AD."
    return choose_backend(backend, reason) == "fused"


# This has the effect of torch.compiler.assume_constant_result without its second of imports:
# torch.compile calls the function while it traces, instead of tracing into NVRTC and the logger.
_runs_fused._dynamo_marked_constant = True  # type: ignore[attr-defined]


@functools.cache
def _log_once(reason: str) -> None:
    log.warning("%s Running stock PyTorch.", reason)
