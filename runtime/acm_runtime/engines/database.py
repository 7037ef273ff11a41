"""The SQLite file of a store: its tables, its version, and one writer at a time."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from acm_schemas.diagnostics import AcmError, UsageError

FORMAT_VERSION = 1
BUSY_SEC = 5.0
_APPLICATION_ID = 0x41434D31

_TABLES = (
    """CREATE TABLE runs (
        run_id TEXT PRIMARY KEY, key TEXT UNIQUE, fingerprint TEXT NOT NULL, plan_id TEXT NOT NULL,
        intent TEXT NOT NULL, started INTEGER NOT NULL, status TEXT NOT NULL, bundle TEXT, sign TEXT, holder TEXT)""",
    "CREATE TABLE specs (run_id TEXT PRIMARY KEY, spec TEXT NOT NULL)",
    """CREATE TABLE pages (
        run_id TEXT NOT NULL, number INTEGER NOT NULL, events TEXT NOT NULL, ledger TEXT NOT NULL,
        shelf TEXT NOT NULL, PRIMARY KEY (run_id, number))""",
    "CREATE TABLE secrets (run_id TEXT NOT NULL, name TEXT NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (run_id, name))",
    """CREATE TABLE letters (
        run_id TEXT NOT NULL, ticket INTEGER NOT NULL, event TEXT NOT NULL, shelf TEXT NOT NULL,
        taken INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (run_id, ticket))""",
)


class StoreUnavailable(AcmError):
    """The store is locked, full or failing. What was being written is not there, and may be written again."""


class Database:
    """With no folder it is in memory. It is opened on first use, and created only by a write."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._file = folder and folder / "store.sqlite3"
        self._gate: sqlite3.Connection | None = None
        self._connection: sqlite3.Connection | None = None

    @property
    def exists(self) -> bool:
        if self.folder and self.folder.exists() and not self.folder.is_dir():
            raise UsageError.of("bad-store", "A store is a folder, and this is a file.", file=str(self.folder))
        return self._file is None or self._file.exists()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._explaining(), _transaction(self._open(), "BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is on disk when the block ends."""
        with self._explaining():
            connection = self._open()
            with self._only_writer(), _transaction(connection, "BEGIN IMMEDIATE"):
                yield connection

    def erase_log(self) -> None:
        """Deleted rows live on in the write-ahead log until it is cut."""
        with self._explaining():
            connection = self._open()
            with self._only_writer():
                if connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise sqlite3.OperationalError("a reader keeps the log from being erased")

    def close(self) -> None:
        if self.folder:
            for connection in filter(None, (self._connection, self._gate)):
                connection.close()
            self._connection = self._gate = None

    def _only_writer(self) -> AbstractContextManager[object]:
        """SQLite before 3.51.3 can corrupt a WAL file that two connections write and checkpoint at one instant.

        The lock that prevents it is a transaction on a second, empty database: portable, and cheap for each commit.
        """
        if self.folder is None:
            return nullcontext()
        if self._gate is None:
            self._gate = self._connect(self.folder / "writer.lock", "journal_mode = MEMORY")
        return _transaction(self._gate, "BEGIN EXCLUSIVE", end="ROLLBACK")

    def _connect(self, file: Path | None, *pragmas: str) -> sqlite3.Connection:
        connection = sqlite3.connect(file or ":memory:", BUSY_SEC, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, connection.close)
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _open(self) -> sqlite3.Connection:
        if self._connection:
            return self._connection
        if self.folder and not self.exists:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._file and not self._file.exists():
            self._file.touch(mode=0o600)  # It will hold sensitive values.
        # A short log is soon written over in place, where an fsync costs less than in a growing file.
        connection = self._connect(self._file, "synchronous = FULL", "secure_delete = ON", "wal_autocheckpoint = 200")
        if self._is_blank(connection):
            with self._only_writer():
                self._create(connection)
        self._connection = connection
        return connection

    def _is_blank(self, connection: sqlite3.Connection) -> bool:
        query = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = connection.execute(query).fetchone()
        if tables and application != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it belongs to another program")
        if version > FORMAT_VERSION:
            message = f"The store has format {version}, and this release reads up to {FORMAT_VERSION}."
            raise UsageError.of("newer-format", message, "Upgrade acm-planner.", file=str(self._file))
        return not tables

    def _create(self, connection: sqlite3.Connection) -> None:
        if self._is_blank(connection):
            connection.execute("PRAGMA journal_mode = WAL")
            with _transaction(connection, "BEGIN IMMEDIATE"):
                for statement in _TABLES:
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            hint = "Check for a full disk, the folder's permissions, and programs that hold the file. Then try again."
            message = f"The store cannot be used: {error}."
            raise StoreUnavailable.of("store-unavailable", message, hint, file=str(self._file)) from None
        except sqlite3.DatabaseError as error:
            hint = "Restore it from a backup, or give another --store."
            raise UsageError.of(
                "bad-store", f"The store cannot be read: {error}.", hint, file=str(self._file)
            ) from None


@contextmanager
def _transaction(connection: sqlite3.Connection, begin: str, end: str = "COMMIT") -> Iterator[sqlite3.Connection]:
    connection.execute(begin)
    try:
        yield connection
        connection.execute(end)
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")
