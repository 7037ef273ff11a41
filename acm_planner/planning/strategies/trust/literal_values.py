"""The abstract values of `literal_flow`: the literals that a value may hold, each with its path inside the value.

In place of a literal, None stands for whatever comes from facts or tools.
"""

from collections.abc import Callable, Iterable
from itertools import islice, product

from acm_planner.planning.strategies.trust.stated import Scalar

Path = tuple[str | int, ...]
Value = frozenset[tuple[Path, Scalar | None]]

# Segments of a path that are no key or position.
ITEM, KEY, RESULT = "\0item", "\0key", "\0result"
DATA: Value = frozenset({((), None)})
NOTHING: Value = frozenset()
_DEEPEST, _LONGEST_TEXT, _MOST_COMBINED = 5, 200, 16


def under(segment: str | int, value: Value) -> Value:
    return frozenset(((segment, *path), literal) for path, literal in value if len(path) < _DEEPEST)


def parts_of(value: Value, wanted: Callable[[str | int], bool]) -> Value:
    return frozenset((path[1:], literal) for path, literal in value if path and wanted(path[0])) | (value & DATA)


def part_at(value: Value, key: object = None) -> Value:
    """With no key, any part."""
    is_any = key is None or (isinstance(key, int) and key < 0)
    return parts_of(value, lambda segment: segment != KEY and (is_any or segment in (key, ITEM)))


def iterated(value: Value) -> Value:
    is_dict = any(path[:1] == (KEY,) for path, _ in value)
    return parts_of(value, lambda segment: segment == KEY) if is_dict else part_at(value)


def rows(*columns: Value) -> Value:
    return under(ITEM, joined(under(position, column) for position, column in enumerate(columns)))


def joined(values: Iterable[Value]) -> Value:
    return NOTHING.union(*values)


def atoms(value: Value) -> list[Scalar]:
    return sorted((literal for path, literal in value if not path and literal is not None), key=_shortest_first)


def _shortest_first(literal: Scalar) -> tuple[int, str]:
    return len(str(literal)), repr(literal)


def text_of(parts: list[Value]) -> Value:
    ways = islice(product(*map(atoms, parts)), _MOST_COMBINED)
    texts = ("".join(map(str, way)) for way in ways)
    return frozenset(((), text) for text in texts if len(text) <= _LONGEST_TEXT) | (joined(parts) & DATA)
