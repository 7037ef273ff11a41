"""The state of a run. `to_json` and `from_json` carry it whole."""

from collections import deque
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, Literal, Self

from pydantic import TypeAdapter

from acm_runtime.machine import commands
from acm_runtime.machine.commands import AwaitPerson, Command
from acm_runtime.results import RunStatus
from acm_schemas.documents import ErrorKind

Outcome = Literal["succeeded", "failed", "skipped", "cancelled"]
CallPhase = Literal["to-ask", "asking", "cleared", "to-call", "calling", "backoff", "unknown", "undoing", "ended"]
JobPhase = Literal["blocked", "binding", "clearing", "approval", "calling", "collecting", "stuck", "ended"]
Halt = Literal["failure", "deadline", "budget", "cancel"]


@dataclass(slots=True)
class Call:
    """One use of a tool, over all of its attempts. `in_doubt`: an earlier attempt may have had its effect."""

    input: str | None
    key: str
    item: str | None = None
    policy_input: str | None = None
    earlier_write: int | None = None
    phase: CallPhase = "cleared"
    attempts: int = 0
    in_doubt: bool = False
    effect: Literal["standing", "undone"] | None = None
    outcome: Outcome | None = None
    output: str | None = None
    output_fault: str | None = None
    error: ErrorKind | None = None
    reason: str | None = None


@dataclass(slots=True)
class Job:
    """A task, or the compensation of call `undoes` of a task. Only a `forEach` has other than one call."""

    id: str
    task: str
    undoes: int | None = None
    phase: JobPhase = "blocked"
    open_sources: int = 0
    open_handlers: int = 0
    open_calls: int = 0
    next_call: int = 0
    calls: list[Call] = field(default_factory=list)
    input: str | None = None
    approval: str | None = None
    verdict: dict[str, Any] | None = None
    outcome: Outcome | None = None
    output: str | None = None
    error: ErrorKind | None = None
    reason: str | None = None
    unhandled: bool = False


@dataclass(slots=True)
class Fault:
    """A reason why the plan failed."""

    code: str
    message: str
    task: str | None = None


@dataclass(slots=True)
class Progress:
    """How far one plan has come. A failover begins a new one."""

    plan: str
    jobs: dict[str, Job] = field(default_factory=dict)
    queue: deque[tuple[str, int]] = field(default_factory=deque)
    busy: int = 0
    to_undo: list[tuple[str, int]] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    halt: Halt | None = None


@dataclass(slots=True)
class State:
    progress: Progress
    status: RunStatus = "running"
    started: bool = False
    paused: bool = False
    recovered: bool = False
    now: int = 0
    elapsed_ms: int = 0
    cost: float = 0
    tickets: int = 0
    pending: dict[int, Command] = field(default_factory=dict)
    waiting: dict[int, AwaitPerson] = field(default_factory=dict)
    earlier_faults: list[Fault] = field(default_factory=list)
    claimed_writes: set[int] = field(default_factory=set)
    outputs: str | None = None
    goal_met: bool | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("running", "waiting")

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = _adapter(State).dump_python(self, mode="json", exclude={"pending"})
        return {**data, "pending": [command_to_json(command) for command in self.pending.values()]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        state: Self = _adapter(State).validate_python({**data, "pending": {}})
        state.pending = {command.ticket: command for command in map(command_from_json, data["pending"])}
        return state


def command_to_json(command: Command) -> dict[str, Any]:
    return {"command": type(command).__name__, **asdict(command)}


def command_from_json(data: dict[str, Any]) -> Command:
    command: Command = _adapter(getattr(commands, data["command"])).validate_python(data)
    return command


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
