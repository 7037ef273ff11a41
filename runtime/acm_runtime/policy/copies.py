"""A policy function's copy of a request, at a cost that does not grow with the run's parameters and facts."""

from collections.abc import Callable
from typing import Any

from acm_runtime.policy.quantities import for_function
from acm_runtime.values.sizes import holds_more_than

_FIXED_ROOTS = ("context", "goal", "params")
_MOST_COPIED = 64


class RunRequest(dict[str, Any]):
    """A request, with the copies that the requests of its run share."""

    copies: "SharedCopies"


class SharedCopies:
    """A large parameter or fact is copied once for a run, and again only after a function has changed the copy."""

    def __init__(self) -> None:
        self._copies: dict[int, _Copy] = {}

    def of(self, value: Any, depth: int = 2) -> Any:
        """`value` must live as long as this, and never change."""
        if depth and isinstance(value, dict) and len(value) <= _MOST_COPIED:
            return {key: self.of(item, depth - 1) for key, item in value.items()}
        if (copy := self._copies.get(id(value))) is None and not holds_more_than(value, _MOST_COPIED):
            return for_function(value)
        if copy is None or copy.is_changed:
            copy = self._copies[id(value)] = _Copy(value)
        return copy.value


def own_copy(request: Any) -> dict[str, Any]:
    shared = request.copies if isinstance(request, RunRequest) else SharedCopies()
    return {key: shared.of(item) if key in _FIXED_ROOTS else for_function(item) for key, item in request.items()}


class _Copy:
    def __init__(self, original: Any) -> None:
        self.is_changed = False
        self.value = self._watched(original)

    def _watched(self, value: Any) -> Any:
        watched: _Dict | _List
        if isinstance(value, dict):
            watched = _Dict({key: item if type(item) is str else self._watched(item) for key, item in value.items()})
        elif isinstance(value, list):
            watched = _List(map(self._watched, value))
        else:
            return for_function(value)
        watched.part_of = self
        return watched


class _Dict(dict[str, Any]):
    __slots__ = ("part_of",)
    part_of: _Copy

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _List(list[Any]):
    __slots__ = ("part_of",)
    part_of: _Copy

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _noting_change(method: Callable[..., Any]) -> Callable[..., Any]:
    def change(container: _Dict | _List, /, *arguments: Any, **keywords: Any) -> Any:
        if copy := getattr(container, "part_of", None):
            copy.is_changed = True
        return method(container, *arguments, **keywords)

    return change


_CHANGES = ("__setitem__", "__delitem__", "clear", "pop")
for _kind, _own in (
    (_Dict, ("__ior__", "popitem", "setdefault", "update")),
    (_List, ("__iadd__", "__imul__", "append", "extend", "insert", "remove", "reverse", "sort")),
):
    for _name in (*_CHANGES, *_own):
        setattr(_kind, _name, _noting_change(getattr(_kind, _name)))
