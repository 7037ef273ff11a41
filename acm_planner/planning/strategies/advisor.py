"""A model's help for the search: evidence on capabilities where the words are unsure, and literals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from acm_planner.llm.session import Session
from acm_planner.planning.english.frontend import shortlist, spaced
from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Advice, Proposal, RequestSummary
from acm_planner.planning.ranking import Candidate
from acm_planner.planning.strategies import questions
from acm_planner.planning.strategies.by_rules import Search
from acm_planner.planning.strategies.describing import brief, lessons
from acm_planner.planning.strategies.filling import open_arguments, with_literals
from acm_planner.planning.strategies.trust.review import Baseline
from acm_schemas.documents import Capability, Task

_NEAREST = 4
_OPTIONS = 3
_MOST_OPTIONS = 12
_SHORTLISTED = 48
_SURE_SCORE = 0.0
_TAKEN_SCORE = 2.0
_NO_MATCH_SCORE = -10.0
_SURE_LEAD = 1.0
_PICK_WEIGHT = 0.4
_UNRELATED_COSINE = 0.35
_COSINE_WEIGHT = 4.0


async def similarities(session: Session, problem: Problem) -> list[dict[str, float]]:
    """For each request, the capabilities nearest in meaning, best first. Without embeddings there are none."""
    if not session.has_embed:
        return [{} for _ in problem.english.requests]
    texts = {name: f"{spaced(name)}. {brief(one.description)}" for name, one in problem.contracts.items()}
    return await session.nearest([request.text for request in problem.english.requests], texts, _NEAREST)


@dataclass(frozen=True)
class AdvisedSearch:
    """`mcts` or `tot` with a model's help. Where that changes the writes, the plan is marked for review."""

    name: str
    session: Session

    async def propose(self, problem: Problem) -> Sequence[Candidate]:
        baseline = Baseline(problem)
        candidates = await Search(self.name, ModelAdvisor(self.session, baseline)).propose(problem)
        return [replace(one, plan=baseline.marked(one.plan)) for one in candidates]


class ModelAdvisor:
    """It serves one goal."""

    def __init__(self, session: Session, baseline: Baseline) -> None:
        self._session, self._baseline = session, baseline
        self._has_asked = False
        self._answers: dict[tuple[str, int | None], dict[str, Any]] = {}

    async def weigh(self, problem: Problem) -> Advice:
        """The least sure request is always put to the model, so that one that does not work is never overlooked."""
        nearest = await similarities(self._session, problem)
        asked = [request for request in problem.english.requests if not request.negated]
        doubts = {request.index: _doubt(request.options) for request in asked}
        weakest = max([r for r in asked if r.wanted] or asked, key=lambda r: doubts[r.index], default=None)
        advice: dict[tuple[int, str], float] = {}
        for request in asked:
            if doubts[request.index] > 0 or request is weakest:
                ask = self._session.has_model and (request is weakest or request.wanted)
                weights = await self._weights(request, nearest[request.index], problem, ask=ask)
                advice |= {(request.index, name): round(weight, 3) for name, weight in weights.items()}
        return advice

    async def refine(self, proposal: Proposal, problem: Problem) -> Proposal:
        """Only the first proposal costs calls. The others mostly share its tasks, and take its answers."""
        if not self._has_asked:
            self._has_asked = True
            for task in proposal.plan.tasks if self._session.has_model else ():
                await self._ask_for_literals(task, proposal, problem)
        tasks, origins = [], dict(proposal.origins)
        for task in proposal.plan.tasks:
            if answers := self._answers.get((task.capability, origins[task.id].request)):
                task, origins[task.id] = with_literals(task, origins[task.id], answers, problem)
            tasks.append(task)
        return self._baseline.with_its_holds(Proposal(proposal.plan.model_copy(update={"tasks": tasks}), origins))

    async def _weights(
        self, request: RequestSummary, near: Mapping[str, float], problem: Problem, *, ask: bool
    ) -> dict[str, float]:
        related = [name for name, cosine in near.items() if cosine > _UNRELATED_COSINE]
        weights = {name: _COSINE_WEIGHT * (near[name] - _UNRELATED_COSINE) for name in related}
        options = _options(request, related[:1], problem)
        picked = await questions.pick(self._session, request.text, options) if ask and options else None
        if picked is not None and not _is_claimed(picked, request, problem):
            weights[picked] = weights.get(picked, 0) + _PICK_WEIGHT
            asks_to_read = request.only_reads or [picked] == related[:1]
            if asks_to_read and not problem.contracts[picked].side_effects:
                weights[picked] = max(weights[picked], shortfall(request, picked, problem))
        return weights

    async def _ask_for_literals(self, task: Task, proposal: Proposal, problem: Problem) -> None:
        contract = problem.contracts[task.capability]
        twins = [proposal.origin(other).request for other in proposal.plan.tasks if other.capability == task.capability]
        origin = proposal.origin(task)
        # Tasks that share a request differ in values that the model has no way to tell apart.
        if (arguments := open_arguments(task, origin, problem)) and twins.count(origin.request) == 1:
            request = task.title if len(twins) > 1 else None
            goal = "\n".join([problem.goal.intent, *lessons(problem.context)])
            answers = await questions.fill(self._session, goal, contract, arguments, request)
            self._answers[task.capability, origin.request] = answers


def shortfall(request: RequestSummary, name: str, problem: Problem) -> float:
    """The advice that gets a capability taken for a request that the words leave unserved; 0 for a served one."""
    if any(score > _SURE_SCORE for score in request.options.values()):
        return 0
    return _TAKEN_SCORE - problem.english.fit(request.index, name)


def _doubt(options: Mapping[str, float]) -> float:
    """Above 0 when the best match is weak, or its lead is."""
    best, second, *_ = (*options.values(), _NO_MATCH_SCORE, _NO_MATCH_SCORE)
    return max(_SURE_SCORE - best, _SURE_LEAD - (best - second))


def _is_claimed(name: str, request: RequestSummary, problem: Problem) -> bool:
    """Whether it is the words' best match for another request, and a better one. The model saw only this request."""
    others = (other.options for other in problem.english.requests if other is not request)
    return any(next(iter(options), None) == name and options[name] > request.options.get(name, 0) for options in others)


def _options(request: RequestSummary, nearest: Sequence[str], problem: Problem) -> list[Capability]:
    """The words' best matches. Where they are sure of none, those that share most words with the request follow.

    A request to read is offered no write. Any other is offered writes first, lest a model pick a read for it.
    """
    writes = {name for name, profile in problem.index.profiles.items() if profile.surely_writes}
    names = [*list(request.options)[:_OPTIONS], *nearest]
    if not any(score > _SURE_SCORE for score in request.options.values()):
        names += [one.name for one in shortlist(problem.index, request.text, _SHORTLISTED)]
        names += sorted(problem.contracts, key=lambda name: name not in writes)
    fitting = (name for name in names if name in request.options or not (request.only_reads and name in writes))
    return [problem.contracts[name] for name in list(dict.fromkeys(fitting))[:_MOST_OPTIONS]]
