"""Which skipped writes a read is likely to depend on.

Contracts do not say what a write changes, so this goes by what the two calls have in common: an id, an argument, or
the thing that their tools are named after. A wrong guess is safe, since a run holds any write that was not previewed.
"""

from functools import lru_cache
from typing import Any

from acm_schemas.json_paths import leaves
from acm_schemas.names import words_in

_ID_WORDS = frozenset({"id", "key", "sku", "ref", "reference", "number", "uuid", "path"})


class SkippedWrites:
    """The values that each tool would have been given, by the names of its arguments."""

    def __init__(self) -> None:
        self._by_tool: dict[str, dict[str, set[Any]]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_tool)

    def add(self, capability: str, arguments: dict[str, Any]) -> None:
        given = self._by_tool.setdefault(capability, {})
        for name, value in _named_values(arguments):
            given.setdefault(name, set()).add(value)

    def touching(self, capability: str, arguments: dict[str, Any], output: Any) -> list[str]:
        asked = _named_values(arguments)
        ids = [(name, value) for name, value in (*asked, *_named_values(output)) if _is_id(name)]
        return [tool for tool, given in self._by_tool.items() if _touches(tool, given, capability, asked, ids)]


def _touches(
    write: str, given: dict[str, set[Any]], read: str, asked: list[tuple[str, Any]], ids: list[tuple[str, Any]]
) -> bool:
    if not asked or any(value in given.get(name, ()) for name, value in (*asked, *ids) if name != "id"):
        return True
    for name in filter(_is_id, given):
        # A bare `id` is that of whatever its tool is named after.
        is_same_thing = not _subjects(read).isdisjoint(_subjects(write) if name == "id" else _words(name))
        if any(
            value in given[name] for own, value in ids if "id" in (own, name) and (is_same_thing or type(value) is str)
        ):
            return True
    is_listing = not any(name in given or _is_id(name) for name, _ in asked)
    return is_listing and not _subjects(read).isdisjoint(_subjects(write))


def _named_values(value: Any) -> list[tuple[str, Any]]:
    """Each text or number, under the last key on the way to it."""
    found = ((path, leaf) for path, leaf in leaves(value) if not isinstance(leaf, bool | None))
    return [
        (next((segment for segment in reversed(path) if isinstance(segment, str)), ""), leaf) for path, leaf in found
    ]


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    return tuple(word.removesuffix("s") for word in words_in(name))


def _is_id(name: str) -> bool:
    return bool(_words(name)) and _words(name)[-1] in _ID_WORDS


@lru_cache(maxsize=4096)
def _subjects(capability: str) -> frozenset[str]:
    """A tool's name without its verb, which is the first word after any prefix such as `calendar.`."""
    group, _, member = capability.rpartition(".")
    return frozenset((*_words(group), *(_words(member)[1:] or _words(member))))
