"""JSON values by path: walking one, comparing two, and changing parts of one without changing the original."""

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


def leaves(value: Any, path: Segments = ()) -> Iterator[tuple[Segments, Any]]:
    """Each value that is no list or object, with its path."""
    if isinstance(value, dict | list):
        for segment, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, segment))
    else:
        yield path, value


def reach(value: Any, path: Segments) -> tuple[Any, Segments]:
    """Follow `path` as far as `value` goes. Returns what is there and the segments taken."""
    taken: list[str | int] = []
    for segment in path:
        if isinstance(value, dict) and str(segment) in value:
            taken.append(str(segment))
        elif isinstance(value, list) and str(segment).isdecimal() and int(segment) < len(value):
            taken.append(int(segment))
        else:
            break
        value = value[taken[-1]]
    return value, tuple(taken)
