"""Following the values that a preview cannot know, through templates and through the variables of computes."""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from acm_runtime.machine.commands import Compute, Reads
from acm_runtime.machine.program import variables_set
from acm_schemas import documents
from acm_schemas.compute import free_names
from acm_schemas.diagnostics import Segments
from acm_schemas.expressions import Expression, render, template_expressions
from acm_schemas.json_paths import leaves, reach

# It stands for a whole value. No tool is ever given it, and none can return it by chance.
UNKNOWN = "\0unknown-6f1d0c7e"


def holds_unknown(value: Any) -> bool:
    return any(leaf == UNKNOWN for _, leaf in leaves(value))


def reads_unknown(scope: dict[str, Any], expressions: Iterable[Expression]) -> bool:
    references = (reference for expression in expressions for reference in expression.references)
    return any(holds_unknown(reach(scope, (read.root, *read.path))[0]) for read in references)


def render_known(template: Any, scope: dict[str, Any]) -> Any:
    """Fill a template, with UNKNOWN for each text that reads something unknown."""
    if not reads_unknown(scope, template_expressions(template)):
        return render(template, scope)
    if isinstance(template, list):
        return [render_known(part, scope) for part in template]
    if not isinstance(template, dict):
        return UNKNOWN
    unknown = {key for key, part in template.items() if reads_unknown(scope, template_expressions(part))}
    known = render({key: part for key, part in template.items() if key not in unknown}, scope)
    return {
        key: known[key] if key in known else render_known(template[key], scope)
        for key in template
        if key in known or key in unknown
    }


def unknown_paths(value: Any) -> list[Segments]:
    return [path for path, leaf in leaves(value) if leaf == UNKNOWN]


def digests_read(reads: Reads) -> Iterator[str | None]:
    yield from reads.outputs.values()
    yield from (round_.item for round_ in (reads.loops or {}).values())
    yield reads.previous


class UnknownVariables:
    """Independent rounds overlap, so each has its own say on the variables that it has assigned."""

    def __init__(self) -> None:
        self._shared: set[str] = set()
        self._by_round: dict[str, dict[str, bool]] = {}

    def are_read_by(self, command: Compute, task: documents.Task) -> bool:
        assert task.compute is not None
        stated = "reads" in task.compute.model_fields_set
        names = {*task.compute.gives} - _assigned(task.compute.code)
        names |= {*(task.compute.reads if stated else free_names(task.compute.code))}
        return any(self._is_unknown(name, command) for name in names - task.input.keys())

    def note(self, command: Compute, task: documents.Task, *, skipped: bool) -> None:
        assert task.compute is not None
        assigned = _assigned(task.compute.code) | task.input.keys()
        changed = {*variables_set(task.compute), *task.compute.gives, *_changed_in_place(task.compute)}
        if command.rounds:
            own = self._by_round.setdefault(next(reversed(command.rounds)), {})
            own.update(dict.fromkeys(assigned | changed if skipped else assigned, skipped))
            self._shared |= changed - assigned if skipped else set()
        elif skipped:
            self._shared |= changed | assigned
        else:
            self._shared -= assigned
        for key in command.spent_rounds:
            self._by_round.pop(key, None)

    def _is_unknown(self, name: str, command: Compute) -> bool:
        for key in reversed(command.rounds):
            if name in (own := self._by_round.get(key, {})):
                return own[name]
        return name in self._shared


def _changed_in_place(compute: documents.Compute) -> Iterable[str]:
    """Code written by hand, with no `sets`, may change whatever it reads."""
    return () if "sets" in compute.model_fields_set else free_names(compute.code)


@lru_cache(maxsize=4096)
def _assigned(code: str) -> frozenset[str]:
    """The names that the code is sure to bind afresh."""
    names: set[str] = set()
    for statement in ast.parse(code).body:
        if isinstance(statement, ast.FunctionDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            parts = (part for target in targets for part in ast.walk(target))
            names |= {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
    return frozenset(names)


@lru_cache(maxsize=4096)
def raises(code: str) -> bool:
    """Whether the code has a `raise` or an `assert`."""
    return any(isinstance(part, ast.Raise | ast.Assert) for part in ast.walk(ast.parse(code)))
