"""Values on their way in and out: JSON gets the types of its schema, and loses them again."""

import contextlib
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from acm_runtime.sandbox.messages import Input
from acm_schemas.compute.value_types import Parts, alternatives, json_types, parts_within, text_types

_TYPES = {kind.__name__: kind for kind in (date, datetime, time, timedelta, Decimal)}
_KEPT_PLACES = 512


@cache
def _adapter(type_name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_TYPES[type_name])


class _Place:
    """One place in a schema. It remembers the places within it, as the items of a list mostly share one."""

    def __init__(self, root: Any, parts: Parts) -> None:
        self._root, self._parts = root, parts
        self._within: dict[str | int, _Place] = {}
        self._leading = max((len(part.get("prefixItems", ())) for part in parts), default=0)
        self.text_types = text_types(parts)
        types = json_types(parts)
        self.is_float = "number" in types and "integer" not in types
        self.is_integer = "integer" in types and "number" not in types
        self.takes_only_numbers = "string" not in types and not types.isdisjoint(("number", "integer"))

    @classmethod
    def at(cls, schema: dict[str, Any] | None, path: tuple[str | int, ...] = ()) -> "_Place":
        place = _roots.get(id(schema))
        if place is None:
            if len(_roots) >= _KEPT_PLACES:
                _roots.clear()
            place = _roots[id(schema)] = cls(schema, alternatives(schema, [schema]))
        for segment in path:
            place = place.within(segment)
        return place

    def within(self, segment: str | int) -> "_Place":
        if not self._parts:
            return self
        if isinstance(segment, int):
            segment = min(segment, self._leading) if segment >= 0 else self._leading
        place = self._within.get(segment) or _Place(self._root, parts_within(self._root, self._parts, segment))
        if len(self._within) < _KEPT_PLACES:
            self._within[segment] = place
        return place


_roots: dict[int, _Place] = {}
"""By the id of a schema. Each holds its schema, so no other can get that id."""


def typed(given: Input) -> Any:
    """A fresh copy of the value, with Python's types. A text that does not fit its format stays a text."""
    return _typed(given.value, _Place.at(given.schema, given.path))


def _typed(value: Any, place: _Place) -> Any:
    if isinstance(value, str):
        return _parsed(str(value), place.text_types) if place.text_types else str(value)
    if isinstance(value, dict):
        return {key: _typed(item, place.within(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_typed(item, place.within(index)) for index, item in enumerate(value)]
    if value is None or isinstance(value, bool):
        return value
    if "Decimal" in place.text_types:
        return Decimal(str(value))
    with contextlib.suppress(OverflowError):
        if place.is_float:
            return float(value)
    return int(value) if place.is_integer and isinstance(value, float) and value.is_integer() else value


def _parsed(text: str, type_names: list[str]) -> Any:
    # A date and a datetime each read the other's text, so the text's length chooses between them.
    for name in sorted(type_names, key=lambda name: name == ("date" if len(text) > 10 else "datetime")):
        with contextlib.suppress(ValueError):
            value = _adapter(name).validate_python(text)
            if isinstance(value, datetime | time) and (offset := value.utcoffset()) is not None:
                return value.replace(tzinfo=timezone(offset))
            return value
    return text


def untyped(value: Any, schema: dict[str, Any] | None) -> Any:
    """JSON for what the sandbox gave, which is JSON already but for decimals, dates and times."""
    return _untyped(value, _Place.at(schema))


def _untyped(value: Any, place: _Place) -> Any:
    if isinstance(value, dict):
        return {key: _untyped(item, place.within(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_untyped(item, place.within(index)) for index, item in enumerate(value)]
    if isinstance(value, Decimal):
        if not place.takes_only_numbers:
            return str(value)
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, timedelta):
        return _adapter("timedelta").dump_python(value, mode="json")
    return value.isoformat() if isinstance(value, date | time) else value
