"""Numbers. Fractions are doubles, as in JavaScript, but whole numbers keep all their digits."""

import math
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from acm_schemas.canonical import LARGEST_INTEGER, SAFE_INTEGER
from acm_schemas.expressions.errors import value_error
from acm_schemas.quantities import as_decimal

_LONGEST_LITERAL = 4000
_rounds_integers: ContextVar[bool] = ContextVar("rounds_integers", default=False)


@contextmanager
def integers_as_doubles() -> Iterator[None]:
    """Within this, long integers are rounded as JavaScript rounds them. Runs under the first rules replay so."""
    token = _rounds_integers.set(True)
    try:
        yield
    finally:
        _rounds_integers.reset(token)


def is_long(value: Any) -> bool:
    """Whether this is an integer that a double may not hold, and that is to be kept exact."""
    return type(value) is int and not -SAFE_INTEGER < value < SAFE_INTEGER and not _rounds_integers.get()


def to_double(value: float) -> float:
    try:
        return float(value)
    except OverflowError:
        raise value_error("The number is too large.") from None


def from_double(value: float) -> int | float:
    if not math.isfinite(value):
        raise value_error("The result is not a finite number.")
    return int(value) if value.is_integer() and abs(value) < SAFE_INTEGER else value


def normalized(value: float) -> int | float:
    """A result in the one form that expressions give it."""
    if not is_long(value):
        return from_double(to_double(value))
    if abs(value) > LARGEST_INTEGER:
        raise value_error("The number is too large.")
    return value


def read_literal(text: str) -> int | float:
    """The value of a decimal numeral. It does not depend on `integers_as_doubles`, since parsed trees are shared."""
    is_whole = len(text) <= _LONGEST_LITERAL and text.lstrip("+-").isdigit()
    return int(text) if is_whole else from_double(float(text))


def read_number(text: str) -> int | float:
    return normalized(read_literal(text))


def comparable(left: float, right: float) -> tuple[Any, Any]:
    if is_long(left) or is_long(right):
        return as_decimal(left), as_decimal(right)
    return to_double(left), to_double(right)


def _whole_quotient(left: int, right: int) -> float:
    return left / right if left % right else left // right


def _whole_remainder(left: int, right: int) -> int:
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


# For each operator, its form for two integers and its form for doubles.
_ARITHMETIC: dict[str, tuple[Callable[[int, int], float], Callable[[float, float], float]]] = {
    "+": (operator.add, operator.add),
    "-": (operator.sub, operator.sub),
    "*": (operator.mul, operator.mul),
    "/": (_whole_quotient, operator.truediv),
    "%": (_whole_remainder, math.fmod),
}


def calculate(op: str, left: float, right: float) -> int | float:
    on_integers, on_doubles = _ARITHMETIC[op]
    try:
        if type(left) is int and type(right) is int and not _rounds_integers.get():
            return normalized(on_integers(left, right))
        return from_double(on_doubles(to_double(left), to_double(right)))
    except (ZeroDivisionError, ValueError):
        raise value_error("Division by zero.") from None
    except OverflowError:
        raise value_error("The result is not a finite number.") from None
