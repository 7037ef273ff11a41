"""Changing parts of a JSON value, without changing the original."""

from collections.abc import Iterable
from typing import Any

from acm_schemas.diagnostics import Steps


def replaced_at(value: Any, paths: Iterable[Steps], filler: Any) -> Any:
    """A copy with `filler` at each path. An absent last key is added; other absent paths are passed over."""
    for path in paths:
        value = _replaced(value, path, filler)
    return value


def _replaced(value: Any, path: Steps, filler: Any) -> Any:
    if not path:
        return filler
    step, rest = path[0], path[1:]
    if isinstance(value, dict) and (step in value or not rest):
        return {**value, str(step): _replaced(value.get(step), rest, filler)}
    if isinstance(value, list) and isinstance(step, int) and step < len(value):
        value = value.copy()
        value[step] = _replaced(value[step], rest, filler)
    return value
