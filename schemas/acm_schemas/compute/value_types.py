"""The Python type that a JSON Schema gives to a value."""

from typing import Any

from acm_schemas.quantities import format_of
from acm_schemas.subschemas import child_schemas, resolve

Parts = list[dict[str, Any]]

_FORMATS = {"date": "date", "date-time": "datetime", "time": "time", "duration": "timedelta", "decimal": "Decimal"}


def alternatives(root: Any, schemas: list[Any]) -> Parts:
    """The schemas, and all that they refer to or combine."""
    parts: dict[int, dict[str, Any]] = {}
    pending = list(schemas)
    for part in pending:
        if isinstance(part, dict) and id(part) not in parts:
            parts[id(part)] = part
            if isinstance(reference := part.get("$ref"), str):
                pending.append(root if reference == "#" else resolve(root, reference))
            pending += (inner for keyword in ("allOf", "anyOf", "oneOf") for inner in part.get(keyword, ()))
    return list(parts.values())


def parts_within(root: Any, parts: Parts, segment: str | int) -> Parts:
    """What `parts` say of one field or item."""
    return alternatives(root, child_schemas(parts, segment))


def json_types(parts: Parts) -> set[str]:
    stated = [part.get("type", ()) for part in parts]
    return {name for names in stated for name in ([names] if isinstance(names, str) else names)}


def text_types(parts: Parts) -> list[str]:
    """The types that a text may stand for: of date, datetime, time, timedelta and Decimal."""
    return [_FORMATS[name] for name in map(format_of, parts) if name in _FORMATS]
