"""Copying and building Python syntax trees. No pass changes a tree in place, as a helper is inlined many times."""

import ast
import operator
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, TypeVar

AnyNode = TypeVar("AnyNode", bound=ast.AST)
Function = ast.FunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


OPERATORS: dict[type[ast.AST], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
}


def changed(node: AnyNode, **fields: Any) -> AnyNode:
    """A shallow copy with other fields."""
    copy = type(node).__new__(type(node))
    copy.__dict__.update(node.__dict__, **fields)
    return copy


def mapped(node: AnyNode, change: Callable[[Any], Any]) -> AnyNode:
    """A copy with `change` applied to each child."""
    fields: dict[str, Any] = {}
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            fields[name] = [change(item) if isinstance(item, ast.AST) else item for item in value]
        elif isinstance(value, ast.AST) and value._fields:
            fields[name] = change(value)
    return changed(node, **fields)


def statement(text: str, line: int, **parts: ast.AST) -> ast.stmt:
    """The statement that `text` spells, at a line of the script, with `parts` in place of the names that they have."""

    def fill(node: Any) -> Any:
        if isinstance(node, ast.Name) and node.id in parts:
            return parts[node.id]
        copy = mapped(node, fill)
        copy.lineno, copy.end_lineno = line, None
        return copy

    filled: ast.stmt = fill(_parsed(text))
    return filled


def expression(text: str, line: int, **parts: ast.AST) -> ast.expr:
    built = statement(text, line, **parts)
    assert isinstance(built, ast.Expr)
    return built.value


def load(name: str, line: int) -> ast.Name:
    return ast.Name(name, ast.Load(), lineno=line)


def none(line: int) -> ast.Constant:
    return ast.Constant(None, lineno=line)


def assignment(target: str | ast.expr, value: ast.expr, line: int) -> ast.Assign:
    stored = ast.Name(target, ast.Store(), lineno=line) if isinstance(target, str) else target
    return ast.Assign([stored], value, lineno=line)


def negation(test: ast.expr) -> ast.expr:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return test.operand
    return ast.UnaryOp(ast.Not(), test, lineno=test.lineno)


def parameters_of(function: Function) -> list[str]:
    stated = function.args
    every = (*stated.posonlyargs, *stated.args, stated.vararg, *stated.kwonlyargs, stated.kwarg)
    return [parameter.arg for parameter in every if parameter]


def defaults_of(function: Function) -> dict[str, ast.expr]:
    stated = function.args
    positional = [*stated.posonlyargs, *stated.args]
    pairs = [
        *zip(positional[len(positional) - len(stated.defaults) :], stated.defaults, strict=True),
        *zip(stated.kwonlyargs, stated.kw_defaults, strict=True),
    ]
    return {parameter.arg: default for parameter, default in pairs if default}


def own_nodes(*roots: ast.AST) -> Iterator[ast.AST]:
    """The nodes in source order, without the insides of functions."""
    pending = list(reversed(roots))
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Function):
            pending += defaults_of(node).values()
        else:
            pending += reversed(list(ast.iter_child_nodes(node)))


@lru_cache(maxsize=512)
def _parsed(text: str) -> ast.stmt:
    return ast.parse(text).body[0]


def defined_function(node: ast.AST) -> str | None:
    """The name that a `def`, or the assignment of a lambda, gives to a function."""
    match node:
        case ast.FunctionDef(name) | ast.Assign([ast.Name(name)], ast.Lambda()):
            return name
    return None
