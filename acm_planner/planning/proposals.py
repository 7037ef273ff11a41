"""What the English rules hand over: plans, where each task comes from, and the doubts that remain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from acm_schemas.documents import Approval, Plan, Task

Advice = Mapping[tuple[int, str], float]
"""Log-odds added to the evidence that a capability serves a request, by (request index, capability name)."""


@dataclass(frozen=True, slots=True)
class RequestSummary:
    """One thing that the goal says."""

    index: int
    text: str
    negated: bool
    wanted: bool
    """Whether it calls for a task, as against a statement or an aside."""
    only_reads: bool
    after: bool
    """Whether the goal puts it after the requests before it."""
    options: Mapping[str, float]
    """The capabilities that could serve it, best first, with their log-odds."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a task comes from."""

    request: int | None = None
    """The index of the request that it serves. None for one that was added for its output."""
    guessed: tuple[str, ...] = ()
    """The inputs whose values are weak guesses."""


@dataclass(frozen=True, slots=True)
class Proposal:
    """A plan that is not yet hardened or reviewed."""

    plan: Plan
    origins: Mapping[str, Origin] = field(default_factory=dict)
    """By task id. A task that the rules did not write has none."""

    def origin(self, task: Task) -> Origin:
        return self.origins.get(task.id, Origin())


class DoubtKind(Enum):
    UNASKED = auto()
    FORBIDDEN = auto()
    LOOSE_MATCH = auto()
    REPEATED = auto()
    UNKNOWN_CONDITION = auto()
    UNGUARDED = auto()
    UNACCOUNTED = auto()
    GUESSED = auto()


@dataclass(frozen=True, slots=True)
class Doubt:
    """A reason for a write to wait for a person."""

    kind: DoubtKind
    reason: str
    when: str | None = None
    """An expression on facts and parameters, if the doubt stands only where that is true."""


@dataclass(frozen=True, slots=True)
class Review:
    """How a plan stands to the goal's words."""

    doubts: Mapping[str, Sequence[Doubt]]
    """By task id."""
    uncovered: Sequence[str]
    dropped: Sequence[str]
    """The values that the goal spells out, and that no task is given."""
    outputs: Mapping[str, str]
    """A template for each result that the goal's acceptance names and the plan gives."""
    evidence: float
    """How well the tasks fit the words and feed each other, in log-odds."""
    parts: int
    """How many requests and accepted results the goal has."""
    unasked: int
    """How many writes serve no request."""


def held(task: Task, doubts: Sequence[Doubt]) -> Task:
    """The task with the approval that its doubts call for, and with them in its rationale."""
    if not doubts or task.approval is True:
        return task
    when = doubts[0].when if len(doubts) == 1 and not task.approval else None
    reasons = "; ".join(dict.fromkeys(doubt.reason for doubt in doubts))
    rationale = f"{task.rationale or ''} It needs approval: {reasons}.".strip()
    return task.model_copy(update={"approval": Approval(when=when) if when else True, "rationale": rationale})
