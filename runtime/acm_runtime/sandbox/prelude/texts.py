"""Values and exceptions as text. Records, sets and ToolError show as in CPython, and nothing shows an address."""

import datetime
import decimal
from collections import Counter, defaultdict, deque
from typing import Any

from acm_runtime.sandbox.prelude.exceptions import arguments_of
from acm_runtime.sandbox.prelude.records import TYPE_NAMES, is_record, kind_of
from acm_runtime.sandbox.prelude.sets import in_order

PLAIN = {str, int, float, bool, bytes, decimal.Decimal, datetime.date, datetime.datetime, datetime.time}
"""The types that Monty shows and formats as CPython does."""


def text_of(value: Any) -> str:
    """`str(value)`."""
    if type(value) in PLAIN or value is None or isinstance(value, (datetime.timedelta, datetime.timezone)):
        return str(value)
    if not isinstance(value, BaseException):
        return shown(value, [])
    arguments = arguments_of(value)
    if len(arguments) == 1:
        return shown(arguments[0], []) if type(value) is KeyError else text_of(arguments[0])
    return shown(arguments, []) if arguments else ""


def new_str(*arguments: Any, **named: Any) -> str:
    return text_of(arguments[0]) if len(arguments) == 1 and not named else str(*arguments, **named)


def builtin_repr(value: Any, /) -> str:
    return shown(value, [])


def shown(value: Any, around: list[int]) -> str:
    """`repr(value)`, within the containers that have the ids `around`."""
    kind = type(value)
    if kind in PLAIN or value is None:
        return repr(value)
    if id(value) in around:
        return "{...}" if isinstance(value, dict) else "[...]"
    if isinstance(value, dict):
        return shown_dict(value, [*around, id(value)])
    if isinstance(value, BaseException):
        return f"{kind_of(value)}({', '.join([shown(item, around) for item in arguments_of(value)])})"
    if isinstance(value, (list, tuple, set, frozenset, deque)) or kind_of(value) in ("dict_items", "dict_values"):
        inner = [*around, id(value)]
        return shown_items(value, [shown(item, inner) for item in in_order(value)])
    if isinstance(value, type) and value in TYPE_NAMES:
        return f"<class {TYPE_NAMES[value]!r}>"
    text = repr(value)
    return f"<{kind_of(value)} object>" if " at 0x" in text and kind_of(value) not in ("Match", "Pattern") else text


def shown_dict(value: Any, around: list[int]) -> str:
    pairs = value.most_common() if type(value) is Counter else value.items()
    text = "{" + ", ".join([f"{shown(key, around)}: {shown(item, around)}" for key, item in pairs]) + "}"
    if type(value) is Counter:
        return f"Counter({text if value else ''})"
    if type(value) is defaultdict and not is_record(value):
        return f"defaultdict({shown(value.default_factory, around)}, {text})"
    return text


def shown_items(value: Any, texts: list[str]) -> str:
    kind: Any = type(value)
    text = ", ".join(texts)
    if kind is list:
        return f"[{text}]"
    if kind is tuple:
        return f"({text},)" if len(texts) == 1 else f"({text})"
    if isinstance(value, tuple):
        if not hasattr(kind, "_fields"):
            return repr(value)
        fields = ", ".join([f"{name}={texts[index]}" for index, name in enumerate(kind._fields)])
        return f"{kind.__name__}({fields})"
    if kind is set:
        return f"{{{text}}}" if texts else "set()"
    if kind is frozenset:
        return f"frozenset({{{text}}})" if texts else "frozenset()"
    bound = f", maxlen={value.maxlen}" if kind is deque and value.maxlen is not None else ""
    return f"{kind_of(value)}([{text}]{bound})"


def builtin_print(*values: Any, **options: Any) -> None:
    return None
