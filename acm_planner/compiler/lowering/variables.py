"""Follows each variable's value through straight code: as a term where one can say it, or else in the sandbox."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

from acm_planner.compiler.lowering import operators
from acm_planner.compiler.lowering.effects import Analysis
from acm_planner.compiler.lowering.flow import Binding, Exit, Flow, Node, Piece
from acm_planner.compiler.lowering.gathering import Gathering
from acm_planner.compiler.lowering.item_types import item_type
from acm_planner.compiler.lowering.terms import MAX_WEIGHT, Term, reference
from acm_planner.compiler.lowering.translation import Translator
from acm_planner.compiler.scopes import Names, bindings
from acm_planner.compiler.source import Faults
from acm_planner.compiler.steps import ScriptStep
from acm_planner.compiler.syntax import assignment, defaults_of
from acm_planner.compiler.types import ANY, Type
from acm_schemas.expressions.nodes import Node as Tree

Scope = dict[str, Binding]
AnyNode = TypeVar("AnyNode", bound=Node)


class Variables:
    """`scope` has the bindings at the present place, which no run reaches unless `is_reached`."""

    def __init__(self, analysis: Analysis, names: Names, faults: Faults) -> None:
        self.analysis, self.names, self.faults = analysis, names, faults
        self.flow = Flow()
        self.nodes = self.flow.nodes
        self.scope: Scope = {}
        self.is_reached = True
        self.history: list[Binding] = []
        self.origin: ScriptStep | None = None
        self.loop_depth = 0
        self.catch_depth = 0  # Blocks around that take a failure, and so must get Python's exception.
        self.translator = Translator(self._term_of, lambda name: name not in self.scope)
        self._gathering = Gathering(analysis, self._term_of, self.translator.is_builtin, self._items_of)
        self._serials = count(1)

    def _term_of(self, name: str) -> Term | None:
        if name not in self.scope:
            return None
        self.scope[name].is_read = True
        return self.scope[name].term

    def item_type(self, node: ast.expr) -> Type | None:
        return item_type(node, self.translator, self._items_of)

    def _items_of(self, name: str) -> Type | None:
        return (self.scope[name].item_type or self._gathering.item_type(name)) if name in self.scope else None

    def add(self, node: AnyNode) -> AnyNode:
        node.serial, node.origin = next(self._serials), self.origin
        self.nodes.append(node)
        return node

    def stop(self, line: int) -> None:
        self.add(Exit(line=line))
        self.is_reached = False

    @contextmanager
    def writing(self, nodes: list[Node], scope: Scope | None = None) -> Iterator[None]:
        outer, self.nodes = self.nodes, nodes
        if scope is not None:
            self.scope, self.is_reached = dict(scope), True
        yield
        self.nodes = outer

    def bind(self, binding: Binding) -> Binding:
        binding.loop_depth = self.loop_depth
        self.scope[binding.name] = binding
        self.history.append(binding)
        return binding

    def receive(self, name: str, term: Term, line: int) -> None:
        """Bind a variable to a value of the plan, which the sandbox is given only if it turns out to need it."""
        piece = self.add(Piece(line=line, inputs={name: term.tree}, sets={name}, is_needed=False))
        self.bind(Binding(name, piece, term=self.kept(name, term)))

    def kept(self, name: str, term: Term | None) -> Term | None:
        """The term that may stand for a variable from its assignment on."""
        if term is None or term.weight > MAX_WEIGHT or not (term.is_immutable or self.analysis.is_stable(name)):
            return None
        return replace(term, may_fail=False) if term.may_fail else term

    def piece(self, code: ast.stmt, *parts: ast.stmt | ast.expr, is_needed: bool = True) -> Piece:
        """Add code, and bind what it assigns. `parts` are the script's own code in it, whose effects are known."""
        piece = self.add(Piece(line=code.lineno, code=[code], is_needed=is_needed))
        every = [self.analysis.of(part) for part in (code, *parts)]
        for name in sorted({name for effects in every for name in effects.reads} & self.scope.keys()):
            binding = self.scope[name]
            binding.is_read = True
            # In a loop, a large value is better given once, before it.
            is_near = binding.term and (binding.term.is_immutable or binding.loop_depth == self.loop_depth)
            (piece.takes if is_near and binding.term and binding.term.can_be_input else piece.needs).append(binding)
        piece.sets = {name for effects in every for name in self.analysis.holders(effects.changes)} & self.scope.keys()
        piece.replaces = every[0].replaces
        for name in sorted({name for effects in every for name in effects.assigns}):
            earlier = [self.scope[name]] if name in self.scope and name not in every[0].replaces else []
            piece.keeps.update(binding.name for binding in earlier)
            piece.sets.add(name)
            self.bind(Binding(name, piece, earlier))
        return piece

    def run(self, node: ast.stmt) -> None:
        """A pure statement. If terms can say all that it does, it runs only where the sandbox needs its variables."""
        found: dict[str, Term] = {}
        is_said = self._assigned_terms([node], found)
        can_wait = not any(term.may_fail for term in found.values()) if is_said else self._is_definition(node)
        items = self.item_type(node.value) if isinstance(node, ast.Assign) else None
        self._gathering.note(node)
        self.piece(node, is_needed=not can_wait)
        for name, term in found.items() if is_said else ():
            self.scope[name].term = self.kept(name, term)
        match node:
            case ast.Assign([ast.Name(name)]) if self.analysis.is_stable(name):
                self.scope[name].item_type = items
            case ast.Raise():
                self.stop(node.lineno)

    def _is_definition(self, node: ast.stmt) -> bool:
        match node:
            case (ast.FunctionDef() as function) | ast.Assign([ast.Name()], ast.Lambda() as function):
                return all(isinstance(default, ast.Constant) for default in defaults_of(function).values())
            case ast.Import() | ast.ImportFrom():
                return "*" not in bindings(node)
            case ast.Assign([ast.Name(target)], ast.Name(name)):
                return self.names.builtin_aliases.get(name) == target
        return False

    def _assigned_terms(self, statements: Sequence[ast.stmt], found: dict[str, Term]) -> bool:
        """Whether the statements only assign values that terms can say. Those are added to `found`."""
        translator = Translator(
            lambda name: found.get(name) or self._term_of(name),
            lambda name: name not in self.scope and name not in found,
        )
        for node in statements:
            match node:
                case ast.Assign(targets, value):
                    term = translator.term(value)
                    if not (term and all(_unpack(target, term, found) for target in targets)):
                        return False
                case ast.AugAssign(ast.Name(name), operator, value):
                    term = translator.term(ast.BinOp(ast.Name(name), operator, value))
                    if not (term and _unpack(node.target, term, found)):
                        return False
                case ast.If(test):
                    if not ((condition := translator.condition(test)) and self._choose(condition, node, found)):
                        return False
                case _:
                    return False
        return True

    def _choose(self, condition: Term, node: ast.If, found: dict[str, Term]) -> bool:
        arms = dict(found), dict(found)
        if not (self._assigned_terms(node.body, arms[0]) and self._assigned_terms(node.orelse, arms[1])):
            return False
        for name in bindings(*node.body, *node.orelse):
            then, otherwise = (arm.get(name) or self._term_of(name) for arm in arms)
            if not (then and otherwise and (term := operators.choice(condition, then, otherwise))):
                return False
            found[name] = term
        return True

    def term(self, node: ast.expr, term: Term | None) -> Term | None:
        """A term to use at once. Where its failure could be caught, the sandbox tries the expression first."""
        if term and term.may_fail and self.catch_depth:
            self.piece(ast.Expr(node, lineno=node.lineno), node)
        return term

    def computed(
        self,
        stem: str,
        value: ast.expr,
        *parts: ast.expr,
        schema: dict[str, Any] | None = None,
        keeps_name: bool = False,
    ) -> tuple[Piece, Tree]:
        """Have the sandbox evaluate an expression, and give the place of the result."""
        if keeps_name and isinstance(value, ast.Name) and value.id.isascii() and value.id in self.scope and not schema:
            name, piece = value.id, self.piece(ast.Expr(value, lineno=value.lineno))
        else:
            name = self.names.scratch(stem)
            piece = self.piece(assignment(name, value, value.lineno), value, *parts)
        piece.gives[name] = schema or {}
        return piece, reference(f"@{piece.serial}", ANY, name).tree

    def join(self, scopes: Sequence[Scope], since: int) -> None:
        """Go on from wherever one of several paths ended. They parted when `history` had that length."""
        self.is_reached = bool(scopes)
        self.scope = dict(scopes[0]) if scopes else self.scope
        for name in self.bound_since(since) if scopes[1:] else ():
            sources = list(dict.fromkeys(scope.get(name) for scope in scopes))
            if sources[1:]:
                self.bind(Binding(name, sources=list(filter(None, sources))))

    def bound_since(self, since: int) -> Iterable[str]:
        return dict.fromkeys(binding.name for binding in self.history[since:])

    def forget_terms(self, names: Iterable[str], objection: str | None = None) -> dict[str, Binding]:
        """From here on only the sandbox knows these variables, as their terms' tasks are out of sight."""
        return {
            name: self.bind(
                Binding(name, sources=[self.scope[name]] if name in self.scope else [], objection=objection)
            )
            for name in names
        }

    def ends(self) -> list[Scope]:
        return [self.scope] if self.is_reached else []


def _unpack(target: ast.expr, term: Term, found: dict[str, Term]) -> bool:
    match target:
        case ast.Name(name):
            is_overwritten = name in found and found[name].may_fail
            found[name] = term
            return not is_overwritten and term.weight <= MAX_WEIGHT
        case ast.Tuple(targets) | ast.List(targets) if term.kind == "list" and term.parts is not None:
            parts = list(term.parts.values())
            return len(parts) == len(targets) and all(map(_unpack, targets, parts, [found] * len(parts)))
    return False
