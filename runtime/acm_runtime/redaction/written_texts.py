"""The texts that a plan spells out, and that reach a secret's place through variables or a loop's items."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from acm_schemas.expressions import nodes, template_expressions

_ADDING = frozenset({"append", "extend", "add", "insert", "update", "setdefault"})


class _Assignment(NamedTuple):
    targets: set[str]
    value: ast.AST


class Assignments:
    """Every statement of the given code that puts a value into a variable."""

    def __init__(self, codes: Iterable[str]) -> None:
        self._by_name: dict[str, list[ast.AST]] = {}
        for code in codes:
            with suppress(SyntaxError):  # In a bundle, masking may have broken the code.
                for targets, value in filter(None, map(_assignment, ast.walk(ast.parse(code)))):
                    for name in targets:
                        self._by_name.setdefault(name, []).append(value)

    def texts_in(self, names: Iterable[str]) -> Iterator[str]:
        """The texts that these variables may hold, at any remove."""
        todo = list(seen := set(names))
        while todo:
            for part in (part for value in self._by_name.get(todo.pop(), ()) for part in _carried(value)):
                if isinstance(part, ast.Constant) and isinstance(part.value, str):
                    yield part.value
                elif isinstance(part, ast.Name) and part.id not in seen:
                    seen.add(part.id)
                    todo.append(part.id)


def listed_texts(template: str, path: Iterable[str | int]) -> Iterator[str]:
    """The texts at `path` in the items of a `forEach` that lists them."""
    trees = (expression.tree for expression in template_expressions(template))
    parts = [item for tree in trees if isinstance(tree, nodes.Array) for item in tree.items]
    for segment in path:
        parts = [inner for part in parts for inner in _within(part, segment)]
    for node, _ in (found for part in parts for found in nodes.descendants(part)):
        if isinstance(node, nodes.Literal) and isinstance(node.value, str):
            yield node.value


def _within(part: nodes.Node, segment: str | int) -> list[nodes.Node]:
    if isinstance(part, nodes.Object):
        return [item for key, item in zip(part.keys, part.items, strict=True) if key == segment]
    if isinstance(part, nodes.Array):
        return [item for at, item in enumerate(part.items) if at == segment]
    return [part]


def _assignment(node: ast.AST) -> _Assignment | None:
    match node:
        case ast.Assign(targets, value):
            return _Assignment(_names(*targets), value)
        case ast.AugAssign(target, _, value) | ast.NamedExpr(target, value) | ast.For(target, value):
            return _Assignment(_names(target), value)
        case ast.AnnAssign(target, _, ast.expr() as given) | ast.comprehension(target, given):
            return _Assignment(_names(target), given)
        case ast.Call(ast.Attribute(receiver, method), [*_, last]) if method in _ADDING:
            return _Assignment(_names(receiver), last)
    return None


def _names(*targets: ast.AST) -> set[str]:
    return {part.id for target in targets for part in _carried(target) if isinstance(part, ast.Name)}


def _carried(node: ast.AST) -> Iterator[ast.AST]:
    """The constants and names that may become the value, or part of it. Tests, keys and separators do not."""
    if isinstance(node, ast.Constant | ast.Name):
        yield node
    for part in _carrying_parts(node):
        yield from _carried(part)


def _carrying_parts(node: ast.AST) -> Iterable[ast.AST]:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(_, items):
            return items
        case ast.BoolOp(_, items) | ast.JoinedStr(items):
            return items
        case ast.IfExp(_, first, second) | ast.BinOp(first, _, second):
            return first, second
        case ast.Starred(one) | ast.Subscript(one) | ast.Attribute(one) | ast.FormattedValue(one):
            return [one]
        case ast.ListComp(one) | ast.SetComp(one) | ast.GeneratorExp(one) | ast.DictComp(_, one):
            return [one]
        case ast.Call(ast.Attribute(one)):
            return [one]
        case ast.Call(_, arguments, keywords):
            return [*arguments, *(keyword.value for keyword in keywords)]
    return ()
