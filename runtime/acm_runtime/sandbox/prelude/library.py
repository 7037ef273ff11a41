"""The modules that code can import, and the constructors and attributes that stand in for Monty's."""

import collections
import copy
import datetime
import decimal
import functools
import itertools
import json
import math
import re
import statistics
from typing import Any

from acm_runtime.sandbox.prelude.dates import new_timedelta
from acm_runtime.sandbox.prelude.exceptions import arguments_of, new_exception
from acm_runtime.sandbox.prelude.iteration import taking_in_order
from acm_runtime.sandbox.prelude.operators import divide, item_of, multiply
from acm_runtime.sandbox.prelude.patterns import RE_MEMBERS, Match, last_group
from acm_runtime.sandbox.prelude.records import (
    ABSENT,
    ATTRIBUTES,
    CONSTRUCTORS,
    Key,
    Module,
    builtin_getattr,
    constructor,
    kind_of,
)
from acm_runtime.sandbox.prelude.sets import in_order
from acm_runtime.sandbox.prelude.tables import INITIAL, MEMBERS
from acm_runtime.sandbox.prelude.texts import new_str

LETTERS = "abcdefghijklmnopqrstuvwxyz"
JSON_FAULT = r"(?s)^(?P<msg>.*): line (?P<lineno>[0-9]+) column (?P<colno>[0-9]+) \(char (?P<pos>[0-9]+)\)$"


def json_dumps(obj: Any, *, default: Any = None, **options: Any) -> str:
    def converted(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(value)
        if default is None:
            raise TypeError(f"Object of type {kind_of(value)} is not JSON serializable")
        return constructor(default)(value)

    return json.dumps(obj, default=converted, **options)


def json_fault(name: str, error: Any) -> Any:
    found = re.search(JSON_FAULT, str(error)) if isinstance(error, json.JSONDecodeError) else None
    if not found:
        return ABSENT
    return found.group(name) if name == "msg" else int(found.group(name))


def class_constant(name: str, owner: Any) -> Any:
    return (
        getattr(type(owner), name) if isinstance(owner, (datetime.date, datetime.time, datetime.timedelta)) else ABSENT
    )


def last_group_name(found: Any) -> Any:
    return {number: name for name, number in found.re.groupindex.items()}.get(last_group(found))


def getter(read: Any, /, *keys: Any) -> Any:
    if len(keys) == 1:
        return lambda owner: read(owner, keys[0])
    return lambda owner: tuple([read(owner, key) for key in keys])


def decimal_variance(values: list[Any], lost_degrees: int) -> Any:
    count = len(values)
    return (count * sum([value * value for value in values]) - sum(values) ** 2) / (count * (count - lost_degrees))


def statistic(name: str, data: Any, /, *rest: Any) -> Any:
    """Monty's take no decimals."""
    values = list(data)
    if decimal.Decimal not in map(type, values):
        return getattr(statistics, name)(values, *rest)
    getattr(statistics, name)([0] * len(values))  # Fails for too few values.
    if name == "mean":
        return as_fraction(sum(values) / len(values))
    variance = as_fraction(decimal_variance(values, 0 if name.startswith("p") else 1))
    return variance.sqrt() if name.endswith("stdev") else variance


def as_fraction(number: Any) -> Any:
    """The same decimal without zeros at its end, as it comes out of a fraction."""
    top, bottom = number.as_integer_ratio()
    return decimal.Decimal(top) / bottom


NATIVE: dict[str, Any] = {"collections": collections, "copy": copy, "datetime": datetime, "decimal": decimal, "re": re}
NATIVE |= {"functools": functools, "itertools": itertools, "json": json, "math": math, "statistics": statistics}
MENDED: dict[str, dict[str, Any]] = {
    "collections": {"OrderedDict": dict},
    "datetime": {"MAXYEAR": 9999, "MINYEAR": 1, "UTC": datetime.timezone.utc},  # noqa: UP017
    "functools": {"reduce": lambda step, items, *first: functools.reduce(step, in_order(items), *first)},
    "itertools": {
        name: taking_in_order(getattr(itertools, name))
        for name in MEMBERS["itertools"]
        if name not in ("chain", "count", "repeat")
    },
    "json": {"dumps": json_dumps},
    "operator": {
        "attrgetter": functools.partial(
            getter, lambda owner, path: functools.reduce(builtin_getattr, path.split("."), owner)
        ),
        "itemgetter": functools.partial(getter, item_of),
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul": multiply,
        "truediv": divide,
        "eq": lambda a, b: a == b,
        "ne": lambda a, b: a != b,
        "neg": lambda a: -a,
        "lt": lambda a, b: a < b,
        "le": lambda a, b: a <= b,
        "gt": lambda a, b: a > b,
        "ge": lambda a, b: a >= b,
    },
    "re": RE_MEMBERS,
    "statistics": {
        name: functools.partial(statistic, name) for name in ("mean", "pstdev", "pvariance", "stdev", "variance")
    },
    "string": {
        "ascii_letters": LETTERS + LETTERS.upper(),
        "ascii_lowercase": LETTERS,
        "ascii_uppercase": LETTERS.upper(),
        "digits": "0123456789",
        "hexdigits": "0123456789abcdefABCDEF",
        "whitespace": " \t\n\r\v\f",
        "punctuation": "".join([chr(code) for code in range(33, 127) if not chr(code).isalnum()]),
        "capwords": lambda s, sep=None: (sep or " ").join([word.capitalize() for word in s.split(sep)]),
    },
}


def module_named(name: str) -> Module:
    mended = MENDED.get(name, {})
    return Module(name, {key: mended[key] if key in mended else getattr(NATIVE[name], key) for key in MEMBERS[name]})


MODULES = {name: module_named(name) for name in MEMBERS}

ATTRIBUTES.update({name: functools.partial(class_constant, name) for name in ("min", "max", "resolution")})
ATTRIBUTES["args"] = arguments_of
ATTRIBUTES["lastindex"] = lambda found: last_group(found) if type(found) is Match else ABSENT
ATTRIBUTES["lastgroup"] = lambda found: last_group_name(found) if type(found) is Match else ABSENT
ATTRIBUTES["fold"] = lambda moment: 0 if isinstance(moment, (datetime.datetime, datetime.time)) else ABSENT
ATTRIBUTES.update({name: functools.partial(json_fault, name) for name in ("msg", "lineno", "colno", "pos")})

CONSTRUCTORS.update({str: new_str, object: Key, datetime.timedelta: new_timedelta})
for ordering in (list, tuple, collections.deque, collections.Counter, itertools.chain):
    CONSTRUCTORS[ordering] = taking_in_order(ordering)


def mend_exceptions() -> None:
    """Runs once the host has filled in INITIAL."""
    for kind in [*INITIAL.values(), decimal.InvalidOperation, json.JSONDecodeError, re.error]:
        if isinstance(kind, type) and issubclass(kind, BaseException):
            CONSTRUCTORS[kind] = functools.partial(new_exception, kind)
