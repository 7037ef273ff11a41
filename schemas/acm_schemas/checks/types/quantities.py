"""What the checker knows of amounts, moments and durations. It follows `expressions.quantities`."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import product
from typing import Any

from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.shapes import Shape, Type
from acm_schemas.expressions.quantities import NUMBER, RESULT_FORMATS, are_comparable
from acm_schemas.quantities import DECIMAL, DURATION, MOMENTS, as_decimal, read_quantity, seconds_in

_PLAIN = "text"
_ORIGIN = datetime(1, 1, 3, tzinfo=UTC)
_POSITIVE = shapes.from_schema({"type": "number", "minimum": 1}, {})


def may_be_compared(left: Type, right: Type) -> bool:
    pairs = product(_sorts(left), _sorts(right))
    return any(are_comparable(*pair) or (_PLAIN in pair and NUMBER not in pair) for pair in pairs)


def result_type(op: str, left: Type, right: Type) -> Type:
    """The quantities that an arithmetic operator may give, and text where `+` may join."""
    found: list[Type] = []
    for first, second in product(_sorts(left), _sorts(right)):
        if _PLAIN in (first, second) and NUMBER in (first, second):
            continue
        if op == "+" and _PLAIN in (first, second):
            found.append(shapes.STRING)
            if DECIMAL in (first, second):
                continue
        meant = product(_possible_sorts(first, second), _possible_sorts(second, first))
        found += (shapes.QUANTITIES[RESULT_FORMATS[op, *pair]] for pair in meant if (op, *pair) in RESULT_FORMATS)
        if first == second == NUMBER:
            found.append(shapes.NUMBER)
    return shapes.union(found)


def unreadable_as(text: str, other: Type) -> str | None:
    """The format of `other`, if it is surely a quantity and `text` is none."""
    sorts = _sorts(other)
    if {_PLAIN, NUMBER} >= set(sorts) or _PLAIN in sorts:
        return None
    formats = [name for name in sorts if name != NUMBER]
    return None if any(read_quantity(text, name) is not None for name in formats) else formats[0]


def on_number_line(shape: Shape) -> Shape:
    """For reasoning on branches, a quantity is a number. Only amounts and durations can be zero, and so false."""
    if shape.format is None:
        return shape
    return shapes.NUMBER[0] if shape.format in (DECIMAL, DURATION) else _POSITIVE[0]


def position(constant: Any, type_: Type) -> float | None:
    """Where a constant lies among the quantities of a type. None if it has no one place there."""
    sorts = set(_sorts(type_))
    if sorts == {DECIMAL, NUMBER} and not isinstance(constant, str):
        sorts = {DECIMAL}
    if len(sorts) != 1 or isinstance(constant, bool):
        return None
    (name,) = sorts
    if not isinstance(constant, str):
        return constant if are_comparable(name, NUMBER) else None
    match read_quantity(constant, name):
        case Decimal() as amount:
            return _exactly(amount)
        case timedelta() as duration:
            return _exactly(seconds_in(duration))
        case datetime() as moment if name == "date-time" and moment.tzinfo and moment > _ORIGIN:
            return 1 + (moment - _ORIGIN) // timedelta(microseconds=1)
        case date() as day if name == "date" and not isinstance(day, datetime):
            return day.toordinal()
        case time() as clock if clock.tzinfo is None:
            return 1 + (datetime.combine(date.min, clock) - datetime.min) // timedelta(microseconds=1)
    return None


def _exactly(amount: Decimal) -> float | None:
    return float(amount) if amount.is_finite() and as_decimal(float(amount)) == amount else None


def _sorts(one: Type) -> list[str]:
    """The formats that a value may have, with `NUMBER` for a number and `_PLAIN` for other text."""
    found: list[str] = []
    for shape in one:
        if shape.kind == "any" or shape.implied:
            found += [NUMBER, _PLAIN, *shapes.QUANTITIES]
        elif shape.kind in ("number", "string"):
            found.append(shape.format or (NUMBER if shape.kind == "number" else _PLAIN))
    return list(dict.fromkeys(found))


def _possible_sorts(sort: str, other: str) -> list[str]:
    if sort != _PLAIN:
        return [sort]
    return [other, DURATION] if other in MOMENTS else [other]
