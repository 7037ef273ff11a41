"""From a proposal to a candidate, by way of hardening and the English rules' review; and the checker."""

from typing import Any

from acm_planner.planning.english.frontend import English
from acm_planner.planning.hardening import harden
from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Proposal, held
from acm_planner.planning.ranking import Candidate, score
from acm_schemas.checks import check_plan
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import Plan


def finish(proposal: Proposal, problem: Problem, english: English | None = None) -> Candidate:
    """The plan as it would be emitted, scored by its fit to the goal's words. It must have no blocks."""
    plan = harden(proposal.plan, problem)
    review = (english or problem.english).review(Proposal(plan, proposal.origins))
    changes: dict[str, Any] = {"tasks": [held(task, review.doubts.get(task.id, ())) for task in plan.tasks]}
    if review.uncovered or plan.uncovered:
        changes["uncovered"] = list(review.uncovered)
    if outputs := {**review.outputs, **plan.outputs}:
        changes["outputs"] = outputs
    plan = plan.model_copy(update=changes)
    unmet = len(problem.goal.acceptance.must_include) - len(review.outputs)
    points = score(plan, problem, evidence=review.evidence, parts=review.parts, unasked=review.unasked, unmet=unmet)
    # An approval already names the values that its plan drops. They count for nothing in the ranking.
    if review.dropped and not any(review.doubts.values()):
        plan = plan.model_copy(update={"uncovered": [*plan.uncovered, *review.dropped]})
    return Candidate(plan, points)


def check(plan: Plan, problem: Problem) -> list[Diagnostic]:
    return check_plan(plan, problem.contracts, context=problem.context, goal=problem.goal)
