"""Runs in a SQLite store. A run is its spec and its pages; its state is whatever their events lead to."""

import json
import os
import socket
import sqlite3
from collections.abc import Collection, Mapping
from dataclasses import asdict, fields, replace
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from acm_runtime.engines.base import Letter, RunEntry, RunHeld, now_ms
from acm_runtime.engines.database import Database
from acm_runtime.history import History, Page, event_line, open_history
from acm_runtime.ledger import timestamp
from acm_runtime.machine.events import event_from_json
from acm_runtime.values.shelf import Shelf, Values, shelf_from_lines, shelf_lines

_COLUMNS = [column.name for column in fields(RunEntry)]


class Store:
    """Not thread-safe: the local engine calls it from one thread."""

    def __init__(self, folder: Path | None) -> None:
        self.database = Database(folder)
        self._held: dict[str, BaseFileLock | None] = {}
        # In memory there is no crash to outlive, so pages go into the database only when someone reads them.
        self._deferred: dict[tuple[str, int], Page] = {}

    def register(self, entry: RunEntry, history: History, salt: str, again: bool) -> RunEntry:
        shown, page = history.data.shown_spec, history.turn_page()
        secrets = {"salt": salt} if history.data.sensitivity.any else {}
        if shown is not history.spec:
            secrets["spec"] = json.dumps(history.spec.to_dict())
        with self.database.writing() as db:
            if again:
                db.execute("UPDATE runs SET key = NULL WHERE key = ?", (entry.key,))
            elif existing := self._select(db, "WHERE key = ?", entry.key):
                return existing[0]
            names = ", ".join(f":{name}" for name in _COLUMNS)
            db.execute(f"INSERT INTO runs ({', '.join(_COLUMNS)}) VALUES ({names})", self._row(entry))
            db.execute("INSERT INTO specs VALUES (?, ?)", (entry.run_id, json.dumps(shown.to_dict())))
            _keep_secrets(db, entry.run_id, secrets)
            _keep_page(db, entry.run_id, 0, page)
        return entry

    def entries(self, run_id: str | None, key: str | None) -> list[RunEntry]:
        if not self.database.exists:
            return []
        with self.database.reading() as db:
            if run_id is not None:
                return self._select(db, "WHERE run_id = ?", run_id)
            return self._select(db, "") if key is None else self._select(db, "WHERE key = ?", key)

    def page_count(self, run_id: str) -> int:
        self._write_deferred()
        with self.database.reading() as db:
            return int(db.execute("SELECT count(*) FROM pages WHERE run_id = ?", (run_id,)).fetchone()[0])

    def load(self, run_id: str) -> tuple[History, list[Letter]]:
        self._write_deferred()
        with self.database.reading() as db:
            (shown,) = db.execute("SELECT spec FROM specs WHERE run_id = ?", (run_id,)).fetchone()
            secrets = dict(db.execute("SELECT name, entry FROM secrets WHERE run_id = ?", (run_id,)))
            query = "SELECT events, ledger, shelf FROM pages WHERE run_id = ? ORDER BY number"
            pages = db.execute(query, (run_id,)).fetchall()
            letters = _letters(db, run_id)
        events, ledger, shelf = (
            [line for text in part if text for line in text.split("\n")] for part in zip(*pages, strict=True)
        )
        real, salt = secrets.pop("spec", None), secrets.pop("salt", "")
        values = Values(Shelf(shelf_from_lines(shelf)), Shelf(secrets))
        history = open_history(json.loads(shown), real and json.loads(real), values, salt)
        history.restore(events, ledger)
        return history, letters

    def append(self, run_id: str, pages: Mapping[int, Page], taken: Collection[int]) -> None:
        """Writing the same pages again does no harm, so a commit whose fate is unknown can be repeated."""
        if self.database.folder is None and not taken:
            for number, page in pages.items():
                self._deferred[run_id, number] = page
            return
        with self.database.writing() as db:
            for number, page in pages.items():
                _keep_page(db, run_id, number, page)
            for ticket in taken:
                db.execute("UPDATE letters SET taken = 1, shelf = '' WHERE run_id = ? AND ticket = ?", (run_id, ticket))

    def send(self, run_id: str, letter: Letter) -> bool:
        row = (run_id, letter.ticket, event_line(letter.event), "\n".join(shelf_lines(letter.values.public)))
        with self.database.writing() as db:
            if sent := db.execute("INSERT OR IGNORE INTO letters VALUES (?, ?, ?, ?, 0)", row).rowcount:
                _keep_secrets(db, run_id, letter.values.private)
            return bool(sent)

    def letters(self, run_id: str) -> list[Letter]:
        with self.database.reading() as db:
            return _letters(db, run_id)

    def update(self, entry: RunEntry) -> None:
        with self.database.writing() as db:
            change = "UPDATE runs SET status = :status, bundle = :bundle, sign = :sign WHERE run_id = :run_id"
            db.execute(change, self._row(entry))

    def purge(self, run_id: str) -> None:
        self._write_deferred()
        with self.database.writing() as db:
            db.execute("DELETE FROM secrets WHERE run_id = ?", (run_id,))
        self.database.erase_log()

    def hold(self, run_id: str) -> None:
        """Become the run's one holder. The lock is the operating system's, so it dies with the process."""
        folder = self.database.folder
        lock = FileLock(folder / "locks" / f"{run_id}.lock", thread_local=False) if folder else None
        holder = f"process {os.getpid()} on {socket.gethostname()}, since {timestamp(now_ms())}"
        # Both happen in one transaction, so whoever finds the lock taken also finds its holder's name.
        try:
            with self.database.writing() as db:
                if run_id in self._held or not _take(lock):
                    (other,) = db.execute("SELECT holder FROM runs WHERE run_id = ?", (run_id,)).fetchone()
                    raise RunHeld.of(
                        "run-held", f"Run {run_id} is held by {other}.", "Let it finish, or cancel the run."
                    )
                db.execute("UPDATE runs SET holder = ? WHERE run_id = ?", (holder, run_id))
        except BaseException:
            if lock:
                lock.release()
            raise
        self._held[run_id] = lock

    def release(self, run_id: str) -> None:
        if lock := self._held.pop(run_id, None):
            lock.release()

    def _row(self, entry: RunEntry) -> dict[str, object]:
        """A bundle within the store is kept by its relative path, so that the store can be moved."""
        folder = self.database.folder
        if folder and entry.bundle and Path(entry.bundle).is_relative_to(folder):
            entry = replace(entry, bundle=Path(entry.bundle).relative_to(folder).as_posix())
        return asdict(entry)

    def _select(self, db: sqlite3.Connection, where: str, *arguments: str | None) -> list[RunEntry]:
        rows = db.execute(f"SELECT {', '.join(_COLUMNS)} FROM runs {where} ORDER BY rowid", arguments)
        entries = (RunEntry(**dict(zip(_COLUMNS, row, strict=True))) for row in rows)
        folder = self.database.folder or Path()
        return [replace(entry, bundle=entry.bundle and str(folder / entry.bundle)) for entry in entries]

    def _write_deferred(self) -> None:
        if self._deferred:
            with self.database.writing() as db:
                for (run_id, number), page in self._deferred.items():
                    _keep_page(db, run_id, number, page)
            self._deferred.clear()


def _take(lock: BaseFileLock | None) -> bool:
    try:
        return lock is None or bool(lock.acquire(blocking=False))
    except Timeout:
        return False


def _keep_page(db: sqlite3.Connection, run_id: str, number: int, page: Page) -> None:
    texts = map("\n".join, (page.events, page.ledger, shelf_lines(page.public)))
    db.execute("INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?, ?)", (run_id, number, *texts))
    _keep_secrets(db, run_id, page.private)


def _keep_secrets(db: sqlite3.Connection, run_id: str, secrets: Mapping[str, str]) -> None:
    if secrets:
        db.executemany("INSERT OR IGNORE INTO secrets VALUES (?, ?, ?)", [(run_id, *pair) for pair in secrets.items()])


def _letters(db: sqlite3.Connection, run_id: str) -> list[Letter]:
    query = "SELECT ticket, event, shelf FROM letters WHERE run_id = ? AND NOT taken ORDER BY ticket"
    rows = db.execute(query, (run_id,)).fetchall()
    # A letter's private values went among the run's secrets, where a purge finds them.
    secrets = "SELECT name, entry FROM secrets WHERE run_id = ? AND name LIKE 'sha256-%'"
    private = dict(db.execute(secrets, (run_id,))) if any(shelf for *_, shelf in rows) else {}
    return [
        Letter(
            ticket,
            event_from_json(json.loads(event)),
            Page(public=shelf_from_lines(shelf.split("\n")), private=private),
        )
        for ticket, event, shelf in rows
    ]
