"""Telling that a value is large without walking all of it."""

from typing import Any

_CONTAINERS = (dict, list, tuple)


def holds_more_than(value: Any, count: int) -> bool:
    """Whether its lists and dicts have more than `count` members, at all depths together."""
    todo = [value]
    while todo:
        if isinstance(part := todo.pop(), _CONTAINERS):
            if (count := count - len(part)) < 0:
                return True
            todo += part.values() if isinstance(part, dict) else part
    return False
