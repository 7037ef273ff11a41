"""What the state machine asks of an engine. Inputs, outputs and items are digests."""

from dataclasses import dataclass, field
from typing import Any, Literal

from acm_runtime.machine.approvers import Approvers
from acm_runtime.machine.messages import Text

PolicyAction = Literal["plan.admit", "task.pre", "task.post"]
WaitReason = Literal["approval", "unknown", "compensation", "timer", "event", "question"]


@dataclass(slots=True)
class Round:
    """A round of an enclosing loop. A `while` has no `item`."""

    index: int
    item: str | None = None


@dataclass(slots=True)
class Caught:
    """The exception that a handler took. `ticket` is that of the compute that raised it."""

    type: str
    message: Text
    task: str
    ticket: int


@dataclass(slots=True)
class Reads:
    """What a command's expressions read of the run so far. Keys are task ids, and `loops` has the innermost first."""

    outputs: dict[str, str] = field(default_factory=dict)
    policy: dict[str, dict[str, Any]] = field(default_factory=dict)
    outcomes: dict[str, str] | None = None
    loops: dict[str, Round] | None = None
    previous: str | None = None
    error: Caught | None = None


@dataclass(slots=True)
class Exchange:
    """One call as later expressions see it. It has no `output` unless it returned one."""

    input: str | None
    output: str | None
    item: str | None = None
    index: int | None = None
    stated: str | None = None


@dataclass(slots=True)
class Supplied:
    """The first `count` calls that a task in a loop has ended. The list is shared and only grows, so none is copied."""

    task: str
    calls: list[Exchange]
    count: int


@dataclass(slots=True)
class Counted:
    """A call that is added to the run's totals, or with a `sign` of -1 taken out."""

    capability: str
    input: str | None
    sign: int


@dataclass(slots=True)
class Tally:
    """The totals after the first `length` of these. The list is shared and only grows."""

    calls: list[Counted] = field(compare=False, repr=False)
    length: int


@dataclass(slots=True)
class ItemOutcome:
    status: str
    error: str | None = None
    message: Text | None = None


@dataclass(slots=True)
class KeptEvent:
    """An event that no task has taken. `refused_by` has, by task, why its data did not fit."""

    name: str
    data: str
    sent: int
    refused_by: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class EditedInput:
    """The envelope that an approver sent, and the inputs of the job's calls until then."""

    envelope: str
    earlier: list[str | None]


@dataclass(slots=True, kw_only=True)
class Command:
    """`job` is a path such as `t3[17].t2`, or `t1:undo` for a compensation. `index` picks a call or round of it."""

    ticket: int = 0
    plan: str = ""
    job: str = ""
    index: int = 0


@dataclass(slots=True, kw_only=True)
class Question(Command):
    """Answered by a pure function of the run's values: see `acm_runtime.evaluation`."""

    reads: Reads = field(default_factory=Reads)


@dataclass(slots=True, kw_only=True)
class EvaluateGuards(Question):
    edges: list[int]


@dataclass(slots=True, kw_only=True)
class Bind(Question):
    suppliers: dict[str, list[Exchange]]
    undoes: Exchange | None
    supplied_in_loops: dict[str, list[Supplied]] | None = None
    edit: EditedInput | None = None


@dataclass(slots=True, kw_only=True)
class Compute(Question):
    """Run a task's code. Only one is pending at a time, so the order of their answers is the order in which they ran.

    `rounds` are the independent rounds that the task is in, outermost first, each with the id of its loop.
    """

    rounds: dict[str, str]
    spent_rounds: list[str]


@dataclass(slots=True, kw_only=True)
class ListItems(Question):
    """The items of a block's `forEach`."""


@dataclass(slots=True, kw_only=True)
class EvaluateWhile(Question):
    pass


@dataclass(slots=True, kw_only=True)
class RenderOutputs(Question):
    """The `outputs` of a block, for its frame `frame`."""

    frame: str


@dataclass(slots=True, kw_only=True)
class ReadClock(Question):
    """The run's time `now`, as the output of a call."""

    now: int


@dataclass(slots=True, kw_only=True)
class Receive(Question):
    """The envelope `data`, of an `event` or an answer, as the output of a call that waits for it `until` then."""

    data: str
    until: int | None
    event: KeptEvent | None = None


@dataclass(slots=True, kw_only=True)
class CheckOutput(Question):
    call: Exchange


@dataclass(slots=True, kw_only=True)
class Collect(Question):
    """`outcomes` is there only if the plan reads them."""

    outputs: list[str | None]
    outcomes: list[ItemOutcome] | None = None


@dataclass(slots=True, kw_only=True)
class Conclude(Question):
    pass


@dataclass(slots=True, kw_only=True)
class AskPolicy(Command):
    action: PolicyAction
    input: str | None = None
    output: str | None = None
    policy_input: str | None = None
    tally: Tally | None = None


@dataclass(slots=True, kw_only=True)
class AwaitPermit(Command):
    """Wait until the tool's limits let one more call begin, or `until` the goal's deadline."""

    capability: str
    until: int | None


@dataclass(slots=True, kw_only=True)
class Invoke(Command):
    """Call a tool, once, and only after the ledger entries so far are durable.

    A call is `on_trial` if it may be what has killed a process. It is `forced` if it need not wait for an earlier
    attempt to end. `permit` is the ticket of the `AwaitPermit` that lets it begin.
    """

    name: str
    capability: str
    input: str
    key: str
    attempt: int
    timeout_sec: float | None
    until_deadline: bool
    on_trial: bool = False
    forced: bool = False
    stated: str | None = None
    permit: int | None = None


@dataclass(slots=True, kw_only=True)
class Sleep(Command):
    until: int


@dataclass(slots=True, kw_only=True)
class AwaitPerson(Command):
    """A wait that needs no process: for a person, for the `event` of that name, or for the time `expires_at`."""

    reason: WaitReason
    message: Text
    input: str | None
    expires_at: int | None = None
    event: str | None = None
    approvers: Approvers | None = None


@dataclass(slots=True)
class Note:
    """A ledger entry, before it has its place in the chain."""

    type: str
    actor: str
    details: dict[str, Any]
