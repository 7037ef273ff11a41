"""The variables that a piece of code reads and sets, through aliases and the functions that it calls."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from acm_planner.compiler.lowering.cells import Cell, Code, cell_of_type, view
from acm_planner.compiler.lowering.points_to import PointsTo
from acm_planner.compiler.scopes import bindings, exposed_names
from acm_planner.compiler.steps import (
    CallStep,
    Condition,
    For,
    Loop,
    Parameter,
    Pure,
    ScriptStep,
    Try,
    Unbind,
    all_steps,
)
from acm_planner.compiler.types import Type, type_of_schema

_VIEWS = frozenset({"zip", "enumerate", "reversed", "items", "keys", "values"})


@dataclass
class Effects:
    """`reads` may be read before they are assigned. `replaces` are the `assigns` that surely lose their old value."""

    reads: set[str] = field(default_factory=set)
    assigns: set[str] = field(default_factory=set)
    replaces: set[str] = field(default_factory=set)
    changes: set[Cell] = field(default_factory=set)


class Analysis:
    def __init__(self, steps: list[ScriptStep], facts: Type) -> None:
        self._steps = every = list(all_steps(steps))
        shared = {name for node in _code(every) for part in ast.walk(node) for name in _globals(part)}
        self._points_to = PointsTo({"facts", *shared, *(name for step in every for name in _bound_by(step))})
        self._cells = self._points_to.variables
        self._cells["facts"].merge(cell_of_type(facts))
        self._drawn: dict[For, list[Cell]] = {}
        for step in every:
            self._read(step)
        self._reaches: dict[Cell, set[Cell]] = {}
        self._codes: dict[Cell, list[Code]] = {}
        self._known: dict[ast.AST, Effects] = {}
        changed = {cell for node in _code(every) for cell in self.of(node).changes}
        self._unstable = changed | {cell.root for cell in self._points_to.compared}
        self._holders: dict[Cell, set[str]] = defaultdict(set)
        for name in self._cells:
            for cell in self.reach(name) & changed:
                self._holders[cell].add(name)

    def _read(self, step: ScriptStep) -> None:
        match step:
            case CallStep():
                self._cells[step.target].merge(cell_of_type(step.tool.gives))
            case Parameter():
                self._cells[step.name].merge(cell_of_type(type_of_schema(step.schema)))
            case For():
                items = self._points_to.read(step.items)
                sources = [self._points_to.read(source) for source in _underlying(step.items)]
                self._cells[step.target].merge(items.element())
                self._cells[step.holder].merge(view(items.element(), *sources, is_stateful=False))
                self._drawn[step] = sources
                return
        for node in _code([step]):
            self._points_to.read(node)

    def reach(self, name: str) -> set[Cell]:
        root = self._cells[name].root
        if root not in self._reaches:
            self._reaches[root] = root.reach()
        return self._reaches[root]

    def is_stable(self, name: str) -> bool:
        """Whether a copy of the variable's value would always do as well as the value."""
        return self._unstable.isdisjoint(self.reach(name))

    def is_changed(self, name: str) -> bool:
        """Whether the variable's own value may be changed in place, as against a part of it."""
        return name in self._cells and self._cells[name].root in self._unstable

    def sites(self, name: str) -> set[ast.stmt | ScriptStep]:
        """Each pure statement, and each step of another kind, that may assign the variable or change what it holds."""
        return self._sites.get(name, set())

    @cached_property
    def _sites(self) -> dict[str, set[ast.stmt | ScriptStep]]:
        sites: dict[str, set[ast.stmt | ScriptStep]] = defaultdict(set)
        for step in self._steps:
            effects = self.of_step(step)
            for name in effects.assigns | self.holders(effects.changes):
                sites[name].add(step.node if isinstance(step, Pure) else step)
        return sites

    def holders(self, changes: Iterable[Cell]) -> set[str]:
        return {name for cell in changes for name in self._holders.get(cell, ())}

    def of(self, node: ast.stmt | ast.expr) -> Effects:
        if node not in self._known:
            self._known[node] = self._effects(node)
        return self._known[node]

    def _effects(self, node: ast.stmt | ast.expr) -> Effects:
        effects, direct = Effects(assigns=set(bindings(node))), self._points_to.direct.get(node, Code())
        as_statement = ast.Expr(node) if isinstance(node, ast.expr) else node
        pending = exposed_names([as_statement], effects.replaces) & self._cells.keys()
        if not isinstance(node, ast.FunctionDef):
            pending |= self._of_own_functions(node)
        effects.changes = direct.changed()
        effects.assigns |= direct.assigns
        while pending:
            effects.reads.add(name := pending.pop())
            for code in self._codes_in(name):
                effects.changes |= code.changed()
                effects.assigns |= code.assigns
                pending |= (code.reads & self._cells.keys()) - effects.reads
        return effects

    def _of_own_functions(self, node: ast.AST) -> set[str]:
        """A compound statement may define a function and call it."""
        defined = {part.name for part in ast.walk(node) if isinstance(part, ast.FunctionDef)}
        return defined & self._cells.keys()

    def _codes_in(self, name: str) -> list[Code]:
        """What merely using a variable may set off."""
        root = self._cells[name].root
        if root not in self._codes:
            whole = Code(changes=[cell for cell in self.reach(name) if cell.is_stateful])
            for code in (code for cell in self.reach(name) for code in cell.codes):
                whole.include(code)
            self._codes[root] = [whole] if whole.reads or whole.assigns or whole.changes or whole.augments else []
        return self._codes[root]

    def within(self, steps: list[ScriptStep]) -> Effects:
        return self._summed(list(all_steps(steps)))

    def of_step(self, step: ScriptStep) -> Effects:
        """Without the steps that it holds."""
        return self._summed([step])

    def _summed(self, every: list[ScriptStep]) -> Effects:
        whole = Effects(assigns={name for step in every for name in _bound_by(step)})
        for effects in map(self.of, _code(every)):
            whole.reads |= effects.reads
            whole.assigns |= effects.assigns
            whole.changes |= effects.changes
        return whole

    def can_list_items(self, loop: For) -> bool:
        """Whether drawing all the items before the first round is the same as drawing each in its turn."""
        drawn = {cell for source in self._drawn[loop] for cell in source.reach(through_fields=False)}
        return not any(cell.is_stateful for cell in drawn) and drawn.isdisjoint(self.within(loop.body).changes)


def _underlying(items: ast.expr) -> list[ast.expr]:
    """The iterables behind a chain of built-in views, which run no code and which nothing else can advance."""
    match items:
        case ast.Call(ast.Name(name), arguments, keywords) if name in _VIEWS and not (name == "zip" and keywords):
            return [source for argument in arguments for source in _underlying(argument)]
        case ast.Call(ast.Attribute(owner, name), []) if name in _VIEWS:
            return [owner]
    return [items]


def _code(steps: Iterable[ScriptStep]) -> Iterator[ast.stmt | ast.expr]:
    for step in steps:
        match step:
            case Pure(node=node) | Condition(condition=node) | For(items=node):
                yield node
            case CallStep():
                yield from [step.spread] if step.spread else step.arguments.values()


def _bound_by(step: ScriptStep) -> list[str]:
    found = list(bindings(*_code([step])))
    match step:
        case CallStep(target=name) | Parameter(name=name) | Unbind(name=name):
            found.append(name)
        case For():
            found += [step.target, step.holder, step.index, *([step.outcomes] if step.outcomes else [])]
        case Loop():
            found.append(step.index)
        case Try():
            found += [handler.name for handler in step.handlers]
    return found


def _globals(node: ast.AST) -> list[str]:
    return node.names if isinstance(node, ast.Global) else []
