"""JSON values by digest. A large part of a value is kept once, however many values hold it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from acm_schemas.canonical import canonical_json, digest_bytes

LARGE_BYTES = 4096
_VALUES_AT_HAND = 16
_WITH_PARTS = '{"parts":'

Viewer = Callable[[str | None], Any]


class BlobStore:
    """An entry is the text `{"value": ...}`. With `parts`, each named child is null there and has its own entry.

    With `keeps_order`, an object's keys stay in the order in which it was first put. The digest is the same either way.
    """

    def __init__(self, entries: MutableMapping[str, str] | None = None) -> None:
        self.keeps_order = False
        self.entries = {} if entries is None else entries
        self.order = list(self.entries)
        self.has_large = any(len(entry) >= LARGE_BYTES for entry in self.entries.values())
        self._fresh: dict[str, str] = {}

    @cached_property
    def peek(self) -> Callable[[str], Any]:
        """For readers that change nothing: each item of a `forEach` may read the same long list."""
        return lru_cache(_VALUES_AT_HAND)(self.get)

    def put(self, value: Any, under: str | None = None, *, is_read: bool = False) -> str:
        """In a value that code will read, `keeps_order` also keeps an object's `2.0` from becoming `2`."""
        return self._put(value, canonical_json(value), under, is_read and self.keeps_order)

    def get(self, digest: str, large: dict[str, Any] | None = None) -> Any:
        """A new copy each time, as it reads back from JSON: live and resumed runs see the same.

        A large value or part is read only once for all who give the same `large`, where it is kept by its digest.
        """
        if large and digest in large:
            return large[digest]
        entry = from_json(text := self.entries[digest])
        value = entry["value"]
        for segment, part in entry.get("parts", ()):
            value[segment] = self.get(part, large)
        if large is not None and (len(text) >= LARGE_BYTES or "parts" in entry):
            large[digest] = value
        return value

    def put_list(self, items: Iterable[str | None]) -> str:
        """The list of these stored values, with null for None. It is never built, so a large item is not repeated."""
        whole, rest, parts = hashlib.sha256(b"["), [], []
        for segment, item in enumerate(items):
            whole.update(b"," * (segment > 0))
            size, piece = 0, b""
            for piece in self._canonical(item):
                whole.update(piece)
                size += len(piece)
            if size >= LARGE_BYTES:
                parts.append([segment, item])
            elif self.keeps_order and item and b"{" in piece:
                piece = canonical_json(self.get(item), keep_order=True)
            rest.append("null" if size >= LARGE_BYTES else piece.decode())
        whole.update(b"]")
        start = f"{_WITH_PARTS}{canonical_json(parts).decode()}," if parts else "{"
        self.add(digest := f"sha256-{whole.hexdigest()}", f'{start}"value":[{",".join(rest)}]}}')
        return digest

    def true_digest(self, digest: str) -> str:
        """The digest of the value that is kept under this one, taken a part at a time."""
        whole = hashlib.sha256()
        for piece in self._canonical(digest):
            whole.update(piece)
        return f"sha256-{whole.hexdigest()}"

    def _canonical(self, digest: str | None) -> Iterator[bytes]:
        """A value's canonical form in pieces: just one, unless it has parts."""
        entry: dict[str, Any] = {"value": None} if digest is None else from_json(self.entries[digest])
        value, parts = entry["value"], dict(entry.get("parts", ()))
        if not parts:
            yield canonical_json(value)
        elif isinstance(value, list) and parts.keys() <= set(range(len(value))):
            for segment, item in enumerate(value):
                yield b"," if segment else b"["
                yield from self._canonical(parts[segment]) if segment in parts else [canonical_json(item)]
            yield b"]"
        elif isinstance(value, dict) and parts.keys() <= value.keys():
            for position, key in enumerate(from_json(canonical_json(dict.fromkeys(value)))):
                yield (b"," if position else b"{") + canonical_json(key) + b":"
                yield from self._canonical(parts[key]) if key in parts else [canonical_json(value[key])]
            yield b"}"
        else:
            raise ValueError("a value names a part that it has no place for")

    def is_larger(self, digest: str, size: int) -> bool:
        """Whether the value's text may be longer than `size`, which is told without reading it."""
        entry = self.entries.get(digest, "")
        return len(entry) > size or entry.startswith(_WITH_PARTS)

    def add(self, digest: str, entry: str) -> None:
        if digest not in self.entries:
            self.entries[digest] = self._fresh[digest] = entry
            self.order.append(digest)
            self.has_large |= len(entry) >= LARGE_BYTES

    def take_fresh(self) -> dict[str, str]:
        """The entries added since the last call."""
        fresh, self._fresh = self._fresh, {}
        return fresh

    def _put(self, value: Any, data: bytes, under: str | None, as_it_is: bool) -> str:
        digest = under or digest_bytes(data)
        if digest not in self.entries:
            large = len(data) >= LARGE_BYTES and isinstance(value, dict | list)
            self.add(digest, (large and self._split(value, as_it_is)) or self._whole(value, data, as_it_is))
        return digest

    def _whole(self, value: Any, data: bytes, as_it_is: bool) -> str:
        if as_it_is and b'":' in data:  # A bare 2.0 would share its entry with every 2 of the run.
            data = to_json(value)
        elif self.keeps_order and b',"' in data:  # Otherwise no object in it has two keys.
            data = canonical_json(value, keep_order=True)
        return f'{{"value":{data.decode()}}}'

    def _split(self, value: dict[str, Any] | list[Any], as_it_is: bool) -> str | None:
        rest: Any = value.copy()
        parts = []
        for segment, child in value.items() if isinstance(value, dict) else enumerate(value):
            if len(data := canonical_json(child)) >= LARGE_BYTES:
                parts.append([segment, self._put(child, data, None, as_it_is)])
                rest[segment] = None
        if not parts:
            return None
        entry = {"parts": parts, "value": rest}
        return (to_json(entry) if as_it_is else canonical_json(entry, keep_order=self.keeps_order)).decode()


@dataclass(frozen=True, slots=True)
class Values:
    """A digest is that of the form that may be shown. `private` has the real value under it, where they differ."""

    public: BlobStore = field(default_factory=BlobStore)
    private: BlobStore = field(default_factory=BlobStore)

    def keep_order(self) -> None:
        self.public.keeps_order = self.private.keeps_order = True

    def put(self, value: Any, shown: Any, *, is_read: bool = False) -> str:
        digest = self.public.put(shown, is_read=is_read)
        if shown is not value and shown != value:
            self.private.put(value, under=digest, is_read=is_read)
        return digest

    def real(self, digest: str | None) -> Any:
        if digest is None:
            return None
        return (self.private if digest in self.private.entries else self.public).get(digest)

    def shown(self, digest: str | None) -> Any:
        return None if digest is None else self.public.get(digest)

    def viewer(self) -> Viewer:
        """A `shown` whose results share their large values, so that one which passes many tasks is held once."""
        large: dict[str, Any] = {}
        return lambda digest: None if digest is None else self.public.get(digest, large)

    def put_list(self, items: list[str | None]) -> str:
        """The list of these stored values, with null for None."""
        if any(item in self.private.entries for item in items):
            return self.put(list(map(self.real, items)), list(map(self.viewer(), items)))
        return self.public.put_list(items)

    def peek(self, digest: str) -> Any:
        """The real value, shared with other readers."""
        return (self.private if digest in self.private.entries else self.public).peek(digest)

    def unmask(self, shown: Any) -> Any:
        """The real value for a shown form that an event holds whole, such as a key or a verdict."""
        digest = digest_bytes(canonical_json(shown))
        return self.private.get(digest) if digest in self.private.entries else shown


def blob_lines(entries: Mapping[str, str]) -> Iterator[str]:
    """Each entry as one JSON line that begins with its digest."""
    return (f'{{"digest":"{digest}",{entry[1:]}' for digest, entry in entries.items())


def blobs_from_lines(lines: Iterable[str]) -> dict[str, str]:
    pairs = (line.removeprefix('{"digest":"').split('",', 1) for line in lines if line)
    return {digest: "{" + rest for digest, rest in pairs}
