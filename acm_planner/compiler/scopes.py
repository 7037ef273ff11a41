"""Python's rules of scope: which names a piece of code binds and reads, and renaming them without capture."""

import ast
import builtins
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from acm_planner.compiler.syntax import (
    AnyNode,
    Comprehension,
    Function,
    changed,
    defaults_of,
    mapped,
    own_nodes,
    parameters_of,
)
from acm_schemas.compute import PREDEFINED
from acm_schemas.compute.scopes import name_bound_by


def bindings(*roots: ast.AST) -> Iterator[str]:
    """Each binding of a name in the scope that the nodes stand in."""
    private: set[ast.AST] = set()
    for node in own_nodes(*roots):
        if isinstance(node, ast.comprehension):
            private.update(ast.walk(node.target))
        elif node not in private and (name := name_bound_by(node)):
            yield name


def declared(function: Function, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {name for node in own_nodes(*body_of(function)) if isinstance(node, kind) for name in node.names}


def locals_of(scope: Function | Comprehension) -> list[str]:
    if not isinstance(scope, Function):
        return list(dict.fromkeys(bindings(*(clause.target for clause in scope.generators))))
    outer = declared(scope, ast.Global) | declared(scope, ast.Nonlocal)
    return [name for name in dict.fromkeys([*parameters_of(scope), *bindings(*body_of(scope))]) if name not in outer]


def body_of(function: Function) -> Sequence[ast.AST]:
    return function.body if isinstance(function, ast.FunctionDef) else [function.body]


def free_names(node: ast.AST) -> set[str]:
    """The names of the surrounding scopes that a node reads, now or when its functions are called."""
    match node:
        case ast.Name(name, context):
            return set() if isinstance(context, ast.Store) else {name}
        case ast.Constant():
            return set()
        case ast.AugAssign(ast.Name(name), _, value):
            return {name} | free_names(value)
        case ast.FunctionDef() | ast.Lambda():
            return _free_in(defaults_of(node).values()) | (_free_in(body_of(node)) - set(locals_of(node)))
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            inside = _free_in(ast.iter_child_nodes(node)) - set(locals_of(node))
            return inside | free_names(node.generators[0].iter)
    return _free_in(ast.iter_child_nodes(node))


def _free_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes for name in free_names(node)}


def exposed_names(statements: Sequence[ast.stmt], assigned: set[str]) -> set[str]:
    """The names that the statements may read before they assign them. `assigned` gains those surely assigned."""
    found: set[str] = set()
    for node in statements:
        found |= _exposed_by(node, assigned)
    return found


def _exposed_by(node: ast.stmt, assigned: set[str]) -> set[str]:
    found: set[str] = set()
    match node:
        case ast.FunctionDef(name):
            found |= _free_in(defaults_of(node).values()) - assigned
            assigned.add(name)
        case ast.If(test, body, orelse):
            found |= _exposed_in(test, assigned)
            one, other = set(assigned), set(assigned)
            found |= exposed_names(body, one) | exposed_names(orelse, other)
            assigned |= one & other
        case ast.For(target, head, body, orelse):
            found |= _exposed_in(head, assigned) | (free_names(target) - assigned)
            found |= exposed_names(body, assigned | set(bindings(target))) | exposed_names(orelse, set(assigned))
        case ast.While(head, body, orelse):
            found |= _exposed_in(head, assigned)
            found |= exposed_names(body, set(assigned)) | exposed_names(orelse, set(assigned))
        case ast.Match():
            found |= _exposed_in_match(node, assigned)
        case ast.Try():
            found |= _exposed_in_try(node, assigned)
        case ast.Assign(targets):
            found |= _exposed_in(node, assigned)
            assigned.update(bindings(*targets))
        case ast.Import() | ast.ImportFrom():
            assigned.update(bindings(node))
        case _:
            found |= _exposed_in(node, assigned)
    return found


def _exposed_in_match(node: ast.Match, assigned: set[str]) -> set[str]:
    found = set(_exposed_in(node.subject, assigned))
    for case in node.cases:
        guard = [ast.Expr(case.guard)] if case.guard else []
        found |= free_names(case.pattern) - assigned
        found |= exposed_names([*guard, *case.body], assigned | set(bindings(case.pattern)))
    return found


def _exposed_in(node: ast.AST, assigned: set[str]) -> set[str]:
    found = free_names(node) - assigned
    while isinstance(node, ast.Assign | ast.Compare | ast.UnaryOp | ast.BoolOp | ast.Attribute | ast.NamedExpr):
        if isinstance(node, ast.NamedExpr):
            assigned.add(node.target.id)
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        node = parts[-1] if isinstance(node, ast.Assign | ast.NamedExpr) else parts[0]  # What is always evaluated.
    return found


def _exposed_in_try(node: ast.Try, assigned: set[str]) -> set[str]:
    ends = [set(assigned)]
    found = exposed_names([*node.body, *node.orelse], ends[0]) | exposed_names(node.finalbody, set(assigned))
    for handler in node.handlers:
        ends.append(assigned | {handler.name or ""})
        found |= exposed_names(handler.body, ends[-1]) | (free_names(handler.type) if handler.type else set())
    assigned |= set.intersection(*ends) - {""}
    return found


def in_scopes(node: AnyNode, change: Callable[[Any, frozenset[str]], Any], hidden: frozenset[str]) -> AnyNode:
    """A copy with `change` applied to each child, given the names that inner scopes bind at that place."""
    if not isinstance(node, Function | Comprehension):
        return mapped(node, lambda child: change(child, hidden))
    inner = hidden.union(locals_of(node), declared(node, ast.Global) if isinstance(node, Function) else ())
    if isinstance(node, Function):
        return mapped(node, lambda child: change(child, hidden if isinstance(child, ast.arguments) else inner))
    first = node.generators[0]

    def within(child: Any) -> Any:
        if child is first:
            return mapped(first, lambda part: change(part, hidden if part is first.iter else inner))
        return change(child, inner)

    return mapped(node, within)


def renamed(root: AnyNode, names: Mapping[str, str]) -> AnyNode:
    """A copy in which the given locals of the surrounding scope have become variables of the module."""

    def rename(node: Any, hidden: frozenset[str]) -> Any:
        def new(name: str) -> str:
            return name if name in hidden else names.get(name, name)

        match node:
            case ast.Name(name):
                return changed(node, id=new(name))
            case ast.Nonlocal(stated) if all(name in names and name not in hidden for name in stated):
                return ast.copy_location(ast.Global([names[name] for name in stated]), node)
            case ast.alias(name, alias) if new(alias or name) != (alias or name):
                return changed(node, asname=new(alias or name))
            case ast.MatchMapping(rest=str(name)):
                return changed(in_scopes(node, rename, hidden), rest=new(name))
            case ast.FunctionDef() | ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() if node.name:
                return changed(in_scopes(node, rename, hidden), name=new(node.name))
        return in_scopes(node, rename, hidden)

    copy: AnyNode = rename(root, frozenset())
    return copy


class Names:
    """Hands out variable names. Inlined code shares the module's scope, so each of its variables needs its own."""

    def __init__(self, module: ast.Module) -> None:
        nodes = list(ast.walk(module))
        self.shared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        self.volatile = self.shared | {node.target.id for node in nodes if isinstance(node, ast.NamedExpr)}
        """Variables that may be assigned in the middle of an expression."""
        self.of_module = {*bindings(module), *(name for n in nodes if isinstance(n, ast.Global) for name in n.names)}
        scopes = [node for node in nodes if isinstance(node, Function | Comprehension)]
        self._bound = self.of_module.union(*map(locals_of, scopes))
        self._taken = {*self.of_module, *free_names(module), *PREDEFINED, *dir(builtins), "facts"}
        self._counts: Counter[str] = Counter()
        self._scratch: dict[str, str] = {}
        self.builtin_aliases: dict[str, str] = {}

    def fresh(self, stem: str) -> str:
        name = stem
        while name in self._taken or name in self._bound:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem] + 1}"
        self._taken.add(name)
        return name

    def for_locals(self, scope: Function | Comprehension) -> dict[str, str]:
        """New names for a scope's variables. Each keeps its own where nothing else at the module's level has it."""
        names = {name: self.fresh(name) if name in self._taken else name for name in locals_of(scope)}
        self._taken.update(names.values())
        self.volatile.update(new for old, new in names.items() if old in self.volatile)
        return names

    def scratch(self, stem: str) -> str:
        """A name for a value that is given out at once and never read, so that all its uses may share it."""
        if stem not in self._scratch:
            self._scratch[stem] = self.fresh(stem)
        return self._scratch[stem]

    def builtin(self, name: str) -> str:
        """How generated code spells a built-in, whose name the script may have used for a variable."""
        if name in self._bound and name not in self.builtin_aliases:
            self.builtin_aliases[name] = self.fresh(f"_{name}")
        return self.builtin_aliases.get(name, name)
