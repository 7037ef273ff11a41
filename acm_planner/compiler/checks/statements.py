"""One pass over a body. Straight-line code knows what a variable now holds; elsewhere it is all that it ever holds."""

import ast
from collections.abc import Sequence

from acm_planner.compiler.checks import operators, predefined
from acm_planner.compiler.checks.expressions import Expressions
from acm_planner.compiler.checks.values import ANYTHING, NONE, UNKNOWN, Function, boxes, only
from acm_schemas.compute.scopes import bound_names


class Statements(Expressions):
    def run(self, body: Sequence[ast.stmt]) -> None:
        for statement in body:
            self._run(statement)

    def _run(self, node: ast.stmt) -> None:
        match node:
            case ast.If(test, body, other):
                self.value(test)
                self._branch(node, body)
                self._branch(node, other)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Match():
                self._match(node)
            case ast.Return(value):
                self.heap.add(self.scope.returns, self.value(value) if value else NONE)
            case ast.Expr() | ast.Assert() | ast.Raise() | ast.Delete():
                self.visit_parts(node)
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                self._assignment(node)
            case _:
                self._definition(node)

    def _assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> None:
        match node:
            case ast.Assign(targets, value):
                found = self.value(value)
                for target in targets:
                    self.assign(target, found)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self.assign(target, self.value(value))
            case ast.AnnAssign(ast.Name(name), annotation) if self.scope.parent is None:  # A parameter of the plan.
                self.bind(name, self.declared(annotation))
            case ast.AugAssign():
                self._update(node)

    def _definition(self, node: ast.stmt) -> None:
        match node:
            case ast.FunctionDef():
                self._define(node)
            case ast.Import() | ast.ImportFrom():
                for name, found in predefined.imported(self.analysis, node):
                    self.bind(name, found)
            case ast.ClassDef() | ast.AsyncFunctionDef():
                for name in bound_names([node]):
                    self.bind(name, ANYTHING)

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        for item in node.items:
            self.value(item.context_expr)
            if item.optional_vars:
                self.assign(item.optional_vars, ANYTHING)
        self.run(node.body)

    def _match(self, node: ast.Match) -> None:
        self.value(node.subject)
        for case in node.cases:
            for name in bound_names([case.pattern]):
                self.bind(name, ANYTHING)
            self._branch(node, [ast.Expr(case.guard), *case.body] if case.guard else case.body)

    def _update(self, node: ast.AugAssign) -> None:
        before, change = self.value(node.target), self.value(node.value)
        for box in boxes(before):
            if box.is_mapping:
                self.heap.merge(box, change)
            elif box.kind != "tuple" and not isinstance(node.op, ast.Mult):
                self.heap.put(box, None, self.heap.items(change))
        if UNKNOWN in before and boxes(change):
            self.heap.note_blind_write()
        changed = frozenset(box for box in boxes(before) if box.kind != "tuple")
        self.assign(node.target, changed | operators.binary(self.analysis, node, node.op, before - changed, change))

    def _forget(self, node: ast.stmt) -> set[str]:
        """What a statement assigns is uncertain wherever it may or may not have run."""
        names = self.analysis.assigned_in.get(node)
        if names is None:
            names = self.analysis.assigned_in[node] = bound_names([node])
        for name in names:
            self.scope.latest.pop(name, None)
        return names

    def _branch(self, node: ast.stmt, body: Sequence[ast.stmt]) -> None:
        self.run(body)
        self._forget(node)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        items = None if isinstance(node, ast.While) else self.items(node.iter)
        self.scope.assigned |= self._forget(node)
        if isinstance(node, ast.While):
            self.value(node.test)
        elif items is not None:
            self.assign(node.target, items)
        self._branch(node, node.body)
        self._branch(node, node.orelse)

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        outer = self.analysis.caught
        kinds = [one for handler in node.handlers for one in ast.walk(handler.type or ast.Name("Exception"))]
        self.analysis.caught = [*outer, *(one.id for one in kinds if isinstance(one, ast.Name))]
        self._branch(node, node.body)
        self.analysis.caught = outer
        for handler in node.handlers:
            if handler.type:
                self.value(handler.type)
            if handler.name:
                self.bind(handler.name, ANYTHING)
            self._branch(node, handler.body)
        self._branch(node, node.orelse)
        self.run(node.finalbody)

    def _define(self, node: ast.FunctionDef) -> None:
        scope = self.enter(node)
        self.bind(node.name, ANYTHING if node.decorator_list else only(Function(node)))
        Statements(self.analysis, scope).run(node.body)
        if not isinstance(node.body[-1], ast.Return | ast.Raise):
            self.heap.add(scope.returns, NONE)
