"""The JSON form of a value. Decimals, dates and times stay as they are, for the host to write."""

import datetime
import decimal
import json
import math
from typing import Any

from acm_runtime.sandbox.prelude.records import type_name
from acm_runtime.sandbox.prelude.sets import in_order
from acm_runtime.sandbox.prelude.tables import MAX_GIVEN_BYTES, MAX_GIVEN_NESTING
from acm_runtime.sandbox.prelude.texts import text_of

TIMES = (datetime.date, datetime.time, datetime.timedelta)
VIEWS = {"deque", "dict_items", "dict_keys", "dict_values", "frozenset", "range", "set"}
MAX_DIGITS = 4000
TOO_LONG = 10**MAX_DIGITS
VALUE_BYTES = 16
"""What each value counts as, besides its text."""


def json_form(value: Any, room: list[int], depth: int, lenient: bool) -> Any:
    """A copy of `value`. Its size is taken from `room[0]`, and it is cut short once that is below zero."""
    kind = type(value)
    room[0] -= VALUE_BYTES + len(value) if kind is str else VALUE_BYTES
    if kind is str or kind is bool or value is None or room[0] < 0:
        return value
    if kind is int or kind is float or kind is decimal.Decimal:
        return number_form(value, room, lenient)
    if isinstance(value, TIMES):
        return value
    if depth > MAX_GIVEN_NESTING:
        return no_form(ValueError(f"a value holds itself, or is nested more than {MAX_GIVEN_NESTING} deep"), lenient)
    if isinstance(value, dict):
        return object_form(value, room, depth + 1, lenient)
    if isinstance(value, (list, tuple)) or type_name(kind) in VIEWS:
        if len(value) * VALUE_BYTES > room[0]:
            room[0] = -1
            return None
        return [json_form(item, room, depth + 1, lenient) for item in in_order(value)]
    if lenient and isinstance(value, BaseException):
        return text_of(value)
    return no_form(TypeError(f"a value of type {type_name(kind)} has no JSON form"), lenient)


def number_form(number: Any, room: list[int], lenient: bool) -> Any:
    if type(number) is float:
        fits = math.isfinite(number)
    elif type(number) is int:
        fits = -TOO_LONG < number < TOO_LONG
        room[0] -= number.bit_length() // 3
    else:
        fits = number.is_finite() and abs(number.adjusted()) < MAX_DIGITS
        room[0] -= len(str(number))
    if fits:
        return number
    what = f"a number of more than {MAX_DIGITS} digits" if type(number) is int else str(number)[:40]
    return no_form(ValueError(f"{what} has no JSON form"), lenient)


def object_form(value: dict[Any, Any], room: list[int], depth: int, lenient: bool) -> dict[str, Any]:
    form = {}
    for key, item in value.items():
        text = key if type(key) is str else key_form(key, lenient)
        if text in form and not lenient:
            raise ValueError(f"two keys have the JSON form {text!r}")
        room[0] -= len(text)
        form[text] = json_form(item, room, depth, lenient)
    return form


def key_form(key: Any, lenient: bool) -> str:
    if key is None or isinstance(key, (int, float)):
        return json.dumps(key)
    if isinstance(key, (datetime.date, datetime.time)):
        return key.isoformat()
    if lenient or type(key) is decimal.Decimal:
        return text_of(key)
    raise TypeError(f"a key of type {type_name(type(key))} has no JSON form")


def no_form(error: Exception, lenient: bool) -> None:
    if not lenient:
        raise error


def builtin__as_json(value: Any) -> Any:
    """The JSON form, with null for each part that has none."""
    room = [MAX_GIVEN_BYTES]
    form = json_form(value, room, 1, True)
    return form if room[0] >= 0 else value
