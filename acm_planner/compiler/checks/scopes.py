"""Which variable a name means, by Python's rules."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from acm_planner.compiler.checks.values import Cell, Value
from acm_planner.compiler.syntax import Comprehension, Function, parameters_of
from acm_schemas.compute.scopes import bound_names, in_scope


class Scope:
    def __init__(self, node: ast.Module | Function | Comprehension, parent: "Scope | None") -> None:
        self.node, self.parent = node, parent
        self.cells: defaultdict[str, Cell] = defaultdict(Cell)
        self.returns = Cell()
        self.latest: dict[str, Value] = {}  # Variables that are surely assigned here, with what they now hold.
        self.assigned: set[str] = set()  # Variables that may be assigned here.
        self.globals: set[str] = set()
        if isinstance(node, Comprehension):
            self.names = bound_names(generator.target for generator in node.generators)
            return
        body = [node.body] if isinstance(node, ast.Lambda) else node.body
        self.names = bound_names(body)
        if not isinstance(node, ast.Module):
            self.names |= set(parameters_of(node))
            for statement in in_scope(body):
                if isinstance(statement, ast.Global | ast.Nonlocal):
                    self.names -= set(statement.names)
                    self.globals.update(statement.names if isinstance(statement, ast.Global) else ())
        else:
            self.names |= {name for one in ast.walk(node) if isinstance(one, ast.Global) for name in one.names}

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def owner(self, name: str) -> "Scope | None":
        for scope in self.chain():
            if name in scope.globals:
                return list(self.chain())[-1]
            if name in scope.names:
                return scope
        return None

    def runs_with(self, outer: "Scope") -> bool:
        """Whether this code runs at the moment when `outer` comes to it, unlike a function or a generator."""
        is_eager = isinstance(self.node, ast.ListComp | ast.SetComp | ast.DictComp)
        return self is outer or (is_eager and self.parent is not None and self.parent.runs_with(outer))
