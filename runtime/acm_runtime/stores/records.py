"""What goes into a store and comes out of it. Times are in milliseconds since the epoch."""

import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Self

from acm_runtime.journal.history import Commit, History
from acm_runtime.machine.events import Answer, Cancelled, Event
from acm_runtime.results import RunStatus, RunSummary
from acm_runtime.timestamps import timestamp
from acm_schemas.diagnostics import AcmError

OPEN_STATUSES = ("running", "waiting")
CANCEL = "cancel"
"""The id of the signal that cancels a run."""


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def new_token() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True, slots=True, kw_only=True)
class RunEntry:
    """A run in the index. Reading it loads no history.

    `due` is when the run next has something to do: a timer, an expiry, or a signal that it has not taken.
    `waiting` counts its open waits by reason. `revision` is the number of commits at which `status`, `due` or
    `waiting` last changed, at `updated`; `bundled` is the number that its bundle holds. A `removed` run is only a key.
    `size` counts its ledger entries and values as of `revision`.
    """

    run_id: str
    key: str | None
    fingerprint: str
    plan_id: str
    intent: str
    started: int
    status: RunStatus = "running"
    engine: str = "local"
    address: str | None = None
    namespace: str | None = None
    queue: str | None = None
    bundle: str | None = None
    sign: str | None = None
    due: int | None = None
    waiting: dict[str, int] = field(default_factory=dict)
    unread_signals: int = 0
    updated: int = 0
    revision: int = 1
    bundled: int = 0
    removed: bool = False
    size: int = 0

    @property
    def ended(self) -> bool:
        return self.status not in OPEN_STATUSES

    @property
    def bundle_due(self) -> bool:
        """Whether the run has moved on since its bundle was written."""
        return self.bundled < self.revision

    def summary(self) -> RunSummary:
        times = timestamp(self.started), None if self.due is None else timestamp(self.due)
        return RunSummary(
            self.run_id, self.plan_id, self.status, self.key, self.intent, self.engine, *times, self.waiting
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class RunFilter:
    """Runs that meet all that is stated, oldest first. `key` may be an id. `after` is the id that ended a page."""

    statuses: Collection[str] = ()
    key: str | None = None
    key_prefix: str | None = None
    started_from: int | None = None
    started_by: int | None = None
    updated_by: int | None = None
    due_by: int | None = None
    engine: str | None = None
    namespace: str | None = None
    queue: str | None = None
    newest_first: bool = False
    after: str | None = None
    limit: int | None = None


@dataclass(frozen=True, slots=True)
class NewRun:
    """A run that is admitted and not yet stored. With `again`, it takes its key over from the run that has it.

    With `replaces`, it takes the key only from that run, so that of two callers who both try, one does.
    """

    history: History
    salt: str
    again: bool = False
    replaces: str | None = None


@dataclass(frozen=True, slots=True)
class Signal:
    """An event on its way to a run from outside, with the values that it names.

    A run takes its signals in the order in which they came. Of those with one `id`, only the first is kept.
    """

    event: Event
    values: Commit = field(default_factory=Commit)
    id: str = field(default_factory=new_token)

    @classmethod
    def once(cls, event: Answer | Cancelled, values: Commit | None = None) -> Self:
        """The one answer to a ticket, or the run's one cancel."""
        return cls(event, values or Commit(), f"ticket:{event.ticket}" if isinstance(event, Answer) else CANCEL)


@dataclass(frozen=True, slots=True, kw_only=True)
class Wait:
    """An open wait, kept beside its run so that it can be listed and answered without the history.

    `shown` is its item of a result's `waiting`, less a large `input`. `command` is the machine's, as JSON.
    It is `answered` once a signal for its ticket is stored. `position` orders the waits of all runs.
    """

    run_id: str
    ticket: int
    task: str
    reason: str
    since: int
    until: int | None
    shown: dict[str, Any]
    command: dict[str, Any]
    answered: bool = False
    position: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class IndexUpdate:
    status: RunStatus
    due: int | None
    waiting: dict[str, int]
    opened: list[Wait]
    closed: list[int]
    size: int = 0

    @property
    def ends(self) -> bool:
        return self.status not in OPEN_STATUSES


@dataclass(slots=True)
class Change:
    """One commit with what goes with it: the ids of the signals that it took, and the index if that changed.

    One that is not `synced` outlives a killed process, but a power cut may undo it. One that `releases` the run
    also ends its lease, and has an `index`.
    """

    run_id: str
    number: int
    commit: Commit
    taken: Collection[str] = ()
    index: IndexUpdate | None = None
    synced: bool = True
    releases: bool = False


@dataclass(frozen=True, slots=True)
class Lease:
    """One turn at driving a run. It lasts from `hold` to `release`, or until its process is gone."""

    run_id: str
    token: str = field(default_factory=new_token)


@dataclass(frozen=True, slots=True)
class BegunCall:
    """A call that `process` began. It is `alive` until it has ended, or that process is gone."""

    ticket: int
    task: str
    process: str
    alive: bool


class StoreUnavailable(AcmError):
    """The store is locked, full or out of reach. What was being written may be written again."""


class RunHeld(AcmError):
    """Another caller is driving the run."""


class StaleCommit(AcmError):
    """Someone else has taken the run over, or has written a commit of this number. Nothing was stored."""


class KeyTaken(Exception):
    """Another run has the key of the one that was to be created."""

    def __init__(self, entry: RunEntry) -> None:
        self.entry = entry
