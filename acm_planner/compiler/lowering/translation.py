"""Python expressions as terms, where the schemas' types show that the expression language gives the same answer."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import reduce
from itertools import pairwise

from acm_planner.compiler.lowering import operators, terms
from acm_planner.compiler.lowering.terms import BOOL, INT, MAX_WEIGHT, NONE, STR, Term, accessed, built, literal
from acm_planner.compiler.types import ANY, Type, type_of_value, union
from acm_schemas.expressions import nodes
from acm_schemas.expressions.prototypes import is_inherited

_PYTHON_ATTRIBUTES = frozenset({*dir(dict), *dir(list), *dir(str), *dir(int), "length"})
_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]{1,6})?")
_TEXT_METHODS = {
    "lower": ("toLowerCase", 0, STR),
    "upper": ("toUpperCase", 0, STR),
    "startswith": ("startsWith", 1, BOOL),
    "endswith": ("endsWith", 1, BOOL),
}
_LONGEST_WRITTEN_RANGE = 12


class Translator:
    """`look_up` gives a variable's term, and `is_builtin` tells whether a name still has its built-in meaning."""

    def __init__(self, look_up: Callable[[str], Term | None], is_builtin: Callable[[str], bool]) -> None:
        self._look_up, self.is_builtin = look_up, is_builtin

    def condition(self, node: ast.expr) -> Term | None:
        match node:
            case ast.BoolOp(operator, values):
                symbol = "&&" if isinstance(operator, ast.And) else "||"
                return _folded([self.condition(value) for value in values], symbol)
            case ast.UnaryOp(ast.Not(), operand):
                return operators.opposite(self.condition(operand))
        return (term := self.term(node)) and operators.truth(term)

    def term(self, node: ast.expr) -> Term | None:
        match node:
            case ast.Constant(value):
                return literal(value)
            case ast.Name(name):
                return self._look_up(name)
            case ast.Attribute(owner, name):
                return (whole := self.term(owner)) and _member(whole, name, is_attribute=True)
            case ast.Subscript(owner, key):
                whole, index = self.term(owner), self.term(key)
                return _member(whole, index.fixed[0]) if whole and index and index.is_literal and index.fixed else None
            case ast.Call():
                return self._call(node)
            case ast.List() | ast.Tuple() | ast.Dict():
                return self._display(node)
            case ast.JoinedStr(values):
                parts = [(part := self.term(value)) and operators.as_text(part) for value in values]
                return terms.text(filter(None, parts)) if all(parts) else None
            case ast.FormattedValue(value, -1, None):
                return self.term(value)
        return self._operation(node)

    def _terms(self, *operands: ast.expr) -> list[Term] | None:
        found = [self.term(operand) for operand in operands]
        return list(filter(None, found)) if all(found) else None

    def _operation(self, node: ast.expr) -> Term | None:
        match node:
            case ast.UnaryOp(ast.Not()):
                return self.condition(node)
            case ast.UnaryOp(ast.USub(), operand):
                return (term := self.term(operand)) and operators.minus(term)
            case ast.BinOp(left, operator, right) if sides := self._terms(left, right):
                return operators.arithmetic(operator, *sides)
            case ast.BoolOp(operator, values) if parts := self._terms(*values):
                symbol = "&&" if isinstance(operator, ast.And) else "||"
                result: Term | None = parts[0]
                for part in parts[1:]:
                    result = result and operators.either(symbol, result, part)
                return result
            case ast.IfExp(test, body, orelse) if (condition := self.condition(test)) and (
                arms := self._terms(body, orelse)
            ):
                return operators.choice(condition, *arms)
            case ast.Compare(left, kinds, rest) if sides := self._terms(left, *map(_as_list, kinds, rest)):
                pairs = zip(kinds, pairwise(sides), strict=True)
                return _folded([operators.compare(kind, *pair) for kind, pair in pairs], "&&")
        return None

    def _display(self, node: ast.List | ast.Tuple | ast.Dict) -> Term | None:
        if isinstance(node, ast.Dict):
            keys, values = self._terms(*filter(None, node.keys)), self._terms(*node.values)
            if keys is None or values is None or not all(node.keys):
                return None
            names = [key.fixed[0] for key in keys if key.is_literal and key.kinds == {"str"} and key.fixed]
            is_plain = len(set(names)) == len(keys) and all(_is_plain_key(name) for name in names)
            return terms.display(dict(zip(names, values, strict=True)), is_list=False) if is_plain else None
        items: list[Term] = []
        for item in node.elts:
            term = self.term(item.value if isinstance(item, ast.Starred) else item)
            if term is None or (isinstance(item, ast.Starred) and (term.parts is None or term.kind != "list")):
                return None
            items += (term.parts or {}).values() if isinstance(item, ast.Starred) else [term]
        return terms.display(dict(enumerate(items)), is_list=True)

    def _call(self, node: ast.Call) -> Term | None:
        if node.keywords or (given := self._terms(*node.args)) is None:
            return None
        match node.func:
            case ast.Name(name) if self.is_builtin(name):
                return _function(name, given)
            case ast.Attribute(ast.Name("date"), "fromisoformat") if self.is_builtin("date") and len(given) == 1:
                return _date(given[0])
            case ast.Attribute(owner, name) if receiver := self.term(owner):
                return _method(receiver, name, given)
        return None

    def items(self, node: ast.expr) -> Term | None:
        """The list that a loop goes through."""
        if (span := self.span(node)) is not None and not span[_LONGEST_WRITTEN_RANGE:]:
            return self.term(ast.List([ast.Constant(number) for number in span]))
        term = self.term(node)
        return term if term and term.kind == "list" and term.weight <= MAX_WEIGHT else None

    def span(self, node: ast.expr) -> range | None:
        match node:
            case ast.Call(ast.Name("range"), [_, *_] as bounds, []) if self.is_builtin("range"):
                known = [term.fixed[0] for term in self._terms(*bounds) or () if term.kind == "int" and term.fixed]
                with suppress(TypeError, ValueError):
                    return range(*known) if len(known) == len(bounds) else None
        return None


def _folded(conditions: list[Term | None], symbol: str) -> Term | None:
    def combine(left: Term | None, right: Term | None) -> Term | None:
        if left and left.is_literal and left.fixed:
            return right if bool(left.fixed[0]) == (symbol == "&&") else left
        return left and right and built(terms.joined(symbol, [left.tree, right.tree]), BOOL, left, right)

    return reduce(combine, conditions)


def _as_list(kind: ast.cmpop, node: ast.expr) -> ast.expr:
    is_searched = isinstance(kind, ast.In | ast.NotIn) and isinstance(node, ast.Set)
    return ast.List(node.elts) if is_searched and isinstance(node, ast.Set) else node


def _is_plain_key(key: str) -> bool:
    """Text that an object keeps as it is, and in its place."""
    return key.isascii() and key.isprintable() and not key.isdigit() and "\\" not in key and key != "__proto__"


def _member(whole: Term, key: object, *, is_attribute: bool = False) -> Term | None:
    if whole.parts is not None:
        is_found = not is_attribute and not whole.may_fail and type(key) in (str, int)
        return whole.parts.get(key) if is_found else None  # type: ignore[call-overload]
    stated = whole.present
    if type(key) is int and key >= 0 and stated.kind == "list":
        found, is_sure = stated.item or ANY, False
    elif type(key) is str and _is_plain_key(key) and stated.kind in ("record", "dict", "any"):
        field = stated.fields.get(key)
        found, is_sure = field.type if field else stated.item or ANY, bool(field and field.is_required)
        if not is_sure and (key in _PYTHON_ATTRIBUTES or is_inherited("object", key)):
            return None
    else:
        return None
    fixed = None
    if whole.fixed:  # A fact, whose value tells more than its type does.
        with suppress(LookupError, TypeError):
            fixed, is_sure = (whole.fixed[0][key],), True
            found = type_of_value(fixed[0])
    term = built(accessed(whole, nodes.Field(key)), found, whole, may_fail=whole.is_nullable or not is_sure)
    return term and replace(term, is_path=whole.is_path, fixed=fixed)


def _function(name: str, given: list[Term]) -> Term | None:
    match name, given:
        case "_as_json", [value]:
            return value
        case "len", [items] if items.kind == "list":
            return built(accessed(items, nodes.Field("length")), INT, items, may_fail=items.is_nullable)
        case "str", [value]:
            return (part := operators.as_text(value)) and terms.text([part])
        case "bool", [value]:
            return operators.opposite(operators.opposite(operators.truth(value)))
        case "Decimal", [Term(nodes.Literal(int(value) | str(value)))] if _PLAIN_DECIMAL.fullmatch(str(value)):
            return literal(str(value), Type("Decimal"))
        case "date", [Term(nodes.Literal(int(year))), Term(nodes.Literal(int(month))), Term(nodes.Literal(int(day)))]:
            with suppress(ValueError, OverflowError):
                return literal(date(year, month, day).isoformat(), Type("date"))
    return None


def _date(text: Term) -> Term | None:
    with suppress(ValueError):
        if text.kinds == {"str"} and text.fixed and date.fromisoformat(text.fixed[0]).isoformat() == text.fixed[0]:
            return replace(text, type=Type("date"), is_path=False)
    return None


def _method(receiver: Term, name: str, given: list[Term]) -> Term | None:
    if receiver.kind == "str" and name in _TEXT_METHODS:
        method, count, gives = _TEXT_METHODS[name]
        if len(given) != count or any(argument.kinds != {"str"} for argument in given):
            return None
        tree = accessed(receiver, nodes.Method(method, [argument.tree for argument in given]))
        return built(tree, gives, receiver, *given, may_fail=receiver.is_nullable)
    match name, given:
        case "isoformat", [] if receiver.kinds == {"date"}:
            return operators.as_text(receiver)
        case "join", [items] if receiver.kinds == {"str"} and items.kinds == {"list"}:
            return _join(receiver, items)
        case "get", [Term(nodes.Literal(str(key))), *rest] if len(rest) < 2 and not any(t.may_fail for t in given):
            return _get(receiver, key, rest[0] if rest else Term(nodes.Literal(None), NONE, fixed=(None,)))
    return None


def _join(separator: Term, items: Term) -> Term | None:
    if items.parts and all(part.kinds == {"str"} for part in items.parts.values()):
        return terms.text([piece for part in items.parts.values() for piece in (separator, part)][1:])
    if {member.kind for member in (items.type.item or ANY).members} != {"str"}:
        return None
    return built(accessed(items, nodes.Method("join", [separator.tree])), STR, items, separator)


def _get(whole: Term, key: str, default: Term) -> Term | None:
    if whole.kind not in ("record", "dict", "any") or "get" in whole.present.fields:
        return None
    found = _member(whole, key)
    if found is None or not found.may_fail:
        return found
    has = nodes.Method("hasOwnProperty", [nodes.Literal(key)])
    tree = nodes.Conditional(accessed(whole, has), found.tree, default.tree)
    return built(tree, union([found.type, default.type]), whole, whole, default, may_fail=whole.is_nullable)
