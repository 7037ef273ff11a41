"""A model may make a plan more complete, never less safe: its writes are held against the plan made without it."""

import json
import re
from dataclasses import replace
from functools import cached_property
from typing import Any

from acm_planner.planning.graphs import ancestors
from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Origin, Proposal
from acm_planner.planning.strategies.by_rules import best_proposal
from acm_planner.planning.strategies.describing import required_fields
from acm_planner.planning.vetting import finish
from acm_schemas.documents import Plan, Task

_OUTPUT = re.compile(r"outputs\.([\w-]+)|tasks\.([\w-]+)\.output|(?<!\w)\$([A-Za-z_][\w-]*)")


class Oversight:
    def __init__(self, problem: Problem) -> None:
        self._problem = replace(problem, on_event=None, notes=[], search={})

    @cached_property
    def _proposal(self) -> Proposal:
        return best_proposal(self._problem, self._problem.english) or Proposal(Plan(tasks=[]))

    @property
    def _baseline(self) -> Plan:
        return self._proposal.plan

    @cached_property
    def _unattended(self) -> list[str]:
        """The capabilities that run with no approval when no model is asked, guessed inputs aside."""
        origins = {task_id: Origin(origin.request) for task_id, origin in self._proposal.origins.items()}
        reviewed = finish(Proposal(self._baseline, origins), self._problem).plan
        return [task.capability for task in reviewed.tasks if task.approval is not True]

    def hold_writes(self, plan: Plan) -> Plan:
        """A write needs approval if the words alone would not make it, or not so often, so early or unattended."""
        allowed = list(self._unattended)
        tasks = []
        for task in plan.tasks:
            doubt = None
            if task.capability in allowed:
                allowed.remove(task.capability)
                doubt = self._haste(task, plan)
            elif self._writes(task):
                doubt = "the goal's words alone do not call for it"
            reason = f"{task.rationale or ''} It needs approval: {doubt}.".strip()
            tasks.append(task.model_copy(update={"approval": True, "rationale": reason}) if doubt else task)
        return plan.model_copy(update={"tasks": tasks})

    def doubt_inputs(self, plan: Plan) -> Proposal:
        """For a plan whose inputs a model wrote: mark those of its writes that the goal's words do not bear out."""
        origins = {}
        for task in filter(self._writes, plan.tasks):
            doubted = [name for name in task.input if not self._is_borne_out(name, task, plan)] + self._dropped(task)
            origins[task.id] = Origin(guessed=tuple(doubted))
        return Proposal(plan, origins)

    def _twins(self, task: Task) -> list[Task]:
        return [other for other in self._baseline.tasks if other.capability == task.capability]

    def _haste(self, task: Task, plan: Plan) -> str | None:
        """Whether a declared write that the goal puts after another, with "then", does not wait for it."""
        later = {request.index for request in self._problem.english.requests if request.after}
        twins = self._twins(task)
        if (
            len(twins) != 1
            or self._proposal.origin(twins[0]).request not in later
            or not self._is_declared_write(task.capability)
        ):
            return None
        skipped = _before(twins[0], self._baseline) - _before(task, plan)
        first = min(filter(self._is_declared_write, skipped), default=None)
        return first and f"the goal puts it after {first}"

    def _dropped(self, task: Task) -> list[str]:
        """Optional inputs that the words give. Without its amount, a partial refund is a whole one."""
        twins = self._twins(task)
        if not twins:
            return []
        required = required_fields(self._problem.contracts[task.capability].input_schema)
        stated = [name for name in twins[0].input if all(name in twin.input for twin in twins)]
        return [name for name in stated if name not in task.input and name not in required]

    def _is_declared_write(self, capability: str) -> bool:
        return self._problem.index.profiles[capability].surely_writes

    def _writes(self, task: Task) -> bool:
        contract = self._problem.contracts.get(task.capability)
        return contract is not None and contract.side_effects

    def _is_borne_out(self, name: str, task: Task, plan: Plan) -> bool:
        twins = self._twins(task)
        bound = [other for other in twins if name in other.input]
        if _meaning(task.input[name], plan) in [_meaning(other.input[name], self._baseline) for other in bound]:
            return True
        stated = (self._problem.english.stated_values(self._proposal.origin(other).request) for other in twins)
        return not bound and any(values.states(task.input[name]) for values in stated)


def _before(task: Task, plan: Plan) -> set[str]:
    above = ancestors(plan.edges, task.id)
    return {other.capability for other in plan.tasks if other.id in above}


def _meaning(template: Any, plan: Plan) -> str:
    """A binding with capabilities in place of task ids, so that two plans' can be compared."""
    names = {task.id: task.capability for task in plan.tasks}
    text = json.dumps(template, sort_keys=True)
    return _OUTPUT.sub(lambda found: f"outputs.{names.get(found[found.lastindex or 0])}", text)
