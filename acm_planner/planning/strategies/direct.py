"""The `direct` strategy: a model writes whole plans, and repairs them from the checker's diagnostics."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from acm_planner.llm import ModelError
from acm_planner.llm.session import Session
from acm_planner.planning.problem import Problem
from acm_planner.planning.ranking import Candidate
from acm_planner.planning.strategies.by_rules import ranked
from acm_planner.planning.strategies.drafting import ask_for_draft, require_valid
from acm_planner.planning.strategies.drafts import Draft, drafts_in, read_as
from acm_planner.planning.strategies.oversight import Oversight
from acm_planner.planning.strategies.steps import connect
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Plan


@dataclass(frozen=True)
class Direct:
    session: Session
    candidates: int
    name: str = "direct"

    async def propose(self, problem: Problem) -> Sequence[Candidate]:
        goal = f"Goal: {problem.goal.intent}"
        plans = await ask_for_draft(self.session, problem, goal, partial(_valid_plans, problem))
        while len(plans) < self.candidates and (others := await self._others(problem, goal, plans)):
            plans += others
        oversight = Oversight(problem)
        return ranked((oversight.doubt_inputs(oversight.hold_writes(plan)) for plan in plans), problem)

    async def _others(self, problem: Problem, goal: str, plans: list[Plan]) -> list[Plan]:
        """A failure here costs only the alternative."""
        taken = "\n".join(json.dumps([task.capability for task in plan.tasks]) for plan in plans)
        task = f"{goal}\nPlans with these capabilities are in hand:\n{taken}\nSubmit Plan-B, another way to the goal."
        try:
            found = await ask_for_draft(self.session, problem, task, partial(_valid_plans, problem))
        except ModelError as error:
            problem.notes.append(f"No further plan came from the model: {error}")
            return []
        return [plan for plan in found if plan not in plans]


def _valid_plans(problem: Problem, values: list[Any]) -> list[Plan]:
    plans: list[Plan] = []
    refusals: list[AcmError] = []
    for value in drafts_in(values):
        try:
            plan = connect(read_as(Draft, value).as_steps(), problem.contracts)
            require_valid(plan, problem)
        except AcmError as error:
            refusals.append(error)
        else:
            plans += [] if plan in plans else [plan]
    if not plans:
        raise refusals[0]
    return plans
