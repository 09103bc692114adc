"""Finds where a fused model calls its norms, and what each call merges, without running it."""

import ast
import inspect
import itertools
from collections import defaultdict
from types import FunctionType
from typing import Any, NamedTuple

from torch import nn

from styleforge.nn import activations
from styleforge.nn.branches import LiveCode
from styleforge.nn.merging import can_subclass, look_up, merged_activation, unmerged_class
from styleforge.nn.norms import FusedNorm
from styleforge.nn.rewrite import JOINED, Pair, names_in, parse
from styleforge.nn.timm_norms import FusedGroupNormAct, passes_through

_NO_PAIR = "its result does not go straight to an activation, in a form that fuse can rewrite"
_HOOKED = "a hook or a patched forward needs the value before the activation"


class Call(NamedTuple):
    """One place that calls a norm. It has either an activation or a reason."""

    when: str
    """A clause that says when the call happens."""
    activation: str = ""
    reason: str = ""
    certain: bool = False
    """Whether the call happens whenever the module that makes it is called."""
    expected: bool = True
    """False if the model seems not to make the call, although its user still can."""


def find_calls(model: nn.Module) -> dict[int, list[Call]]:
    """Returns the calls of each fused norm, keyed by the norm's id."""
    return _Finder(model).calls


class _Finder:
    def __init__(self, model: nn.Module) -> None:
        self.calls: dict[int, list[Call]] = defaultdict(list)
        self._seen: set[tuple[int, FunctionType, bool]] = set()
        self._named: set[int] = set()
        """The ids of all that the methods refer to, whether they call it or not."""
        self._called = {id(model): True}
        """Maps the id of each module that is seen to be called to whether that is certain."""
        owners = [m for m in model.modules() if any(isinstance(n, FusedNorm) for n in m.modules())]
        self._owners = set(map(id, owners))
        for module in owners:
            self._follow(module, inspect.getattr_static(module, "forward"), True)
        for module in owners:
            if unmerged_class(module).forward is nn.Sequential.forward:
                self._read_sequential(module)
            for method in filter(inspect.isfunction, vars(type(module)).values()):
                seen = any((id(module), method, sure) in self._seen for sure in (True, False))
                if not seen and JOINED in names_in(method.__code__):
                    self._read_method(module, method, certain=False, expected=False)
        for module in owners:
            if isinstance(module, FusedGroupNormAct):
                self.calls[id(module)] = [_call_inside(module)]

    def _follow(self, module: Any, method: Any, certain: bool) -> None:
        if id(module) not in self._owners or not inspect.isfunction(method):
            return
        is_library = str(method.__module__).startswith(("torch.nn.", "styleforge.nn."))
        if not is_library and (key := (id(module), method, certain)) not in self._seen:
            self._seen.add(key)
            self._read_method(module, method, certain, expected=True)

    def _note_call(self, module: object, certain: bool) -> None:
        self._called[id(module)] = certain or self._called.get(id(module), False)

    def _read_sequential(self, module: nn.Module) -> None:
        layers = list(module._modules.values())
        certain = self._called.get(id(module), False)
        is_taken_apart = id(module) in self._named and id(module) not in self._called
        expected = not is_taken_apart and "forward" not in vars(module)
        call = Call("its Sequential is called whole", "", "", certain and expected, expected)
        obstacle = "" if hasattr(module, JOINED) else _why_not_rewritten(module)
        for layer, outer in itertools.pairwise([*layers, None]):
            self._note_call(layer, call.certain)
            if isinstance(layer, FusedNorm) and outer is None:
                self.calls[id(layer)].append(call._replace(reason="it ends its Sequential"))
            elif isinstance(layer, FusedNorm):
                pair = Pair(type(outer).__name__, "", (), ())
                self.calls[id(layer)].append(_judge(call, layer, outer, pair, obstacle))

    def _read_method(
        self, module: nn.Module, method: FunctionType, certain: bool, expected: bool
    ) -> None:
        original = _unwrap(method)
        name = original.__qualname__.rpartition("<locals>.")[2]
        definition, pairs = parse(original)
        if definition is None:
            reason = f"the source of {name} is missing, or was edited after its import"
            for path, norm in module.named_modules():
                if path.split(".")[-1] in names_in(method.__code__):
                    self.calls[id(norm)].append(Call(f"{name} runs", reason=reason))
            return
        code = LiveCode(definition, module)
        for node, sure in code.nodes():
            sure = sure and certain
            match node:
                case ast.Attribute(value=ast.Call(func=ast.Name(id="super"))) if expected:
                    self._follow(module, _inherited(original, module, node.attr), sure)
                case ast.Attribute() if expected:
                    self._named.add(id(code.value(node)))
                    self._follow(code.value(node.value), code.value(node), sure)
                case ast.Call() if isinstance(callee := code.value(node.func), nn.Module):
                    if expected:
                        self._note_call(callee, sure)
                    # A norm takes one argument, so a call with more is meant for another class.
                    if isinstance(callee, FusedNorm) and not _has_several_arguments(node):
                        call = Call(f"{name} runs line {node.lineno}", "", "", sure, expected)
                        pair = pairs.get((node.lineno, node.col_offset))
                        self.calls[id(callee)].append(
                            _in_method(call, callee, module, method, pair)
                        )


def _in_method(
    call: Call, norm: FusedNorm, module: nn.Module, method: FunctionType, pair: Pair | None
) -> Call:
    if pair is None:
        return call._replace(reason=_NO_PAIR)
    is_rewritten = JOINED in names_in(method.__code__)
    if is_rewritten and pair in getattr(module, "_pairs", ()):
        obstacle = ""
    elif not is_rewritten and hasattr(method, "__wrapped__"):
        obstacle = "the method that calls it is decorated"
    elif inspect.getattr_static(module, method.__name__, method) is not method:
        obstacle = "the method that calls it is reached by super()"
    else:
        obstacle = _why_not_rewritten(module)
    outer = look_up(pair.outer, _unwrap(method).__globals__ | {"self": module})
    return _judge(call, norm, outer, pair, obstacle)


def _judge(call: Call, norm: FusedNorm, outer: Any, pair: Pair, obstacle: str) -> Call:
    """Fills in the activation of outer(norm(x)), or the reason that the two run separately."""
    if merged := merged_activation(outer, norm, pair.args, dict(pair.keywords)):
        return call._replace(reason=obstacle) if obstacle else call._replace(activation=merged[0])
    if not (
        activations.of_module(outer)
        or activations.of_function(outer, pair.args, dict(pair.keywords))
    ):
        return call._replace(reason=_not_fusable(pair.outer))
    if activations.is_watched(norm, outer if isinstance(outer, nn.Module) else norm):
        return call._replace(reason=_HOOKED)
    return call._replace(reason="it is parametrized or subclassed")


def _call_inside(norm: FusedGroupNormAct) -> Call:
    call = Call("it is called", certain=True)
    if merged := norm.merged_activation():
        return call._replace(activation=merged[0])
    if not activations.of_module(norm.act):
        return call._replace(reason=_not_fusable(type(norm.act).__name__))
    if not passes_through(norm.drop):
        return call._replace(reason=f"{type(norm.drop).__name__} comes before its activation")
    return call._replace(reason=_HOOKED)


def _not_fusable(name: str) -> str:
    return f"its result goes to {name}, which is not an activation that can be merged"


def _why_not_rewritten(module: nn.Module) -> str:
    if can_subclass(module):
        return "the activation could not be merged when fuse ran; fuse the model again"
    return f"{type(module).__name__} has a metaclass, an __init_subclass__ or a parametrization"


def _unwrap(method: FunctionType) -> FunctionType:
    """Returns the function as it was written, before any decorator or rewriting."""
    inner = getattr(method, "__wrapped__", None)
    return _unwrap(inner) if inspect.isfunction(inner) else method


def _inherited(method: FunctionType, module: nn.Module, name: str) -> object:
    """Returns what `super().<name>` means in `method`."""
    cells = dict(zip(method.__code__.co_freevars, method.__closure__ or (), strict=True))
    if "__class__" not in cells or not isinstance(module, cells["__class__"].cell_contents):
        return None
    return getattr(super(cells["__class__"].cell_contents, type(module)), name, None)


def _has_several_arguments(call: ast.Call) -> bool:
    return sum(not isinstance(each, ast.Starred) for each in call.args) > 1
