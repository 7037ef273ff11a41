"""What is left of a faulty script, so that the later passes can report their faults in the same go.

A statement is left out if it has a fault, or uses a name that such a statement binds or may change.
"""

import ast
import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.desugaring import desugar
from acm_planner.compiler.source import Script
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.diagnostics import Diagnostic, close_names

_MOST_SWEEPS = 4
_JUMPS = ast.Raise | ast.Assert | ast.Break | ast.Continue | ast.Return
# Faults of a statement in itself. Any other, such as a wrong type or a dead branch, may come of what was left out.
_OF_ONE_STATEMENT = ("script-syntax", "unsupported-construct", "shared-state", "bad-option", "bad-value")
_OF_PRECONDITIONS = ("missing-supplier", "requires-unguarded", "requires-false")


class Salvage:
    """`script` is the sound rest, at the lines that it had."""

    def __init__(self, script: Script, tools: ScriptTools) -> None:
        with warnings.catch_warnings(action="ignore"):
            self.script = desugar(replace(script, tree=ast.parse(script.text)), tools)
        self._faulty_lines: set[int | None] = set()
        self._spoilt: set[str] = set()
        self._left_out = 0
        self._unguarded_from = math.inf
        self._helpers = {node.name for node in ast.walk(script.tree) if isinstance(node, ast.FunctionDef)}
        needed = {name for tool in tools.by_name.values() for name in capabilities_read(tool.contract)}
        self._guards = self._helpers | {name for name, tool in tools.by_name.items() if tool.contract.name in needed}

    def leave_out(self, faults: Iterable[Diagnostic]) -> bool:
        """False if that gives no other script that is sound."""
        self._faulty_lines = {fault.line for fault in faults if fault.severity == "error"}
        before = self._left_out
        for _ in range(_MOST_SWEEPS):  # A loop or a helper can use a name above the line that spoils it.
            known = len(self._spoilt)
            self._prune(self.script.tree)
            if known == len(self._spoilt):
                return self._left_out > before
        return False

    def is_sure(self, fault: Diagnostic) -> bool:
        """Whether it is an error that the whole script has too."""
        lost_no_guard = fault.code in _OF_PRECONDITIONS and (fault.line or 0) < self._unguarded_from
        return fault.severity == "error" and (fault.code in _OF_ONE_STATEMENT or lost_no_guard)

    def _prune(self, node: ast.AST) -> None:
        for _, children in ast.iter_fields(node):
            for index, child in enumerate(children if isinstance(children, list) else ()):
                if isinstance(child, ast.stmt) and not isinstance(child, ast.Pass) and self._is_spoilt(child):
                    self._note_left_out(child)
                    children[index] = ast.copy_location(ast.Pass(), child)
                elif isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                    self._prune(child)

    def _note_left_out(self, statement: ast.stmt) -> None:
        self._left_out += 1
        self._spoilt.update(_changed_names(statement))
        first_line = 0 if self._helpers else statement.lineno  # A helper's lines run later than they stand.
        if first_line < self._unguarded_from and any(map(self._may_guard, ast.walk(statement))):
            self._unguarded_from = first_line

    def _may_guard(self, node: ast.AST) -> bool:
        """Whether it may be what makes a later call's `requires` hold. A misspelt call counts as the one meant."""
        if not isinstance(node, ast.Call):
            return isinstance(node, _JUMPS)
        name = ast.unparse(node.func)
        return name in self._guards or (node.lineno in self._faulty_lines and bool(close_names(name, self._guards)))

    def _is_spoilt(self, statement: ast.stmt) -> bool:
        """A helper goes as a whole, and any other block only for a fault of its own lines."""
        parts = ast.walk(statement) if isinstance(statement, ast.FunctionDef) else _own_nodes(statement)
        return any(
            getattr(part, "lineno", 0) in self._faulty_lines or (isinstance(part, ast.Name) and part.id in self._spoilt)
            for part in parts
        )


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from _own_nodes(child)


def _changed_names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.FunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.alias(name, asname):
                yield asname or name.partition(".")[0]
            case ast.Call(ast.Attribute(owner)) | ast.Subscript(owner, _, ast.Store() | ast.Del()):
                yield from (part.id for part in ast.walk(owner) if isinstance(part, ast.Name))
