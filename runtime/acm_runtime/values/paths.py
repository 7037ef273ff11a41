"""Walking a JSON value by paths."""

from collections.abc import Iterator
from typing import Any

from acm_schemas.diagnostics import Steps


def leaves(value: Any, path: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, step))
    else:
        yield path, value


def reach(value: Any, path: Steps) -> tuple[Any, Steps]:
    """Follow `path` as far as `value` goes. Returns what is there and the steps taken."""
    taken: list[str | int] = []
    for step in path:
        if isinstance(value, dict) and str(step) in value:
            taken.append(str(step))
        elif isinstance(value, list) and str(step).isdecimal() and int(step) < len(value):
            taken.append(int(step))
        else:
            break
        value = value[taken[-1]]
    return value, tuple(taken)
