"""The plan of last resort: the reads that the goal's words lead to, one after another, and nothing that writes."""

from itertools import pairwise

from acm_planner.planning.assembly import Assembly
from acm_planner.planning.language.logic import constant
from acm_planner.planning.problem import Problem
from acm_planner.planning.space import PlanSpace
from acm_planner.planning.steps import Step
from acm_planner.planning.vetting import check, complete
from acm_schemas.documents import Edge, Plan


def fallback_plan(problem: Problem) -> Plan:
    """It takes the best step for each request in turn, so no seed, strategy or model changes it."""
    if not problem.index.has_reads:
        return complete(Plan(tasks=[]), problem)
    space = PlanSpace(problem.evidence, problem.requests)
    while choices := space.get_actions():
        space.step(choices[0])
    kept: list[Step] = []
    for step in Assembly(problem).build(space.steps):
        is_bound = all(field.name in step.input for field in step.profile.inputs if field.is_needed)
        is_free = not step.profile.writes and not step.profile.contract.requires and step.guard == constant(True)
        if is_free and is_bound and all(need in kept for need in step.needs):
            kept.append(step)
    while True:
        plan = complete(_chain(kept), problem)
        if not kept or not any(fault.severity == "error" for fault in check(plan, problem)):
            return plan
        kept.pop()


def _chain(steps: list[Step]) -> Plan:
    edges = [Edge(source=one.id, target=other.id) for one, other in pairwise(steps)]
    return Plan(tasks=[step.to_task() for step in steps], edges=edges)
