"""The operators in which Monty differs. Each `in_place` form serves an augmented assignment."""

import datetime
from typing import Any

from acm_runtime.sandbox.prelude.dates import scaled
from acm_runtime.sandbox.prelude.exceptions import new_exception
from acm_runtime.sandbox.prelude.formatting import percent_format
from acm_runtime.sandbox.prelude.records import is_record


def item_of(owner: Any, key: Any) -> Any:
    """Monty's KeyError turns its key into text."""
    try:
        return owner[key]
    except KeyError:
        raise new_exception(KeyError, key) from None


def multiply(left: Any, right: Any) -> Any:
    if type(left) is datetime.timedelta and type(right) is float:
        return scaled(left, *right.as_integer_ratio())
    if type(right) is datetime.timedelta and type(left) is float:
        return scaled(right, *left.as_integer_ratio())
    return left * right


def multiply_in_place(left: Any, right: Any) -> Any:
    if type(right) is int:
        left *= right
        return left
    return multiply(left, right)


def divide(left: Any, right: Any) -> Any:
    if type(left) is datetime.timedelta and type(right) is float:
        return scaled(left, *right.as_integer_ratio()[::-1])
    if right == 0 and float in (type(left), type(right)) and isinstance(left, (int, float)):
        raise ZeroDivisionError("float division by zero")
    return left / right


def modulo(left: Any, right: Any) -> Any:
    if type(left) is str:
        return percent_format(left, right)
    if right == 0 and {type(left), type(right)} <= {int, float}:
        raise ZeroDivisionError("integer modulo by zero" if type(left) is type(right) is int else "float modulo")
    return left % right


def floor_divide(left: Any, right: Any) -> Any:
    if right == 0 and {type(left), type(right)} <= {int, float}:
        is_whole = type(left) is type(right) is int
        raise ZeroDivisionError("integer division or modulo by zero" if is_whole else "float floor division by zero")
    return left // right


def union(left: Any, right: Any) -> Any:
    return (dict(left) if is_record(left) else left) | (dict(right) if is_record(right) else right)
