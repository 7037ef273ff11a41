"""The sandboxes of one plan in one run, and how far each has come through its recorded computes."""

from dataclasses import dataclass, field

from acm_runtime.machine.commands import Compute
from acm_runtime.machine.events import Computed
from acm_runtime.sandbox import Outcome, Sandbox


@dataclass(slots=True)
class Session:
    """A sandbox that has run the first `ran` computes, ending with `last`. `lost` says why it can run no more."""

    sandbox: Sandbox = field(default_factory=Sandbox)
    ran: int = 0
    last: Compute | None = None
    lost: str | None = None

    def note(self, command: Compute, outcome: Outcome | None) -> None:
        self.ran, self.last, self.lost = self.ran + 1, command, outcome.limit if outcome else None

    def reset(self) -> None:
        self.sandbox.close()
        self.sandbox, self.ran, self.last, self.lost = Sandbox(), 0, None, None


@dataclass(slots=True)
class Sandboxes:
    """The first `looked_at` recorded computes have been searched for masked inputs."""

    recorded: list[tuple[Compute, Computed]] = field(default_factory=list)
    real: Session = field(default_factory=Session)
    shadow: Session = field(default_factory=Session)
    looked_at: int = 0
    has_met_masked: bool = False

    def close(self) -> None:
        self.real.reset()
        self.shadow.reset()
