"""JavaScript's rules for JSON values: truth, equality, order, numbers and UTF-16 text."""

import json
import operator
import re
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

from acm_schemas.canonical import SAFE_INTEGER
from acm_schemas.diagnostics import AcmError
from acm_schemas.expressions import numbers, quantities
from acm_schemas.expressions.errors import ExpressionError as ExpressionError
from acm_schemas.expressions.errors import type_error, value_error
from acm_schemas.expressions.prototypes import is_inherited
from acm_schemas.javascript import ARRAY_INDEX, own_keys
from acm_schemas.quantities import DECIMAL, DURATION, QuantityText

MAX_COST = 2_000_000
_CHARACTERS_PER_UNIT = 32
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


class _Undefined(Enum):
    UNDEFINED = "undefined"


UNDEFINED = _Undefined.UNDEFINED

_KINDS: dict[type, str] = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    QuantityText: "string",
    type(None): "null",
    _Undefined: "undefined",
    list: "array",
    tuple: "array",
    dict: "object",
}


class Budget:
    """The work that one evaluation may still do."""

    __slots__ = ("left",)

    def __init__(self) -> None:
        self.left = MAX_COST

    def spend(self, work: int) -> None:
        self.left -= work
        if self.left < 0:
            message = f"The expression takes more than {MAX_COST:,} steps."
            raise ExpressionError.of("expression-limit", message, "Move this work into a tool.")

    def spend_on_text(self, length: int) -> None:
        self.spend(length // _CHARACTERS_PER_UNIT)


def kind_of(value: Any) -> str:
    if kind := _KINDS.get(type(value)):
        return kind
    if isinstance(value, Mapping):
        return "object"
    for base, kind in _KINDS.items():
        if isinstance(value, base):
            return kind
    raise type_error(f"A {type(value).__name__} is not a JSON value.", "Give expressions plain JSON data.")


def a_kind(kind: str) -> str:
    return kind if kind in ("null", "undefined") else f"an {kind}" if kind[0] in "aeiou" else f"a {kind}"


def truthy(value: Any) -> bool:
    """JavaScript's truth: an empty list or object is true. An amount or a duration of zero is false."""
    if value is True or value is False:
        return value
    if type(value) is QuantityText and quantities.is_zero(value):
        return False
    return value is not UNDEFINED and (bool(value) or kind_of(value) in ("array", "object"))


def as_number(value: Any) -> int | float:
    if (kind := kind_of(value)) != "number":
        raise type_error(f"A number is needed, not {a_kind(kind)}.")
    number: int | float = value
    return number


def to_units(text: str) -> str:
    """One character for each UTF-16 unit, which is what JavaScript counts, cuts and orders by."""
    return text if text.isascii() else _ASTRAL.sub(_surrogates, text)


def _surrogates(match: re.Match[str]) -> str:
    high, low = divmod(ord(match[0]) - 0x10000, 0x400)
    return chr(0xD800 + high) + chr(0xDC00 + low)


def from_units(units: str) -> str:
    try:
        return units if units.isascii() else units.encode("utf-16-le", "surrogatepass").decode("utf-16-le")
    except UnicodeDecodeError:
        raise value_error("The text would hold half of a surrogate pair.", "Cut it between characters.") from None


def number_text(value: float) -> str:
    if (isinstance(value, int) and abs(value) < SAFE_INTEGER) or numbers.is_long(value):
        return str(value)
    import rfc8785  # The RFC writes numbers as JavaScript does.

    return rfc8785.dumps(numbers.normalized(value)).decode()


def to_text(value: Any, budget: Budget) -> str:
    """JavaScript's `String(value)`, except that an object is an error instead of "[object Object]"."""
    match kind_of(value):
        case "string":
            return str(value)
        case "number":
            return number_text(value)
        case "boolean":
            return "true" if value else "false"
        case "array":
            return join(value, ",", budget)
        case "object":
            raise type_error("An object has no useful form as text.", "Read one field, or use JSON.stringify().")
        case nothing:
            return nothing


def join(items: list[Any], separator: str, budget: Budget) -> str:
    budget.spend(len(items))
    parts = ["" if item is None or item is UNDEFINED else to_text(item, budget) for item in items]
    budget.spend_on_text(sum(map(len, parts)) + len(separator) * len(parts))
    return separator.join(parts)


def to_json(value: Any, budget: Budget) -> str:
    """JavaScript's `JSON.stringify(value)`."""
    budget.spend(1)
    match kind_of(value):
        case "string":
            text = json.dumps(value, ensure_ascii=False)
        case "array":
            text = "[" + ",".join(to_json(item, budget) for item in value) + "]"
        case "object":
            keys = (key for key in own_keys(value) if value[key] is not UNDEFINED)
            text = "{" + ",".join(f"{to_json(key, budget)}:{to_json(value[key], budget)}" for key in keys) + "}"
        case _:
            text = "null" if value is UNDEFINED else to_text(value, budget)
    budget.spend_on_text(len(text))
    return text


def member(value: Any, key: Any) -> Any:
    """`value[key]` for a value that is not null or undefined; UNDEFINED when there is no such member."""
    if not isinstance(key, str):
        if (key_kind := kind_of(key)) != "number":
            raise type_error(f"A key must be a string or a number, not {a_kind(key_kind)}.")
        key = number_text(key)
    kind = kind_of(value)
    if kind == "object" and key in value:
        return value[key]
    if kind in ("array", "string"):
        items = to_units(value) if kind == "string" else value
        if key == "length":
            return len(items)
        if ARRAY_INDEX.fullmatch(key) and int(key) < len(items):
            return from_units(items[int(key)]) if kind == "string" else items[int(key)]
    if is_inherited(kind, key):
        raise type_error(f"That names a method of {a_kind(kind)}, not a field.", "Call it, or read another field.")
    return UNDEFINED


def has_member(key: Any, value: Any) -> bool:
    if (kind := kind_of(value)) not in ("object", "array"):
        raise type_error(f"`in` needs an object, not {a_kind(kind)}.", "Use includes() to search a string.")
    if member(value, key) is not UNDEFINED:
        return True
    name = key if isinstance(key, str) else number_text(key)
    return name in (value if kind == "object" else map(str, range(len(value))))


def same(left: Any, right: Any) -> bool:
    """JavaScript's `===`, for which unlike types are simply different."""
    if _are_quantities(left, right):
        return quantities.may_be_equal(left, right) and quantities.equal(left, right)
    kind = kind_of(left)
    if kind != kind_of(right):
        return False
    if kind in ("array", "object"):
        message = f"Two {kind}s cannot be compared: JavaScript compares their identity, not their contents."
        raise type_error(message, "Compare their fields or lengths.")
    return bool(operator.eq(*numbers.comparable(left, right)) if kind == "number" else left == right)


def strictly_equal(left: Any, right: Any) -> bool:
    if type(left) is str and type(right) is str:
        return left == right
    if left is None or left is UNDEFINED or right is None or right is UNDEFINED:
        return left is right
    if _are_quantities(left, right):
        return quantities.equal(left, right)
    if kind_of(left) != kind_of(right):
        raise _unlike("compared", left, right)
    return same(left, right)


def loosely_equal(left: Any, right: Any) -> bool:
    return strictly_equal(None if left is UNDEFINED else left, None if right is UNDEFINED else right)


def _are_quantities(left: Any, right: Any) -> bool:
    """Whether one is a quantity, and the other could be."""
    marked = isinstance(left, QuantityText) or isinstance(right, QuantityText)
    return marked and {kind_of(left), kind_of(right)} <= {"string", "number"}


def _unlike(verb: str, left: Any, right: Any) -> AcmError:
    return type_error(f"{a_kind(kind_of(left)).capitalize()} and {a_kind(kind_of(right))} cannot be {verb}.")


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def ordered(left: Any, right: Any) -> bool:
        if _are_quantities(left, right):
            return compare(quantities.order(left, right), 0)
        kind = kind_of(left)
        if kind != kind_of(right) or kind not in ("number", "string", "boolean"):
            raise _unlike("compared", left, right)
        if kind == "number":
            return compare(*numbers.comparable(left, right))
        return compare(to_units(left), to_units(right)) if kind == "string" else compare(left, right)

    return ordered


def _add(left: Any, right: Any) -> Any:
    if _are_quantities(left, right):
        return quantities.calculate("+", left, right)
    if isinstance(left, str) and isinstance(right, str):
        return left + right
    if not kind_of(left) == kind_of(right) == "number":
        raise _unlike("added", left, right)
    return numbers.calculate("+", left, right)


def _arithmetic(op: str) -> Callable[[Any, Any], Any]:
    def calculated(left: Any, right: Any) -> Any:
        if _are_quantities(left, right):
            return quantities.calculate(op, left, right)
        return numbers.calculate(op, as_number(left), as_number(right))

    return calculated


def _signed(sign: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def signed(value: Any) -> Any:
        if isinstance(value, QuantityText) and value.format_name in (DECIMAL, DURATION):
            return quantities.apply(sign, quantities.quantity_of(value), gives=value.format_name)
        return numbers.normalized(sign(as_number(value)))

    return signed


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "===": strictly_equal,
    "!==": lambda left, right: not strictly_equal(left, right),
    "==": loosely_equal,
    "!=": lambda left, right: not loosely_equal(left, right),
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "in": has_member,
    "+": _add,
    "-": _arithmetic("-"),
    "*": _arithmetic("*"),
    "/": _arithmetic("/"),
    "%": _arithmetic("%"),
}

PREFIXES: dict[str, Callable[[Any], Any]] = {
    "!": lambda value: not truthy(value),
    "-": _signed(operator.neg),
    "+": _signed(operator.pos),
    "typeof": lambda value: "object" if kind_of(value) in ("null", "array") else kind_of(value),
}
