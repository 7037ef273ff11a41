"""A model's help for the search: evidence on capabilities where the words are unsure, and literals."""

from collections.abc import Mapping, Sequence
from typing import Any

from acm_planner.llm.session import Session
from acm_planner.planning.alignment import wanted
from acm_planner.planning.language.requests import Request
from acm_planner.planning.language.verbs import only_reads
from acm_planner.planning.language.words import pieces
from acm_planner.planning.matching import Match
from acm_planner.planning.models import questions
from acm_planner.planning.models.describing import brief, lessons
from acm_planner.planning.models.filling import open_arguments, with_literals
from acm_planner.planning.models.oversight import Oversight
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategy import Advice
from acm_schemas.documents import Capability, Plan, Task

_NEAREST = 4
_OPTIONS = 3
_UNRANKED_OPTIONS = 12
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
        return [{} for _ in problem.requests]
    texts = {name: f"{' '.join(pieces(name))}. {brief(one.description)}" for name, one in problem.contracts.items()}
    return await session.nearest([request.text for request in problem.requests], texts, _NEAREST)


class ModelAdvisor:
    """It serves one goal."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._oversight: Oversight | None = None
        self._answers: dict[tuple[str, str | None], dict[str, Any]] = {}

    async def weigh(self, problem: Problem) -> Advice:
        """The least sure request is always put to the model, so that one that does not work is never overlooked."""
        nearest = await similarities(self._session, problem)
        asked = [request for request in problem.requests if not request.negated]
        doubts = {request: _doubt(problem.options(request)) for request in asked}
        weakest = max(wanted(problem) or asked, key=doubts.__getitem__, default=None)
        advice: dict[tuple[int, str], float] = {}
        for request in asked:
            if doubts[request] > 0 or request is weakest:
                ask = self._session.has_model and (request is weakest or request in wanted(problem))
                weights = await self._weights(request, nearest[request.index], problem, ask=ask)
                advice |= {(request.index, name): round(weight, 3) for name, weight in weights.items()}
        return advice

    async def refine(self, plan: Plan, problem: Problem) -> Plan:
        """Only the first candidate costs calls. The others mostly share its tasks, and take its answers."""
        if self._oversight is None:
            self._oversight = Oversight(problem)
            for task in plan.tasks if self._session.has_model else ():
                await self._ask_for_literals(task, plan, problem)
        tasks = [
            with_literals(task, answers, problem) if (answers := self._answers.get(_key(task))) else task
            for task in plan.tasks
        ]
        return self._oversight.hold_writes(plan.model_copy(update={"tasks": tasks}))

    async def _weights(
        self, request: Request, near: Mapping[str, float], problem: Problem, *, ask: bool
    ) -> dict[str, float]:
        related = [name for name, cosine in near.items() if cosine > _UNRELATED_COSINE]
        weights = {name: _COSINE_WEIGHT * (near[name] - _UNRELATED_COSINE) for name in related}
        options = _options(request, related[:1], problem)
        picked = await questions.pick(self._session, request.text, options) if ask and options else None
        if picked is not None and not _is_claimed(picked, request, problem):
            weights[picked] = weights.get(picked, 0) + _PICK_WEIGHT
            asks_to_read = request.question or only_reads(request.verb) or [picked] == related[:1]
            if asks_to_read and not problem.contracts[picked].side_effects:
                weights[picked] = max(weights[picked], shortfall(request, picked, problem))
        return weights

    async def _ask_for_literals(self, task: Task, plan: Plan, problem: Problem) -> None:
        contract = problem.contracts[task.capability]
        twins = [other for other in plan.tasks if other.capability == task.capability]
        # Tasks that share a request differ in values that the model has no way to tell apart.
        if (arguments := open_arguments(task, problem)) and [other.title for other in twins].count(task.title) == 1:
            request = task.title if len(twins) > 1 else None
            goal = "\n".join([problem.goal.intent, *lessons(problem.context)])
            answers = await questions.fill(self._session, goal, contract, arguments, request)
            self._answers[_key(task)] = answers


def shortfall(request: Request, name: str, problem: Problem) -> float:
    """The advice that gets a capability taken for a request that the words leave unserved; 0 for a served one."""
    if any(match.score > _SURE_SCORE for match in problem.options(request)):
        return 0
    return _TAKEN_SCORE - problem.evidence.match(request, problem.index.profiles[name]).score


def _doubt(options: Sequence[Match]) -> float:
    """Above 0 when the best match is weak, or its lead is."""
    best, second, *_ = (*(match.score for match in options), _NO_MATCH_SCORE, _NO_MATCH_SCORE)
    return max(_SURE_SCORE - best, _SURE_LEAD - (best - second))


def _is_claimed(name: str, request: Request, problem: Problem) -> bool:
    """Whether it is the words' best match for another request, and a better one. The model saw only this request."""
    here = max((match.score for match in problem.options(request) if match.capability.name == name), default=0)
    best = (match for other in problem.requests if other is not request for match in problem.options(other)[:1])
    return any(match.capability.name == name and match.score > here for match in best)


def _options(request: Request, nearest: Sequence[str], problem: Problem) -> list[Capability]:
    """Where nothing points to a capability, the model sees the first few, reads first: only those can be added."""
    names = dict.fromkeys([*(match.capability.name for match in problem.options(request)[:_OPTIONS]), *nearest])
    unranked = sorted(problem.contracts.values(), key=lambda contract: contract.side_effects)
    return [problem.contracts[name] for name in names] or unranked[:_UNRANKED_OPTIONS]


def _key(task: Task) -> tuple[str, str | None]:
    return task.capability, task.title
