"""The generator that needs no model. It searches the whole goal, since conditions span requests, and then divides."""

from typing import Self

from acm_planner.llm.session import Session
from acm_planner.planning.alignment import align
from acm_planner.planning.language.requests import Request
from acm_planner.planning.models.advisor import ModelAdvisor, shortfall
from acm_planner.planning.models.hiplan.library import MilestoneLibrary
from acm_planner.planning.models.hiplan.milestones import Briefing, Milestone
from acm_planner.planning.models.oversight import by_words
from acm_planner.planning.models.steps import Step
from acm_planner.planning.problem import Problem
from acm_planner.planning.strategy import Advice
from acm_schemas.documents import Plan, Task

_LIBRARY_WEIGHT = 2.0
_ALL_BUT_THE_SAME = 0.8


class WordGenerator:
    """A milestone is one request of the goal, with the steps that first became necessary for it."""

    def __init__(self, plan: Plan, problem: Problem) -> None:
        self._plan = plan
        self._groups = _groups(plan, problem)

    @classmethod
    async def of(cls, problem: Problem, session: Session, library: MilestoneLibrary | None) -> Self | None:
        """None when no capability serves the goal."""
        advice = dict(await ModelAdvisor(session).weigh(problem)) if session.has_embed else {}
        for key, weight in _recalled(library, problem).items() if library else ():
            advice[key] = advice.get(key, 0) + weight
        problem.evidence.take_advice(advice)
        plan = by_words(problem)
        return cls(plan, problem) if plan and plan.tasks else None

    def milestones(self, briefing: Briefing) -> list[Milestone]:
        home = {task.id: key for key, (_, tasks) in self._groups.items() for task in tasks}
        needs = dict.fromkeys((home[edge.source], home[edge.target]) for edge in self._plan.edges)
        order = list(self._groups)
        return [
            Milestone(id=key, description=text, after=[one for one in order[:place] if (one, key) in needs])
            for place, (key, (text, _)) in enumerate(self._groups.items())
        ]

    def steps(self, milestone: Milestone, briefing: Briefing) -> list[Step]:
        return [self._step(task) for task in self._groups[milestone.id][1]]

    def hints(self, step: Step, milestone: Milestone, briefing: Briefing) -> list[str]:
        contract = briefing.capabilities[step.capability]
        hints = [f"It may run only if {condition}." for condition in contract.requires]
        if contract.side_effects and not contract.idempotent:
            hints.append("It changes something, and is not safe to repeat.")
        known = (one for one in briefing.similar if step.capability in one.capabilities)
        return hints + [f'It worked for "{one.description}".' for one in known]

    def _step(self, task: Task) -> Step:
        stated = {name: getattr(task, name) for name in task.model_fields_set}
        return Step(**stated, edges=[edge for edge in self._plan.edges if edge.target == task.id])


def _recalled(library: MilestoneLibrary, problem: Problem) -> Advice:
    """Evidence for the capability that ended a similar milestone. Its suppliers are found anew."""
    advice = {}
    for request in problem.requests:
        for known in library.similar(request.text, count=1):
            name, similarity = known.capabilities[-1], known.similarity(request.text)
            if name in problem.contracts and not request.negated:
                enough = shortfall(request, name, problem) if similarity >= _ALL_BUT_THE_SAME else 0
                advice[request.index, name] = round(max(_LIBRARY_WEIGHT * similarity, enough), 3)
    return advice


def _groups(plan: Plan, problem: Problem) -> dict[str, tuple[str, list[Task]]]:
    served = {task_id: match.request for task_id, match in align(plan, problem).items()}
    groups: list[tuple[Request | None, list[Task]]] = []
    waiting: list[Task] = []
    for task in plan.tasks:
        waiting.append(task)
        request = served.get(task.id) if task.title else None
        if request is not None or task is plan.tasks[-1]:
            if not groups or request not in (None, groups[-1][0]):
                groups.append((request, []))
            groups[-1][1].extend(waiting)
            waiting = []
    return {
        f"m{number}": (request.text if request else problem.goal.intent, tasks)
        for number, (request, tasks) in enumerate(groups, 1)
    }
