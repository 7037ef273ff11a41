"""A store in PostgreSQL: a small pool of connections, retries, and a lease that a thread renews."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from acm_runtime.stores.database import (
    FORMAT_VERSION,
    Connection,
    Cursor,
    Database,
    create_tables,
    damaged,
    refuse_newer,
)
from acm_runtime.stores.processes import Process
from acm_runtime.stores.records import StoreUnavailable
from acm_schemas.diagnostics import AcmError, UsageError

T = TypeVar("T")

LEASE_SEC = 10.0
RETRY_SEC = 10.0
_CONNECTIONS = 8
_RENEWALS_A_LEASE = 5
_SETUP_LOCK = 0x41434D32
# With these, a server that vanishes is noticed in seconds. The URL may state others.
_DEFAULTS = {
    "fallback_application_name": "acm-planner",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
# A process that stalls in a transaction must not keep a run's row locked, and a commit must be on disk.
_SESSION = """
    SELECT set_config('idle_in_transaction_session_timeout', %s, false),
        CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', false) END
"""
_RENEW = """
    INSERT INTO acm_processes VALUES (?, clock_timestamp() + make_interval(secs => ?))
    ON CONFLICT (token) DO UPDATE SET expires = excluded.expires
"""
# No process could renew while the server was down, so each gets a whole lease after it has started.
_EXPIRED = "greatest(expires, pg_postmaster_start_time() + make_interval(secs => ?)) < clock_timestamp()"


class PostgresDatabase(Database):
    """A process lives while it renews its lease, by the server's clock. Its own machine sees it die at once."""

    threads = _CONNECTIONS
    row_lock = "FOR NO KEY UPDATE"

    def __init__(self, url: str, shown: str, secrets: list[str]) -> None:
        self.where, self._secrets = shown, secrets
        try:
            self._settings: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url) | {"client_encoding": "utf8"}
        except (psycopg.Error, ValueError):
            hint = "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with a % in any part as %25."
            raise UsageError.of("bad-option", "The store's URL is not one that PostgreSQL takes.", hint) from None
        self._idle: list[_Session] = []
        self._slots = threading.Semaphore(_CONNECTIONS)
        self._joining = threading.Lock()
        self._process: Process | None = None
        self._left = threading.Event()
        self._was_reached = False
        weakref.finalize(self, _close_all, self._idle, os.getpid())

    def read(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return self.write(lambda db: db.execute(query, parameters).fetchall(), one_statement=True)

    def write(self, work: Callable[[Connection], T], *, one_statement: bool = False, synced: bool = True) -> T:
        give_up, pause = time.monotonic() + RETRY_SEC, 0.0
        while True:
            try:
                with self._slots:
                    return self._try(work, one_statement)
            except StoreUnavailable:
                if not self._was_reached or time.monotonic() >= give_up:
                    raise
            time.sleep(pause)
            pause = min(2 * pause + 0.02, 0.5)

    def join(self) -> Process:
        with self._joining:
            if self._process is None:
                process, self._left = Process.current(), threading.Event()
                self.write(lambda db: db.execute(_RENEW, (process.token, LEASE_SEC)), one_statement=True)
                arguments = (weakref.ref(self), process, self._left)
                threading.Thread(target=_keep_renewing, args=arguments, name="acm-lease", daemon=True).start()
                self._process = process
            return self._process

    def lives(self, process: Process) -> bool:
        query = f"SELECT 1 FROM acm_processes WHERE token = ? AND NOT ({_EXPIRED})"
        return process.is_running() is not False and bool(self.read(query, (process.token, LEASE_SEC)))

    def may_act(self, process: Process) -> bool:
        if process.is_running():
            return bool(self.read("SELECT 1 FROM acm_processes WHERE token = ?", (process.token,)))
        return self.lives(process)

    def erase_deleted(self) -> None:
        """Dead rows are for the server's own vacuum."""
        self.write(lambda db: db.execute(f"DELETE FROM acm_processes WHERE {_EXPIRED}", (LEASE_SEC,)))

    def close(self, *, abandoning: bool = False) -> None:
        with self._joining:
            process, self._process = self._process, None
            self._left.set()
        if process:
            with suppress(AcmError):  # Then its lease runs out.
                self._try(lambda db: db.execute("DELETE FROM acm_processes WHERE token = ?", (process.token,)), True)
        _close_all(self._idle, os.getpid())

    def _try(self, work: Callable[[Connection], T], one_statement: bool) -> T:
        with self._explaining():
            session = self._take_idle() or self._connect()
            try:
                with nullcontext() if one_statement else session.connection.transaction():
                    return work(session)
            except (psycopg.OperationalError, psycopg.InternalError):
                session.connection.close()
                _close_all(self._idle, os.getpid())  # They were most likely lost with it.
                raise
            finally:
                if not session.connection.closed:
                    self._idle.append(session)

    def _take_idle(self) -> "_Session | None":
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def _connect(self) -> "_Session":
        session = _Session(psycopg.connect(autocommit=True, **self._settings))
        try:
            session.connection.execute(_SESSION, (str(round(LEASE_SEC * 1000)),))
            self._prepare(session)
        except BaseException:
            session.connection.close()
            raise
        self._was_reached = True
        return session

    def _prepare(self, session: "_Session") -> None:
        if not _has_tables(session):
            if self._was_reached:
                raise damaged("its tables are gone", self.where)
            with session.connection.transaction():
                session.execute("SELECT pg_advisory_xact_lock(?)", (_SETUP_LOCK,))
                if not _has_tables(session):
                    create_tables(session, serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", binary="BYTEA")
                    session.execute("CREATE TABLE acm_processes (token TEXT PRIMARY KEY, expires TIMESTAMPTZ NOT NULL)")
                    session.execute("INSERT INTO acm_notes VALUES ('format', ?)", (str(FORMAT_VERSION),))
        if (version := session.execute("SELECT note FROM acm_notes WHERE name = 'format'").fetchone()) is None:
            raise damaged("its tables have been emptied, so the writes of its runs could be made again", self.where)
        refuse_newer(int(version[0]), self.where)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: psycopg.Error) -> AcmError:
        said = (error.diag.message_primary or str(error) or type(error).__name__).splitlines()[0].rstrip(". ")
        for secret in self._secrets:
            said = said.replace(secret, "***")
        message = f"The store {self.where} cannot be used: {said}."
        if isinstance(error, psycopg.OperationalError | psycopg.InternalError | psycopg.InterfaceError):
            hint = "Check that PostgreSQL is up and takes writes, and the URL. PGPASSWORD may give the password."
            return StoreUnavailable.of("store-unavailable", message, hint)
        if isinstance(error, psycopg.errors.InsufficientPrivilege | psycopg.errors.InvalidSchemaName):
            hint = "Its schema must exist, and its user may need to create tables there, and to change their rows."
            return UsageError.of("store-unavailable", message, hint)
        if isinstance(error, psycopg.DataError):
            return UsageError.of("bad-option", message, "Keys and names hold no NUL, and the database is UTF8.")
        return damaged(said, self.where)


class _Session:
    """A connection that takes `?` for a parameter."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection

    def execute(self, statement: str, parameters: Sequence[Any] = (), /) -> Cursor:
        return self.connection.execute(_translated(statement), parameters)

    def executemany(self, statement: str, rows: Iterable[Sequence[Any]], /) -> None:
        self.connection.cursor().executemany(_translated(statement), rows)


@lru_cache(maxsize=256)
def _translated(statement: str) -> bytes:
    return statement.replace("?", "%s").encode()


def _has_tables(session: _Session) -> bool:
    query = "SELECT 1 FROM pg_tables WHERE tablename = 'acm_notes' AND schemaname = ANY (current_schemas(false))"
    return session.execute(query).fetchone() is not None


def _close_all(sessions: list[_Session], owner: int) -> None:
    """A forked child must not end its parent's sessions."""
    with suppress(IndexError):
        while owner == os.getpid():
            sessions.pop().connection.close()


def _keep_renewing(database: weakref.ref[PostgresDatabase], process: Process, left: threading.Event) -> None:
    """It waits for no free connection, so a busy process is not taken for dead."""
    while not left.wait(LEASE_SEC / _RENEWALS_A_LEASE) and (alive := database()):
        with suppress(AcmError):
            alive._try(lambda db: db.execute(_RENEW, (process.token, LEASE_SEC)), True)
        del alive
