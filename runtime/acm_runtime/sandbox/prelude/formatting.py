"""f-strings, `format`, `%`, and the methods of text that Monty lacks."""

import re
from typing import Any

from acm_runtime.sandbox.prelude.records import builtin_getattr, kind_of
from acm_runtime.sandbox.prelude.texts import PLAIN, shown, text_of

BRACES = re.compile(r"\{\{|\}\}|\{((?:[^{}!:\[]|\[[^\]]*\])*)(?:!([^{}:]))?(?::((?:[^{}]|\{[^{}]*\})*))?\}|[{}]")
FIELD_SEGMENTS = re.compile(r"\.([^.\[]+)|\[([^\]]+)\]")


class Shown:
    """Stands for a value where Monty itself would make its text."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __str__(self) -> str:
        return text_of(self.value)

    def __repr__(self) -> str:
        return shown(self.value, [])


def field(value: Any, conversion: str, spec: str) -> str:
    if conversion:
        if conversion not in "sra":
            raise ValueError(f"Unknown conversion specifier {conversion}")
        value = text_of(value) if conversion == "s" else shown(value, [])
        if conversion == "a":
            value = value.encode("ascii", "backslashreplace").decode()
    return format(value, spec) if type(value) in PLAIN else builtin_format(value, spec)


def builtin_format(value: Any, spec: str = "", /) -> str:
    if type(value) in PLAIN:
        return format(value, spec)
    if spec:
        raise TypeError(f"unsupported format string passed to {kind_of(value)}.__format__")
    return text_of(value)


def percent_format(template: str, values: Any) -> str:
    if isinstance(values, tuple):
        return template % tuple([for_percent(value) for value in values])
    if isinstance(values, dict) and "%(" in template:
        return template % {
            key: for_percent(values[key]) for key in re.findall(r"%\(([^)]*)\)", template.replace("%%", ""))
        }
    return str(template % (for_percent(values) if "%" in template.replace("%%", "") else values))


def for_percent(value: Any) -> Any:
    return value if type(value) in PLAIN or value is None else Shown(value)


def method_format(owner: Any, /, *values: Any, **named: Any) -> Any:
    return filled(owner, values, named, []) if type(owner) is str else owner.format(*values, **named)


def method_format_map(owner: Any, named: Any, /) -> Any:
    return filled(owner, (), named, []) if type(owner) is str else owner.format_map(named)


def filled(template: str, values: tuple[Any, ...], named: Any, numbering: list[bool]) -> str:
    """`numbering` tells of each positional field so far whether it was numbered automatically."""
    parts, done = [], 0
    for found in BRACES.finditer(template):
        parts.append(template[done : found.start()])
        done = found.end()
        if found.group(1) is not None:
            value = field_value(found.group(1), values, named, numbering)
            spec = found.group(3) or ""
            parts.append(field(value, found.group(2), filled(spec, values, named, numbering) if "{" in spec else spec))
        elif len(found.group()) == 2:
            parts.append(found.group()[0])
        else:
            raise ValueError(f"Single {found.group()!r} encountered in format string")
    return "".join(parts) + template[done:]


def field_value(path: str, values: tuple[Any, ...], named: Any, numbering: list[bool]) -> Any:
    first = path.partition(".")[0].partition("[")[0]
    if first and not first.isdecimal():
        value = named[first]
    else:
        if numbering and numbering[0] == bool(first):
            ways = ["automatic field numbering", "manual field specification"][:: 1 if first else -1]
            raise ValueError(f"cannot switch from {ways[0]} to {ways[1]}")
        index = int(first) if first else len(numbering)
        numbering.append(not first)
        if index >= len(values):
            raise IndexError(f"Replacement index {index} out of range for positional args tuple")
        value = values[index]
    for name, key in FIELD_SEGMENTS.findall(path[len(first) :]):
        value = builtin_getattr(value, name) if name else value[int(key) if key.isdecimal() else key]
    return value


def method_maketrans(owner: Any, old: Any, new: Any = None, dropped: str = "", /) -> Any:
    if owner is not str and type(owner) is not str:
        return owner.maketrans(old, new)
    if new is None:
        return {ord(key) if type(key) is str else key: value for key, value in old.items()}
    if len(old) != len(new):
        raise ValueError("the first two maketrans arguments must have equal length")
    return {ord(key): ord(value) for key, value in zip(old, new)} | dict.fromkeys(map(ord, dropped))  # noqa: B905


def method_translate(owner: Any, table: Any, /) -> Any:
    if type(owner) is not str:
        return owner.translate(table)
    images = [table.get(ord(character), character) for character in owner]
    return "".join([chr(image) if type(image) is int else image for image in images if image is not None])
