"""The state of a run. It is plain data, and follows from the spec and the events.

A large run has jobs, calls and frames by the hundred thousand, so their seldom used lists start as None.
"""

from collections import deque
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, Literal, Self

from pydantic import TypeAdapter

from acm_runtime.machine import commands
from acm_runtime.machine.commands import AwaitPerson, Command, Counted, Exchange, KeptEvent
from acm_runtime.machine.events import BoundCall
from acm_runtime.machine.messages import Text
from acm_runtime.machine.phases import CallPhase, FramePhase, JobPhase
from acm_runtime.results import RunStatus
from acm_schemas.documents import ErrorKind

Outcome = Literal["succeeded", "failed", "skipped", "cancelled"]
Halt = Literal["failure", "deadline", "budget", "cancel"]


@dataclass(slots=True)
class Doubt:
    """An attempt at a write that may have had its effect, and what a person has `settled` it as."""

    plan: str
    job: str
    index: int
    name: str
    attempt: int
    ended: bool = False
    settled: str | None = None
    by: str = ""
    output: str | None = None


@dataclass(slots=True)
class LateOutput:
    output: str | None
    fault: str | None


@dataclass(slots=True)
class Call:
    """One use of a tool, over all of its attempts. `in_doubt`: an earlier attempt may have had its effect.

    `entry` is the position, in the run's preview, of the write that it matched. `doubts` has the tickets of the
    attempts that nobody has settled. A `suspect` may be what has killed a process, so its next attempt is on trial.
    `planned` is the input as the plan stated it, before any edit. `earlier_write` is the position of the inherited call
    that stands in for it, and `repeats` of one that it might repeat, and that a person `may_keep` instead.
    """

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
    reason: Text | None = None
    wait_ms: int | None = None
    entry: int | None = None
    doubts: tuple[int, ...] = ()
    late: LateOutput | None = None
    forced: bool = False
    crashes: int = 0
    suspect: bool = False
    stated: str | None = None
    event: str | None = None
    timed_out: bool = False
    planned: str | None = None
    repeats: int | None = None
    may_keep: bool = False
    is_aside: bool = False
    is_counted: bool = False

    @classmethod
    def of(cls, bound: BoundCall, key: str) -> Self:
        return cls(
            bound.input,
            key,
            bound.item,
            bound.policy_input,
            wait_ms=bound.wait_ms,
            stated=bound.stated,
            event=bound.event,
            planned=bound.stated or bound.input,
        )


@dataclass(slots=True)
class Edit:
    """An approver's input while it is checked. On a `fault`, the job goes back to the fields from `input` on."""

    envelope: str
    by: str
    roles: list[str] | None
    expires_at: int | None
    input: str | None
    verdict: dict[str, Any] | None
    approval: Text | None
    rules_met: tuple[int, ...]
    replaced: dict[int, Call] = field(default_factory=dict)
    fault: Text | None = None


@dataclass(slots=True)
class Failure:
    """A task's failure on its way out through the blocks around it.

    `types` are its exception's type and bases, and there are none if no handler may take it. `ticket` is that of the
    compute that raised it. `reported` tells that it is among the plan's faults.
    """

    task: str
    error: ErrorKind
    reason: Text
    types: list[str] = field(default_factory=list)
    message: Text = ""
    ticket: int = 0
    line: int | None = None
    reported: bool = False


@dataclass(slots=True)
class Jump:
    """A `break` or `continue` on its way out to the block `target`. `by` is the job that made it."""

    kind: Literal["break", "continue"]
    target: str
    by: str


@dataclass(slots=True)
class Frame:
    """One round of a loop, named like `t3[17]`, or the one pass through any other body, named like its block.

    `exit` is what has cut the present body short, and `postponed` what waits for `finally` to end. `outcome` stays None
    for the round whose `while` was false. The last three fields serve rounds that fail or wait alone.
    """

    id: str
    block: str
    index: int | None = None
    item: str | None = None
    phase: FramePhase = "new"
    tasks: tuple[str, ...] = ()
    open_jobs: int = 0
    exit: Failure | Jump | None = None
    postponed: Failure | Jump | None = None
    caught: Failure | None = None
    output: str | None = None
    outcome: Outcome | None = None
    to_undo: list[tuple[str, int]] | None = None
    has_lane: bool = False
    held_calls: list[tuple[str, int]] | None = None


@dataclass(slots=True)
class Loop:
    """`items` is None for a `while`. `exit` is what ends it early, and `finished` tells that no round is to begin."""

    items: list[str] | None
    begun: int = 0
    open_rounds: int = 0
    lanes_taken: int = 0
    held_rounds: deque[str] = field(default_factory=deque)
    previous: str | None = None
    exit: Failure | Jump | None = None
    finished: bool = False


@dataclass(slots=True)
class Job:
    """An instance of a task, named by its path, or the compensation of call `undoes` of the job `task`.

    `jump` is set on a block that a break or continue has passed through. Its outgoing edges are not taken.
    """

    id: str
    task: str
    undoes: int | None = None
    frame: str | None = None
    phase: JobPhase = "blocked"
    open_sources: int = 0
    open_handlers: int = 0
    open_calls: int = 0
    next_call: int = 0
    calls_aside: int = 0
    calls_returning: list[int] | None = None
    calls: list[Call] = field(default_factory=list)
    input: str | None = None
    approval: Text | None = None
    ask_at: int | None = None
    rules_met: tuple[int, ...] = ()
    edit: Edit | None = None
    verdict: dict[str, Any] | None = None
    outcome: Outcome | None = None
    output: str | None = None
    error: ErrorKind | None = None
    reason: Text | None = None
    unhandled: bool = False
    failure: Failure | None = None
    jump: Jump | None = None
    loop: Loop | None = None
    outcomes: str | None = None


@dataclass(slots=True)
class Fault:
    """A reason why the plan failed, or a warning."""

    code: str
    message: Text
    task: str | None = None
    line: int | None = None


@dataclass(slots=True)
class Line:
    """The calls that wait for a tool's permits. `asked` and `permit` are the tickets of one to come, and one unused."""

    calls: deque[tuple[str, int]] = field(default_factory=deque)
    asked: int | None = None
    permit: int | None = None


@dataclass(slots=True)
class Progress:
    """How far one plan has come. A failover begins a new one.

    `supplied` has, by task, the ended calls in loops that some `requires` may read. `uncovered` has the inputs of the
    `cannot` calls that were reached, and `spent_rounds` the independent rounds whose variables can go.
    """

    plan: str
    jobs: dict[str, Job] = field(default_factory=dict)
    queue: deque[tuple[str, int]] = field(default_factory=deque)
    busy: int = 0
    to_undo: list[tuple[str, int]] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    halt: Halt | None = None
    frames: dict[str, Frame] = field(default_factory=dict)
    to_compute: deque[str] = field(default_factory=deque)
    computing: bool = False
    spent_rounds: list[str] = field(default_factory=list)
    supplied: dict[str, list[Exchange]] = field(default_factory=dict)
    uncovered: list[str] = field(default_factory=list)
    has_trial: bool = False
    lines: dict[str, Line] = field(default_factory=dict)
    judged: tuple[str, int] | None = None
    to_judge: deque[tuple[str, int]] = field(default_factory=deque)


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
    loose_writes: dict[str, list[int]] = field(default_factory=dict)
    counted: list[Counted] = field(default_factory=list)
    paced: list[str] | None = None
    loops_compared: set[str] = field(default_factory=set)
    preview_approved_at: int | None = None
    preview_approver: tuple[str, list[str] | None] | None = None
    inbox: dict[str, list[KeptEvent]] = field(default_factory=dict)
    listeners: dict[str, list[int]] = field(default_factory=dict)  # The tickets that wait for each event, oldest first.
    event_ids: dict[str, set[str]] = field(default_factory=dict)
    entries_used: dict[int, int] = field(default_factory=dict)
    doubts: dict[int, Doubt] = field(default_factory=dict)
    warnings: list[Fault] = field(default_factory=list)
    changed_tools: dict[str, str] = field(default_factory=dict)
    boot: str | None = None
    booted: int = 0
    clock_jumps: list[tuple[int, int]] = field(default_factory=list)  # Each with the last ticket issued before it.
    outputs: str | None = None
    goal_met: bool | None = None

    @property
    def ended(self) -> bool:
        return self.status not in ("running", "waiting")


def command_to_json(command: Command) -> dict[str, Any]:
    return {"command": type(command).__name__, **asdict(command)}


def command_from_json(data: dict[str, Any]) -> Command:
    command: Command = _adapter(getattr(commands, data["command"])).validate_python(data)
    return command


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
