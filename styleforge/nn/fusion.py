"""`fuse`: any model, with its norms on the fused operators."""

import copy
import types
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import nn

from styleforge.errors import StyleForgeError
from styleforge.nn.merging import merge
from styleforge.nn.norms import REPLACEMENTS, FusedNorm
from styleforge.runtime.backends import check_backend

Model = TypeVar("Model", bound=nn.Module)

_CONTAINERS = (list, set, dict, OrderedDict)


@dataclass(frozen=True)
class FuseReport:
    """What `fuse` does with each InstanceNorm and GroupNorm, by its name in the model."""

    swapped: dict[str, str] = field(default_factory=dict)
    """With the activation that is merged into it; "identity" if none is."""
    left: dict[str, str] = field(default_factory=dict)
    """With the reason."""

    def __str__(self) -> str:
        merged = {name: each for name, each in self.swapped.items() if each != "identity"}
        lines = [
            f"{len(self.swapped)} swapped, {len(merged)} of them with an activation; "
            f"{len(self.left)} left"
        ]
        for name in self.swapped:
            lines.append(f"{name}: swapped" + (f", with {merged[name]}" if name in merged else ""))
        lines += [f"{name}: left, since {reason}" for name, reason in self.left.items()]
        return "\n".join(lines)


def fuse(model: Model, *, backend: str = "auto") -> Model:
    """A copy of `model` that shares its parameters and buffers, and runs its norms fused.

    A ReLU, SiLU or GELU is merged into the norm before it where nothing else can see the value
    between them. `model` itself is not changed.
    """
    return _fuse(model, backend)[0]


def fuse_report(model: nn.Module) -> FuseReport:
    """What `fuse(model)` swaps and what it leaves. `model` may also be the result of `fuse`."""
    return _fuse(model, "auto")[1]


def _fuse(model: Model, backend: str) -> tuple[Model, FuseReport]:
    if not isinstance(model, nn.Module):
        raise StyleForgeError(f"model must be a torch.nn.Module, not {type(model).__name__}.")
    check_backend(backend)
    copies = _copy_modules(model)
    for module in copies.values():
        if type(module) in REPLACEMENTS and not getattr(module, "track_running_stats", False):
            module.__class__ = REPLACEMENTS[type(module)]
            vars(module).update(activation="identity", backend=backend)
    merged = dict(pair for module in copies.values() for pair in merge(module))

    fused, report = copies.get(id(model), model), FuseReport()
    copied = set(copies.values())
    for name, module in fused.named_modules():
        if isinstance(module, FusedNorm):
            report.swapped[name] = merged.get(module, module.activation)
        elif isinstance(module, torch.jit.ScriptModule):
            if module.original_name in [each.__name__ for each in REPLACEMENTS]:
                report.left[name] = "it is TorchScript"
        elif isinstance(module, tuple(REPLACEMENTS)):
            report.left[name] = (
                "a wrapper or a compiled function calls it" if module not in copied
                else "it tracks running statistics" if type(module) in REPLACEMENTS
                else f"{type(module).__name__} is a subclass, which may do something else"
            )  # fmt: skip
    return fused, report  # type: ignore[return-value]


def _copy_modules(model: nn.Module) -> dict[int, nn.Module]:
    """A copy of each module, by the id of its original. The copies refer to one another.

    `copy.deepcopy` would also copy whatever else they hold, such as the owner of a hook.
    """
    originals, pending = {}, [model]
    for module in pending:
        if id(module) not in originals and not _is_sealed(module):
            originals[id(module)] = module
            pending += module.children()
    copies = {key: object.__new__(type(module)) for key, module in originals.items()}
    made: dict[int, Any] = dict(copies)

    def redirect(value: Any) -> Any:
        if id(value) in made:
            return made[id(value)]
        if isinstance(value, types.MethodType) and id(value.__self__) in copies:
            return types.MethodType(value.__func__, copies[id(value.__self__)])
        if type(value) is tuple:
            return tuple(map(redirect, value))
        if type(value) not in _CONTAINERS:
            return value
        made[id(value)] = new = copy.copy(value)
        if not isinstance(value, set):
            for key, each in value.items() if isinstance(value, dict) else enumerate(value):
                new[key] = redirect(each)
        return new

    for key, module in originals.items():
        vars(copies[key]).update({name: redirect(each) for name, each in vars(module).items()})
    return copies


def _is_sealed(module: nn.Module) -> bool:
    """Whether it calls code that holds on to its present children, whatever we put there."""
    forward = vars(module).get("forward")
    return (
        isinstance(module, torch.jit.ScriptModule)
        or getattr(module, "_compiled_call_impl", None) is not None
        or (forward is not None and getattr(forward, "__self__", None) is not module)
    )
