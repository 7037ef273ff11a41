"""Decisions and messages on their way to runs: each is kept until a commit takes it."""

import json
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from acm_runtime.machine.events import event_from_json
from acm_runtime.stores import rows
from acm_runtime.stores.database import Connection, Database
from acm_runtime.stores.offloading import Offload
from acm_runtime.stores.records import OPEN_STATUSES, Signal, new_token

SIGNAL_STALE_SEC = 0.01

Delivery = Literal["kept", "repeat", "late"]


class Signals:
    def __init__(self, database: Database, offload: Offload) -> None:
        self.database, self.offload = database, offload
        self._polling, self._polled_at, self._signalled = threading.Lock(), 0.0, set[str]()

    def send(self, run_id: str, signal: Signal) -> Delivery:
        """Keep a signal durably, and make the run due.

        It is a `repeat` if its id has come before. One that is `late`, for a run that has ended, is kept to be read,
        without its private values.
        """
        sending = new_token()

        def work(db: Connection) -> Delivery:
            query = f"SELECT status FROM acm_runs WHERE run_id = ? AND removed = 0 {self.database.row_lock}"
            if (status := db.execute(query, (run_id,)).fetchone()) is None:
                return "late"
            query = "SELECT 1 FROM acm_signals WHERE run_id = ? AND id = ? AND sending = ?"
            is_new = rows.insert_signal(db, run_id, signal, sending)
            if not (is_new or db.execute(query, (run_id, rows.signal_id(signal.id), sending)).fetchone()):
                return "repeat"
            return "kept" if status[0] in OPEN_STATUSES else "late"

        return self.database.write(work)

    def signals(self, run_id: str) -> list[Signal]:
        """The signals that no commit has taken, in the order in which they came."""
        query = (
            "SELECT id, event, blobs, secret_names FROM acm_signals WHERE run_id = ? AND taken = 0 ORDER BY position"
        )
        return [
            Signal(
                event_from_json(json.loads(event)),
                replace(rows.commit_from("", "", blobs), private=self._private_values(run_id, secret_names.split())),
                name,
            )
            for name, event, blobs, secret_names in self.database.read(query, (run_id,))
        ]

    async def poll_signals(self, run_id: str, held_from: float = 0) -> list[Signal]:
        """The signals of a held run, less any of the last moment. One query serves all the runs that ask meanwhile.

        Its holder knows those that came before the monotonic time `held_from`.
        """
        if max(self._polled_at, held_from) < (since := time.monotonic() - SIGNAL_STALE_SEC):
            await self.offload(self._poll, since)
        return await self.offload(self.signals, run_id) if run_id in self._signalled else []

    def has_signal(self, run_id: str, name: str) -> bool:
        """Whether a signal with this id has come, taken or not."""
        query = "SELECT 1 FROM acm_signals WHERE run_id = ? AND id = ?"
        return bool(self.database.read(query, (run_id, rows.signal_id(name))))

    def _poll(self, since: float) -> None:
        """Find which held runs have signals, unless another thread has `since` then."""
        query = "SELECT run_id FROM acm_runs WHERE unread_signals > 0 AND lease IS NOT NULL"
        with self._polling:
            if self._polled_at < since:
                now = time.monotonic()
                self._signalled, self._polled_at = {run_id for (run_id,) in self.database.read(query)}, now

    def _private_values(self, run_id: str, names: list[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for some in rows.batches(names):
            query = f"SELECT name, entry FROM acm_secrets WHERE run_id = ? AND name IN ({rows.marks(len(some))})"
            found.update(self.database.read(query, (run_id, *some)))
        return found


def mark_taken(db: Connection, run_id: str, names: Iterable[str]) -> None:
    """The row stays, to tell a repeat."""
    changes = "taken = 1, event = '', blobs = '', secret_names = ''"
    statement = f"UPDATE acm_signals SET {changes} WHERE run_id = ? AND id = ? AND taken = 0"
    count = sum(db.execute(statement, (run_id, rows.signal_id(name))).rowcount for name in names)
    db.execute("UPDATE acm_runs SET unread_signals = unread_signals - ? WHERE run_id = ?", (count, run_id))
