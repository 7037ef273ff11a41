"""What a store needs of a database, and its tables. The SQL is what SQLite and PostgreSQL have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from acm_runtime.stores.processes import Process
from acm_schemas.diagnostics import UsageError

T = TypeVar("T")

FORMAT_VERSION = 2

_TABLES = (
    """CREATE TABLE acm_runs (
        position {serial}, run_id TEXT NOT NULL UNIQUE, key TEXT, key_digest TEXT UNIQUE, fingerprint TEXT NOT NULL,
        plan_id TEXT NOT NULL, intent TEXT NOT NULL, started BIGINT NOT NULL, status TEXT NOT NULL,
        engine TEXT NOT NULL, address TEXT, namespace TEXT, queue TEXT, bundle TEXT, sign TEXT, due BIGINT,
        waiting TEXT NOT NULL, unread_signals INTEGER NOT NULL, updated BIGINT NOT NULL, revision INTEGER NOT NULL,
        bundled INTEGER NOT NULL, removed INTEGER NOT NULL, lease TEXT, holder TEXT, held_since BIGINT,
        size INTEGER NOT NULL DEFAULT 0)""",
    "CREATE INDEX acm_runs_by_age ON acm_runs (started, position) WHERE removed = 0",
    "CREATE INDEX acm_runs_by_status ON acm_runs (status, started, position) WHERE removed = 0",
    "CREATE INDEX acm_runs_by_due ON acm_runs (due) WHERE due IS NOT NULL",
    "CREATE INDEX acm_runs_signalled ON acm_runs (run_id) WHERE unread_signals > 0 AND lease IS NOT NULL",
    "CREATE TABLE acm_specs (run_id TEXT PRIMARY KEY, spec TEXT NOT NULL)",
    """CREATE TABLE acm_commits (
        run_id TEXT NOT NULL, number INTEGER NOT NULL, events TEXT NOT NULL, ledger TEXT NOT NULL,
        blobs TEXT NOT NULL, secret_names TEXT NOT NULL, PRIMARY KEY (run_id, number))""",
    """CREATE TABLE acm_secrets (
        run_id TEXT NOT NULL, name TEXT NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (run_id, name))""",
    """CREATE TABLE acm_signals (
        position {serial}, run_id TEXT NOT NULL, id TEXT NOT NULL, sending TEXT NOT NULL, event TEXT NOT NULL,
        blobs TEXT NOT NULL, secret_names TEXT NOT NULL, taken INTEGER NOT NULL, UNIQUE (run_id, id))""",
    "CREATE INDEX acm_signals_unread ON acm_signals (run_id, position) WHERE taken = 0",
    """CREATE TABLE acm_waits (
        position {serial}, run_id TEXT NOT NULL, ticket INTEGER NOT NULL, task TEXT NOT NULL, reason TEXT NOT NULL,
        since BIGINT NOT NULL, until BIGINT, shown TEXT NOT NULL, command TEXT NOT NULL, answered INTEGER NOT NULL,
        event TEXT, UNIQUE (run_id, ticket))""",
    "CREATE INDEX acm_waits_by_task ON acm_waits (run_id, task)",
    "CREATE INDEX acm_waits_by_event ON acm_waits (run_id, event, position) WHERE event IS NOT NULL",
    "CREATE INDEX acm_waits_by_reason ON acm_waits (reason, position)",
    """CREATE TABLE acm_calls (
        run_id TEXT NOT NULL, ticket INTEGER NOT NULL, task TEXT NOT NULL, process TEXT NOT NULL,
        claim TEXT NOT NULL, ended INTEGER NOT NULL, PRIMARY KEY (run_id, ticket))""",
    "CREATE TABLE acm_bundles (run_id TEXT PRIMARY KEY, archive {bytes} NOT NULL)",
    "CREATE TABLE acm_notes (name TEXT PRIMARY KEY, note TEXT NOT NULL)",
)
TABLES_OF_A_RUN = ("acm_specs", "acm_commits", "acm_secrets", "acm_signals", "acm_waits", "acm_calls", "acm_bundles")


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    """Parameters are written `?`."""

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Cursor: ...
    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Database(ABC):
    """Any thread may use it. It opens on first use, and again after `close`."""

    where: str
    """How messages name it. Never with a password."""
    folder: Path | None = None
    threads = 1
    """How many threads can usefully work in it at once."""
    row_lock = ""
    """The clause that keeps a row from changing until the transaction ends."""

    @property
    def title(self) -> str:
        return f"the store {self.where}"

    @property
    def exists(self) -> bool:
        """False spares a reader from creating it."""
        return True

    @abstractmethod
    def read(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]: ...

    @abstractmethod
    def write(self, work: Callable[[Connection], T], *, one_statement: bool = False, synced: bool = True) -> T:
        """Do `work` as a transaction that is durable on return. It is done again if its fate is unknown.

        One that is not `synced` outlives its process, but a power cut may undo it until a later one is.
        """

    @abstractmethod
    def join(self) -> Process:
        """This process, which from now until `close` is seen to live."""

    @abstractmethod
    def lives(self, process: Process) -> bool: ...

    def may_act(self, process: Process) -> bool:
        """Whether its code may still be running, though it no longer `lives` as a holder."""
        return self.lives(process)

    @abstractmethod
    def erase_deleted(self) -> None:
        """Free the space of deleted rows, and leave as little of them on disk as the database allows."""

    @abstractmethod
    def close(self, *, abandoning: bool = False) -> None:
        """`abandoning` tells that rows still name this process, which must count as gone though it runs on."""


def create_tables(db: Connection, *, serial: str, binary: str) -> None:
    for statement in _TABLES:
        db.execute(statement.format(serial=serial, bytes=binary))


def refuse_newer(version: int, where: str) -> None:
    if version > FORMAT_VERSION:
        message = f"The store has format {version}, and this release reads up to {FORMAT_VERSION}."
        raise UsageError.of("newer-format", message, "Upgrade acm-planner.", file=where)


def damaged(fault: str, where: str) -> UsageError:
    hint = "Restore it from a backup, or give another --store."
    return UsageError.of("bad-store", f"The store cannot be read: {fault}.", hint, file=where)
