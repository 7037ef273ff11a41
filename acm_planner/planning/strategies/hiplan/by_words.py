"""The generator that needs no model. It searches the whole goal, since conditions span requests, and then divides."""

from typing import Self

from acm_planner.llm.session import Session
from acm_planner.planning.english.frontend import English
from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Advice, Proposal
from acm_planner.planning.strategies.advisor import ModelAdvisor, shortfall
from acm_planner.planning.strategies.by_rules import best_proposal
from acm_planner.planning.strategies.hiplan.library import MilestoneLibrary
from acm_planner.planning.strategies.hiplan.milestones import Briefing, Milestone
from acm_planner.planning.strategies.steps import Step
from acm_planner.planning.strategies.trust.review import Baseline
from acm_schemas.documents import Task

_LIBRARY_WEIGHT = 2.0
_ALL_BUT_THE_SAME = 0.8


class WordGenerator:
    """A milestone is one request of the goal, with the steps that first became necessary for it."""

    def __init__(self, proposal: Proposal, problem: Problem, english: English) -> None:
        self._plan, self.origins, self.english = proposal.plan, proposal.origins, english
        self._groups = _groups(proposal, problem)

    @classmethod
    async def of(cls, problem: Problem, session: Session, library: MilestoneLibrary | None) -> Self | None:
        """None when no capability serves the goal."""
        advice = dict(await ModelAdvisor(session, Baseline(problem)).weigh(problem)) if session.has_embed else {}
        for key, weight in _recalled(library, problem).items() if library else ():
            advice[key] = advice.get(key, 0) + weight
        english = problem.english.advised(advice)
        proposal = best_proposal(problem, english)
        return cls(proposal, problem, english) if proposal and proposal.plan.tasks else None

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
    for request in problem.english.requests:
        for known in library.similar(request.text, count=1):
            name, similarity = known.capabilities[-1], known.similarity(request.text)
            if name in problem.contracts and not request.negated:
                enough = shortfall(request, name, problem) if similarity >= _ALL_BUT_THE_SAME else 0
                advice[request.index, name] = round(max(_LIBRARY_WEIGHT * similarity, enough), 3)
    return advice


def _groups(proposal: Proposal, problem: Problem) -> dict[str, tuple[str, list[Task]]]:
    plan, requests = proposal.plan, problem.english.requests
    groups: list[tuple[int | None, list[Task]]] = []
    waiting: list[Task] = []
    for task in plan.tasks:
        waiting.append(task)
        request = proposal.origin(task).request
        if request is not None or task is plan.tasks[-1]:
            if not groups or request not in (None, groups[-1][0]):
                groups.append((request, []))
            groups[-1][1].extend(waiting)
            waiting = []
    return {
        f"m{number}": (problem.goal.intent if request is None else requests[request].text, tasks)
        for number, (request, tasks) in enumerate(groups, 1)
    }
