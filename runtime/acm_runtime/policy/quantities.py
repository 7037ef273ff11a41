"""Amounts, moments and durations in a request to an outside policy, which would otherwise compare them as text."""

import json
import operator
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python

from acm_schemas.expressions import ExpressionError, quantities
from acm_schemas.quantities import DECIMAL, DURATION, QuantityText, seconds_in

_FORMATS = {Decimal: DECIMAL, datetime: "date-time", date: "date", time: "time", timedelta: DURATION}


def _operand(value: Any) -> Any:
    """As expressions hold it. None for what is no quantity, text or number."""
    if isinstance(value, ComparableText):
        return QuantityText(value, value.format_name)
    if name := next((name for kind, name in _FORMATS.items() if isinstance(value, kind)), None):
        return QuantityText(to_jsonable_python(value), name)
    return value if isinstance(value, str | int | float) and not isinstance(value, bool) else None


def _ordering(holds: Callable[[int, int], bool]) -> Callable[[Any, Any], Any]:
    def compare(text: Any, other: Any) -> Any:
        other = _operand(other)
        return NotImplemented if other is None else holds(quantities.order(_operand(text), other), 0)

    return compare


def _arithmetic(op: str, *, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def calculate(text: Any, other: Any) -> Any:
        if (other := _operand(other)) is None:
            return NotImplemented
        sides = (other, _operand(text)) if reflected else (_operand(text), other)
        return for_function(quantities.calculate(op, *sides))

    return calculate


class ComparableText(QuantityText):
    """Still text, but Python's operators treat it as expressions do, beside numbers, `Decimal` and `datetime` too."""

    __lt__, __le__, __gt__, __ge__ = map(_ordering, (operator.lt, operator.le, operator.gt, operator.ge))
    __add__, __sub__, __mul__, __truediv__ = map(_arithmetic, "+-*/")
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_arithmetic(op, reflected=True) for op in "+-*/")
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        try:
            return (other := _operand(other)) is not None and quantities.equal(_operand(self), other)
        except ExpressionError:
            return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __bool__(self) -> bool:
        return len(self) > 0 and not quantities.is_zero(self)


def for_function(value: Any) -> Any:
    """A policy function's own copy of a request."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else for_function(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(for_function, value))
    return ComparableText(value, value.format_name) if isinstance(value, QuantityText) else value


def for_opa(value: Any) -> str:
    """JSON text in which an amount is a number with all its digits, a duration its seconds, and a date-time in UTC."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{json.dumps(key)}:{for_opa(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(for_opa, value)) + "]"
    match value.quantity if isinstance(value, QuantityText) else None:
        case Decimal() as amount if amount.is_finite():
            return str(amount)
        case timedelta() as duration:
            return str(seconds_in(duration))
        case datetime() as moment if moment.tzinfo and datetime.min.year < moment.year < datetime.max.year:
            value = to_jsonable_python(moment.astimezone(UTC))
    return json.dumps(value)
