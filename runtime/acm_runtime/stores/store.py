"""`Store`: creating runs, keeping and loading their commits, and removing them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar

from acm_runtime.journal.history import Commit, History
from acm_runtime.stores import rows
from acm_runtime.stores.database import TABLES_OF_A_RUN, Connection, Database, damaged
from acm_runtime.stores.index import Index
from acm_runtime.stores.leases import Leases
from acm_runtime.stores.offloading import Offload
from acm_runtime.stores.records import (
    OPEN_STATUSES,
    Change,
    KeyTaken,
    Lease,
    NewRun,
    RunEntry,
    StaleCommit,
    now_ms,
)
from acm_runtime.stores.signals import Signals, mark_taken
from acm_schemas.diagnostics import AcmError

T = TypeVar("T")

_SMALL_SIZE = 500
_SMALL_SPEC = 100_000


class Store(Index, Leases, Signals):
    """Its methods block, on any thread. On an event loop, write `await store.offload(store.entry, id)`."""

    def __init__(self, database: Database) -> None:
        Leases.__init__(self, database)
        Signals.__init__(self, database, Offload(database.threads, "acm-store"))

    def create(self, entry: RunEntry, run: NewRun, lease: Lease | None = None, first: Change | None = None) -> None:
        """Keep a new run with its commit 0, and hold it if a `lease` is given. Raises KeyTaken.

        That commit is `first`, where the run has taken events already.
        """
        history, shown = run.history, run.history.data.shown_spec
        first, spec = first or Change(entry.run_id, 0, history.take_commit()), rows.to_text(shown.to_dict())
        secrets = {"salt": run.salt} if history.data.sensitivity.any else {}
        if shown is not history.spec:
            secrets["spec"] = rows.to_text(history.spec.to_dict())
        holder = {"lease": lease.token, "holder": self._join().to_text(), "held_since": entry.started} if lease else {}

        def work(db: Connection) -> bool:
            if run.again or run.replaces:
                rows.free_key(db, entry.key, unless=entry.run_id, only_from=run.replaces)
            if not rows.insert_entry(db, entry, self.database.folder, **holder):
                return _was_created(db, entry.run_id, None if first.releases else lease)
            db.execute("INSERT INTO acm_specs VALUES (?, ?)", (entry.run_id, spec))
            rows.keep_secrets(db, entry.run_id, secrets)
            return self._write_change(db, first, None)

        if lease:
            self._held.add(lease.token)
        while not self.database.write(work):
            if not run.again and (other := self.entry_by_key(entry.key or "")):
                self._held.discard(lease.token if lease else "")
                raise KeyTaken(other)
        if lease and first.releases:
            self._held.discard(lease.token)

    def keep_settings(self, entry: RunEntry) -> None:
        """Keep the entry's bundle path, the path of its signing key, and its place on Temporal, where they are new."""
        settings = {name: getattr(entry, name) or "" for name in ("sign", "address", "namespace", "queue")}
        settings["bundle"] = rows.stored_path(entry.bundle, self.database.folder) or ""
        changes = ", ".join(f"{name} = nullif(?, '')" for name in settings)
        differs = " OR ".join(f"coalesce({name}, '') <> ?" for name in settings)
        statement = f"UPDATE acm_runs SET {changes}, bundled = 0 WHERE run_id = ? AND ({differs})"
        given = (*settings.values(), entry.run_id, *settings.values())
        self.database.write(lambda db: db.execute(statement, given).rowcount, one_statement=True)

    def commit(self, change: Change, lease: Lease | None = None) -> None:
        """Make a change durable, or raise StaleCommit. With no `lease`, the first to write each number wins."""
        is_plain = not (change.commit.private or change.taken or change.index)
        is_written = self.database.write(
            lambda db: self._write_change(db, change, lease), one_statement=is_plain, synced=change.synced
        )
        if not is_written and not self._has_already(change, lease):
            raise _taken_over(change.run_id)
        if lease and change.releases:
            self._held.discard(lease.token)

    def commits(self, run_id: str, first: int = 0) -> list[Commit]:
        """The commits from number `first` on, without their private values."""
        query = "SELECT number, events, ledger, blobs FROM acm_commits WHERE run_id = ? AND number >= ? ORDER BY number"
        found = self.database.read(query, (run_id, first))
        if found and found[-1][0] != first + len(found) - 1:
            raise self._lacks_commit(run_id)
        return [rows.commit_from(*texts) for _, *texts in _emptying(found)]

    def commit_count(self, run_id: str) -> int:
        ((last,),) = self.database.read("SELECT max(number) FROM acm_commits WHERE run_id = ?", (run_id,))
        return 0 if last is None else int(last) + 1

    def load(self, run_id: str, *, events: bool = True, first: int | None = None) -> tuple[History, int]:
        """The run so far, or as its `first` commits left it, and how many commits that is.

        Without `events`, only its documents and secrets.
        """
        commits = self._all_commits(run_id)[:first] if events else []
        count = len(commits)
        return rows.history_from(self._spec(run_id), self._secrets(run_id), _emptying(commits)), count

    def is_small(self, entry: RunEntry) -> bool:
        """Whether loading the run takes only a few milliseconds. The size of one that is running is not known."""
        query = "SELECT 1 FROM acm_specs WHERE run_id = ? AND length(spec) < ?"
        is_short = entry.status != "running" and entry.size < _SMALL_SIZE
        return is_short and bool(self.database.read(query, (entry.run_id, _SMALL_SPEC)))

    def shown_spec(self, run_id: str) -> dict[str, Any]:
        return dict(json.loads(self._spec(run_id)))

    def salt(self, run_id: str) -> str | None:
        """Only a run with something sensitive has one, until it is purged."""
        query = "SELECT entry FROM acm_secrets WHERE run_id = ? AND name = 'salt'"
        return next((salt for (salt,) in self.database.read(query, (run_id,))), None)

    def catch_up(self, history: History, known: int) -> int:
        """Apply the commits that others have added after the `known` ones. Returns how many there are."""
        if commits := self.commits(history.run_id, known):
            private = self._private_since(history.run_id, known) if history.data.sensitivity.any else {}
            rows.apply_commits(history, [replace(commits[0], private=private), *commits[1:]])
        return known + len(commits)

    def archive(self, run_id: str) -> bytes | None:
        """The zipped bundle that `release` was last given."""
        found = self.database.read("SELECT archive FROM acm_bundles WHERE run_id = ?", (run_id,))
        return bytes(found[0][0]) if found else None

    def keep_note(self, name: str, note: str) -> None:
        """Leave a text for other processes. A name always stands for the same text."""
        statement = "INSERT INTO acm_notes VALUES (?, ?) ON CONFLICT DO NOTHING"
        self.database.write(lambda db: db.execute(statement, (name, note)).rowcount, one_statement=True)

    def note(self, name: str) -> str | None:
        return next((note for (note,) in self._read("SELECT note FROM acm_notes WHERE name = ?", [name])), None)

    def purge(self, run_id: str) -> None:
        """Delete the run's sensitive values and its salt. `erase_deleted` then takes them off the disk."""
        statement = "DELETE FROM acm_secrets WHERE run_id = ?"
        self.database.write(lambda db: db.execute(statement, (run_id,)).rowcount, one_statement=True)

    def remove(self, run_id: str) -> bool:
        """Delete all of an ended run but the entry that keeps its key. False if it has not ended."""

        def work(db: Connection) -> bool:
            statement = "UPDATE acm_runs SET removed = 1, intent = '', bundle = NULL, sign = NULL"
            if not db.execute(
                f"{statement} WHERE run_id = ? AND status NOT IN (?, ?)", (run_id, *OPEN_STATUSES)
            ).rowcount:
                return False
            for table in TABLES_OF_A_RUN:
                db.execute(f"DELETE FROM {table} WHERE run_id = ?", (run_id,))
            db.execute("DELETE FROM acm_runs WHERE run_id = ? AND key IS NULL", (run_id,))
            return True

        return self.database.write(work)

    def erase_deleted(self) -> None:
        self.database.erase_deleted()

    def _all_commits(self, run_id: str) -> list[Commit]:
        """Without its last commits a run would look unfinished, and its writes could be made again."""
        indexed = self.database.read("SELECT revision FROM acm_runs WHERE run_id = ? AND removed = 0", (run_id,))
        commits = self.commits(run_id)
        if indexed and len(commits) < indexed[0][0]:
            raise self._lacks_commit(run_id)
        return commits

    def _lacks_commit(self, run_id: str) -> AcmError:
        return damaged(f"a commit of run {run_id} is missing", self.database.where)

    def _write_change(self, db: Connection, change: Change, lease: Lease | None) -> bool:
        if not self._insert_commit(db, change, lease):
            return False
        rows.keep_secrets(db, change.run_id, change.commit.private)
        if change.taken:
            mark_taken(db, change.run_id, change.taken)
        if change.index:
            rows.update_index(db, change.run_id, change.number + 1, change.index, now_ms(), releases=change.releases)
        return True

    def _insert_commit(self, db: Connection, change: Change, lease: Lease | None) -> bool:
        """One statement both tests the lease and writes, so no takeover can come between the two."""
        fence, token = (" AND lease = ?", [lease.token]) if lease else ("", [])
        source = f"SELECT run_id, ?, ?, ?, ?, ? FROM acm_runs WHERE run_id = ? AND removed = 0{fence}"
        statement = f"INSERT INTO acm_commits {source} {self.database.row_lock} ON CONFLICT DO NOTHING"
        given = (change.number, *rows.commit_texts(change.commit), change.run_id, *token)
        return bool(db.execute(statement, given).rowcount)

    def _has_already(self, change: Change, lease: Lease | None) -> bool:
        """Whether an earlier try, whose fate was unknown, did write it."""
        query = "SELECT 1 FROM acm_runs WHERE run_id = ? AND lease = ?"
        if lease and not change.releases and not self.database.read(query, (lease.run_id, lease.token)):
            return False
        kept = self.commits(change.run_id, change.number)
        return bool(kept) and kept[0].events == change.commit.events

    def _spec(self, run_id: str) -> str:
        if not (found := self.database.read("SELECT spec FROM acm_specs WHERE run_id = ?", (run_id,))):
            raise damaged(f"the plan of run {run_id} is missing", self.database.where)
        return str(found[0][0])

    def _secrets(self, run_id: str) -> dict[str, str]:
        return dict(self.database.read("SELECT name, entry FROM acm_secrets WHERE run_id = ?", (run_id,)))

    def _private_since(self, run_id: str, first: int) -> dict[str, str]:
        found = self.database.read(
            "SELECT secret_names FROM acm_commits WHERE run_id = ? AND number >= ?", (run_id, first)
        )
        return self._private_values(run_id, [name for (names,) in found for name in names.split()])


def _was_created(db: Connection, run_id: str, lease: Lease | None) -> bool:
    """Whether an earlier try, whose fate was unknown, did create the run. Its `lease` must still stand."""
    created = db.execute("SELECT lease FROM acm_runs WHERE run_id = ?", (run_id,)).fetchone()
    if created and lease and created[0] != lease.token:
        raise _taken_over(run_id)
    return bool(created)


def _taken_over(run_id: str) -> StaleCommit:
    message = f"Run {run_id} was taken over by another process, so this one has stopped driving it."
    return StaleCommit.of("lease-lost", message, "Look at the run: a write that was under way may need settling.")


def _emptying(items: list[T]) -> Iterator[T]:
    """Each item is let go as it is given, so that a large run is not in memory twice."""
    items.reverse()
    while items:
        yield items.pop()
