"""What the state machine asks of an engine. Inputs, outputs and items are digests."""

from dataclasses import dataclass, field
from typing import Any, Literal

PolicyAction = Literal["plan.admit", "task.pre", "task.post"]
WaitReason = Literal["approval", "unknown", "compensation"]


@dataclass(slots=True)
class Reads:
    """The outputs and policy verdicts, by task, that a command's expressions may read."""

    outputs: dict[str, str] = field(default_factory=dict)
    policy: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(slots=True)
class Exchange:
    """One call as later expressions see it. It has no `output` unless it returned one."""

    input: str | None
    output: str | None
    item: str | None = None
    index: int = 0


@dataclass(slots=True, kw_only=True)
class Command:
    """`job` is a task's id, or that of a compensation such as `t1:undo`. `index` picks one of its calls."""

    ticket: int = 0
    plan: str = ""
    job: str = ""
    index: int = 0


@dataclass(slots=True, kw_only=True)
class Question(Command):
    """Answered by a pure function of the run's values: see `acm_runtime.answers`."""

    reads: Reads = field(default_factory=Reads)


@dataclass(slots=True, kw_only=True)
class EvaluateGuards(Question):
    edges: list[int]


@dataclass(slots=True, kw_only=True)
class Bind(Question):
    suppliers: dict[str, list[Exchange]]
    undoes: Exchange | None


@dataclass(slots=True, kw_only=True)
class CheckOutput(Question):
    call: Exchange


@dataclass(slots=True, kw_only=True)
class Collect(Question):
    outputs: list[str | None]


@dataclass(slots=True, kw_only=True)
class Conclude(Question):
    pass


@dataclass(slots=True, kw_only=True)
class AskPolicy(Command):
    action: PolicyAction
    input: str | None = None
    output: str | None = None
    policy_input: str | None = None


@dataclass(slots=True, kw_only=True)
class Invoke(Command):
    """Call a tool, once, and only after the ledger entries so far are durable."""

    name: str
    capability: str
    input: str
    key: str
    attempt: int
    timeout_sec: float | None
    until_deadline: bool


@dataclass(slots=True, kw_only=True)
class Sleep(Command):
    until: int


@dataclass(slots=True, kw_only=True)
class AwaitPerson(Command):
    reason: WaitReason
    message: str
    input: str | None
    expires_at: int | None = None


@dataclass(slots=True)
class Note:
    """A ledger entry, before it has its place in the chain."""

    type: str
    actor: str
    details: dict[str, Any]
