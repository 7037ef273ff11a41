"""What the state machine is told. A run's events, in order, are all that is needed to drive it again."""

from dataclasses import dataclass, field
from typing import Any, Literal

from acm_schemas.documents import ErrorKind

FailureKind = Literal["retryable", "fatal", "exception", "timeout", "crash"]


@dataclass(kw_only=True)
class Event:
    """`at` is in milliseconds since the epoch."""

    at: int = 0


@dataclass(kw_only=True)
class Started(Event):
    """`spec` is the digest of the run's spec, in the form that may be shown."""

    spec: str
    paused: bool = False


@dataclass(kw_only=True)
class Paused(Event):
    """Start no more calls until `Resumed`."""


@dataclass(kw_only=True)
class Interrupted(Event):
    """Whoever drove the run is gone, and so are the calls that were under way. Implies `Paused`."""


@dataclass(kw_only=True)
class Resumed(Event):
    pass


@dataclass(kw_only=True)
class Ticked(Event):
    """Some wait's time is up, while the run is busy with other things. `Resumed` tells the same to one at rest."""


@dataclass(kw_only=True)
class Signalled(Event):
    """An event from outside, `sent` at any time. `data` is its envelope, and `id` the sender's, to tell a repeat."""

    name: str
    data: str
    by: str
    sent: int
    id: str | None = None


@dataclass(kw_only=True)
class Cancelled(Event):
    by: str


@dataclass(kw_only=True)
class ClockRead(Event):
    """By its wall clock, the machine `boot` started at `booted`. That clock has been moved by `step_ms`."""

    boot: str
    booted: int
    step_ms: int = 0


@dataclass(kw_only=True)
class ToolChanged(Event):
    """The run goes on with a contract that differs, compatibly, at `paths`. `contract` is the new one's digest."""

    capability: str
    contract: str
    paths: list[str]


@dataclass(kw_only=True)
class Paced(Event):
    """From now on, these are the tools that have a rate or a concurrency."""

    capabilities: list[str]


@dataclass(kw_only=True)
class EndedLate(Event):
    """The write with the ticket `call` has ended after all. This may come after the run's own end.

    With no `failure` it returned, and a `message` is the fault of its output.
    """

    call: int
    output: str | None = None
    failure: FailureKind | None = None
    message: str | None = None

    @property
    def changed_nothing(self) -> bool:
        return self.failure in ("retryable", "fatal")


@dataclass(kw_only=True)
class Answer(Event):
    ticket: int


@dataclass(kw_only=True)
class Guarded(Answer):
    """After a `fault`, `results` stops short of the guard that had it."""

    results: list[bool]
    fault: str | None = None


@dataclass(kw_only=True)
class BoundCall:
    """`same_as_earlier` lists the writes of replaced runs that had this capability and input.

    `previewed` lists the groups of the run's preview that it matches. `converted` is true if the tool's validators
    changed the input, and false if they refused an approver's.
    """

    input: str | None = None
    key: str | None = None
    item: str | None = None
    policy_input: str | None = None
    same_as_earlier: list[int] | None = None
    error: ErrorKind | None = None
    fault: str | None = None
    wait_ms: int | None = None
    event: str | None = None
    previewed: list[int] | None = None
    stated: str | None = None
    converted: bool | None = None


@dataclass(kw_only=True)
class Bound(Answer):
    """`input` covers the inputs of all `calls`. `approval` says why a person must agree, if one must.

    `rules_met` has the positions of the task's approvals that name roles, and whose `when` holds.
    """

    calls: list[BoundCall] = field(default_factory=list)
    input: str | None = None
    approval: str | None = None
    rules_met: list[int] | None = None
    fault: str | None = None


@dataclass(kw_only=True)
class Checked(Answer):
    fault: str | None = None


@dataclass(kw_only=True)
class Collected(Answer):
    output: str
    outcomes: str | None = None


@dataclass(kw_only=True)
class Computed(Answer):
    """With `raised`, an exception's type and bases, `fault` is its message and `line` its place in the script.

    A `fault` with no `raised` is a `limit` of the sandbox, or else an input that could not be bound.
    """

    output: str | None = None
    fault: str | None = None
    raised: list[str] | None = None
    line: int | None = None
    limit: bool | None = None


@dataclass(kw_only=True)
class Listed(Answer):
    items: list[str] = field(default_factory=list)
    fault: str | None = None


@dataclass(kw_only=True)
class Rendered(Answer):
    output: str | None = None
    fault: str | None = None


@dataclass(kw_only=True)
class Received(Answer):
    output: str | None = None
    fault: str | None = None


@dataclass(kw_only=True)
class Concluded(Answer):
    outputs: str | None = None
    goal_met: bool | None = None
    fault: str | None = None


@dataclass(kw_only=True)
class Ruled(Answer):
    verdict: dict[str, Any]


@dataclass(kw_only=True)
class Returned(Answer):
    """The tool returned. `fault` says why its result could not be stored, or why it rejected that itself.

    `checked` tells that the output has passed all of its checks already, which spares the machine a question.
    `overran_ms` is how long the call took, if that was past its limit and nothing could stop it.
    """

    output: str | None = None
    fault: str | None = None
    cost: float | None = None
    checked: bool | None = None
    overran_ms: int | None = None


@dataclass(kw_only=True)
class Raised(Answer):
    """`jitter`, from 0 to 1, spreads the wait before a retry. `retry_after_ms` is the least that the tool asked for.

    A crash is `orderly` if the worker was told to stop.
    """

    failure: FailureKind
    message: str
    cost: float | None = None
    jitter: float = 1
    retry_after_ms: int | None = None
    orderly: bool | None = None


@dataclass(kw_only=True)
class Woke(Answer):
    pass


@dataclass(kw_only=True)
class Permitted(Answer):
    pass


@dataclass(kw_only=True)
class Decision(Answer):
    """A person's answer. It may have been given, at `decided`, long before it is acted on."""

    by: str
    decided: int
    reason: str | None = None


@dataclass(kw_only=True)
class Reviewed(Decision):
    """`roles` are those that the person holds. `edited` is the envelope of an input to take the place of `input`."""

    approved: bool
    input: str | None = None
    roles: list[str] | None = None
    edited: str | None = None


@dataclass(kw_only=True)
class Answered(Decision):
    value: str


@dataclass(kw_only=True)
class Settled(Decision):
    """`forced` tells that the call was still alive."""

    outcome: Literal["done", "failed", "retry"]
    output: str | None = None
    forced: bool | None = None


def _kinds(base: type[Event]) -> dict[str, type[Event]]:
    below = {name: kind for sub in base.__subclasses__() for name, kind in _kinds(sub).items()}
    return below or {base.__name__: base}


_KINDS = _kinds(Event)


def event_to_json(event: Event) -> dict[str, Any]:
    data = _stated(event, {"event": type(event).__name__})
    if isinstance(event, Bound):
        data["calls"] = [_stated(call, {}) for call in event.calls]
    return data


def event_from_json(data: dict[str, Any]) -> Event:
    fields = dict(data)
    kind = _KINDS[fields.pop("event")]
    if kind is Bound:
        fields["calls"] = [BoundCall(**call) for call in fields["calls"]]
    return kind(**fields)


def _stated(record: Event | BoundCall, data: dict[str, Any]) -> dict[str, Any]:
    for name, value in record.__dict__.items():
        if value is not None:
            data[name] = value
    return data
