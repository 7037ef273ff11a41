"""The runs in a shared store, and their keys.

format.json         the version of all of this
keys/DIGEST.json    the id of the run that has the key
runs/ID/entry.json  the run's entry, beside its journal
probes/             where a worker shows a caller that they share the folder
"""

import re
import shutil
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import ClassVar

from pydantic.alias_generators import to_camel

from acm_runtime.engines.base import RunEntry
from acm_runtime.engines.temporal import files
from acm_runtime.engines.temporal.journal import RunFolder
from acm_runtime.history import History
from acm_schemas.canonical import digest_bytes
from acm_schemas.diagnostics import UsageError

FORMAT_VERSION = 1

_PLAIN_NAME = re.compile(r"[A-Za-z0-9-]{1,64}")


@dataclass(frozen=True, slots=True, kw_only=True)
class TemporalEntry(RunEntry):
    """It remembers where it runs. `bundled` is the hash of the last ledger entry that its bundle holds."""

    engine: ClassVar[str] = "temporal"

    address: str
    namespace: str
    queue: str
    bundled: str | None = None
    ahead_of_bundle: bool = False

    @property
    def bundle_due(self) -> bool:
        return self.ahead_of_bundle


_KEYS = {field.name: to_camel(field.name) for field in fields(TemporalEntry) if field.name != "ahead_of_bundle"}


class SharedStore:
    def __init__(self, store: Path) -> None:
        self.store = store
        self._root = store / "temporal"

    def prepare(self) -> None:
        """Create the folders, unless they are there."""
        if self.store.exists() and not self.store.is_dir():
            raise UsageError.of("bad-store", "A store is a folder, and this is a file.", file=str(self.store))
        if not self._exists():
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)  # It will hold sensitive values.
            for name in ("keys", "runs", "probes"):
                (self._root / name).mkdir(exist_ok=True)
            files.create(self._root / "format.json", {"formatVersion": FORMAT_VERSION})

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self._child("runs", run_id))

    def probe(self, name: str) -> Path:
        return self._child("probes", name)

    def register(self, entry: TemporalEntry, history: History, salt: str, again: bool) -> TemporalEntry:
        """The key comes last, so it never names a run that is half written."""
        folder = self.run(entry.run_id)
        folder.begin(history, salt)
        self.keep(entry)
        if entry.key is None:
            return entry
        if again:
            files.overwrite(self._key_file(entry.key), entry.run_id)
        elif not files.create(self._key_file(entry.key), entry.run_id):
            self._entry_file(entry.run_id).unlink()
            shutil.rmtree(folder.path)
            return self.entries(None, entry.key)[0]
        return entry

    def keep(self, entry: TemporalEntry) -> None:
        files.overwrite(self._entry_file(entry.run_id), {key: getattr(entry, name) for name, key in _KEYS.items()})

    def entries(self, run_id: str | None, key: str | None) -> list[TemporalEntry]:
        if not self._exists():
            return []
        if run_id is not None:
            ids = [run_id]
        elif key is not None:
            ids = [self._holder(key)]
        else:
            ids = [folder.name for folder in (self._root / "runs").iterdir()]
        found = [entry for name in ids if _PLAIN_NAME.fullmatch(name) and (entry := self._entry(name))]
        if run_id is None and key is not None and ids[0] and not found:
            raise files.damaged(self._key_file(key), f"names run {ids[0]}, which is missing")
        return sorted(found, key=lambda entry: entry.started)

    def _entry(self, run_id: str) -> TemporalEntry | None:
        if (document := files.read(self._entry_file(run_id), *_KEYS.values())) is None:
            return None
        entry = TemporalEntry(**{name: document[key] for name, key in _KEYS.items()})
        if entry.key is not None and self._holder(entry.key) != run_id:
            entry = replace(entry, key=None)
        if not entry.ended and (status := self.run(run_id).status()) != entry.status:
            return replace(entry, status=status, ahead_of_bundle=True)
        return entry

    def _exists(self) -> bool:
        marker = files.read(self._root / "format.json", "formatVersion")
        if marker and marker["formatVersion"] > FORMAT_VERSION:
            message = f"The store has format {marker['formatVersion']}, and this release reads up to {FORMAT_VERSION}."
            raise UsageError.of("newer-format", message, "Upgrade acm-planner.", file=str(self._root))
        return marker is not None

    def _holder(self, key: str) -> str:
        return str(files.read(self._key_file(key)) or "")

    def _key_file(self, key: str) -> Path:
        return self._root / "keys" / f"{digest_bytes(key.encode(errors='surrogatepass'))}.json"

    def _entry_file(self, run_id: str) -> Path:
        return self.run(run_id).path / "entry.json"

    def _child(self, folder: str, name: str) -> Path:
        if not _PLAIN_NAME.fullmatch(name):
            raise UsageError.of("unknown-run", f"{name!r} is not the id of a run.")
        return self._root / folder / name
