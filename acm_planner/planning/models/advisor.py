"""A model's help for the search: evidence on capabilities where the words are unsure, and literals."""

from collections.abc import Mapping, Sequence
from typing import Any

from acm_planner.llm import Session
from acm_planner.planning.evidence import Match
from acm_planner.planning.language.requests import Request
from acm_planner.planning.language.words import pieces
from acm_planner.planning.models import questions
from acm_planner.planning.models.describing import brief
from acm_planner.planning.models.filling import open_arguments, with_literals
from acm_planner.planning.models.oversight import Oversight
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategy import Advice
from acm_schemas.documents import Plan, Task

_NEAREST = 4
_OPTIONS = 3
_SURE_SCORE = 0.0
_SURE_LEAD = 1.0
_PICK_WEIGHT = 1.0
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
        advice: dict[tuple[int, str], float] = {}
        for request, near in zip(problem.requests, await similarities(self._session, problem), strict=False):
            options = problem.options(request)
            if not request.negated and _is_unsure(options):
                weights = await self._weights(request, options, near, problem)
                advice |= {(request.index, name): weight for name, weight in weights.items()}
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
        self, request: Request, options: Sequence[Match], near: Mapping[str, float], problem: Problem
    ) -> dict[str, float]:
        related = {name: cosine - _UNRELATED_COSINE for name, cosine in near.items() if cosine > _UNRELATED_COSINE}
        weights = {name: round(_COSINE_WEIGHT * excess, 3) for name, excess in related.items()}
        names = list(dict.fromkeys([*(match.capability.name for match in options[:_OPTIONS]), *list(related)[:1]]))
        if self._session.has_model and names and request.mood not in ("statement", "fragment"):
            picked = await questions.pick(self._session, request.text, [problem.contracts[name] for name in names])
            if picked is not None:
                weights[picked] = weights.get(picked, 0) + _PICK_WEIGHT
        return weights

    async def _ask_for_literals(self, task: Task, plan: Plan, problem: Problem) -> None:
        contract = problem.contracts[task.capability]
        twins = [other for other in plan.tasks if other.capability == task.capability]
        # Tasks that share a request differ in values that the model has no way to tell apart.
        if (arguments := open_arguments(task, contract)) and [other.title for other in twins].count(task.title) == 1:
            request = task.title if len(twins) > 1 else None
            answers = await questions.fill(self._session, problem.goal.intent, contract, arguments, request)
            self._answers[_key(task)] = answers


def _is_unsure(options: Sequence[Match]) -> bool:
    scores = [match.score for match in options]
    return not scores or scores[0] < _SURE_SCORE or (len(scores) > 1 and scores[0] - scores[1] < _SURE_LEAD)


def _key(task: Task) -> tuple[str, str | None]:
    return task.capability, task.title
