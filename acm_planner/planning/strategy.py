"""The two places where others plug into planning: a strategy proposes plans, and an advisor helps the search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from acm_schemas.documents import Plan

if TYPE_CHECKING:
    from acm_planner.planning.problem import Problem

Advice = Mapping[tuple[int, str], float]
"""Log-odds added to the evidence that a capability serves a request, by (request index, capability name)."""


class Strategy(Protocol):
    """Proposes candidates. The pipeline hardens, checks and ranks them, and gives them their ids."""

    @property
    def name(self) -> str: ...

    async def propose(self, problem: "Problem") -> Sequence[Plan]: ...


class Advisor(Protocol):
    async def weigh(self, problem: "Problem") -> Advice:
        """Asked once, before the search."""

    async def refine(self, plan: Plan, problem: "Problem") -> Plan:
        """Asked for each candidate before it is hardened, while the inputs that nothing supplies are still absent."""


@dataclass(frozen=True, slots=True)
class Parts:
    """What the model options of `plan` come to. `record` gives their entries of the file's `planner` section."""

    strategy: Strategy | None = None
    advisor: Advisor | None = None
    record: Callable[[], dict[str, Any]] = dict
