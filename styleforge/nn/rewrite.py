"""Rewrites a method's source, so that `outer(self.inner(x))` becomes one call.

Tracing would be shorter, but it freezes whatever Python decided on the way: flags, optional
arguments, `with` blocks. Rewriting changes the two calls and leaves every other statement as it is.
"""

import ast
import contextlib
import copy
import functools
import linecache
from collections.abc import Collection, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

JOINED = "_joined_call"
"""The method that is called instead, as self._joined_call(outer, inner, x, *rest, **keywords)."""


class Pair(NamedTuple):
    """Two calls, of which the outer is the only one to see the inner's result."""

    outer: str
    """A dotted name: a global, or one that begins with "self." like `inner`."""
    inner: str
    args: tuple[Any, ...]
    """The outer call's other arguments, which are constants."""
    keywords: tuple[tuple[str, Any], ...]


Pairs = dict[tuple[int, int], Pair]
"""Maps the line and the column of an inner call to its pair."""


@functools.lru_cache(maxsize=1024)
def parse(method: FunctionType) -> tuple[ast.FunctionDef | None, Pairs]:
    """Returns the method's AST and its pairs, or None and none if the source is unavailable."""
    tree, pairs = _join_in_source(method, ())
    return next(_definitions(tree, method.__code__), None), pairs


def find_pairs(method: FunctionType) -> Collection[Pair]:
    """Returns the pairs that `rewrite` could join."""
    return parse(method)[1].values()


def names_in(code: CodeType) -> set[str]:
    """Returns the globals and attributes that the code names, in its comprehensions too."""
    nested = (names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*nested)


def rewrite(method: FunctionType, pairs: Collection[Pair]) -> FunctionType:
    """Returns a copy of `method` in which `pairs` are joined."""
    tree, _ = _join_in_source(method, pairs)
    new_code = _compile(ast.fix_missing_locations(tree), method.__code__) or method.__code__
    new = FunctionType(new_code, method.__globals__, None, method.__defaults__, method.__closure__)
    new.__kwdefaults__ = method.__kwdefaults__
    functools.update_wrapper(new, method)
    return new


def _join_in_source(method: FunctionType, pairs: Collection[Pair]) -> tuple[ast.Module, Pairs]:
    """Returns the AST of the method's file with `pairs` joined, and all of the method's pairs."""
    code = method.__code__
    with contextlib.suppress(SyntaxError):
        tree = ast.parse("".join(linecache.getlines(code.co_filename, method.__globals__)))
        # The code differs if the file has been edited since its import.
        if code.co_argcount and _compile(tree, code) == code:
            for definition in _definitions(tree, code):
                return tree, _Joiner(definition, code, pairs).join()
    return ast.parse(""), {}


def _compile(tree: ast.Module, like: CodeType) -> CodeType | None:
    """Compiles a file without running it, and returns the function that corresponds to `like`.

    The whole file is compiled so that the function's closure comes out the same.
    """
    pending = [compile(tree, like.co_filename, "exec", dont_inherit=True)]
    for code in pending:
        if (code.co_name, code.co_firstlineno) == (like.co_name, like.co_firstlineno):
            return code
        pending += [each for each in code.co_consts if isinstance(each, CodeType)]
    return None


def _definitions(tree: ast.Module, code: CodeType) -> Iterator[ast.FunctionDef]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            first: ast.expr | ast.stmt = node.decorator_list[0] if node.decorator_list else node
            if first.lineno == code.co_firstlineno:
                yield node


class _Joiner(ast.NodeTransformer):
    def __init__(
        self, definition: ast.FunctionDef, code: CodeType, wanted: Collection[Pair]
    ) -> None:
        self._definition, self._code, self._wanted = definition, code, wanted
        self._self = code.co_varnames[0]
        self._found: Pairs = {}
        nodes = list(ast.walk(definition))
        self._names = [node for node in nodes if isinstance(node, ast.Name)]
        self._has_try = any(hasattr(node, "finalbody") for node in nodes)

    def join(self) -> Pairs:
        if all(isinstance(n.ctx, ast.Load) for n in self._names if n.id == self._self):
            self._rewrite(self._definition)
        return self._found

    def generic_visit(self, node: ast.AST) -> ast.AST:
        is_scope = isinstance(
            node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef
        )
        return node if is_scope else self._rewrite(node)

    def _rewrite(self, node: ast.AST) -> ast.AST:
        for field in ("body", "orelse"):
            if isinstance(block := getattr(node, field, None), list):
                self._join_statements(block)
        super().generic_visit(node)
        match node:
            case ast.Call(args=[inner, *_]):
                return self._join(node, inner) or node
        return node

    def _join_statements(self, block: list[ast.stmt]) -> None:
        """Joins `h = self.inner(x)` with a next statement that assigns or returns `outer(h)`."""
        for i in reversed(range(len(block) - 1)):
            if joined := self._join_last(block[i : i + 1], block[i + 1]):
                block[i : i + 2] = joined

    def _join_last(self, block: list[ast.stmt], second: ast.stmt) -> list[ast.stmt] | None:
        """Returns `block` with `second` joined to its last statement, or None if it cannot be.

        After an `if`, each branch gets its own copy of `second`.
        """
        match [*block[-1:], second]:
            case [ast.If() as fork, ast.Assign() | ast.Return()]:
                body, orelse = (self._join_last(each, second) for each in (fork.body, fork.orelse))
                if body or orelse:
                    fork.body = body or [*fork.body, copy.deepcopy(second)]
                    fork.orelse = orelse or [*fork.orelse, copy.deepcopy(second)]
                    return block
            case [
                ast.Assign(targets=[ast.Name(id=name)], value=inner),
                ast.Assign(value=ast.Call(args=[ast.Name(id=used), *_]) as outer)
                | ast.Return(value=ast.Call(args=[ast.Name(id=used), *_]) as outer) as last,
            ] if used == name and self._is_dead_after(last, name):
                if joined := self._join(outer, inner):
                    last = copy.copy(last)
                    last.value = joined
                    return [*block[:-1], last]
        return None

    def _is_dead_after(self, statement: ast.Assign | ast.Return, name: str) -> bool:
        """Returns whether nothing later can read the value that `name` had before the statement."""
        if name not in self._code.co_varnames or name in self._code.co_cellvars:
            return False
        match statement:
            case ast.Assign(targets=[ast.Name(id=target)]) if target == name:
                return True
            case ast.Return() if not self._has_try:
                return True
        peeks = any(node.id in ("locals", "vars", "eval", "exec") for node in self._names)
        return not peeks and sum(node.id == name for node in self._names) == 2

    def _join(self, outer: ast.Call, inner: ast.expr) -> ast.Call | None:
        match inner:
            case ast.Call(args=[x], keywords=[]) if not isinstance(x, ast.Starred):
                outer_name, inner_name = self._dotted(outer.func), self._dotted(inner.func)
            case _:
                return None
        args = [each.value for each in outer.args[1:] if isinstance(each, ast.Constant)]
        keywords = [
            (each.arg, each.value.value)
            for each in outer.keywords
            if each.arg and isinstance(each.value, ast.Constant)
        ]
        if not (
            outer_name
            and inner_name.startswith("self.")
            and (len(args), len(keywords)) == (len(outer.args) - 1, len(outer.keywords))
        ):
            return None
        pair = Pair(outer_name, inner_name, tuple(args), tuple(keywords))
        self._found[inner.lineno, inner.col_offset] = pair
        if pair not in self._wanted:
            return None
        method = ast.Attribute(ast.Name(self._self, ast.Load()), JOINED, ast.Load())
        call = ast.Call(method, [outer.func, inner.func, x, *outer.args[1:]], outer.keywords)
        return ast.copy_location(call, inner)

    def _dotted(self, node: ast.expr) -> str:
        """Returns the node as a dotted name, or "" if it is not one or begins with a local."""
        match node:
            case ast.Attribute(value=owner, attr=attribute) if prefix := self._dotted(owner):
                return f"{prefix}.{attribute}"
            case ast.Name(id=name) if name == self._self:
                return "self"
            case ast.Name(id=name) if name in names_in(self._code):
                return "" if name in self._code.co_varnames else name
        return ""
