"""Marking a model's plan for review, and holding the writes whose values it made up."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.desugaring import desugar
from acm_planner.compiler.hoisting import hoist
from acm_planner.compiler.scopes import Names
from acm_planner.compiler.source import Faults, read_script
from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Doubt, DoubtKind, Proposal, held
from acm_planner.planning.strategies.by_rules import best_proposal
from acm_planner.planning.strategies.nesting import with_tasks_changed
from acm_planner.planning.strategies.trust.equivalence import makes_same_writes
from acm_planner.planning.strategies.trust.literal_flow import literal_flows
from acm_planner.planning.strategies.trust.stated import Stated, role_of
from acm_planner.planning.vetting import finish
from acm_schemas.documents import Approval, Capability, Goal, Plan, Task


def hold_made_up_values(
    plan: Plan, contracts: Mapping[str, Capability], facts: Mapping[str, Any], goal: Goal | None
) -> Plan:
    """`plan` is compiled from a script. A line that is inlined twice is held in both places."""
    if not _writes(plan, contracts):
        return plan
    tools = ScriptTools(contracts.values())
    script = desugar(read_script(plan.metadata["source"]), tools)
    program = hoist(tools, Names(script.tree), Faults(script))
    given = Stated(goal and goal.model_dump(mode="json", exclude={"id"}, exclude_defaults=True), dict(facts))
    doubts: defaultdict[tuple[int | None, str], list[Doubt]] = defaultdict(list)
    for flow in literal_flows(program, given.has_number):
        contract = flow.call.tool.contract
        schema = flow.call.tool.field(flow.argument).schema if flow.name == flow.argument else {}
        if not contract.side_effects or (role := role_of(flow.name, schema, flow.literal)) is None:
            continue
        documented = Stated(contract.description, contract.input_schema, contract.requires)
        if not any(stated.has(flow.literal, role, flow.name) for stated in (given, documented)):
            value = json.dumps(flow.literal, ensure_ascii=False)
            reason = f"its {flow.name} may be {value}, which is in neither the goal, the facts nor the contract"
            doubts[flow.call.line, contract.name].append(Doubt(DoubtKind.GUESSED, reason))
    return with_tasks_changed(plan, lambda task: _held(task, doubts.get((task.line, task.capability), [])))


def _held(task: Task, doubts: list[Doubt]) -> Task:
    """The roles and the expiry of the script's own approval stay."""
    if not (doubts and isinstance(task.approval, Approval)):
        return held(task, doubts)
    return held(task, doubts).model_copy(update={"approval": task.approval.model_copy(update={"when": None})})


class Baseline:
    """What the planner makes of the goal with no model."""

    def __init__(self, problem: Problem) -> None:
        self._problem = replace(problem, on_event=None, notes=[], search={})

    @cached_property
    def _proposal(self) -> Proposal:
        found = best_proposal(self._problem, self._problem.english) or Proposal(Plan(tasks=[]))
        return Proposal(finish(found, self._problem).plan, found.origins)

    def marked(self, plan: Plan) -> Plan:
        contracts, facts = self._problem.contracts, self._problem.context.facts
        if not _writes(plan, contracts) or makes_same_writes(plan, self._proposal.plan, contracts, facts):
            return plan
        return plan.model_copy(update={"needs_review": True})

    def with_its_holds(self, proposal: Proposal) -> Proposal:
        """For a plan that the rules made with advice: a request whose write waits without advice waits with it too."""
        tasks = [self._held_as_alone(task, proposal.origin(task).request) for task in proposal.plan.tasks]
        return Proposal(proposal.plan.model_copy(update={"tasks": tasks}), proposal.origins)

    def _held_as_alone(self, task: Task, request: int | None) -> Task:
        own = self._proposal
        twins = [one for one in own.plan.tasks if own.origin(one).request == request]
        same = [one for one in twins if (one.capability, one.input) == (task.capability, task.input)]
        waiting = (one for one in same or twins if request is not None or one.capability == task.capability)
        twin = next((one for one in waiting if one.approval), None)
        if twin is None or task.approval is True or not self._problem.contracts[task.capability].side_effects:
            return task
        reason = (twin.rationale or "").partition("It needs approval")[2]
        rationale = f"{task.rationale or ''} It needs approval{reason or '.'}".strip()
        return task.model_copy(update={"approval": twin.approval, "rationale": rationale})


def _writes(plan: Plan, contracts: Mapping[str, Capability]) -> bool:
    return any(task.capability in contracts and contracts[task.capability].side_effects for task in plan.calls)
