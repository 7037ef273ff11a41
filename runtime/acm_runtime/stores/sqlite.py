"""A store's folder: its SQLite file, one writer at a time, and a lock for each process that drives runs."""

import socket
import sqlite3
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from acm_runtime.stores import migration
from acm_runtime.stores.database import FORMAT_VERSION, Connection, Database, create_tables, damaged, refuse_newer
from acm_runtime.stores.processes import Process
from acm_runtime.stores.records import StoreUnavailable
from acm_schemas.diagnostics import UsageError

T = TypeVar("T")

BUSY_SEC = 5.0
_APPLICATION_ID = 0x41434D31
_MARKER = "acm-store.txt"
_MARKER_TEXT = "This folder is a store of acm-planner. Back it up, move it or remove it as a whole.\n"


class SqliteDatabase(Database):
    """It is created only by a write.

    A write-ahead log needs memory that all users share. So a folder that Temporal's callers and workers use, which may
    be `shared` between machines, gets a rollback journal for good.
    """

    folder: Path

    def __init__(self, folder: Path, *, shared: bool = False) -> None:
        self.folder, self.where, self._shared = folder, str(folder), shared
        self._file = folder / "store.sqlite3"
        self._turn = threading.RLock()
        self._gate: sqlite3.Connection | None = None
        self._connection: sqlite3.Connection | None = None
        self._presence: _Presence | None = None
        self._has_log, self._syncs = False, True
        self._explaining = explaining(str(self._file))

    @property
    def exists(self) -> bool:
        if self._connection:
            return True
        with self._explaining:
            if self.folder.exists() and not self.folder.is_dir():
                raise UsageError.of("bad-store", "A store is a folder, and this is a file.", file=self.where)
            return self._was_used() or self._file.exists() or migration.has_shared_runs(self.folder)

    def read(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._turn, self._explaining:
            return self._open().execute(query, parameters).fetchall()

    def write(self, work: Callable[[Connection], T], *, one_statement: bool = False, synced: bool = True) -> T:
        with self._turn, self._explaining:
            connection = self._connection or self._open()
            self._set_syncing(connection, synced or not self._has_log)
            with self._only_writer():
                if one_statement:
                    return work(connection)
                with transaction(connection):
                    return work(connection)

    def join(self) -> Process:
        with self._turn, self._explaining:
            if self._presence is None:
                self._open()
                process = Process.current()
                process = replace(process, token=f"{self._identity()}-{process.token}")
                self._presence = _Presence(process, self._lock_file(process))
            return self._presence.process

    def lives(self, process: Process) -> bool:
        with self._explaining:
            if _is_locked(file := self._lock_file(process)):
                return True
            # Its lock may have been removed, or dropped by a read in that process. A copy of a store has no holder.
            is_ours = process.token.startswith(f"{self._identity()}-") and not file.with_suffix(".left").exists()
            return is_ours and bool(process.is_running())

    def erase_deleted(self) -> None:
        """Deleted rows live on in the write-ahead log until it is cut."""
        with self._turn, self._explaining:
            connection = self._open()
            self._set_syncing(connection, True)
            with self._only_writer():
                connection.executescript("PRAGMA incremental_vacuum")
                if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise sqlite3.OperationalError("a reader keeps the log from being erased")
                self._remove_old_locks(connection)

    def close(self, *, abandoning: bool = False) -> None:
        with self._turn:
            if self._presence:
                self._presence.end(abandoning=abandoning)
            for connection in filter(None, (self._connection, self._gate)):
                connection.close()
            self._connection = self._gate = self._presence = None

    def _set_syncing(self, connection: sqlite3.Connection, syncs: bool) -> None:
        """With a write-ahead log, NORMAL leaves a commit to the next fsync, and cannot damage the file."""
        if syncs != self._syncs:
            connection.execute(f"PRAGMA synchronous = {'FULL' if syncs else 'NORMAL'}")
            self._syncs = syncs

    def _identity(self) -> str:
        return f"{self.folder.stat().st_ino:x}"

    def _lock_file(self, process: Process) -> Path:
        return self.folder / "locks" / f"{process.token}.lock"

    def _remove_old_locks(self, connection: sqlite3.Connection) -> None:
        """Those that killed processes left. One that is not locked yet is empty."""
        named = (
            "SELECT holder FROM acm_runs WHERE lease IS NOT NULL UNION SELECT process FROM acm_calls WHERE ended = 0"
        )
        needed = {Process.from_text(text).token for (text,) in connection.execute(named)}
        for file in (*self.folder.glob("locks/*.lock"), *self.folder.glob("locks/*.left")):
            with suppress(OSError):
                if file.stem not in needed and file.stat().st_size and not _is_locked(file):
                    file.unlink()

    def _only_writer(self) -> AbstractContextManager[object]:
        """SQLite before 3.51.3 can corrupt a WAL file that two connections write and checkpoint at one instant.

        The lock that prevents it is a transaction on a second, empty database: portable, and cheap for each commit.
        """
        if self._gate is None:
            self._gate = self._connect(self.folder / "writer.lock", "journal_mode = MEMORY")
        return transaction(self._gate, end="ROLLBACK")

    def _connect(self, file: Path, *pragmas: str) -> sqlite3.Connection:
        with suppress(FileExistsError):  # It will hold sensitive values. A shared folder says which group may use it.
            mode = migration.group_access(self.folder) | 0o600
            file.touch(mode, exist_ok=False)
        connection = sqlite3.connect(file, BUSY_SEC, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, connection.close)
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _was_used(self) -> bool:
        """Format 1 left no marker, but a lock for each run."""
        return (self.folder / _MARKER).exists() or any(self.folder.glob("locks/run-*.lock"))

    def _open(self) -> sqlite3.Connection:
        if self._connection:
            return self._connection
        if not self.exists:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        was_used = self._was_used()
        if was_used and not (self._file.exists() and self._file.stat().st_size):
            raise self._emptied()
        # A short log is soon written over in place, where an fsync costs less than in a growing file.
        connection = self._connect(self._file, "synchronous = FULL", "secure_delete = ON", "wal_autocheckpoint = 200")
        try:
            self._prepare(connection, was_used)
            self._has_log, self._syncs = connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal", True
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _prepare(self, connection: sqlite3.Connection, was_used: bool) -> None:
        version = self._version(connection)
        if version == 0 and was_used:
            raise self._emptied()
        if version < FORMAT_VERSION or migration.has_shared_runs(self.folder):
            with self._only_writer():
                self._upgrade(connection)
        if not (self.folder / _MARKER).exists():
            (self.folder / _MARKER).write_text(_MARKER_TEXT)
        if self._is_shared() and connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
            with self._only_writer():
                self._leave_wal(connection)

    def _is_shared(self) -> bool:
        return self._shared or (self.folder / "temporal").is_dir()

    def _version(self, connection: sqlite3.Connection) -> int:
        """Zero for a file with no tables."""
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = connection.execute(query).fetchone()
        if tables and application != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it belongs to another program")
        refuse_newer(version, str(self._file))
        return int(version) if tables else 0

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        version = self._version(connection)
        if version == 0:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.execute(f"PRAGMA journal_mode = {'DELETE' if self._is_shared() else 'WAL'}")
        if version < FORMAT_VERSION:
            with transaction(connection):
                create_sqlite_tables(connection)
                connection.execute("INSERT INTO acm_notes VALUES ('host', ?)", (socket.gethostname(),))
                if version == 1:
                    migration.convert_tables(connection, self.folder)
        if migration.has_shared_runs(self.folder):
            with migration.taking_shared_runs(self.folder) as import_runs, transaction(connection):
                import_runs(connection)

    def _leave_wal(self, connection: sqlite3.Connection) -> None:
        """That needs the file to itself. On the machine that made it, sharing the log with others does no harm."""
        try:
            connection.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError:
            (host,) = connection.execute("SELECT note FROM acm_notes WHERE name = 'host'").fetchone()
            if host != socket.gethostname():
                message = "The store cannot be shared between machines while a local run has it open."
                hint = "Stop the programs that use it once, or use PostgreSQL."
                raise StoreUnavailable.of("store-unavailable", message, hint, file=self.where) from None

    def _emptied(self) -> UsageError:
        message = "The store has held runs, and its database is now empty or gone. Their writes could be made again."
        hint = f"Restore it from a backup. To forget those runs and their keys, remove all of {self.folder}."
        return UsageError.of("bad-store", message, hint, file=str(self._file))


class _Presence:
    """A lock that lasts as long as its process. SQLite's own is portable, and a forked child does not inherit it."""

    def __init__(self, process: Process, file: Path) -> None:
        self.process, self._file = process, file
        file.parent.mkdir(exist_ok=True)
        self._lock = sqlite3.connect(file, isolation_level=None, check_same_thread=False)
        self._remove = weakref.finalize(self, _unlock, self._lock, file)
        for pragma in ("journal_mode = OFF", "synchronous = OFF", "locking_mode = EXCLUSIVE", "user_version = 1"):
            self._lock.execute(f"PRAGMA {pragma}")

    def end(self, *, abandoning: bool) -> None:
        if abandoning:
            self._lock.close()
            with suppress(OSError):  # Renaming needs no room on the disk.
                self._file.rename(self._file.with_suffix(".left"))
        self._remove()


def _unlock(lock: sqlite3.Connection, file: Path) -> None:
    lock.close()
    with suppress(OSError):
        file.unlink()


def _is_locked(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", timeout=0, uri=True)) as probe:
            probe.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def create_sqlite_tables(connection: sqlite3.Connection) -> None:
    create_tables(connection, serial="INTEGER PRIMARY KEY", binary="BLOB")
    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


class transaction:
    def __init__(self, connection: sqlite3.Connection, end: str = "COMMIT") -> None:
        self._connection, self._end = connection, end

    def __enter__(self) -> None:
        self._connection.execute("BEGIN IMMEDIATE")

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self._connection.execute(self._end)
        finally:
            if self._connection.in_transaction:
                self._connection.execute("ROLLBACK")


class explaining:
    def __init__(self, file: str) -> None:
        self._file = file

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error is None:
            return
        if isinstance(error, sqlite3.OperationalError | OSError):
            hint = "Check for a full disk, the folder's permissions, and programs that hold the file. Then try again."
            message = f"The store cannot be used: {error}."
            raise StoreUnavailable.of("store-unavailable", message, hint, file=self._file) from None
        if isinstance(error, sqlite3.DatabaseError):
            raise damaged(str(error), self._file) from None
