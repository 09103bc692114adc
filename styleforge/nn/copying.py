"""Copies a model's modules, and nothing else that they hold.

`copy.deepcopy` would also copy the owner of a hook, and would leave a closure calling the original.
"""

import copy
import gc
import types
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import nn

_CONTAINERS = (list, tuple, dict, OrderedDict)
_REGISTRIES = {name for name, each in vars(nn.Module()).items() if isinstance(each, dict | set)}
_NOT_TRAVERSED = (type, types.ModuleType, types.FrameType, torch.Tensor)


def copy_modules(model: nn.Module) -> dict[int, nn.Module]:
    """Returns a copy of each module that can be copied, keyed by the id of its original.

    The copies refer to one another, and share the remaining modules with `model`.
    """
    modules = {id(each): each for each in model.modules()}
    shared = {id(each) for root in _uncopyable(modules) for each in root.modules()}
    copies = {key: object.__new__(type(m)) for key, m in modules.items() if key not in shared}

    def redirect(value: Any, inside: tuple[int, ...] = ()) -> Any:
        """Returns `value` with copies in place of its modules, or unchanged if it has none."""
        if isinstance(value, types.MethodType) and id(value.__self__) in copies:
            return types.MethodType(value.__func__, copies[id(value.__self__)])
        if type(value) not in _CONTAINERS or id(value) in inside:
            return copies.get(id(value), value)
        old = _members(value)
        new = [redirect(each, (*inside, id(value))) for each in old]
        if all(a is b for a, b in zip(old, new, strict=True)):
            return value
        return type(value)(zip(value, new, strict=True) if isinstance(value, dict) else new)

    for key, module in copies.items():
        for name, value in vars(modules[key]).items():
            vars(module)[name] = redirect(copy.copy(value) if name in _REGISTRIES else value)
    return copies


def _uncopyable(modules: dict[int, nn.Module]) -> Iterator[nn.Module]:
    """Yields the modules that cannot be copied safely.

    These have hidden state, or a reference to them cannot be redirected, such as a closure's.
    """
    yield from filter(_has_hidden_state, modules.values())
    pending = [(value, True) for module in modules.values() for value in vars(module).values()]
    seen = set()
    for value, can_redirect in pending:
        if (id(value), can_redirect) in seen or isinstance(value, _NOT_TRAVERSED):
            continue
        seen.add((id(value), can_redirect))
        if id(value) in modules:
            yield from () if can_redirect else (value,)
        elif can_redirect and type(value) in _CONTAINERS:
            pending += [(each, True) for each in _members(value)]
        elif can_redirect and isinstance(value, types.MethodType) and id(value.__self__) in modules:
            pending.append((value.__func__, False))
        else:
            pending += [(each, False) for each in _referents(value)]


def _has_hidden_state(module: nn.Module) -> bool:
    lazy = isinstance(module, nn.modules.lazy.LazyModuleMixin)
    return (
        lazy or isinstance(module, torch.jit.ScriptModule) or bool(getattr(module, "__slots__", ()))
    )


def _members(container: Any) -> list[Any]:
    return list(container.values() if isinstance(container, dict) else container)


def _referents(value: object) -> Iterable[object]:
    if isinstance(value, types.FunctionType):  # Its globals would lead to everything.
        return value.__closure__, value.__defaults__, value.__kwdefaults__
    return gc.get_referents(value)
