"""What `Runtime` needs of an engine."""

import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from acm_runtime.history import History, Page
from acm_runtime.machine.events import Event
from acm_runtime.policy import Policy
from acm_runtime.results import RunStatus
from acm_runtime.tools import Toolbox
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability
from acm_schemas.events import OnEvent


@dataclass(frozen=True, slots=True, kw_only=True)
class RunEntry:
    """A run in an engine's index. `status` becomes final only once the bundle is written."""

    engine: ClassVar[str] = "local"

    run_id: str
    key: str | None
    fingerprint: str
    plan_id: str
    intent: str
    started: int
    status: RunStatus = "running"
    bundle: str | None = None
    sign: str | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("running", "waiting")

    @property
    def bundle_due(self) -> bool:
        """Whether the run moved on with no caller there to write its bundle."""
        return False


@dataclass(frozen=True, slots=True)
class Letter:
    """A person's decision on its way to the run, with the values that it names. A cancel has ticket 0."""

    ticket: int
    event: Event
    values: Page


@dataclass(frozen=True, slots=True, kw_only=True)
class Session:
    """What one caller brings to a run.

    `prepare` refuses tools that do not fit the run, and returns its policy. `finish` writes the bundle.
    """

    toolbox: Toolbox
    on_event: OnEvent | None
    prepare: Callable[[History], Policy | None]
    finish: Callable[[History], Awaitable[None]]


class RunHeld(AcmError):
    """Another caller is driving the run."""


class Engine(Protocol):
    name: str
    calls_tools_here: bool
    """False where workers hold the tools, and a caller's are only read for their contracts."""

    def bundle_folder(self) -> Path | None:
        """Where a bundle goes when the caller names no place."""

    async def contracts(self) -> Mapping[str, Capability]:
        """The contracts of the tools that the engine's workers hold."""

    async def register(self, entry: RunEntry, history: History, salt: str, *, again: bool) -> RunEntry:
        """Keep a new run, or return the one that has its key. With `again`, the new run takes the key over."""

    async def entries(self, *, run_id: str | None = None, key: str | None = None) -> list[RunEntry]:
        """The runs that match, oldest first."""

    async def load(self, entry: RunEntry) -> tuple[History, list[Letter]]:
        """The run so far, and the letters that it has not acted on."""

    async def send(self, entry: RunEntry, letter: Letter) -> bool:
        """Keep a letter durably. False if its ticket already has one."""

    async def drive(self, entry: RunEntry, session: Session, fresh: History | None = None) -> History:
        """Go on until the run ends or waits, then call `session.finish` and keep `entry` with the run's status."""

    async def purge(self, entry: RunEntry) -> None:
        """Remove the run's sensitive values and its salt."""

    async def close(self) -> None: ...


def now_ms() -> int:
    return time.time_ns() // 1_000_000
