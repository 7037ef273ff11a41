"""What the passes over one script share."""

import ast
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from acm_planner.compiler.catalogue import ScriptTools
from acm_planner.compiler.checks.scopes import Scope
from acm_planner.compiler.checks.values import ANYTHING, NOTHING, Heap, Value
from acm_planner.compiler.source import Faults, Script
from acm_planner.compiler.types import type_of_value


@dataclass(frozen=True, slots=True)
class CallSite:
    """A call with its arguments evaluated. `spread` is what any `*` or `**` may add."""

    node: ast.Call
    positional: list[Value]
    named: dict[str, Value] = field(default_factory=dict)
    spread: Value | None = None

    def argument(self, position: int, name: str = "") -> Value:
        if position < len(self.positional):
            return self.positional[position]
        return self.named.get(name, NOTHING if self.spread is None else self.spread)


Apply = Callable[[Value, CallSite], Value]


class Analysis:
    def __init__(self, script: Script, tools: ScriptTools, facts: dict[str, Any] | None) -> None:
        self.script, self.tools, tree = script, tools, script.tree
        self.heap = Heap()
        self.facts = ANYTHING if facts is None else self.heap.given(type_of_value(facts))
        self.faults: Faults | None = None  # Only the last pass reports.
        self.is_settled = False  # Whether the passes came to rest, so that values can be trusted.
        self.scopes: dict[ast.AST, Scope] = {tree: Scope(tree, None)}
        self.values: dict[ast.expr, Value] = {}
        self.calls: defaultdict[ast.AST, dict[ast.AST, ast.Call]] = defaultdict(dict)  # Who calls whom, and where.
        self.caught: list[str] = []  # The exceptions that enclosing handlers name.
        self.expected_keys: set[Any] = set()  # Keys that the script tests for or stores, and so may lack a schema.
        self.texts: set[str] = set()
        self.shared: set[str] = set()  # Variables that a helper or an expression assigns, at any moment.
        self.doubted: set[str] = set()  # Variables whose type the script tests, and so may know better than we do.
        self.assigned_in: dict[ast.stmt, set[str]] = {}
        self.callees: dict[ast.expr, ast.expr] = {}  # For the `a` of each `a.b(...)`, the `a.b`.
        for node in ast.walk(tree):
            self._note(node)

    def judging(self, *excuses: str) -> Faults | None:
        """Where to report a fault in values, unless the script is ready for the exception that it would raise."""
        return self.faults if self.is_settled and not any(name in self.caught for name in excuses) else None

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.Call):
            root = node.func
            while isinstance(root, ast.Attribute):
                root = root.value
            self.callees[root] = node.func
        self._note_hints(node)

    def _note_hints(self, node: ast.AST) -> None:
        """What the script shows that it expects of its keys, names and types."""
        match node:
            case ast.Constant(str(text)):
                self.texts.add(text)
            case ast.Compare(ast.Constant(key), [ast.In() | ast.NotIn()]):
                self.expected_keys.add(key)
            case ast.Global(names) | ast.Nonlocal(names):
                self.shared.update(names)
            case ast.NamedExpr(ast.Name(name)):
                self.shared.add(name)
            case ast.Call(ast.Name("hasattr"), [_, ast.Constant(key)]):
                self.expected_keys.add(key)
                self._doubt(node.args[0])
            case ast.Call(ast.Name("isinstance" | "callable"), [tested, *_]) | ast.Match(tested):
                self._doubt(tested)
            case ast.Compare(ast.Call(ast.Name("type"), [tested])):
                self._doubt(tested)

    def _doubt(self, tested: ast.expr) -> None:
        self.doubted.update(node.id for node in ast.walk(tested) if isinstance(node, ast.Name))
