"""The hash chain: each entry's hash covers its RFC 8785 form, which holds the hash of the entry before."""

from dataclasses import dataclass
from typing import Any

from acm_runtime.machine.commands import Note
from acm_runtime.timestamps import timestamp
from acm_schemas.canonical import canonical_json, digest, digest_bytes

GENESIS = "sha256-" + "0" * 64


@dataclass(slots=True)
class Chain:
    length: int = 0
    head: str = GENESIS

    def append(self, note: Note, at: int) -> str:
        """The entry's line in the ledger: its canonical form, with its hash added last."""
        self.length += 1
        # Only `details` needs an encoder. The other fields are our own ASCII, written here in canonical order.
        body = (
            f'{{"actor":"{note.actor}","details":{canonical_json(note.details).decode()},"id":"ledger-{self.length}",'
            f'"prevHash":"{self.head}","timestamp":"{timestamp(at)}","type":"{note.type}"'
        )
        self.head = digest_bytes(f"{body}}}".encode())
        return f'{body},"hash":"{self.head}"}}'


def entry_hash(entry: dict[str, Any]) -> str:
    return digest({key: value for key, value in entry.items() if key != "hash"})
