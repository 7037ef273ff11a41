"""The plans that come of a search's choices, and the reads that are safe whatever the goal means."""

import re
from collections.abc import Iterator, Sequence

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.binding.operations import Operation
from acm_planner.planning.english.catalogue.fields import Field
from acm_planner.planning.english.lowering.assembly import Assembly
from acm_planner.planning.english.lowering.edges import wire
from acm_planner.planning.english.parsing.logic import constant
from acm_planner.planning.english.selection.matching import Match
from acm_planner.planning.english.selection.space import PlanSpace
from acm_planner.planning.proposals import Proposal
from acm_schemas.documents import Plan, Task

_BUILT = 3


def lower(choices: Sequence[Sequence[Match]], analysis: Analysis) -> list[Proposal]:
    """The best choice's plan comes first."""
    built = [Assembly(analysis).build(matches) for matches in choices[:_BUILT]]
    distinct: list[Proposal] = []
    for proposal in (*(wire(steps, analysis) for steps in built), *_variants(analysis, choices[0], built[0])):
        if proposal not in distinct:
            distinct.append(proposal)
    return distinct


def safe_reads(analysis: Analysis) -> Proposal:
    """Of the best step for each request in turn, the reads that need no guard, write or parameter. It has no edges."""
    kept: list[Operation] = []
    if analysis.index.has_reads:
        space = PlanSpace(analysis.evidence, analysis.requests)
        while choices := space.get_actions():
            space.step(choices[0])
        for step in Assembly(analysis).build(space.steps):
            is_bound = all(field.name in step.input for field in step.profile.inputs if field.is_needed)
            is_free = not step.profile.writes and not step.profile.contract.requires and step.guard == constant(True)
            if is_free and is_bound and all(need in kept for need in step.needs):
                kept.append(step)
    return Proposal(Plan(tasks=[step.to_task() for step in kept]), {step.id: step.origin for step in kept})


def required_tasks(name: str, task: Task, others: Sequence[Task], analysis: Analysis) -> list[Task]:
    """The call of `name` that a foreign task's contract requires, after any reads that it needs in turn."""
    numbers = (int(other.id[1:]) for other in others if re.fullmatch(r"t[0-9]{1,9}", other.id))
    assembly, profiles = Assembly(analysis, last_id=max(numbers, default=0)), analysis.index.profiles
    for request in analysis.requests[:1]:
        assembly.add_required(profiles[name], Operation(profiles[task.capability], None, "", input=task.input), request)
    return [step.to_task() for step in assembly.steps]


def _variants(analysis: Analysis, matches: Sequence[Match], steps: Sequence[Operation]) -> Iterator[Proposal]:
    """The same capabilities with other suppliers, or in another order."""
    for helper in [step for step in steps if step.request is None][:3]:
        others = Assembly(analysis, frozenset({helper.profile.name})).build(matches)
        if _open_inputs(others) <= _open_inputs(steps):
            yield wire(others, analysis)
    yield wire(steps, analysis, "serial")
    yield wire(steps, analysis, "loose")


def _open_inputs(steps: Sequence[Operation]) -> int:
    return sum(_is_open(field, step) for step in steps for field in step.profile.inputs)


def _is_open(field: Field, step: Operation) -> bool:
    """A name that stands where an id should is as good as nothing."""
    if field.name not in step.input:
        return field.is_needed
    return field.sort == "id" and field.name in step.guessed and "${outputs" not in str(step.input[field.name])
