"""A store that lasts as long as its `Runtime`."""

import sqlite3
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from acm_runtime.journal.history import Commit
from acm_runtime.stores.database import Connection, Database
from acm_runtime.stores.processes import Process
from acm_runtime.stores.records import Change, Lease
from acm_runtime.stores.sqlite import create_sqlite_tables, transaction
from acm_runtime.stores.store import Store

T = TypeVar("T")


class MemoryStore(Store):
    """With no crash to outlive, commits stay the objects that they are, and most need no SQL."""

    def __init__(self) -> None:
        super().__init__(_MemoryDatabase())
        self._commits: dict[str, list[Commit]] = {}

    def commit(self, change: Change, lease: Lease | None = None) -> None:
        kept = self._commits.get(change.run_id, [])
        is_plain = not (change.index or change.taken or change.commit.private)
        if is_plain and lease and lease.token in self._held and change.number == len(kept):
            kept.append(change.commit)
        else:
            super().commit(change, lease)

    def commits(self, run_id: str, first: int = 0) -> list[Commit]:
        return self._commits.get(run_id, [])[first:]

    def _insert_commit(self, db: Connection, change: Change, lease: Lease | None) -> bool:
        kept, commit = self._commits.setdefault(change.run_id, []), change.commit
        if lease and lease.token not in self._held and change.number:
            return False
        if is_next := change.number == len(kept):
            kept.append(Commit(commit.events, commit.ledger, commit.public))
        return is_next

    def _private_since(self, run_id: str, first: int) -> dict[str, str]:
        return {name: entry for name, entry in self._secrets(run_id).items() if name not in ("salt", "spec")}

    def remove(self, run_id: str) -> bool:
        if removed := super().remove(run_id):
            del self._commits[run_id]
        return removed


class _MemoryDatabase(Database):
    where = title = "this runtime's memory"
    threads = 0

    def __init__(self) -> None:
        self._turn = threading.RLock()
        self._process = Process.current()

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        weakref.finalize(self, connection.close)
        create_sqlite_tables(connection)
        return connection

    def read(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._turn:
            return self._connection.execute(query, parameters).fetchall()

    def write(self, work: Callable[[Connection], T], *, one_statement: bool = False, synced: bool = True) -> T:
        with self._turn, transaction(self._connection):
            return work(self._connection)

    def join(self) -> Process:
        return self._process

    def lives(self, process: Process) -> bool:
        return process == self._process

    def erase_deleted(self) -> None:
        pass

    def close(self, *, abandoning: bool = False) -> None:
        pass
