"""Comparing JSON values, and changing parts of one without changing the original."""

from collections.abc import Iterable, Iterator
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


def differences(first: Any, second: Any) -> Iterator[Segments]:
    """The paths at which two values differ. They lead through objects, but not into lists. `true` is not 1."""
    if isinstance(first, dict) and isinstance(second, dict):
        for key in first | second:
            below = differences(first[key], second[key]) if key in first and key in second else [()]
            yield from ((key, *segments) for segments in below)
    elif isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        if not all(map(is_same, first, second)):
            yield ()
    elif first != second or isinstance(first, bool) != isinstance(second, bool):
        yield ()


def is_same(first: Any, second: Any) -> bool:
    return next(differences(first, second), None) is None
