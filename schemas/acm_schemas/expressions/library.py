"""The functions and methods that expressions may call, with the signatures that the checker reads too."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial
from typing import Any, NamedTuple, NoReturn

from acm_schemas.expressions import quantities
from acm_schemas.expressions.errors import type_error, value_error
from acm_schemas.expressions.numbers import from_double, is_long, normalized, read_number, to_double
from acm_schemas.expressions.semantics import (
    UNDEFINED,
    Budget,
    a_kind,
    as_number,
    from_units,
    join,
    kind_of,
    number_text,
    same,
    to_json,
    to_text,
    to_units,
    truthy,
)
from acm_schemas.javascript import own_keys
from acm_schemas.quantities import DURATION, QuantityText, seconds_in

_SPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_RADIX = re.compile(r"0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")

Callback = Callable[..., Any]


class Builtin(NamedTuple):
    """`run` takes the budget, the receiver if there is one, then the arguments.

    `takes` lists the arguments' kinds; `?` marks an optional one and `*` one that repeats. An `amount` is a number
    or a decimal, and a result that is an `amount` is a decimal if any argument is.
    """

    takes: str
    gives: str
    run: Callable[..., Any]

    def accepts(self, count: int) -> bool:
        kinds = self.takes.split()
        return sum(kind.isalpha() for kind in kinds) <= count and (count <= len(kinds) or "*" in self.takes)

    def kind_at(self, position: int) -> str:
        kinds = self.takes.split()
        return kinds[min(position, len(kinds) - 1)].rstrip("?*")

    def check(self, name: str, args: Sequence[Any]) -> None:
        for position, arg in enumerate(args):
            wanted = self.kind_at(position)
            if wanted == "amount":
                wanted = "any" if quantities.is_amount(arg) else "number"
            if wanted not in ("any", "function") and kind_of(arg) != wanted:
                raise type_error(f"{name}() needs {a_kind(wanted)}, not {a_kind(kind_of(arg))}.")


def _number(budget: Budget, value: Any) -> int | float:
    if value is None or isinstance(value, bool):
        return int(bool(value))
    if not isinstance(value, str):
        return normalized(as_number(value))
    if isinstance(value, QuantityText) and value.format_name == DURATION:
        return from_double(float(seconds_in(quantities.quantity_of(value))))
    budget.spend_on_text(len(value))
    text = value.strip(_SPACE) or "0"
    if _RADIX.fullmatch(text):
        return normalized(int(text, 0))
    if not _DECIMAL.fullmatch(text):
        raise value_error("The text is not a number.")
    return read_number(text)


def _parse_float(budget: Budget, value: Any) -> int | float:
    leading = _DECIMAL.match(to_text(value, budget).lstrip(_SPACE))
    return _number(budget, leading[0] if leading else "?")


def _parse_int(budget: Budget, value: Any, radix: float | None = None) -> int | float:
    if radix not in (None, 10):
        raise value_error("parseInt() reads only base 10.", "Use Number(), which reads 0x, 0o and 0b.")
    text = to_text(value, budget).lstrip(_SPACE)
    is_hexadecimal = radix is None and text[:3].lower().lstrip("+-").startswith("0x")
    leading = re.match(r"0[xX][0-9a-fA-F]+" if is_hexadecimal else r"[+-]?[0-9]+", text)
    return _number(budget, leading[0] if leading else "?")


def _parse_json(budget: Budget, text: str) -> Any:
    def refuse(_: str) -> NoReturn:
        raise ValueError

    budget.spend_on_text(len(text))
    try:
        return json.loads(text, parse_constant=refuse, parse_float=read_number, parse_int=read_number)
    except ValueError:
        raise value_error("The text is not JSON.", "Check what the tool returns.") from None


def _round(value: float) -> int:
    """Halves go up, as in JavaScript; Python's go to the even neighbour."""
    floor = math.floor(value)
    return floor + ((value - floor) * 2 >= 1)


def _math(takes: str, calculate: Callable[..., float]) -> Builtin:
    def run(_: Budget, *args: Any) -> Any:
        if any(map(quantities.is_amount, args)):
            return quantities.apply(calculate, *map(quantities.amount_of, args))
        if takes != "number" and any(map(is_long, args)):
            return normalized(calculate(*args))
        return from_double(float(calculate(*map(to_double, args))))

    return Builtin(takes, takes.split()[0], run)


def _entries(budget: Budget, value: Any) -> list[list[Any]]:
    kind = kind_of(value)
    if kind not in ("object", "array"):
        raise type_error(f"An object is needed, not {a_kind(kind)}.")
    budget.spend(len(value))
    if kind == "array":
        return [[str(index), item] for index, item in enumerate(value)]
    return [[key, value[key]] for key in own_keys(value)]


FUNCTIONS = {
    "exists": Builtin("any", "boolean", lambda _, value: value is not UNDEFINED and value is not None),
    "Boolean": Builtin("any", "boolean", lambda _, value: truthy(value)),
    "Number": Builtin("any", "number", _number),
    "String": Builtin("any", "string", lambda budget, value: to_text(value, budget)),
    "parseFloat": Builtin("any", "number", _parse_float),
    "parseInt": Builtin("any number?", "number", _parse_int),
    "Array.isArray": Builtin("any", "boolean", lambda _, value: kind_of(value) == "array"),
    "Number.isFinite": Builtin("any", "boolean", lambda _, value: kind_of(value) == "number"),
    "Number.isInteger": Builtin("any", "boolean", lambda _, value: kind_of(value) == "number" and value % 1 == 0),
    "JSON.parse": Builtin("string", "any", _parse_json),
    "JSON.stringify": Builtin("any", "string", lambda b, value: value if value is UNDEFINED else to_json(value, b)),
    "Object.entries": Builtin("any", "array", _entries),
    "Object.keys": Builtin("any", "array", lambda budget, value: [key for key, _ in _entries(budget, value)]),
    "Object.values": Builtin("any", "array", lambda budget, value: [item for _, item in _entries(budget, value)]),
    "Math.abs": _math("amount", abs),
    "Math.ceil": _math("amount", math.ceil),
    "Math.floor": _math("amount", math.floor),
    "Math.max": _math("amount amount*", lambda *numbers: max(numbers)),
    "Math.min": _math("amount amount*", lambda *numbers: min(numbers)),
    "Math.round": _math("amount", _round),
    "Math.sign": _math("amount", lambda value: (value > 0) - (value < 0)),
    "Math.sqrt": _math("number", lambda value: math.sqrt(value) if value >= 0 else math.nan),
    "Math.trunc": _math("amount", math.trunc),
}


def _slice(items: Any, start: float = 0, end: float | None = None) -> Any:
    return items[int(start) : None if end is None else int(end)]


def _at(items: Any, index: float) -> Any:
    return items[int(index)] if -len(items) <= int(index) < len(items) else UNDEFINED


def _character_at(_: Budget, text: str, index: float) -> Any:
    unit = _at(to_units(text), index)
    return unit if unit is UNDEFINED else from_units(unit)


def _substring(_: Budget, text: str, start: float, end: float | None = None) -> str:
    units = to_units(text)
    bounds = sorted((max(start, 0), len(units) if end is None else max(end, 0)))
    return from_units(_slice(units, *bounds))


def _split(budget: Budget, text: str, separator: str, limit: float = -1) -> list[str]:
    budget.spend(text.count(separator))
    parts = text.split(separator) if separator else [from_units(unit) for unit in to_units(text)]
    return parts[: int(limit) % 2**32]


def _replace(budget: Budget, text: str, old: str, new: str, count: int = -1) -> str:
    if re.search(r"\$[$&`']", new):
        raise value_error("The replacement holds one of JavaScript's $ patterns.", "Use split() and join().")
    budget.spend_on_text(len(new) * (text.count(old) if count < 0 else 1))
    return from_units(to_units(text).replace(to_units(old), to_units(new), count))


def _index_of(budget: Budget, items: list[Any], wanted: Any) -> int:
    budget.spend(len(items))
    return next((index for index, item in enumerate(items) if same(item, wanted)), -1)


def _results(items: list[Any], callback: Callback) -> Iterator[Any]:
    return (callback(item, index, items) for index, item in enumerate(items))


def _matching(items: list[Any], callback: Callback) -> Iterator[int]:
    return (index for index, result in enumerate(_results(items, callback)) if truthy(result))


def _reduce(_: Budget, items: list[Any], callback: Callback, *initial: Any) -> Any:
    if not items and not initial:
        raise value_error("reduce() of an empty array needs a starting value.", "Pass one, as in reduce(..., 0).")
    total = initial[0] if initial else items[0]
    for index in range(0 if initial else 1, len(items)):
        total = callback(total, items[index], index, items)
    return total


def _flatten(budget: Budget, items: Sequence[Any]) -> list[Any]:
    parts = [item if kind_of(item) == "array" else [item] for item in items]
    budget.spend(len(parts) + sum(map(len, parts)))
    return [item for part in parts for item in part]


def _to_fixed(_: Budget, value: Any, digits: float = 0) -> str:
    if not 0 <= int(digits) <= 100:
        raise value_error("toFixed() takes 0 to 100 digits.", "Use a number in that range.")
    is_exact = quantities.is_amount(value) or is_long(value)
    exact = quantities.amount_of(value) if is_exact else Decimal(to_double(value) or 0.0)
    if exact.copy_abs() >= 10**21:
        return str(value) if is_exact else number_text(value)
    return format(exact.quantize(Decimal(1).scaleb(-int(digits)), ROUND_HALF_UP, Context(prec=130)), "f")


_TO_STRING = Builtin("", "string", lambda budget, value: to_text(value, budget))

# By the receiver's kind. `same` and `item` in `gives` are the receiver's type and the type of its items.
METHODS: dict[str, dict[str, Builtin]] = {
    "string": {
        "at": Builtin("number", "any", _character_at),
        "charAt": Builtin("number", "string", lambda budget, text, at: _substring(budget, text, at, int(at) + 1)),
        "endsWith": Builtin("string", "boolean", lambda _, text, part: text.endswith(part)),
        "includes": Builtin("string", "boolean", lambda _, text, part: part in text),
        "indexOf": Builtin("string", "number", lambda _, text, part: to_units(text).find(to_units(part))),
        "replace": Builtin("string string", "string", partial(_replace, count=1)),
        "replaceAll": Builtin("string string", "string", _replace),
        "slice": Builtin("number? number?", "string", lambda _, text, *ends: from_units(_slice(to_units(text), *ends))),
        "split": Builtin("string number?", "array", _split),
        "startsWith": Builtin("string", "boolean", lambda _, text, part: text.startswith(part)),
        "substring": Builtin("number number?", "string", _substring),
        "toLowerCase": Builtin("", "string", lambda _, text: text.lower()),
        "toString": _TO_STRING,
        "toUpperCase": Builtin("", "string", lambda _, text: text.upper()),
        "trim": Builtin("", "string", lambda _, text: text.strip(_SPACE)),
        "trimEnd": Builtin("", "string", lambda _, text: text.rstrip(_SPACE)),
        "trimStart": Builtin("", "string", lambda _, text: text.lstrip(_SPACE)),
    },
    "array": {
        "at": Builtin("number", "item", lambda _, items, index: _at(items, index)),
        "concat": Builtin("any*", "array", lambda budget, *parts: _flatten(budget, parts)),
        "every": Builtin("function", "boolean", lambda _, items, test: all(map(truthy, _results(items, test)))),
        "filter": Builtin("function", "same", lambda _, items, test: [items[at] for at in _matching(items, test)]),
        "find": Builtin(
            "function", "item", lambda _, items, test: _at(items, next(_matching(items, test), len(items)))
        ),
        "findIndex": Builtin("function", "number", lambda _, items, test: next(_matching(items, test), -1)),
        "flat": Builtin("", "array", _flatten),
        "includes": Builtin("any", "boolean", lambda budget, items, wanted: _index_of(budget, items, wanted) >= 0),
        "indexOf": Builtin("any", "number", _index_of),
        "join": Builtin("string?", "string", lambda budget, items, separator=",": join(items, separator, budget)),
        "map": Builtin("function", "array", lambda _, items, callback: list(_results(items, callback))),
        "reduce": Builtin("function any?", "any", _reduce),
        "slice": Builtin("number? number?", "same", lambda _, items, *ends: _slice(items, *ends)),
        "some": Builtin("function", "boolean", lambda _, items, test: any(map(truthy, _results(items, test)))),
        "toString": _TO_STRING,
    },
    "number": {"toFixed": Builtin("number?", "string", _to_fixed), "toString": _TO_STRING},
    "boolean": {"toString": _TO_STRING},
    "object": {"hasOwnProperty": Builtin("string", "boolean", lambda _, value, key: key in value)},
}

# A method's name fixes how many arguments it takes and which are functions, whatever its receiver.
METHODS_BY_NAME = {name: builtin for methods in METHODS.values() for name, builtin in methods.items()}
