"""The one door into the English rules. Texts, contracts, plans and doubts pass through it, and no tokens."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.fields import value_fields
from acm_planner.planning.english.catalogue.index import Index, index_for
from acm_planner.planning.english.doubts.coverage import wanted
from acm_planner.planning.english.doubts.review import review
from acm_planner.planning.english.doubts.stated import StatedValues
from acm_planner.planning.english.lowering.parameters import OpenInputs
from acm_planner.planning.english.lowering.proposing import lower, required_tasks, safe_reads
from acm_planner.planning.english.parsing.verbs import only_reads
from acm_planner.planning.english.parsing.words import content_stems, pieces
from acm_planner.planning.english.selection.search import search_choices
from acm_planner.planning.english.selection.space import PlanSpace
from acm_planner.planning.proposals import Advice, Proposal, RequestSummary, Review
from acm_schemas.documents import Capability, Context, Goal, JsonSchema, Plan, Task
from acm_schemas.events import OnEvent

__all__ = ["English", "Index", "index_for", "schemas_of", "shortlist", "similarity", "spaced"]


class English:
    """One goal, as the rules read it over one catalogue."""

    def __init__(
        self, goal: Goal, context: Context, index: Index, params: Mapping[str, JsonSchema], advice: Advice | None = None
    ) -> None:
        self._analysis = Analysis(goal, context, index, params, advice or {})

    def advised(self, advice: Advice) -> "English":
        own = self._analysis
        return English(own.goal, own.context, own.index, own.params, advice) if advice else self

    @cached_property
    def requests(self) -> list[RequestSummary]:
        analysis, asked = self._analysis, wanted(self._analysis)
        return [
            RequestSummary(
                index=request.index,
                text=request.text,
                negated=request.negated,
                wanted=request in asked,
                only_reads=request.question or only_reads(request.verb),
                after=request.after,
                options={match.profile.name: match.score for match in analysis.options(request)},
            )
            for request in analysis.requests
        ]

    @property
    def notes(self) -> list[str]:
        """Remarks for the plan file."""
        return [
            f'Left out, as the goal says: "{request.text}".'
            for request in self._analysis.requests
            if request.negated and request.mood != "statement" and not request.condition
        ]

    def fit(self, request: int, capability: str) -> float:
        """The log-odds that a capability serves the request of this index."""
        analysis = self._analysis
        return analysis.evidence.match(analysis.requests[request], analysis.index.profiles[capability]).score

    def propose(
        self, method: str, seed: int, iterations: int, on_event: OnEvent | None = None
    ) -> tuple[list[Proposal], dict[str, Any]]:
        """The best few plans that `mcts` or `tot` finds, and a summary of that search."""
        space = PlanSpace(self._analysis.evidence, self._analysis.requests)
        choices, summary = search_choices(space, method, seed, iterations, on_event)
        return lower(choices, self._analysis), summary

    def safe_reads(self) -> Proposal:
        return safe_reads(self._analysis)

    def open_inputs(self, plan: Plan) -> OpenInputs:
        return OpenInputs(plan, self._analysis)

    def supplier(self, name: str, task: Task, others: Sequence[Task]) -> list[Task]:
        return required_tasks(name, task, others, self._analysis)

    def review(self, proposal: Proposal) -> Review:
        return review(proposal, self._analysis)

    def stated_values(self, request: int | None) -> StatedValues:
        return StatedValues(self._analysis, request)


def shortlist(index: Index, text: str, count: int) -> list[Capability]:
    """The capabilities that share most words with `text`, best first."""
    return [profile.contract for profile in index.nearest(content_stems(text), count)]


def similarity(one: str, other: str) -> float:
    """The Dice coefficient of two texts' stems."""
    ours, theirs = set(content_stems(one)), set(content_stems(other))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def spaced(identifier: str) -> str:
    return " ".join(pieces(identifier))


def schemas_of(values: Mapping[str, Any]) -> dict[str, JsonSchema]:
    """Each value's schema. A list's is read off its first item."""
    return {part.name: dict(part.schema) for part in value_fields(values) if len(part.path) == 1 and not part.within}
