"""Who is at work on a run: its one holder, and the calls that processes have begun."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from acm_runtime.stores import rows
from acm_runtime.stores.database import Connection, Database
from acm_runtime.stores.processes import Process
from acm_runtime.stores.records import BegunCall, Lease, RunEntry, RunHeld, Signal, StoreUnavailable, new_token, now_ms
from acm_runtime.timestamps import timestamp
from acm_schemas.diagnostics import AcmError

_RETRY_SEC = 0.5


class Leases:
    """All leases and calls of a store object rest on one sign of life, so a live run holds no file or connection."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._held: set[str] = set()
        self._unreleased: set[Lease] = set()
        self._calls: set[tuple[str, int]] = set()
        self._claims: dict[tuple[str, int], str] = {}
        self._closing = False

    def hold(self, lease: Lease) -> None:
        """Become the run's one holder, or raise RunHeld. Whoever held it before can commit no more."""
        while True:
            query = "SELECT lease, holder, held_since FROM acm_runs WHERE run_id = ?"
            ((earlier, holder, since),) = self.database.read(query, (lease.run_id,))
            if earlier not in (None, lease.token) and self._stands(earlier, other := Process.from_text(holder)):
                who = f"process {other.pid} on {other.host}, since {timestamp(since)}"
                message = f"Run {lease.run_id} is held by {who}."
                raise RunHeld.of("run-held", message, "Let it finish, or cancel the run.")
            if self._take_over(lease, earlier):
                return

    def holds(self, lease: Lease) -> bool:
        """Whether it has yet to be released. Only a commit tells if another has taken the run over."""
        return lease.token in self._held

    def release(self, lease: Lease, bundled: RunEntry | None = None, archive: bytes | None = None) -> None:
        """End the lease. With `bundled`, also keep that entry's bundle path, key path and count, and its `archive`."""

        def work(db: Connection) -> None:
            changes = {"lease": None, "holder": None, "held_since": None} | self._bundle_columns(bundled)
            statement = f"UPDATE acm_runs SET {', '.join(f'{name} = ?' for name in changes)}"
            where = "WHERE run_id = ? AND lease = ?"
            if db.execute(f"{statement} {where}", (*changes.values(), lease.run_id, lease.token)).rowcount and archive:
                db.execute("DELETE FROM acm_bundles WHERE run_id = ?", (lease.run_id,))
                db.execute("INSERT INTO acm_bundles VALUES (?, ?)", (lease.run_id, archive))

        if lease.token not in self._held:
            return
        try:
            # After a power cut, the holder is gone anyway, and the bundle is written again.
            self.database.write(work, one_statement=archive is None, synced=archive is not None)
        except StoreUnavailable:
            self._release_later(lease)
            if bundled:
                raise
        finally:
            self._held.discard(lease.token)

    def begin_call(self, run_id: str, ticket: int, task: str) -> bool:
        """Record that this process makes the call. True for the one who may, however many ask.

        Until `end_call`, the store stays open and the process is seen to live. After StoreUnavailable, ask again.
        """
        claim = self._claims.setdefault((run_id, ticket), new_token())
        row = (ticket, task, self._join().to_text(), claim, run_id)

        def work(db: Connection) -> bool:
            source = "SELECT run_id, ?, ?, ?, ?, 0 FROM acm_runs WHERE run_id = ? AND removed = 0"
            db.execute(f"INSERT INTO acm_calls {source} ON CONFLICT DO NOTHING", row)
            query = "SELECT 1 FROM acm_calls WHERE run_id = ? AND ticket = ? AND claim = ? AND ended = 0"
            return bool(db.execute(query, (run_id, ticket, claim)).fetchone())

        is_ours = self.database.write(work)
        if self._claims.pop((run_id, ticket), None) == claim and is_ours:
            self._calls.add((run_id, ticket))
            return True
        return False

    def note_program(self, run_id: str, ticket: int, task: str, pid: int) -> None:
        """The call lives as long as this program, which outlasts a caller that is killed. Its ticket is negated."""
        row = (run_id, -ticket, task, Process.program(pid).to_text())
        statement = "INSERT INTO acm_calls VALUES (?, ?, ?, ?, '', 0) ON CONFLICT DO NOTHING"
        self.database.write(lambda db: db.execute(statement, row).rowcount, one_statement=True)

    def end_call(self, run_id: str, ticket: int, result: Signal | None = None) -> None:
        """Record that the call's code has stopped, and send its result in the same transaction."""

        def work(db: Connection) -> None:
            statement = "UPDATE acm_calls SET ended = 1 WHERE run_id = ? AND ticket = ?"
            if db.execute(statement, (run_id, ticket)).rowcount and result:
                rows.insert_signal(db, run_id, result, "")

        self.database.write(work)
        self._calls.discard((run_id, ticket))
        if self._closing:
            self.close()

    def calls(self, run_id: str, tickets: Collection[int]) -> dict[int, BegunCall]:
        """Those of these calls that were begun."""
        found: dict[int, BegunCall] = {}
        for some in rows.batches(tickets):
            begun = self._begun(
                f"run_id = ? AND ticket IN ({rows.marks(len(some))})", [run_id, *some], self.database.lives
            )
            found |= {call.ticket: call for call in begun}
        return found

    def live_calls(self, run_id: str) -> list[BegunCall]:
        """The run's calls whose code may still be running, in any process."""
        return [call for call in self._begun("run_id = ? AND ended = 0", [run_id], self.database.may_act) if call.alive]

    def close(self, *, abandon_calls: bool = False) -> None:
        """With calls under way, it closes when the last has ended. Using the store opens it again."""
        self._closing = bool(self._calls) and not abandon_calls
        if not self._closing and not self._held:
            abandoning = bool(self._unreleased or self._calls or self._claims)
            self._unreleased, self._calls, self._claims = set(), set(), {}
            self.database.close(abandoning=abandoning)

    def _join(self) -> Process:
        self._closing = False
        return self.database.join()

    def _stands(self, token: str, holder: Process) -> bool:
        return token in self._held if holder == self._join() else self.database.lives(holder)

    def _take_over(self, lease: Lease, earlier: str | None) -> bool:
        statement = "UPDATE acm_runs SET lease = ?, holder = ?, held_since = ?"
        where = "WHERE run_id = ? AND coalesce(lease, '') IN (?, ?)"
        given = (lease.token, self._join().to_text(), now_ms(), lease.run_id, earlier or "", lease.token)
        self._held.add(lease.token)  # Now, so that a write whose fate stays unknown is released too.
        if self.database.write(lambda db: db.execute(f"{statement} {where}", given).rowcount, one_statement=True):
            return True
        self._held.discard(lease.token)
        return False

    def _bundle_columns(self, entry: RunEntry | None) -> dict[str, str | int | None]:
        if entry is None:
            return {}
        path = rows.stored_path(entry.bundle, self.database.folder)
        return {"bundle": path, "sign": entry.sign, "bundled": entry.bundled}

    def _release_later(self, lease: Lease) -> None:
        """Otherwise others would find the run held for as long as this process lives."""

        def keep_trying() -> None:
            statement = "UPDATE acm_runs SET lease = NULL, holder = NULL WHERE run_id = ? AND lease = ?"
            time.sleep(_RETRY_SEC)
            while lease in self._unreleased:
                with suppress(AcmError):
                    self.database.write(lambda db: db.execute(statement, (lease.run_id, lease.token)))
                    self._unreleased.discard(lease)
                time.sleep(_RETRY_SEC)

        self._unreleased.add(lease)
        threading.Thread(target=keep_trying, name="acm-release", daemon=True).start()

    def _begun(self, where: str, parameters: list[str | int], lives: Callable[[Process], bool]) -> list[BegunCall]:
        found = self.database.read(f"SELECT ticket, task, process, ended FROM acm_calls WHERE {where}", parameters)
        processes = {text: Process.from_text(text) for text in {row[2] for row in found}}
        living = {text for text, each in processes.items() if (lives(each) if each.token else each.is_running())}
        return [
            BegunCall(ticket, task, str(processes[text]), not ended and text in living)
            for ticket, task, text, ended in found
        ]
