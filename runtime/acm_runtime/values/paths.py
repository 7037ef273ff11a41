"""Walking a JSON value by paths."""

from collections.abc import Iterator
from typing import Any

from acm_schemas.diagnostics import Segments


def leaves(value: Any, path: Segments = ()) -> Iterator[tuple[Segments, Any]]:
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
