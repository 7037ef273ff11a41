"""What every candidate goes through: hardening, review and the checker."""

from typing import Any

from acm_planner.planning.alignment import align, uncovered
from acm_planner.planning.fields import accessor
from acm_planner.planning.hardening import harden
from acm_planner.planning.language.words import Bag, content_stems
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
    accepted = _accepted(plan, problem)
    missing += [f"acceptance: {result}" for result, template in accepted.items() if template is None]
    changes: dict[str, Any] = {"uncovered": missing} if missing or plan.uncovered else {}
    if outputs := {result: template for result, template in accepted.items() if template} | plan.outputs:
        changes["outputs"] = outputs
    return plan.model_copy(update=changes)


def check(plan: Plan, problem: Problem) -> list[Diagnostic]:
    return check_plan(plan, problem.contracts, context=problem.context, goal=problem.goal)


def _accepted(plan: Plan, problem: Problem) -> dict[str, str | None]:
    """For each result that the goal's acceptance names, the template that gives it."""
    found: dict[str, str | None] = {}
    for result in problem.goal.acceptance.must_include:
        words = content_stems(result)
        best, found[result] = 0.5, None
        for task in reversed(plan.tasks):
            profile = problem.index.profiles.get(task.capability)
            if profile is None:
                continue
            fields = [field for field in profile.outputs if field.within is None and task.for_each is None]
            scored = [
                (Bag((*f.gist, *f.owner)).share(words) * (1 + Bag(words).share(f.stems)) / 2, f.path) for f in fields
            ]
            for score, path in (*scored, (0.9 * profile.purpose_bag.share(words), ())):
                if score > best:
                    steps = "".join(
                        "?" + accessor("", (key,)) if key.isidentifier() else "?." + accessor("", (key,))
                        for key in path
                    )
                    best, found[result] = score, f"${{{accessor('outputs', (task.id,))}{steps} ?? null}}"
    return found
