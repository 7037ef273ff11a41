"""The `mcts` and `tot` strategies: the English rules search, and their plans are ranked by their fit to the words."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from acm_planner.planning.english.frontend import English
from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Advice, Proposal
from acm_planner.planning.ranking import Candidate
from acm_planner.planning.vetting import finish


class Advisor(Protocol):
    async def weigh(self, problem: Problem) -> Advice:
        """Asked once, before the search."""

    async def refine(self, proposal: Proposal, problem: Problem) -> Proposal:
        """Asked for each proposal before it is hardened, while the inputs that nothing supplies are still absent."""


@dataclass(frozen=True, slots=True)
class Search:
    name: str
    advisor: Advisor | None = None

    async def propose(self, problem: Problem) -> Sequence[Candidate]:
        english = problem.english.advised(await self.advisor.weigh(problem)) if self.advisor else problem.english
        proposals = search(problem, english, self.name)
        if self.advisor:
            proposals = [await self.advisor.refine(proposal, problem) for proposal in proposals]
        return ranked(proposals, problem, english)


def search(problem: Problem, english: English, method: str = "mcts") -> list[Proposal]:
    proposals, problem.search = english.propose(method, problem.seed, problem.iterations, problem.on_event)
    problem.notes += [note for note in english.notes if note not in problem.notes]
    return proposals


def ranked(proposals: Iterable[Proposal], problem: Problem, english: English | None = None) -> list[Candidate]:
    """Finished, and best first. An empty plan counts only where the facts rule out all that the goal asks for."""
    asks = any(request.wanted for request in (english or problem.english).requests)
    finished = (finish(proposal, problem, english) for proposal in proposals)
    kept = (one for one in finished if one.plan.tasks or (asks and not one.plan.uncovered))
    return sorted(kept, key=lambda candidate: -candidate.score.total)


def best_proposal(problem: Problem, english: English) -> Proposal | None:
    proposals = search(problem, english)
    return max(proposals, key=lambda one: finish(one, problem, english).score.total, default=None)
