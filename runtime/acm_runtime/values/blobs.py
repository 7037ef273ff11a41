"""JSON values by digest. A large part of a value is kept once, however many values hold it."""

from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from acm_schemas.canonical import canonical_json, digest_bytes

LARGE_BYTES = 4096
_VALUES_AT_HAND = 16


class BlobStore:
    """An entry is the text `{"value": ...}`. With `parts`, each named child is null there and has its own entry."""

    def __init__(self, entries: MutableMapping[str, str] | None = None) -> None:
        self.entries = {} if entries is None else entries
        self.order = list(self.entries)
        self._fresh: dict[str, str] = {}
        # For readers that change nothing: each item of a `forEach` may read the same long list.
        self.peek = lru_cache(_VALUES_AT_HAND)(self.get)

    def put(self, value: Any, under: str | None = None) -> str:
        return self._put(value, canonical_json(value), under)

    def get(self, digest: str) -> Any:
        """A new copy each time, as it reads back from JSON: live and resumed runs see the same."""
        entry = from_json(self.entries[digest])
        value = entry["value"]
        for step, part in entry.get("parts", ()):
            value[step] = self.get(part)
        return value

    def add(self, digest: str, entry: str) -> None:
        if digest not in self.entries:
            self.entries[digest] = self._fresh[digest] = entry
            self.order.append(digest)

    def take_fresh(self) -> dict[str, str]:
        """The entries added since the last call."""
        fresh, self._fresh = self._fresh, {}
        return fresh

    def _put(self, value: Any, data: bytes, under: str | None = None) -> str:
        digest = under or digest_bytes(data)
        if digest not in self.entries:
            large = len(data) >= LARGE_BYTES and isinstance(value, dict | list)
            self.add(digest, (large and self._split(value)) or f'{{"value":{data.decode()}}}')
        return digest

    def _split(self, value: dict[str, Any] | list[Any]) -> str | None:
        rest: Any = value.copy()
        parts = []
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            if len(data := canonical_json(child)) >= LARGE_BYTES:
                parts.append([step, self._put(child, data)])
                rest[step] = None
        return canonical_json({"value": rest, "parts": parts}).decode() if parts else None


@dataclass(frozen=True, slots=True)
class Values:
    """A digest is that of the form that may be shown. `private` has the real value under it, where they differ."""

    public: BlobStore = field(default_factory=BlobStore)
    private: BlobStore = field(default_factory=BlobStore)

    def put(self, value: Any, shown: Any) -> str:
        digest = self.public.put(shown)
        if shown is not value and shown != value:
            self.private.put(value, under=digest)
        return digest

    def real(self, digest: str | None) -> Any:
        if digest is None:
            return None
        return (self.private if digest in self.private.entries else self.public).get(digest)

    def shown(self, digest: str | None) -> Any:
        return None if digest is None else self.public.get(digest)

    def peek(self, digest: str) -> Any:
        """The real value, shared with other readers."""
        return (self.private if digest in self.private.entries else self.public).peek(digest)

    def unmask(self, shown: Any) -> Any:
        """The real value for a shown form that an event holds whole, such as a key or a verdict."""
        digest = digest_bytes(canonical_json(shown))
        return self.private.get(digest) if digest in self.private.entries else shown


def blob_lines(entries: Mapping[str, str]) -> list[str]:
    """Each entry as one JSON line that begins with its digest."""
    return [f'{{"digest":"{digest}",{entry[1:]}' for digest, entry in entries.items()]


def blobs_from_lines(lines: Iterable[str]) -> dict[str, str]:
    pairs = (line.removeprefix('{"digest":"').split('",', 1) for line in lines if line)
    return {digest: "{" + rest for digest, rest in pairs}
