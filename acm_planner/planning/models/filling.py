"""A model's literals for the inputs that no fact, parameter or earlier output gives."""

from collections.abc import Mapping
from typing import Any

from acm_planner.planning.models.describing import fields
from acm_planner.planning.models.oversight import guessed, with_guessed
from acm_planner.planning.models.stated import Wording
from acm_planner.planning.problem import Problem
from acm_schemas.documents import Capability, Task
from acm_schemas.expressions import escape, template_expressions
from acm_schemas.values import SchemaValidator


def open_arguments(task: Task, contract: Capability) -> list[str]:
    """All its literal and absent inputs, or none if each is settled. The settled ones show what the others are not."""
    names = [name for name in fields(contract.input_schema) if not template_expressions(task.input.get(name))]
    return names if any(name not in task.input or name in guessed(task) for name in names) else []


def with_literals(task: Task, answers: Mapping[str, Any], problem: Problem) -> Task:
    """Take each answer that fits its schema and the goal's words. A value that the words settled stays."""
    contract, wording = problem.contracts[task.capability], Wording(problem, task.title)
    given, doubted = dict(task.input), guessed(task)
    for name in open_arguments(task, contract):
        if name not in answers or (name in task.input and name not in doubted):
            continue
        value = answers[name]
        if _same(escape(value), task.input.get(name)):
            doubted.remove(name)
        elif wording.suggests(value) and _fits(contract, name, value) and not _is_taken(value, name, given, doubted):
            given[name] = escape(value)
            if name not in doubted and not wording.states(value):
                doubted.append(name)
    ordered = {name: given[name] for name in (*fields(contract.input_schema), *given) if name in given}
    return with_guessed(task.model_copy(update={"input": ordered}), doubted)


def _fits(contract: Capability, name: str, value: Any) -> bool:
    validator = SchemaValidator(contract.input_schema)
    return set(validator.faults({name: value})) <= set(validator.faults({}))


def _is_taken(value: Any, name: str, given: Mapping[str, Any], doubted: list[str]) -> bool:
    """A model that finds no value for an input tends to repeat another's."""
    return any(_same(escape(value), other) for key, other in given.items() if key != name and key not in doubted)


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, str) and isinstance(other, str):
        return one.casefold().split() == other.casefold().split()
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
