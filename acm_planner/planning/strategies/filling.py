"""A model's literals for the inputs that no fact, parameter or earlier output gives."""

import re
from collections.abc import Mapping
from typing import Any

from acm_planner.planning.problem import Problem
from acm_planner.planning.proposals import Origin
from acm_planner.planning.strategies.describing import fields, required_fields
from acm_schemas.documents import Capability, Task
from acm_schemas.expressions import escape, template_expressions
from acm_schemas.values import SchemaValidator

_NOT_STATED = re.compile(r"|null|none|n/a|unknown|unspecified|not (stated|specified|given|provided|mentioned)")


def open_arguments(task: Task, origin: Origin, problem: Problem) -> list[str]:
    """Its literal and absent inputs, or none if no answer could change them."""
    names = _unbound(task, problem)
    return names if any(not _is_decided(name, task, origin, problem) for name in names) else []


def with_literals(task: Task, origin: Origin, answers: Mapping[str, Any], problem: Problem) -> tuple[Task, Origin]:
    """Weigh each answer, None for "not stated", against the value that the words gave.

    A guess is dropped where the model finds no value, and where it gives another that the goal does not support,
    unless a write would then run without it. Agreement confirms no write's guess.
    A value that had to be changed, or that the request does not spell out, stays a guess: its write needs approval.
    """
    contract, wording = problem.contracts[task.capability], problem.english.stated_values(origin.request)
    given, doubted, required = dict(task.input), list(origin.guessed), required_fields(contract.input_schema)
    names = [name for name in _unbound(task, problem) if name in answers]
    answers = {name: None if _says_not_stated(answers[name]) else answers[name] for name in names}
    agreed = [name for name in names if name in given and _same(escape(answers[name]), given[name])]
    doubted = [name for name in doubted if name not in agreed or contract.side_effects]
    for name in names:
        if name in agreed or _is_decided(name, task, origin, problem):
            continue
        value, was_sure = answers[name], name in given and name not in doubted
        # A model that finds no value for an input tends to repeat another's.
        repeats = any(_same(value, answers[other]) for other in agreed)
        shortens = was_sure and _length(value) < _length(given[name])
        wanted = name in doubted or (name in required and name not in given)
        supported = (wording.states(value) and not shortens) or (wanted and wording.suggests(value))
        if supported and not repeats and _fits(contract, name, value):
            doubted += [name] if name in given or not wording.states(value) else []
            given[name] = escape(value)
        elif name in doubted and (value is None or name in required or not contract.side_effects):
            doubted = [other for other in doubted if other != name]
            given.pop(name, None)
    ordered = {name: given[name] for name in (*fields(contract.input_schema), *given) if name in given}
    return task.model_copy(update={"input": ordered}), Origin(origin.request, tuple(dict.fromkeys(doubted)))


def _says_not_stated(answer: Any) -> bool:
    """Small models put it in words, where they are asked for null."""
    return answer == [] or (isinstance(answer, str) and bool(_NOT_STATED.fullmatch(answer.strip(" .").lower())))


def _unbound(task: Task, problem: Problem) -> list[str]:
    names = fields(problem.contracts[task.capability].input_schema)
    return [name for name in names if not template_expressions(task.input.get(name))]


def _is_decided(name: str, task: Task, origin: Origin, problem: Problem) -> bool:
    """A model does not overrule the words about a declared write."""
    return problem.index.profiles[task.capability].surely_writes and name in task.input and name not in origin.guessed


def _fits(contract: Capability, name: str, value: Any) -> bool:
    validator = SchemaValidator(contract.input_schema)
    return set(validator.faults({name: value})) <= set(validator.faults({}))


def _length(value: Any) -> int:
    return len(value) if isinstance(value, list) else 1


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, str) and isinstance(other, str):
        return one.casefold().split() == other.casefold().split()
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
