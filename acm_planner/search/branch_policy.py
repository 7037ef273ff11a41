"""The swappable half of branch search: which candidate comes next."""

from collections import Counter
from dataclasses import dataclass

from acm_planner.search.decisions import Act, Branch, Final
from acm_planner.search.options import check_numbers
from acm_planner.search.thoughts import Thought


@dataclass(frozen=True, kw_only=True)
class BranchPolicy:
    """Keeps the best few of each branching, and holds those not chosen in a frontier.

    It has no state, so one serves many searches. Override any of its five methods to search another way.
    """

    keep: int = 3
    frontier: int = 64
    novelty: float = 0.25
    prune_below: float = 0.2

    def __post_init__(self) -> None:
        check_numbers(self, "keep", 1, whole=True)
        check_numbers(self, "frontier", 0, whole=True)
        check_numbers(self, "novelty prune_below", 0)

    def expand(self, decision: Act | Final | Branch) -> list[Act | Final]:
        candidates = decision.candidates if isinstance(decision, Branch) else [decision]
        return list({str(candidate): candidate for candidate in candidates}.values())

    def score(self, thought: Thought, chosen: Counter[str]) -> float:
        """`thought.content` is the candidate, and `thought.score` the verifier's score or else the agent's."""
        return thought.score + self.novelty / (1 + chosen[str(thought.content)])

    def prune(self, thoughts: list[Thought]) -> list[Thought]:
        """Those that survive. Novelty orders candidates, but cannot save one that scored too low."""
        sound = [thought for thought in thoughts if thought.score >= self.prune_below]
        return sorted(sound, key=lambda thought: thought.value, reverse=True)[: self.keep]

    def select(self, survivors: list[Thought]) -> Thought:
        return max(survivors, key=lambda thought: thought.value)

    def backtrack(self, frontier: list[Thought]) -> Thought:
        """Where to resume when every candidate was pruned or a tool failed."""
        return max(frontier, key=lambda thought: thought.value)
