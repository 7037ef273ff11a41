"""When a condition is read, if an earlier request changes the thing that it is about."""

from collections.abc import Sequence
from typing import Any

from acm_planner.planning.english.binding.operations import Operation
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.logic import constant
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import word_at
from acm_planner.planning.english.parsing.verbs import tells


def changes_to(reader: Operation, request: Request, steps: Sequence[Operation]) -> list[Operation]:
    """The earlier requests' unconditional writes to what `reader` reads."""
    return [
        step
        for step in steps
        if step.request and step.request.index < request.index and step.guard == constant(True)
        if step.profile.surely_writes and not tells(step.profile.verb) and not reader.profile.writes
        if any(value in step.input.values() for value in reader.input.values())
    ]


def carried_inputs(reader: Profile, request: Request, steps: Sequence[Operation]) -> dict[str, Any]:
    """In "deploy it to staging, and if it is healthy ...", the health is that of staging."""
    condition = request.condition
    last = next((step for step in reversed(steps) if step.request and step.request is not request), None)
    if last is None or last.for_each or reader.key or condition is None:
        return {}
    if word_at(condition.tokens, 0) != "it" or condition.tokens[0].start > request.tokens[0].start:
        return {}
    stated = {name: value for name, value in last.input.items() if "${outputs" not in str(value)}
    return {field.name: stated[field.name] for field in reader.inputs if field.name in stated}
