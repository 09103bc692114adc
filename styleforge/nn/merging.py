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

from torch import Tensor, nn
from torch.nn.utils.parametrize import is_parametrized

from styleforge.nn.activations import Merged, is_watched, of_function, of_module
from styleforge.nn.norms import REPLACEMENTS
from styleforge.nn.rewrite import JOINED, Pair, find_pairs, names_in, rewrite

_FUSED = tuple(REPLACEMENTS.values())


def merge(module: nn.Module) -> None:
    """Gives `module` a subclass that merges its norms and activations, if it has any to merge."""
    base = unmerged_class(module)
    if can_subclass(module) and (found := list(_candidates(module, base))):
        module.__class__ = _subclass(base, frozenset(pair for pair in found if pair))


def unmerged_class(module: nn.Module) -> Any:
    """Returns the class that `module` had before `merge`."""
    return vars(type(module)).get("_unmerged", type(module))


def can_subclass(module: nn.Module) -> bool:
    """Returns whether the module's class is a plain one.

    Subclassing another would run its metaclass or its `__init_subclass__`, such as a registry's, or
    keep a parametrization from being removed.
    """
    base = unmerged_class(module)
    return (
        type(base) in (type, abc.ABCMeta)
        and not any("__init_subclass__" in vars(each) for each in base.__mro__[:-1])
        and not is_parametrized(module)
    )


def merged_activation(
    outer: Any, norm: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> Merged | None:
    """Returns the activation with which `norm` alone gives outer(norm(x), ...), or else None."""
    if type(norm) not in _FUSED or norm.activation != "identity":
        return None
    if isinstance(outer, nn.Module):
        return None if args or keywords or is_watched(norm, outer) else of_module(outer)
    return None if is_watched(norm, norm) else of_function(outer, args, keywords)


def look_up(dotted: str, scope: dict[str, Any], default: Any = None) -> Any:
    """Resolves a dotted name in `scope`, without running any property."""
    first, *rest = dotted.split(".")
    found = scope.get(first, default)
    for name in rest:
        children = found._modules if isinstance(found, nn.Module) else {}
        found = inspect.getattr_static(found, name, children.get(name, default))
    return found


def blank(base: Any, pairs: list[tuple[Any, ...]]) -> nn.Module:
    """Returns an empty merging module. Pickles call this, so its signature must not change."""
    return object.__new__(_subclass(base, frozenset(Pair(*pair) for pair in pairs)))


def _candidates(module: nn.Module, base: Any) -> Iterator[Pair | None]:
    """Yields a `Pair` for each merge in a method, and None for each one in a Sequential."""
    if base.forward is nn.Sequential.forward:
        for norm, outer in itertools.pairwise(module._modules.values()):
            if merged_activation(outer, norm, (), {}):
                yield None
    norms = {path.split(".")[-1] for path, m in module.named_modules() if type(m) in _FUSED}
    for method in _methods_that_use(norms, base).values():
        scope = method.__globals__ | {"self": module}
        for pair in find_pairs(method):
            outer, norm = look_up(pair.outer, scope), look_up(pair.inner, scope)
            if merged_activation(outer, norm, pair.args, dict(pair.keywords)):
                yield pair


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
    members |= {JOINED: staticmethod(_joined_call), "__reduce_ex__": reduce}
    members |= {"_unmerged": base, "_pairs": pairs}
    members |= {name: getattr(base, name) for name in ("__module__", "__qualname__", "__doc__")}
    return types.new_class(base.__name__, (base,), exec_body=lambda body: body.update(members))


def _joined_call(outer: Any, norm: Any, x: Tensor, /, *args: Any, **keywords: Any) -> Any:
    if merged := merged_activation(outer, norm, args, keywords):
        return norm.normalise(x, merged[0], merged[1])
    return outer(norm(x), *args, **keywords)


def _run_in_order(self: nn.Sequential, input: Any) -> Any:
    norm: Any = None  # A norm waits here until the layer after it is known.
    for layer in self:
        if norm is not None:
            if merged := merged_activation(layer, norm, (), {}):
                input, norm = norm.normalise(input, merged[0], merged[1]), None
                continue
            input, norm = norm(input), None
        if type(layer) in _FUSED:
            norm = layer
        else:
            input = layer(input)
    return input if norm is None else norm(input)


def _methods_that_use(names: set[str], cls: type) -> dict[str, types.FunctionType]:
    members = {name: each for owner in reversed(cls.__mro__) for name, each in vars(owner).items()}
    return {
        name: each
        for name, each in members.items()
        if inspect.isfunction(each) and names & names_in(each.__code__)
    }
