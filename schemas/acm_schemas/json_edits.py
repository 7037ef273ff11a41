"""Changing parts of a JSON value, without changing the original."""

from collections.abc import Iterable
from typing import Any

from acm_schemas.diagnostics import Segments


def replaced_at(value: Any, paths: Iterable[Segments], filler: Any) -> Any:
    """A copy with `filler` at each path. An absent last key is added; other absent paths are passed over."""
    for path in paths:
        value = _replaced(value, path, filler)
    return value


def _replaced(value: Any, path: Segments, filler: Any) -> Any:
    if not path:
        return filler
    segment, rest = path[0], path[1:]
    if isinstance(value, dict) and (segment in value or not rest):
        return {**value, str(segment): _replaced(value.get(segment), rest, filler)}
    if isinstance(value, list) and isinstance(segment, int) and segment < len(value):
        value = value.copy()
        value[segment] = _replaced(value[segment], rest, filler)
    return value
