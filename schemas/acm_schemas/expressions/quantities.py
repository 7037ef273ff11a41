"""Comparing and calculating with amounts, moments and durations. At least one operand is always `QuantityText`."""

import operator
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Context, Decimal, localcontext
from typing import Any

from pydantic_core import to_jsonable_python

from acm_schemas.expressions.errors import type_error, value_error
from acm_schemas.quantities import (
    DECIMAL,
    DURATION,
    MOMENTS,
    Quantity,
    QuantityText,
    as_decimal,
    read_quantity,
    seconds_in,
)

WORDS = {DECIMAL: "an amount", "date": "a date", "date-time": "a date-time", "time": "a time", DURATION: "a duration"}
NUMBER = "number"

# Python's defaults, whatever the host has made of its own context.
_DECIMALS = Context(prec=28, rounding="ROUND_HALF_EVEN", Emin=-999_999, Emax=999_999)
_WIDEST_OFFSET = timedelta(hours=14)
_MOST_PLAIN_DIGITS = 100
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}

# The format of the result, by operator and the formats of its operands. The checker reads this too.
RESULT_FORMATS: dict[tuple[str, str, str], str] = {
    **{(op, *pair): DECIMAL for op in _OPERATIONS for pair in ((DECIMAL,) * 2, (DECIMAL, NUMBER), (NUMBER, DECIMAL))},
    **{(op, other, DURATION): other for op in "+-" for other in (*MOMENTS, DURATION)},
    **{("+", DURATION, moment): moment for moment in MOMENTS},
    **{("-", later, earlier): DURATION for later in MOMENTS for earlier in MOMENTS},
    ("*", DURATION, NUMBER): DURATION,
    ("*", NUMBER, DURATION): DURATION,
    ("/", DURATION, NUMBER): DURATION,
}


def are_comparable(first: str, second: str) -> bool:
    """Of two formats, where `NUMBER` stands for a number. Against a number, a duration counts its seconds."""
    return first == second or {first, second} in ({*MOMENTS}, {DECIMAL, NUMBER}, {DURATION, NUMBER})


def quantity_of(text: QuantityText) -> Any:
    if (quantity := text.quantity) is None:
        raise value_error(f"The text is not {WORDS[text.format_name]}, as its schema says.", "Check where it is from.")
    return quantity


def is_zero(text: QuantityText) -> bool:
    return text.format_name in (DECIMAL, DURATION) and text.quantity is not None and not text.quantity


def order(left: Any, right: Any) -> int:
    """Below, at or above zero. Plain text is read in the format of the other side."""
    formats = _format(left, right), _format(right, left)
    if not are_comparable(*formats):
        raise type_error(f"{_both(*formats)} cannot be compared.", "Compare like with like.")
    first, second = _read(left, formats[0]), _read(right, formats[1])
    if isinstance(first, date):
        return _order_of_moments(first, second)
    if isinstance(first, time) and (first.tzinfo is None) != (second.tzinfo is None):
        raise value_error("Only one of the two times has an offset.", "Give both an offset, or neither.")
    first, second = (seconds_in(side) if isinstance(side, timedelta) else side for side in (first, second))
    return int(first > second) - int(first < second)


def equal(left: Any, right: Any) -> bool:
    """Text that is no quantity, such as '' or 'never', is equal only to the same text."""
    if isinstance(left, str) and isinstance(right, str):
        sides = read_quantity(str(left), _format(left, right)), read_quantity(str(right), _format(right, left))
        if None in sides:
            return str(left) == str(right)
    return order(left, right) == 0


def may_be_equal(left: Any, right: Any) -> bool:
    """For searches of a list, where unlike types are simply different."""
    return are_comparable(_format(left, right), _format(right, left))


def calculate(op: str, left: Any, right: Any) -> str:
    if op == "+" and _is_joining(left, right):
        return str(left) + str(right)
    formats = _operand_format(op, left, right), _operand_format(op, right, left)
    if (op, *formats) not in RESULT_FORMATS:
        hint = "Convert with Number(), or join texts with String() or a template."
        raise type_error(f"{_both(*formats)} cannot be combined with {op}.", hint)
    first, second = _read(left, formats[0]), _read(right, formats[1])
    if DURATION in formats and NUMBER in formats:
        first, second = (float(side) if isinstance(side, Decimal) else side for side in (first, second))
    elif isinstance(first, date) and isinstance(second, date):
        first, second = _as_datetime(first, second), _as_datetime(second, first)
    elif {type(first), type(second)} == {date, timedelta} and _has_part_of_a_day(first, second):
        raise value_error("A date moves only by whole days.", "Use a date-time.")
    return apply(_OPERATIONS[op], first, second, gives=RESULT_FORMATS[op, *formats])


def apply(operation: Callable[..., Any], *operands: Any, gives: str = DECIMAL) -> QuantityText:
    try:
        with localcontext(_DECIMALS):
            return QuantityText(_written(operation(*operands)), gives)
    except ZeroDivisionError:
        raise value_error("Division by zero.") from None
    except (ArithmeticError, ValueError):
        raise value_error(f"The result is not {WORDS[gives]}.") from None
    except TypeError:
        raise value_error("Only one of the two date-times has an offset.", "Give both an offset.") from None


def is_amount(value: Any) -> bool:
    return isinstance(value, QuantityText) and value.format_name == DECIMAL


def amount_of(value: Any) -> Decimal:
    """An amount or a number, exactly."""
    amount: Decimal = _read(value, DECIMAL)
    return amount


def _format(value: Any, other: Any) -> str:
    if isinstance(value, QuantityText):
        return value.format_name
    return str(other.format_name) if isinstance(value, str) else NUMBER


def _operand_format(op: str, value: Any, other: Any) -> str:
    """Beside a moment, plain text such as 'P30D' is a duration."""
    is_plain = isinstance(value, str) and not isinstance(value, QuantityText)
    return DURATION if is_plain and _is_iso_duration(value) and op in "+-" else _format(value, other)


def _is_iso_duration(text: str) -> bool:
    return text.lstrip("+-").startswith("P") and read_quantity(text, DURATION) is not None


def _is_joining(left: Any, right: Any) -> bool:
    """`+` joins a quantity to words. Text that could be meant as a second quantity is never joined in silence."""
    marked, other = (left, right) if isinstance(left, QuantityText) else (right, left)
    if isinstance(other, QuantityText) or not isinstance(other, str):
        return False
    if marked.format_name != DECIMAL:
        return not _is_iso_duration(other)
    if other == other.strip() and read_quantity(other, DECIMAL) is not None:
        message = "An amount and text that reads as a number could be either added or joined."
        raise type_error(message, "Add with Number(text), or join with String(amount).")
    return True


def _read(value: Any, format_name: str) -> Any:
    if isinstance(value, QuantityText):
        return quantity_of(value)
    if not isinstance(value, str):
        return as_decimal(value)
    if (quantity := read_quantity(value, format_name)) is None:
        hint = "Write a plain numeral, or the form of ISO 8601. To compare as text, use String()."
        raise value_error(f"The text cannot be read as {WORDS[format_name]}.", hint)
    return quantity


def _as_datetime(moment: date, other: date) -> datetime:
    """A date is the start of its day, at the offset of the other moment."""
    return moment if isinstance(moment, datetime) else datetime.combine(moment, time(), getattr(other, "tzinfo", None))


def _order_of_moments(left: date, right: date) -> int:
    """As in XML Schema, a date-time with no offset is ordered against one with an offset only if any would do."""
    first, second = _as_datetime(left, right), _as_datetime(right, left)
    gap = first.replace(tzinfo=first.tzinfo or UTC) - second.replace(tzinfo=second.tzinfo or UTC)
    if (first.tzinfo is None) != (second.tzinfo is None) and abs(gap) <= _WIDEST_OFFSET:
        message = "Only one of the two date-times has an offset, and the answer depends on the other's."
        raise value_error(message, "Give both an offset, such as Z.")
    return (gap > timedelta()) - (gap < timedelta())


def _has_part_of_a_day(*operands: Quantity) -> bool:
    return any(isinstance(operand, timedelta) and operand % timedelta(days=1) for operand in operands)


def _written(result: Quantity | int) -> str:
    if not isinstance(result, Decimal | int):
        return str(to_jsonable_python(result))
    amount = Decimal(result)
    return format(amount, "f") if abs(amount.adjusted()) < _MOST_PLAIN_DIGITS else str(amount)


def _both(first: str, second: str) -> str:
    return f"{WORDS.get(first, 'a number').capitalize()} and {WORDS.get(second, 'a number')}"
