"""What every candidate goes through: hardening, review and the checker."""

from typing import Any

from acm_planner.planning.acceptance import template_for
from acm_planner.planning.alignment import align, uncovered
from acm_planner.planning.hardening import harden
from acm_planner.planning.problem import Problem
from acm_planner.planning.review import review
from acm_schemas.checks import check_plan
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import Plan


def vet(plan: Plan, problem: Problem) -> tuple[Plan, list[Diagnostic]]:
    plan = complete(plan, problem)
    return plan, check(plan, problem)


def complete(plan: Plan, problem: Problem) -> Plan:
    """The plan as it would be emitted."""
    plan = harden(plan, problem)
    matches = align(plan, problem)
    plan = review(plan, matches, problem)
    missing = uncovered(plan, matches, problem)
    accepted = {result: template_for(result, plan, problem) for result in problem.goal.acceptance.must_include}
    missing += [f"acceptance: {result}" for result, template in accepted.items() if template is None]
    changes: dict[str, Any] = {"uncovered": missing} if missing or plan.uncovered else {}
    if outputs := {result: template for result, template in accepted.items() if template} | plan.outputs:
        changes["outputs"] = outputs
    return plan.model_copy(update=changes)


def check(plan: Plan, problem: Problem) -> list[Diagnostic]:
    return check_plan(plan, problem.contracts, context=problem.context, goal=problem.goal)
