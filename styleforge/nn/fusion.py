"""`fuse`, which puts any model's norms on the fused operators, and its report."""

import logging
from dataclasses import dataclass, field
from typing import TypeVar, cast

import torch
from torch import nn

from styleforge.errors import StyleForgeError
from styleforge.nn.calls import Call, find_calls
from styleforge.nn.copying import copy_modules
from styleforge.nn.merging import merge
from styleforge.nn.norms import REPLACEMENTS, FusedNorm
from styleforge.nn.timm_norms import TIMM_REPLACEMENTS
from styleforge.runtime.backends import check_backend

log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=nn.Module)

_NOT_COPYABLE = "a closure or a wrapper would not follow it into a copy; pass inplace=True"
_NO_CALL = "no call of it was found in a Sequential, or by its name in code that forward runs"


@dataclass(frozen=True)
class FuseReport:
    """What `fuse` did with each InstanceNorm and GroupNorm. Printing it gives a line for each.

    Attributes:
        swapped: Maps each fused norm's name in the model to the activation that is merged into it,
            or to "identity" if none is.
        left: Maps each other norm's name to the reason that it was not swapped.
        unmerged: Maps each norm in which `fuse` leaves "identity" to the reason.
        conditions: Maps each norm whose activation is merged in only some of its calls, or in a
            call that may not happen, to a clause that says when it is merged.
    """

    swapped: dict[str, str] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)
    unmerged: dict[str, str] = field(default_factory=dict, kw_only=True)
    conditions: dict[str, str] = field(default_factory=dict, kw_only=True)

    def __str__(self) -> str:
        merged = {name: each for name, each in self.swapped.items() if each != "identity"}
        lines = [
            f"{len(self.swapped)} swapped, {len(merged)} of them with an activation; "
            f"{len(self.left)} left"
        ]
        for name in self.swapped:
            lines.append(
                f"{name}: swapped"
                + (f", with {merged[name]}" if name in merged else "")
                + (f" only when {self.conditions[name]}" if name in self.conditions else "")
                + (f"; {self.unmerged[name]}" if name in self.unmerged else "")
            )
        lines += [f"{name}: left, since {reason}" for name, reason in self.left.items()]
        return "\n".join(lines)


def fuse(model: Model, *, backend: str = "auto", inplace: bool = False) -> Model:
    """Swaps a model's GroupNorms and InstanceNorms for the fused modules.

    A ReLU, LeakyReLU, SiLU or GELU is merged into the norm before it where nothing else can see the
    value between them. `fuse_report` tells what was swapped and merged, and why the rest was not.

    Args:
        model: Any module. Move and load it first, since a copy's buffers do not follow its `.to()`.
        backend: "fused" for our kernels, "torch" for stock PyTorch, or "auto". Norms that are fused
            already keep their own backend under "auto".
        inplace: Whether to change `model` itself. This also fuses the modules that cannot be copied
            safely, such as those that a closure refers to.

    Returns:
        A copy that shares the model's parameters and buffers and has the same state dict, or with
        `inplace` the model itself.
    """
    _check(model)
    check_backend(backend)
    modules = {id(each): each for each in model.modules()} if inplace else copy_modules(model)
    for module in modules.values():
        if _can_swap(module) and (replacement := _replacement(type(module))):
            module.__class__ = replacement
            vars(module).update(activation="identity", backend=backend)
        if isinstance(module, FusedNorm):
            module._seen_by_fuse = True
            module.backend = module.backend if backend == "auto" else backend
    for module in modules.values():
        merge(module)
    fused = modules.get(id(model), model)
    if left := [name for name, module in fused.named_modules() if _can_swap(module)]:
        log.warning("fuse left %d of the norms, first %r: %s.", len(left), left[0], _NOT_COPYABLE)
    return cast(Model, fused)


def fuse_report(fused: nn.Module) -> FuseReport:
    """Tells which of a model's norms run fused, and why the others do not.

    Args:
        fused: A result of `fuse`, or any other module.

    Returns:
        A `FuseReport` of the model as it is now.
    """
    _check(fused)
    calls, report = find_calls(fused), FuseReport()
    for name, module in fused.named_modules():
        if isinstance(module, FusedNorm):
            report.swapped[name] = module.activation
            if module.activation == "identity":
                _describe_merge(report, name, calls.get(id(module), []), module._seen_by_fuse)
        elif reason := _why_left(module):
            report.left[name] = reason
    return report


def _describe_merge(report: FuseReport, name: str, calls: list[Call], explain: bool) -> None:
    """Names an activation if a call is certain to merge it, or if every call does."""
    calls = [call for call in calls if call.expected] or calls
    merging = sorted((call for call in calls if call.activation), key=lambda call: not call.certain)
    reasons = [call.reason for call in calls if call.reason]
    if merging:
        first = merging[0]
        alike = [call.when for call in merging if call.activation == first.activation]
        when, always = " or ".join(dict.fromkeys(alike)), len(alike) == len(calls)
        if first.certain or (always and first.expected):
            report.swapped[name] = first.activation
            if not (first.certain and always):
                report.conditions[name] = when
            return
        reasons = [f"{first.activation} would be merged only when {when}"]
    if explain:
        report.unmerged[name] = "; ".join(dict.fromkeys(reasons)) or _NO_CALL


def _replacement(kind: type) -> type[FusedNorm] | None:
    return REPLACEMENTS.get(kind) or TIMM_REPLACEMENTS.get(f"{kind.__module__}.{kind.__name__}")


def _can_swap(module: nn.Module) -> bool:
    plain = not getattr(module, "track_running_stats", False) and "forward" not in vars(module)
    return plain and _replacement(type(module)) is not None


def _why_left(module: nn.Module) -> str | None:
    kind = type(module)
    if isinstance(module, torch.jit.ScriptModule):
        is_norm = module.original_name in [each.__name__ for each in REPLACEMENTS]
        return "it is TorchScript" if is_norm else None
    if not isinstance(module, nn.GroupNorm | nn.modules.instancenorm._InstanceNorm):
        return None
    if not _replacement(kind):
        return f"{kind.__module__}.{kind.__name__} is a subclass, which may do something else"
    if "forward" in vars(module):
        return "its forward has been patched"
    if _can_swap(module):
        return f"it was not given to fuse, or {_NOT_COPYABLE}"
    return "it tracks running statistics"


def _check(model: nn.Module) -> None:
    if not isinstance(model, nn.Module):
        raise StyleForgeError(f"model must be a torch.nn.Module, not {type(model).__name__}.")
