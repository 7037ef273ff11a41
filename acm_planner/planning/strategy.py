"""Where others plug into planning: a strategy proposes finished plans, and ranks them itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from acm_planner.planning.problem import Problem
from acm_planner.planning.ranking import Candidate


class Strategy(Protocol):
    @property
    def name(self) -> str: ...

    async def propose(self, problem: Problem) -> Sequence[Candidate]:
        """Best first. The pipeline checks them and gives them their ids, and neither changes nor reorders them."""


@dataclass(frozen=True, slots=True)
class Parts:
    """What the options of `plan` come to. `record` gives their entries of the file's `planner` section."""

    strategy: Strategy
    record: Callable[[], dict[str, Any]] = dict
