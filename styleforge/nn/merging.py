"""Merges an activation into the norm before it, in the module that calls the two.

Neither layer is changed, so both behave as before when they are shared, hooked or called from
elsewhere. The calling module gets a subclass, which checks on every call that merging is still
right.
"""

import abc
import functools
import inspect
import itertools
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.modules import module as hooks
from torch.nn.utils.parametrize import is_parametrized

from styleforge.nn.norms import REPLACEMENTS
from styleforge.nn.rewrite import JOINED, Pair, find_pairs, rewrite

_FUSED = tuple(REPLACEMENTS.values())
_GELUS = {"none": "gelu", "tanh": "gelu_tanh"}


def merge(module: nn.Module) -> None:
    """Gives `module` a subclass that merges its norms and activations, if it has any to merge."""
    base = vars(type(module)).get("_unmerged", type(module))
    # Only a plain class is subclassed. Subclassing another would run its metaclass or its
    # `__init_subclass__`, such as a registry's, or keep a parametrization from being removed.
    is_plain = (
        type(base) in (type, abc.ABCMeta)
        and not any("__init_subclass__" in vars(each) for each in base.__mro__[:-1])
        and not is_parametrized(module)
    )
    if is_plain and (found := list(_candidates(module, base))):
        module.__class__ = _subclass(base, frozenset(pair for _, _, pair in found if pair))


def find_merges(module: nn.Module) -> list[tuple[nn.Module, str]]:
    """Returns the norms that `module` merges, each with its activation."""
    base = vars(type(module)).get("_unmerged")
    return [(norm, name) for norm, name, _ in _candidates(module, base)] if base else []


def blank(base: Any, pairs: list[tuple[Any, ...]]) -> nn.Module:
    """Returns an empty merging module. Pickles call this, so its signature must not change."""
    return object.__new__(_subclass(base, frozenset(Pair(*pair) for pair in pairs)))


def _candidates(module: nn.Module, base: Any) -> Iterator[tuple[Any, str, Pair | None]]:
    """Yields each norm, its activation, and their `Pair` in a method, or None in a Sequential."""
    if base.forward is nn.Sequential.forward:
        for norm, outer in itertools.pairwise(module._modules.values()):
            if name := _merged_activation(outer, norm):
                yield norm, name, None
    norms = {path.split(".")[-1] for path, m in module.named_modules() if type(m) in _FUSED}
    for method in _methods_that_use(norms, base).values():
        scope = method.__globals__ | {"self": module}
        for pair in find_pairs(method):
            outer, norm = _look_up(pair.outer, scope), _look_up(pair.inner, scope)
            if name := _merged_activation(outer, norm, *pair.args, **dict(pair.keywords)):
                yield norm, name, pair


@functools.cache
def _subclass(base: type[nn.Module], pairs: frozenset[Pair]) -> type[nn.Module]:
    def reduce(self: nn.Module, _: int) -> tuple[Any, ...]:
        return blank, (base, [tuple(pair) for pair in pairs]), self.__getstate__()

    norms = {pair.inner.split(".")[-1] for pair in pairs}
    members: dict[str, Any] = {
        name: rewrite(method, pairs)
        for name, method in _methods_that_use(norms, base).items()
        if pairs.intersection(find_pairs(method))
    }
    if base.forward is nn.Sequential.forward:
        members["forward"] = _run_in_order
    members |= {JOINED: staticmethod(_joined_call), "__reduce_ex__": reduce, "_unmerged": base}
    members |= {name: getattr(base, name) for name in ("__module__", "__qualname__", "__doc__")}
    return types.new_class(base.__name__, (base,), exec_body=lambda body: body.update(members))


def _joined_call(outer: Any, norm: Any, x: Tensor, /, *args: Any, **keywords: Any) -> Any:
    name = _merged_activation(outer, norm, *args, **keywords)
    return norm.normalise(x, name) if name else outer(norm(x), *args, **keywords)


def _run_in_order(self: nn.Sequential, input: Any) -> Any:
    layers = list(self)
    while layers:
        layer = layers.pop(0)
        if layers and (name := _merged_activation(layers[0], layer)):
            input = layer.normalise(input, name)  # type: ignore[operator]
            layers.pop(0)
        else:
            input = layer(input)
    return input


def _merged_activation(outer: Any, norm: Any, /, *args: Any, **keywords: Any) -> str | None:
    """Returns the activation with which `norm` alone gives outer(norm(x), ...), or else None."""
    if type(norm) not in _FUSED or norm.activation != "identity" or _is_watched(norm):
        return None
    if isinstance(outer, nn.Module):
        if args or keywords or _is_watched(outer):
            return None
        if type(outer) is nn.GELU:
            return _GELUS.get(outer.approximate)
        return "relu" if type(outer) is nn.ReLU else "silu" if type(outer) is nn.SiLU else None
    if outer is F.gelu:
        return _GELUS.get(keywords.get("approximate", "none"))
    if outer is F.relu or outer is torch.relu or outer is torch.relu_:
        return "relu"
    return "silu" if outer is F.silu else None


def _is_watched(module: nn.Module) -> bool:
    """Returns whether calling `module` does more than its class's `forward`."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or hooks._global_forward_hooks
        or hooks._global_forward_pre_hooks
        or hooks._global_backward_hooks
        or hooks._global_backward_pre_hooks
        or "forward" in module.__dict__
    )


def _methods_that_use(names: set[str], cls: type) -> dict[str, types.FunctionType]:
    members = {name: each for owner in reversed(cls.__mro__) for name, each in vars(owner).items()}
    return {
        name: each
        for name, each in members.items()
        if inspect.isfunction(each) and names.intersection(each.__code__.co_names)
    }


def _look_up(dotted: str, scope: dict[str, Any]) -> Any:
    """Resolves a dotted name in `scope`, without running any property."""
    first, *rest = dotted.split(".")
    found = scope.get(first)
    for name in rest:
        children = found._modules if isinstance(found, nn.Module) else {}
        found = inspect.getattr_static(found, name, children.get(name))
    return found
