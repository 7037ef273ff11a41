"""Values that remember where they were written, however they are renamed, moved or merged."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from acm_schemas.diagnostics import Diagnostic, Segments, child_path
from acm_schemas.reading.sources import Source


class Place(NamedTuple):
    """A path as it is spelt in a source. Data that a caller passed has no source."""

    source: Source | None
    segments: Segments = ()

    def child(self, *segments: str | int) -> "Place":
        return Place(self.source, (*self.segments, *segments))

    def fault(self, code: str, message: str, hint: str, *, of_key: bool = False) -> Diagnostic:
        return self.mark(Diagnostic(code, message, hint, child_path("", *self.segments)), of_key=of_key)

    def mark(self, diagnostic: Diagnostic, *, of_key: bool = False) -> Diagnostic:
        if self.source is None:
            return diagnostic
        line, column = self.source.position(self.segments, of_key=of_key)
        return replace(diagnostic, file=self.source.text.name, line=line, column=column)


class Placed(NamedTuple):
    value: Any
    place: Place


class Fields(dict[str, Any]):
    """An object that is being put into our spelling. `known` is what a misspelt key may have meant."""

    __slots__ = ("known", "place", "places")

    def __init__(self, place: Place, known: Iterable[str] = ()) -> None:
        super().__init__()
        self.place = place
        self.places: dict[str, Place] = {}
        self.known = known

    def at(self, key: str) -> Place:
        return self.places.get(key) or self.place.child(key)

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place

    def take(self, key: str) -> Placed:
        """Remove a field. An absent one is taken as null."""
        return Placed(self.pop(key, None), self.at(key))

    def offer(self, key: str, value: Any, place: Place) -> None:
        """Fill a field that is not stated."""
        if value is not None and self.get(key) is None:
            self.put(key, value, place)


class Items(list[Any]):
    """A list whose items may come from several places."""

    __slots__ = ("places",)

    def __init__(self, entries: Iterable[Placed] = ()) -> None:
        entries = list(entries)
        super().__init__(entry.value for entry in entries)
        self.places = [entry.place for entry in entries]


def members(value: dict[str, Any], place: Place) -> Iterator[tuple[str, Any, Place]]:
    for key, item in value.items():
        yield key, item, value.at(key) if isinstance(value, Fields) else place.child(key)


def entries(value: Any, place: Place) -> list[Placed]:
    """The items of a list. Null has none, and any other value stands for a list of one."""
    if isinstance(value, Items):
        return list(map(Placed, value, value.places))
    if isinstance(value, list):
        return [Placed(item, place.child(index)) for index, item in enumerate(value)]
    return [] if value is None else [Placed(value, place)]


def value_at(node: Any, segments: Segments) -> Any:
    """None where there is no such value."""
    for segment in segments:
        node = node.get(segment) if isinstance(node, dict) else node and node[segment]
    return node


def place_of(root: Placed, segments: Segments) -> Place:
    """Where the value at a path in our spelling was written."""
    node, place = root
    for segment in segments:
        if isinstance(node, Fields) and isinstance(segment, str):
            place, node = node.at(segment), node.get(segment)
        elif isinstance(node, Items) and isinstance(segment, int) and segment < len(node):
            node, place = node[segment], node.places[segment]
        else:
            node, place = None, place.child(segment)
    return place
