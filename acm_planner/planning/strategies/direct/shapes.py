"""The shape of a JSON value, with none of its contents: what a model may be told of a fact or of a tool's result."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

_DEEPEST = 6
_MOST_FIELDS = 60
_MOST_SAMPLED = 50
_FIELD_NAME = re.compile(r"[^\W\d][^\W\d]*(?:[ /-][^\W\d]+)?\d?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*")


def shape_of(values: Sequence[Any], depth: int = _DEEPEST) -> str:
    """One type for all the values, as in `{"rows": list[{"id": int, "due"?: str (ISO date) | None}]}`."""
    values = values[:_MOST_SAMPLED]
    records = [value for value in values if isinstance(value, dict)]
    lists = [value for value in values if isinstance(value, list)]
    kinds = [_plain(value, depth) for value in values if not isinstance(value, dict | list)]
    if lists:
        items = [item for one in lists for item in one]
        kinds.insert(0, "list (empty)" if not items else f"list[{shape_of(items, depth - 1)}]" if depth else "list")
    if records:
        kinds.insert(0, _record(records, depth - 1) if depth else "dict")
    return " | ".join(dict.fromkeys(kinds))


def _record(records: list[dict[str, Any]], depth: int) -> str:
    """Keys that look like data are data: ids and addresses, very many, or several that lead to records of one shape."""
    names = sorted({name for record in records for name in record})
    parts = {name: [record[name] for record in records if name in record] for name in names[: _MOST_FIELDS + 1]}
    shapes = {name: shape_of(values, depth) for name, values in parts.items()}
    is_table = len(names) > 1 and len(set(shapes.values())) == 1 and shapes[names[0]].startswith("{")
    if is_table or len(names) > _MOST_FIELDS or not all(map(_FIELD_NAME.fullmatch, names)):
        return f"dict[str, {shape_of([value for values in parts.values() for value in values], depth)}]"
    fields = (f'"{name}"{"?" * (len(parts[name]) < len(records))}: {shapes[name]}' for name in names)
    return f"{{{', '.join(fields)}}}"


def _plain(value: Any, depth: int) -> str:
    if not isinstance(value, str):
        return "None" if value is None else type(value).__name__
    if depth and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return f"str (JSON of {shape_of([json.loads(value)], depth - 1)})"
    return (
        "str (ISO date)" if _DATE.fullmatch(value) else "str (ISO datetime)" if _DATE_TIME.fullmatch(value) else "str"
    )
