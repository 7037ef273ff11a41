"""Arithmetic and comparisons. Python itself says what two types give, on a sample of each."""

import ast
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

from acm_planner.compiler.checks.analysis import Analysis
from acm_planner.compiler.checks.values import (
    ANYTHING,
    NOTHING,
    UNKNOWN,
    Atom,
    Box,
    Scalar,
    Value,
    boxes,
    constants,
    describe,
    join,
    only,
    scalar,
)
from acm_planner.compiler.syntax import OPERATORS
from acm_schemas.diagnostics import close_names, near_matches

SAMPLES: dict[str, Any] = {
    "None": None,
    "bool": True,
    "int": 2,
    "float": 1.5,
    "str": "%s",
    "Decimal": Decimal(2),
    "date": date(2000, 1, 9),
    "datetime": datetime.fromisoformat("2000-01-09"),
    "time": time(),
    "timedelta": timedelta(days=1),
}
_REMEDIES = (
    ({"date", "str"}, "Read the text with date.fromisoformat(...), or write the date with .isoformat()."),
    ({"datetime", "str"}, "Read the text with datetime.fromisoformat(...), or write the time with .isoformat()."),
    ({"datetime", "date"}, "Take the day of the datetime with .date()."),
    ({"Decimal", "float"}, "Make the float a Decimal with Decimal(str(...))."),
    ({"date", "int"}, "Write timedelta(days=...)."),
    ({"datetime", "int"}, "Write timedelta(days=...)."),
    ({"timedelta", "int"}, "Take its .days, or write timedelta(days=...)."),
    ({"str"}, "Convert one side, with int(...), float(...), Decimal(...) or an f-string."),
)


def binary(analysis: Analysis, node: ast.expr | ast.stmt, sign: ast.AST, left: Value, right: Value) -> Value:
    results = [_pair(analysis, node, type(sign), one, other) for one in left for other in right]
    if not results or any(result is not None for result in results):
        return join(result for result in results if result is not None)
    is_only_none = scalar("None") in (left, right)  # Most likely behind a test for it.
    if not is_only_none and (faults := analysis.judging("TypeError", "Exception")):
        message = f"{OPERATORS[type(sign)][0]} does not work between {describe(left)} and {describe(right)}."
        faults.error(node, "wrong-type", message, _remedy(left, right))
    return ANYTHING


def compare(analysis: Analysis, node: ast.Compare, sign: ast.cmpop, left: Value, right: Value) -> None:
    if type(sign) in OPERATORS:
        binary(analysis, node, sign, left, right)
    elif isinstance(sign, ast.In | ast.NotIn) and isinstance(node.comparators[0], ast.Tuple | ast.List | ast.Set):
        for item in analysis.heap.items(right):
            _check_equality(analysis, node, left, only(item))
    elif isinstance(sign, ast.Eq | ast.NotEq):
        _check_equality(analysis, node, left, right)
        _check_equality(analysis, node, right, left)


def _check_equality(analysis: Analysis, node: ast.Compare, field: Value, other: Value) -> None:
    """Equality never raises, so a test that cannot hold would skip its branch in silence."""
    field -= scalar("None")
    if not field or not other or not (faults := analysis.judging()):
        return
    if describe(field) in ("date", "datetime", "Decimal") and describe(other) == "str":
        faults.warning(node, "wrong-type", f"A {describe(field)} never equals text.", _remedy(field, other))
    allowed, given = constants(field) or [], constants(other) or []
    is_enum = all(isinstance(atom, Scalar) and atom.is_enum for atom in field)
    if is_enum and len(given) == 1 and isinstance(given[0], str) and given[0] not in allowed:
        names = [str(one) for one in allowed]
        is_slip = any(name not in analysis.texts for name in close_names(given[0], names, 0.75)[:1])
        message = f"This value is never {given[0]!r}."
        (faults.error if is_slip else faults.warning)(node, "wrong-value", message, near_matches(given[0], names))


def _pair(analysis: Analysis, node: ast.AST, sign: type, left: Atom, right: Atom) -> Value | None:
    """None if Python raises a TypeError."""
    if isinstance(left, Scalar) and isinstance(right, Scalar):
        return _of_scalars(sign, left.kind, right.kind)
    containers = boxes(frozenset([left, right]))
    if not containers or (isinstance(left, Scalar) and left.kind == "str"):
        return ANYTHING
    heap, first = analysis.heap, left if isinstance(left, Box) else containers[0]
    is_blind = UNKNOWN in (left, right) and sign is not ast.Mult
    if not first.is_mapping:
        items = join(heap.get(box, None) for box in containers) | (ANYTHING if is_blind else NOTHING)
        return heap.collection(node, first.kind if sign in (ast.Add, ast.Mult) else "set", items)
    merged = heap.box(node, "dict")
    heap.merge(merged, frozenset([left, right]))
    return only(merged)


@cache
def _of_scalars(sign: type, left: str, right: str) -> Value | None:
    if sign not in OPERATORS or left not in SAMPLES or right not in SAMPLES:
        return ANYTHING
    try:
        return scalar(type(OPERATORS[sign][1](SAMPLES[left], SAMPLES[right])).__name__)
    except TypeError:
        return None


def _remedy(left: Value, right: Value) -> str:
    kinds = {atom.kind for atom in left | right if isinstance(atom, Scalar)}
    return next((remedy for needed, remedy in _REMEDIES if needed <= kinds), "Convert one side.")
