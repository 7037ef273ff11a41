"""What the rounds of an `each` add to outer lists and sums is set aside, and added afterwards in item order."""

import ast
from typing import Any

from acm_planner.compiler.scopes import Names, bindings
from acm_planner.compiler.source import Faults
from acm_planner.compiler.steps import CallStep, For, Group, Jump, Loop, Parameter, Pure, ScriptStep, Unbind, all_steps
from acm_planner.compiler.syntax import Function, changed, expression, mapped, own_nodes, statement

_ADDING = {"append": "VALUE", "add": "VALUE", "extend": "[*VALUE]"}


def separate_rounds(steps: list[ScriptStep], names: Names, faults: Faults) -> None:
    """Rewrite every `each` in the steps, the innermost first."""
    rewritten: list[ScriptStep] = []
    for step in steps:
        for body in step.bodies():
            separate_rounds(body, names, faults)
        if isinstance(step, For) and step.outcomes:
            _refuse_jumps(step, faults)
            rewritten += _Gathering(step, names).rewrite()
        else:
            rewritten.append(step)
    steps[:] = rewritten


def _refuse_jumps(loop: For, faults: Faults) -> None:
    inside = list(all_steps(loop.body))
    labels = {step.label for step in inside if isinstance(step, Loop | Group)}
    for step in inside:
        if isinstance(step, Jump) and step.label not in labels and (step.kind, step.label) != ("continue", loop.label):
            message = "The items of each() run side by side, so one of them cannot end the loop."
            faults.error(step.line, "shared-state", message, "Use `continue`, or a plain `for`.")


class _Gathering:
    def __init__(self, loop: For, names: Names) -> None:
        self._loop, self._names = loop, names
        self._own = {loop.target, *(name for step in all_steps(loop.body) for name in _fresh_bindings(step))}
        self._additions: dict[str, list[ast.stmt]] = {}
        self._gatherers: dict[str, str] = {}
        self._value = names.scratch("_added")

    def rewrite(self) -> list[ScriptStep]:
        loop = self._loop
        for step in all_steps(loop.body):
            if isinstance(step, Pure):
                step.node = self._set_aside(step.node)
        loop.gatherers = self._gatherers
        before = [Pure(loop.line, statement(f"{name} = []", loop.line)) for name in loop.gatherers.values()]
        loop.orelse[:0] = [Pure(loop.line, self._replay(name)) for name in self._gatherers]
        after, loop.orelse = loop.orelse, []  # Nothing breaks the loop, so its `else` simply follows.
        return [*before, loop, *after]

    def _set_aside(self, node: Any) -> Any:
        match node:
            case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub(), value) if name not in self._own:
                added = expression(self._value, node.lineno)
                return self._note(name, changed(node, value=added), value)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method), [value], [])) if (
                name not in self._own and method in _ADDING and not isinstance(value, ast.Starred)
            ):
                addition = statement(f"{name}.{method}({self._value})", node.lineno)
                return self._note(name, addition, expression(_ADDING[method], node.lineno, VALUE=value))
        return node if isinstance(node, ast.expr | Function) else mapped(node, self._set_aside)

    def _note(self, name: str, addition: ast.stmt, value: ast.expr) -> ast.stmt:
        if name not in self._gatherers:
            self._gatherers[name], self._additions[name] = self._names.fresh(f"_for_{name.lstrip('_')}"), []
        self._additions[name].append(addition)
        entry = f"({self._loop.index}, {len(self._additions[name]) - 1}, VALUE)"
        return statement(f"{self._gatherers[name]}.append({entry})", addition.lineno, VALUE=value)

    def _replay(self, name: str) -> ast.stmt:
        loop, additions = self._loop, self._additions[name]
        index, kind = self._names.scratch("_round"), self._names.scratch("_kind")
        entries = f"{self._names.builtin('sorted')}({self._gatherers[name]}, key=lambda entry: entry[0])"
        head = statement(f"for {index}, {kind}, {self._value} in {entries}: pass", loop.line)
        succeeded = f"{loop.outcomes}[{index}]['status'] == 'succeeded'"
        tests = [f"{succeeded} and {kind} == {at}" for at in range(len(additions))] if additions[1:] else [succeeded]
        body = [
            changed(statement(f"if {test}: pass", loop.line), body=[addition])
            for test, addition in zip(tests, additions, strict=True)
        ]
        return changed(head, body=body)


def _fresh_bindings(step: ScriptStep) -> list[str]:
    """The variables that a step gives a value which does not come from their old one."""
    match step:
        case Pure(node=node):
            augmented = [part.target for part in own_nodes(node) if isinstance(part, ast.AugAssign)]
            found = list(bindings(node))
            for name in bindings(*(target for target in augmented if isinstance(target, ast.Name))):
                found.remove(name)
            return found
        case CallStep(target=name) | For(target=name) | Unbind(name=name) | Parameter(name=name):
            return [name]
    return []
