"""Walks the parts of a method that can run, given the attributes that its module has now."""

import ast
import operator
from collections.abc import Iterable

from torch import nn

from styleforge.nn.merging import look_up

_UNKNOWN = object()
_COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MAY_SKIP = (*_LOOPS, ast.Match, ast.Try, ast.BoolOp, ast.Lambda, ast.FunctionDef)
_JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)

Nodes = list[tuple[ast.AST, bool]]
"""Each node that can run, and whether it is certain to, unless something raises."""


class LiveCode:
    """A method's AST, read as that of one module."""

    def __init__(self, definition: ast.FunctionDef, module: nn.Module) -> None:
        self._definition = definition
        self._scope = {[*definition.args.posonlyargs, *definition.args.args][0].arg: module}
        self._assigned = {
            ast.unparse(node)
            for node in ast.walk(definition)
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load)
        }

    def nodes(self) -> Nodes:
        return self._block(self._definition.body, True)

    def value(self, node: ast.AST) -> object:
        """Returns the value of a constant or of a dotted name that begins with `self`."""
        if isinstance(node, ast.Constant):
            return node.value
        if not isinstance(node, ast.Name | ast.Attribute) or ast.unparse(node) in self._assigned:
            return _UNKNOWN
        return look_up(ast.unparse(node), self._scope, _UNKNOWN)

    def _block(self, block: Iterable[ast.AST], certain: bool) -> Nodes:
        found: Nodes = []
        reached = True
        for statement in block:
            nodes = self._node(statement)
            found += [(node, sure and reached and certain) for node, sure in nodes]
            if any(sure and isinstance(node, _JUMPS) for node, sure in nodes):
                break
            reached = reached and not any(isinstance(node, ast.Return) for node, _ in nodes)
        return found

    def _node(self, node: ast.AST) -> Nodes:
        if isinstance(node, ast.If | ast.IfExp):
            body, orelse = (b if isinstance(b, list) else [b] for b in (node.body, node.orelse))
            if (truth := self._truth(node.test)) is not None:
                return self._block(body if truth else orelse, True)
            return self._node(node.test) + self._block(body, False) + self._block(orelse, False)
        certain = not isinstance(node, _MAY_SKIP)
        found: Nodes = [(node, True)]
        for _, field in ast.iter_fields(node):
            children = field if isinstance(field, list) else [field]
            found += self._block([each for each in children if isinstance(each, ast.AST)], certain)
        return found

    def _truth(self, test: ast.expr) -> bool | None:
        """Evaluates a condition on the module's plain attributes. None means unknown."""
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return None if (truth := self._truth(operand)) is None else not truth
            case ast.BoolOp(op=op, values=values):
                decisive, truths = isinstance(op, ast.Or), [self._truth(v) for v in values]
                return decisive if decisive in truths else None if None in truths else not decisive
            case ast.Compare(left=left, ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
                a, b = self.value(left), self.value(right)
                return _COMPARISONS[type(op)](a, b) if _is_plain(a) and _is_plain(b) else None
        return bool(value) if _is_plain(value := self.value(test)) else None


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, int | float | str | nn.Module)
