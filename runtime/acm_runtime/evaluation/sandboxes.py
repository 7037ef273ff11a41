"""The sandboxes of one plan in one run, and how far each has come through its recorded computes."""

from collections import deque
from dataclasses import dataclass, field

from acm_runtime.evaluation.origins import Origin
from acm_runtime.machine.commands import Compute
from acm_runtime.machine.events import Computed
from acm_runtime.sandbox import Outcome, Sandbox
from acm_runtime.values.packed import PackedList


@dataclass(slots=True)
class Foreseen:
    """A command that is to come, provided that the compute before it succeeds and gives `if_given`."""

    command: Compute
    if_given: tuple[str, bool] | None = None


@dataclass(slots=True)
class Session:
    """A sandbox that has run the first `ran` computes, ending with `last`. `lost` says why it can run no more.

    It has also run those `ahead`, which nobody has asked for yet. `raised` has, by ticket, the number of each compute
    that raised.
    """

    sandbox: Sandbox = field(default_factory=Sandbox)
    ran: int = 0
    last: Compute | None = None
    lost: str | None = None
    ahead: deque[tuple[Compute, Outcome]] = field(default_factory=deque)
    raised: dict[int, int] = field(default_factory=dict)
    may_run_ahead: bool = True

    def note(self, command: Compute, outcome: Outcome | None) -> None:
        if outcome and outcome.raised:
            self.raised[command.ticket] = self.ran
        self.ran, self.last, self.lost = self.ran + 1, command, outcome.limit if outcome else None

    def reset(self) -> None:
        self.sandbox.close()
        self.sandbox, self.ran, self.last, self.lost = Sandbox(), 0, None, None
        self.ahead, self.raised = deque(), {}


@dataclass(slots=True)
class Sandboxes:
    """The first `looked_at` recorded computes have been searched for masked inputs.

    `origins` has, by task, the schema that each of its inputs comes from.
    """

    recorded: PackedList[tuple[Compute, Computed]] = field(default_factory=PackedList)
    real: Session = field(default_factory=Session)
    shadow: Session = field(default_factory=Session)
    origins: dict[str, dict[str, Origin | None]] = field(default_factory=dict)
    looked_at: int = 0
    has_met_masked: bool = False

    def close(self) -> None:
        self.real.reset()
        self.shadow.reset()
