"""The code of compute tasks: its dialect, the variables that it uses, and the exceptions that it raises."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cached_property, lru_cache
from keyword import iskeyword
from typing import NamedTuple

from acm_schemas.checks.findings import Findings
from acm_schemas.checks.graph import Graph
from acm_schemas.compute import EXCEPTIONS, PREDEFINED, Fault, assigned_names, faults, free_names
from acm_schemas.compute.dialect import PREDEFINED_MEMBERS, PREDEFINED_MODULES, RESERVED_PREFIX
from acm_schemas.diagnostics import Segments
from acm_schemas.documents import Compute

# The type of an exception that cannot be told before the run.
ANY_EXCEPTION = "?"
_LIBRARY = PREDEFINED_MODULES.union(PREDEFINED_MEMBERS)
_REFUSING = re.compile(r"\b(raise|assert)\b")


class _Code(NamedTuple):
    """`deferred` are the names in functions and lambdas, which need a value only when those are called.

    `first_set` are those that the code may give their first value, though perhaps not on every path to their use.
    """

    faults: list[Fault]
    free: frozenset[str] = frozenset()
    assigned: frozenset[str] = frozenset()
    deferred: frozenset[str] = frozenset()
    first_set: frozenset[str] = frozenset()
    raised: str | None = None


def catches(names: Collection[str], raised: str) -> bool:
    """Whether a handler for these types surely takes the exception."""
    return any(base in names for base in EXCEPTIONS.get(raised, EXCEPTIONS["Exception"]))


def always_raised(compute: Compute) -> str | None:
    """The type of the exception, if the code never reaches its end."""
    return read_code(compute.code).raised


def may_refuse(compute: Compute) -> bool:
    """Whether the code may raise on purpose, itself or in a function that an earlier task defined."""
    code = read_code(compute.code)
    calls_own = any(f"{name}(" in compute.code for name in code.free - PREDEFINED)
    return code.raised is None and (calls_own or _REFUSING.search(compute.code) is not None)


@lru_cache(maxsize=4096)
def read_code(text: str) -> _Code:
    if found := faults(text, PREDEFINED):  # Which of these a task has assigned is known only in `check`.
        return _Code(found)
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    deferred = frozenset(node.id for one in functions for node in ast.walk(one) if isinstance(node, ast.Name))
    raised = next((_type_of(node) for node in tree.body if isinstance(node, ast.Raise)), None)
    compound = (node for node in tree.body if not isinstance(node, ast.Assign | ast.AugAssign))
    return _Code([], free_names(tree), assigned_names(tree), deferred, assigned_names([*compound]), raised)


def _type_of(statement: ast.Raise) -> str:
    named = statement.exc.func if isinstance(statement.exc, ast.Call) else statement.exc
    return named.id if isinstance(named, ast.Name) and named.id in EXCEPTIONS else ANY_EXCEPTION


class Computes:
    def __init__(self, graph: Graph, findings: Findings) -> None:
        self._graph = graph
        self._findings = findings

    def check(self, node: int, compute: Compute, *, placed: bool) -> None:
        """For a task that is not surely `placed` in the graph, any other may have come first."""
        task, code, at = self._graph.tasks[node], read_code(compute.code), ("tasks", node, "compute")
        for fault in code.faults or self._unknown_members(compute.code, code):
            message = f"Line {fault.line} of the code: {fault.message}"
            self._findings.error(fault.code, (*at, "code"), message, fault.hint or "Correct the code.")
        for name in task.input:
            if not name.isidentifier() or iskeyword(name) or name.startswith(RESERVED_PREFIX):
                message = f"{name!r} cannot be the name of a variable, which each input of a compute task is."
                self._findings.error("bad-variable", ("tasks", node, "input", name), message, "Rename it.")
        for name in sorted(code.free - PREDEFINED - task.input.keys() - code.first_set):
            self._check_known(name, node, (*at, "code"), in_order=placed and name not in code.deferred)
        for position, name in enumerate(compute.gives if not code.faults else ()):
            if name not in code.assigned and name not in task.input:
                self._check_known(name, node, (*at, "gives", position), in_order=False)

    def _unknown_members(self, text: str, code: _Code) -> list[Fault]:
        """Of the predefined modules and classes, where no task uses the name for a variable."""
        used = (code.free | code.assigned) & _LIBRARY
        return faults(text, [name for name in used if name in self._setters and name in code.free]) if used else []

    def _check_known(self, name: str, node: int, at: Segments, *, in_order: bool) -> None:
        graph, setters = self._graph, self._setters.get(name, [])
        if setters and not in_order:
            return
        loops = graph.outline.scopes[node].loops
        rounds = graph.outline.nodes_of(loops[0].entry) if loops else range(0)
        if any((one in rounds and one != node) or graph.precedes(one, node) for one in setters):
            return
        others = [one for one in setters if one != node]
        if others:
            first, second = graph.outline.side_by_side(others[0], node)
            message = f"{name!r} is set by {graph.tasks[others[0]].id}, which does not come before this task."
            self._findings.error("unknown-variable", at, message, f"Put {first} before {second}, with an edge.")
        elif not self._has_unread_code:
            known = {*self._setters, *graph.tasks[node].input} - {name}
            hint = self._findings.suggest(name, known) if known else "Give it in the task's input."
            message = f"{name!r} is no input, and no earlier compute task sets it."
            self._findings.error("unknown-variable", at, message, hint)

    @cached_property
    def _setters(self) -> Mapping[str, list[int]]:
        found = defaultdict(list)
        for node in self._graph.order:
            if compute := (task := self._graph.tasks[node]).compute:
                for name in {*task.input, *read_code(compute.code).assigned}:
                    found[name].append(node)
        return found

    @cached_property
    def _has_unread_code(self) -> bool:
        """Faulty code may have been meant to set any variable."""
        return any(read_code(task.compute.code).faults for task in self._graph.tasks if task.compute)
