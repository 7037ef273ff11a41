"""Tools and helpers that a script keeps in variables or tables, as in `actions[kind](id=...)`.

Each becomes a tag. A call through a value becomes a choice among the tagged, so every possible call is in the graph.
"""

import ast
from collections import Counter, defaultdict
from typing import Any

from acm_planner.compiler.catalogue import ScriptTool
from acm_planner.compiler.hoisting.helpers import Inliner
from acm_planner.compiler.hoisting.linking import External
from acm_planner.compiler.scopes import bindings, free_names, in_scopes
from acm_planner.compiler.source import Faults
from acm_planner.compiler.syntax import changed, expression, load, mapped
from acm_schemas.compute import PREDEFINED


def with_dispatch(body: list[ast.stmt], walker: Inliner, faults: Faults) -> list[ast.stmt]:
    """`walker` knows the script's functions. A script that keeps none in a table or chooses none stays as it is."""
    dispatch = _Dispatch(body, walker, faults)
    tagged = [dispatch.tag(node, frozenset()) for node in body]
    return [dispatch.choose(node, frozenset()) for node in tagged] if dispatch.is_needed else body


class _Dispatch:
    def __init__(self, body: list[ast.stmt], walker: Inliner, faults: Faults) -> None:
        self.is_needed = False
        self._walker, self._faults = walker, faults
        self._tagged: dict[str, ast.expr] = {}
        nodes = [node for statement in body for node in ast.walk(statement)]
        self._assigned: dict[str, list[ast.expr]] = defaultdict(list)
        self._counts = Counter(node.arg for node in nodes if isinstance(node, ast.arg))
        self._counts.update(node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Store)
        definitions = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.alias)]
        self._fixed = {*bindings(*definitions), *walker.statics} - set(self._aliases(nodes))
        self._defined = {node.name for node in definitions if isinstance(node, ast.FunctionDef)}

    def _aliases(self, nodes: list[ast.AST]) -> list[str]:
        copies = (node for node in nodes if isinstance(node, ast.Assign) and isinstance(node.value, ast.Name))
        return list(bindings(*copies))

    def tag(self, node: Any, hidden: frozenset[str]) -> Any:
        node = in_scopes(node, self.tag, hidden)
        is_choice = isinstance(node, ast.List | ast.Tuple | ast.Dict | ast.IfExp | ast.BoolOp | ast.Return)
        match node:
            case ast.Assign([ast.Name(name)], value):
                is_choice = name not in self._walker.assigned_once and not hidden
                is_kept = is_choice or not isinstance(value, ast.Lambda)
            case ast.Call(ast.Name(name)):
                is_kept = name in self._defined
            case _:
                is_kept = is_choice

        def replaced(child: Any) -> Any:
            if isinstance(child, ast.keyword):
                return mapped(child, replaced)
            is_callee = child is getattr(node, "func", None) or isinstance(getattr(child, "ctx", None), ast.Store)
            if is_callee or not self._walker.callee(child) or free_names(child) & hidden:
                return child
            self.is_needed |= is_choice
            tag = f"<function {child.id.strip('<>') if isinstance(child, ast.Name) else len(self._tagged)}>"
            self._tagged[tag] = child
            return ast.Constant(tag, lineno=child.lineno)

        match node := mapped(node, replaced) if is_kept else node:
            case ast.Assign([ast.Name(name)], value):
                self._assigned[name].append(value)
        return node

    def choose(self, node: Any, hidden: frozenset[str]) -> Any:
        if not isinstance(node, ast.Call):
            return in_scopes(node, self.choose, hidden)
        node = in_scopes(self._with_lambdas(node), self.choose, hidden)
        if not self._is_unknown(node.func):
            return node
        line, name = node.lineno, self._walker.names.fresh("_function")
        held = node.func if isinstance(node.func, ast.Name) else load(name, line)
        fitting = [(tag, self._tagged[tag]) for tag in self._tags_in(node.func) if self._fits(self._tagged[tag], node)]
        choice: ast.expr = held
        for at, (tag, function) in reversed(list(enumerate(fitting))):
            if free_names(function) & hidden:
                message = "A variable here hides a name that a function in this call needs."
                self._faults.error(node, "unsupported-construct", message, "Give the variable another name.")
            subject = held if at or held is node.func else expression(f"({name} := VALUE)", line, VALUE=node.func)
            choice = expression(
                f"THEN if SUBJECT == {tag!r} else REST", line, THEN=function, SUBJECT=subject, REST=choice
            )
        return changed(node, func=choice) if fitting else node

    def _tags_in(self, function: ast.expr) -> list[str]:
        """Any of them, unless the script only ever assigns this variable tags as such."""
        if isinstance(function, ast.Name) and self._counts[function.id] == len(values := self._assigned[function.id]):
            stated = [getattr(leaf, "value", None) for value in values for leaf in _alternatives(value)]
            if all(tag in self._tagged for tag in stated):
                return [tag for tag in self._tagged if tag in stated]
        return list(self._tagged)

    def _is_unknown(self, function: ast.expr) -> bool:
        if isinstance(function, ast.Name):
            return function.id not in self._fixed and function.id not in PREDEFINED
        return isinstance(function, ast.Subscript | ast.Call | ast.IfExp | ast.BoolOp)

    def _with_lambdas(self, call: ast.Call) -> ast.Call:
        """A built-in cannot call a tag, so `key=f` becomes `key=lambda item: f(item)`."""

        def wrapped(function: ast.expr) -> ast.expr:
            if not (isinstance(function, ast.Name | ast.Subscript) and self._is_unknown(function)):
                return function
            name = self._walker.names.scratch("_argument")
            return expression(f"lambda {name}: FUNCTION({name})", call.lineno, FUNCTION=function)

        called = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
        if called in ("map", "filter") and len(call.args) == 2:
            return changed(call, args=[wrapped(call.args[0]), call.args[1]])
        if called in ("sorted", "sort", "min", "max"):
            keywords = [changed(k, value=wrapped(k.value)) if k.arg == "key" else k for k in call.keywords]
            return changed(call, keywords=keywords)
        return call

    def _fits(self, function: ast.expr, call: ast.Call) -> bool:
        """A tool that cannot take these arguments is left out. Calling its tag raises Python's TypeError."""
        static, faults = self._walker.static(function), Faults(self._walker.faults.script)
        if isinstance(static, External) and isinstance(static.target, ScriptTool):
            static.target.bind(call, faults)
        return not faults.has_errors


def _alternatives(value: ast.expr) -> list[ast.expr]:
    return [*_alternatives(value.body), *_alternatives(value.orelse)] if isinstance(value, ast.IfExp) else [value]
