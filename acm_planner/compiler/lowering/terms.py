"""Values that the expression language can say, and their spelling as guards and templates."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from acm_planner.compiler.types import ANY, Kind, Type, type_of_value, union
from acm_schemas.expressions import escape, nodes
from acm_schemas.expressions.nodes import Node

MAX_WEIGHT = 60
"""Of a term that is part of another. It keeps expressions within their limits of length and depth."""

BOOL, INT, FLOAT, STR, NONE = (Type(kind) for kind in ("bool", "int", "float", "str", "None"))
_JSON_SCALARS = frozenset({"None", "bool", "int", "str"})
_CONTAINERS = frozenset({"any", "list", "dict", "record"})
_CHARACTERS_PER_WEIGHT = 60
_SAFE_INTEGER = 2**53
_JOIN = [nodes.Method("join", [nodes.Literal("")])]


@dataclass(frozen=True)
class Term:
    """`tree` gives the JSON form of a Python value of that `type`.

    `may_fail`: it fails just where Python raises, but with no exception that a handler could take.
    `is_path`: a compute that is given it gets the types of its schema.
    `fixed`: the value itself, where the script or a fact states it.
    `parts`: of a list or dict that the script spells out.
    """

    tree: Node
    type: Type
    weight: int = 1
    may_fail: bool = False
    is_path: bool = False
    fixed: tuple[Any] | None = None
    parts: Mapping[str | int, "Term"] | None = field(default=None, repr=False)

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(member.kind for member in self.type.members)

    @property
    def kind(self) -> Kind | None:
        """The one kind that it has when it is not None."""
        kinds = self.kinds - {"None"}
        return next(iter(kinds)) if len(kinds) == 1 else None

    @property
    def present(self) -> Type:
        return union(member for member in self.type.members if member.kind != "None")

    @property
    def is_nullable(self) -> bool:
        return "None" in self.kinds or "any" in self.kinds

    @property
    def is_literal(self) -> bool:
        return isinstance(self.tree, nodes.Literal)

    @property
    def is_immutable(self) -> bool:
        return self.kinds.isdisjoint(_CONTAINERS)

    @property
    def can_be_input(self) -> bool:
        """Whether a compute that is given the term gets the very value that Python would have."""
        return self.is_path or self.kinds <= _JSON_SCALARS


def literal(value: Any, stated: Type | None = None) -> Term | None:
    is_number = (type(value) is int and abs(value) < _SAFE_INTEGER) or (type(value) is float and math.isfinite(value))
    is_text = type(value) is str and not any("\ud800" <= letter <= "\udfff" for letter in value)
    if not (value is None or type(value) is bool or is_number or is_text):
        return None
    weight = 1 + len(json.dumps(value, ensure_ascii=False)) // _CHARACTERS_PER_WEIGHT
    return Term(nodes.Literal(value), stated or type_of_value(value), weight, fixed=(value,))


def boolean(value: bool) -> Term:
    return Term(nodes.Literal(value), BOOL, fixed=(value,))


def reference(name: str, stated: Type, *keys: str, is_path: bool = True) -> Term:
    """`name` is a root of the expression language, or a placeholder that starts with `@`."""
    root = nodes.Name(name)
    return Term(nodes.Chain(root, [nodes.Field(key) for key in keys]) if keys else root, stated, is_path=is_path)


def built(tree: Node, stated: Type, *parts: Term, may_fail: bool = False) -> Term | None:
    weight = 1 + sum(part.weight for part in parts)
    fails = may_fail or any(part.may_fail for part in parts)
    return Term(tree, stated, weight, fails) if weight <= MAX_WEIGHT else None


def accessed(term: Term, accessor: nodes.Accessor) -> Node:
    tree = term.tree
    return (
        nodes.Chain(tree.base, [*tree.accessors, accessor])
        if isinstance(tree, nodes.Chain)
        else nodes.Chain(tree, [accessor])
    )


def display(parts: Mapping[str | int, Term], *, is_list: bool) -> Term:
    trees, items = [part.tree for part in parts.values()], list(parts.values())
    tree = nodes.Array(trees) if is_list else nodes.Object([str(key) for key in parts], trees)
    stated = Type("list" if is_list else "dict", union(item.type for item in items) if items else ANY)
    weight, may_fail = 1 + sum(item.weight for item in items), any(item.may_fail for item in items)
    return Term(tree, stated, weight, may_fail, parts=parts)


def text(parts: Iterable[Term]) -> Term | None:
    """Terms that are each text or a whole number, one after another."""
    parts = list(parts)
    pieces: list[Node] = []
    for piece in (piece for part in parts for piece in _pieces(part.tree) or [part.tree]):
        if isinstance(piece, nodes.FunctionCall) and piece.function == "String" and parts[1:]:
            piece = piece.args[0]
        if isinstance(piece, nodes.Literal):
            before = pieces.pop().value if pieces and isinstance(pieces[-1], nodes.Literal) else ""  # type: ignore[union-attr]
            piece = nodes.Literal(f"{before}{piece.value}")
        pieces.append(piece)
    if all(isinstance(piece, nodes.Literal) for piece in pieces):
        return literal("".join(piece.value for piece in pieces if isinstance(piece, nodes.Literal)))
    if len(parts) == 1:
        return parts[0] if parts[0].kind == "str" else built(nodes.FunctionCall("String", pieces), STR, *parts)
    weight, may_fail = 1 + sum(part.weight for part in parts), any(part.may_fail for part in parts)
    return Term(nodes.Chain(nodes.Array(pieces), _JOIN), STR, weight, may_fail)


def _pieces(tree: Node) -> Sequence[Node] | None:
    is_text = isinstance(tree, nodes.Chain) and list(tree.accessors) == _JOIN and isinstance(tree.base, nodes.Array)
    return tree.base.items if is_text else None  # type: ignore[union-attr]


def negated(tree: Node) -> Node:
    """For a condition: the result is true just when `tree` is not."""
    match tree:
        case nodes.Literal(value):
            return nodes.Literal(not value)
        case nodes.Unary("!", operand):
            return operand
        case nodes.Binary("===" | "!==" as operator, left, right):
            return nodes.Binary("!==" if operator == "===" else "===", left, right)
    return nodes.Unary("!", tree)


def joined(operator: str, trees: Sequence[Node]) -> Node:
    flat = [
        part
        for tree in trees
        for part in (tree.operands if isinstance(tree, nodes.Logical) and tree.op == operator else [tree])
    ]
    return flat[0] if len(flat) == 1 else nodes.Logical(operator, flat)


def template(tree: Node, spell: Callable[[Node], str]) -> Any:
    """The template that renders to a tree's value, with as much of it as can be written as plain data."""
    match tree:
        case nodes.Literal(value):
            return escape(value)
        case nodes.Array(items):
            return [template(item, spell) for item in items]
        case nodes.Object(keys, items):
            return {key: template(item, spell) for key, item in zip(keys, items, strict=True)}
    pieces = [piece for piece in _pieces(tree) or () if piece != nodes.Literal("")]
    if len(pieces) < 2:
        return f"${{{spell(tree)}}}"
    return "".join(_spell_piece(piece, spell, is_last=piece is pieces[-1]) for piece in pieces)


def _spell_piece(piece: Node, spell: Callable[[Node], str], *, is_last: bool) -> str:
    if not isinstance(piece, nodes.Literal):
        return f"${{{spell(piece)}}}"
    plain = piece.value if is_last else piece.value.rstrip("$")  # Before `${`, a dollar would read as an escape.
    dollars = piece.value[len(plain) :]
    return str(escape(plain)) + (f"${{'{dollars}'}}" if dollars else "")
