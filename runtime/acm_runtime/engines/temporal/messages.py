"""All that passes through Temporal. Histories outlive releases, so a name here stays, and a new field has a default."""

from dataclasses import dataclass, field

RUN = "acm.run"
PROBE = "acm.probe"
WAKE = "acm.wake"
ADVANCE = "acm.step"  # Temporal's histories hold this name, so it cannot change.
CALL = "acm.call"
INTRODUCE = "acm.introduce"

REFUSAL = "acm.refusal"
"""The type of a failure whose details are diagnostics."""


@dataclass(frozen=True)
class AdvanceRequest:
    """Move a run on. Calls go by ticket: the activities of `over` have ended, and those of `busy` have not."""

    run_id: str
    over: list[int]
    busy: list[int]
    room: int


@dataclass(frozen=True)
class Order:
    """A call to make. `label` is for people who read the history."""

    ticket: int
    label: str


@dataclass(frozen=True)
class Advanced:
    """`again_in_ms` asks for another advance by then, though no call may have ended, or the run waits."""

    status: str
    orders: list[Order] = field(default_factory=list)
    again_in_ms: int | None = None


@dataclass(frozen=True)
class CallTicket:
    run_id: str
    ticket: int


@dataclass(frozen=True)
class Introduction:
    """A worker's answer to a probe. `process` is its name in the store, and `contracts` that of a note there."""

    worker: str
    store: str
    policy_digest: str | None
    process: str = ""
    contracts: str = ""
