"""Python's operators on terms. Each gives None unless the expression language surely gives Python's answer."""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from acm_planner.compiler.lowering.terms import (
    BOOL,
    FLOAT,
    INT,
    STR,
    Term,
    accessed,
    boolean,
    built,
    joined,
    literal,
    negated,
    text,
)
from acm_planner.compiler.syntax import OPERATORS
from acm_planner.compiler.types import Type, union
from acm_schemas.expressions import nodes
from acm_schemas.expressions.nodes import Binary, Literal, Method

_NUMBERS = frozenset({"int", "float"})
_FALSY_ALIKE = frozenset({"None", "bool", "int", "float", "str", "date", "datetime", "time"})
_NULL = Literal(None)


def truth(term: Term) -> Term | None:
    """A term that is truthy in the expression language just when this one is in Python."""
    if term.is_literal and term.fixed and term.kinds <= _FALSY_ALIKE:
        return boolean(bool(term.fixed[0]))
    if term.parts is not None and not term.may_fail:
        return boolean(bool(term.parts))
    if term.kinds <= _FALSY_ALIKE or (term.is_path and term.kind in ("Decimal", "timedelta")):
        return term
    if term.kind == "record" and any(field.is_required for field in term.present.fields.values()):
        return term if term.is_nullable or term.may_fail else boolean(True)
    if term.kind == "list":
        filled: nodes.Node = Binary(">", accessed(term, nodes.Field("length")), Literal(0))
    elif term.kind in ("record", "dict"):
        filled = Binary(
            ">", nodes.Chain(nodes.FunctionCall("Object.keys", [term.tree]), [nodes.Field("length")]), Literal(0)
        )
    elif term.kind == "any":
        as_json = nodes.FunctionCall("JSON.stringify", [term.tree])
        filled = negated(nodes.Chain(nodes.Array([Literal("[]"), Literal("{}")]), [Method("includes", [as_json])]))
    else:
        return None
    return built(joined("&&", [term.tree, filled]) if term.is_nullable else filled, BOOL, term, term)


def opposite(term: Term | None) -> Term | None:
    """`not`, for a term whose truth is the same in both languages."""
    if term is None:
        return None
    if term.is_literal and term.fixed:
        return boolean(not term.fixed[0])
    is_twice = isinstance(term.tree, nodes.Unary) and term.tree.op == "!"
    is_boolean = not is_twice or isinstance(negated(term.tree), Binary)
    return built(negated(term.tree) if is_boolean else nodes.Unary("!", term.tree), BOOL, term)


def either(symbol: str, left: Term, right: Term) -> Term | None:
    """The value of `and` or `or`."""
    test = truth(left)
    if test is None:
        return None
    if test.is_literal and test.fixed:
        return right if test.fixed[0] == (symbol == "&&") else left
    stated = union([left.present if symbol == "||" else left.type, right.type])
    if test is left:
        return built(joined(symbol, [left.tree, right.tree]), stated, left, right)
    return choice(test, *((right, left) if symbol == "&&" else (left, right)))


def choice(test: Term, then: Term, otherwise: Term) -> Term | None:
    if test.is_literal and test.fixed:
        return then if test.fixed[0] else otherwise
    tree = nodes.Conditional(test.tree, then.tree, otherwise.tree)
    return built(tree, union([then.type, otherwise.type]), test, then, otherwise)


def compare(kind: ast.cmpop, left: Term, right: Term) -> Term | None:
    if isinstance(kind, ast.NotEq | ast.IsNot | ast.NotIn):
        positive = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}[type(kind)]
        return opposite(compare(positive(), left, right))
    if isinstance(kind, ast.In):
        return _contains(right, left)
    if isinstance(kind, ast.Is) and not (right.is_literal and right.kinds <= {"None", "bool"}):
        return None
    if isinstance(kind, ast.Eq | ast.Is):
        return _equal(left, right, is_identity=isinstance(kind, ast.Is))
    return _ordered(*OPERATORS[type(kind)], left, right)


def _are_alike(left: Term, right: Term) -> bool:
    """Whether both languages compare such values, and in the same way."""
    kinds = (left.kinds | right.kinds) - {"None"}
    if kinds <= _NUMBERS or kinds in ({"str"}, {"bool"}, {"date"}):
        return True
    decimals = [term for term in (left, right) if "Decimal" in term.kinds]
    is_marked = any(term.is_path for term in decimals) and all(term.is_path or term.is_literal for term in decimals)
    return kinds <= {"Decimal", "int"} and is_marked


def _equal(left: Term, right: Term, *, is_identity: bool) -> Term | None:
    if left.is_literal and not right.is_literal:
        left, right = right, left
    if right.tree == _NULL:
        if left.may_fail:  # Beside null, an absent field would pass for a value.
            return _among([right], left)
        if left.is_literal or not left.is_nullable:
            return boolean(left.tree == _NULL)
    elif left.kind == "any" and right.is_literal and (right.kind == "str" or is_identity):
        return _among([right], left)
    elif not _are_alike(left, right):
        return None
    elif left.is_literal and left.fixed and right.fixed:
        return boolean(left.fixed == right.fixed)
    return built(Binary("===", left.tree, right.tree), BOOL, left, right)


def _among(items: list[Term], wanted: Term) -> Term | None:
    tree = nodes.Chain(nodes.Array([item.tree for item in items]), [Method("includes", [wanted.tree])])
    return built(tree, BOOL, wanted, *items)


def _ordered(symbol: str, calculate: Callable[[Any, Any], bool], left: Term, right: Term) -> Term | None:
    is_untyped = {left.kind, right.kind} in ({"any", "int"}, {"any", "float"})
    if not (is_untyped or _are_alike(left, right)) or left.kind is None or right.kind is None:
        return None
    if left.is_literal and right.is_literal and left.fixed and right.fixed:
        return boolean(calculate(left.fixed[0], right.fixed[0]))
    # UTF-16 orders text as Python does, unless both sides have characters beyond the surrogates.
    if left.kind == "str" and not any(
        term.fixed and max(term.fixed[0], default="") < "\ud800" for term in (left, right)
    ):
        return None
    may_fail = left.is_nullable or right.is_nullable
    return built(Binary(symbol, left.tree, right.tree), BOOL, left, right, may_fail=may_fail)


def _contains(whole: Term, wanted: Term) -> Term | None:
    if whole.kind == "list":
        item = Term(_NULL, whole.present.item or Type("any"))
        is_plain = item.kinds.isdisjoint({"Decimal"}) and wanted.kinds.isdisjoint({"Decimal"})
        is_text = {item.kind, wanted.kind} == {"any", "str"}
        if not (is_plain and (is_text or _are_alike(item, wanted))):
            return None
        if wanted.is_literal and whole.parts and all(part.is_literal for part in whole.parts.values()):
            return boolean(any(part.fixed == wanted.fixed for part in whole.parts.values()))
    elif whole.kind not in ("str", "record", "dict") or wanted.kinds != {"str"}:
        return None
    method = Method("includes" if whole.kind in ("list", "str") else "hasOwnProperty", [wanted.tree])
    return built(accessed(whole, method), BOOL, whole, wanted, may_fail=whole.is_nullable)


def arithmetic(kind: ast.operator, left: Term, right: Term) -> Term | None:
    if isinstance(kind, ast.Add) and left.kinds == right.kinds == {"str"}:
        return text([left, right])
    is_alike = isinstance(kind, ast.Add | ast.Sub | ast.Mult | ast.Div)
    if not is_alike or not left.kinds | right.kinds <= _NUMBERS or not (left.kind and right.kind):
        return None
    symbol, calculate = OPERATORS[type(kind)]
    if symbol == "/" and not (right.is_literal and right.fixed != (0,)):
        return None
    if left.is_literal and right.is_literal and left.fixed and right.fixed:
        return literal(calculate(left.fixed[0], right.fixed[0]))
    is_whole = left.kind == right.kind == "int" and symbol != "/"
    return built(Binary(symbol, left.tree, right.tree), INT if is_whole else FLOAT, left, right)


def minus(term: Term) -> Term | None:
    if not term.kinds <= _NUMBERS:
        return None
    if term.is_literal and term.fixed:
        return literal(-term.fixed[0])
    return built(nodes.Unary("-", term.tree), Type(term.kind or "float"), term) if term.kind == "int" else None


def as_text(term: Term) -> Term | None:
    """`str(value)`, as a part for `text`."""
    if term.is_literal and term.fixed:
        return literal(str(term.fixed[0]))
    if term.kinds in ({"str"}, {"int"}):
        return term
    if term.kinds == {"date"}:
        return replace(term, type=STR, is_path=False)
    if term.kinds == {"bool"}:
        return built(nodes.Conditional(term.tree, Literal("True"), Literal("False")), STR, term)
    if term.kinds == {"str", "None"} and not term.may_fail:
        return built(nodes.Logical("??", [term.tree, Literal("None")]), STR, term)
    return None
