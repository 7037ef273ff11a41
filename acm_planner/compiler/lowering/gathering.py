"""Sure types for the items of a list that a script builds up, as `found += page.items` does in a loop.

Order is ignored: the items have a type once every step that may assign or change the list has been seen to add only
values of known types. A step that is not understood, such as a change through an alias or a helper, leaves it unknown.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator

from acm_planner.compiler.lowering.effects import Analysis
from acm_planner.compiler.lowering.item_types import item_type
from acm_planner.compiler.lowering.library import CHANGING
from acm_planner.compiler.lowering.terms import Term, reference
from acm_planner.compiler.lowering.translation import Translator
from acm_planner.compiler.scopes import bindings
from acm_planner.compiler.types import ANY, Type, union

_KEEPING_TYPES = frozenset({"sort", "reverse", "pop", "remove", "clear"})
# JSON would not tell a tuple from a list, or a script's own dict from a record.
_UNSURE = frozenset({"any", "list", "dict"})


class Gathering:
    """`look_up` and `is_builtin` are as for `Translator`, and `of_variable` gives the type of a variable's items."""

    def __init__(
        self,
        analysis: Analysis,
        look_up: Callable[[str], Term | None],
        is_builtin: Callable[[str], bool],
        of_variable: Callable[[str], Type | None],
    ) -> None:
        self.analysis, self.look_up, self.is_builtin, self.of_variable = analysis, look_up, is_builtin, of_variable
        self._added: dict[str, dict[ast.stmt, list[Type]]] = defaultdict(dict)

    def note(self, node: ast.stmt) -> None:
        """A pure statement, before it binds anything."""
        effects = self.analysis.of(node)
        for name in effects.assigns | self.analysis.holders(effects.changes):
            if self.analysis.is_changed(name):
                self._added[name][node] = list(_Statement(self, node, name).adds(node))

    def item_type(self, name: str) -> Type | None:
        added = self._added.get(name)
        if not added or added.keys() != self.analysis.sites(name):
            return None
        whole = union(kind for kinds in added.values() for kind in kinds)
        return whole if _UNSURE.isdisjoint(member.kind for member in whole.members) else None


class _Statement:
    """What one statement puts in one list. `ANY` stands for all that is not understood."""

    def __init__(self, outer: Gathering, node: ast.stmt, name: str) -> None:
        self._outer, self._name, self._bound = outer, name, list(bindings(node))
        self._own: dict[str, Term | None] = dict.fromkeys(self._bound)  # Their terms from before it may be stale.
        self._translator = Translator(
            lambda name: self._own[name] if name in self._own else outer.look_up(name),
            lambda name: name not in self._own and outer.is_builtin(name),
        )

    def adds(self, *statements: ast.stmt) -> Iterator[Type]:
        for node in statements:
            match node:
                case ast.Assign([target], value) if self._is_inert(value):
                    yield from self._assigns(target, value)
                case ast.AugAssign(ast.Name(self._name), ast.Add(), value) if self._is_inert(value):
                    yield self._items(value)
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(self._name), method)) as call):
                    yield from self._calls(method, call)
                case ast.If(test, body, orelse) if self._is_inert(test):
                    yield from self.adds(*body, *orelse)
                case ast.For(ast.Name(target), items, body, []) if self._is_inert(items) and target != self._name:
                    stated = self._items(items) if self._bound.count(target) == 1 else ANY
                    self._own[target] = reference("item", stated)
                    yield from self.adds(*body)
                    self._own[target] = None
                case ast.Break() | ast.Continue() | ast.Pass():
                    pass
                case _:
                    yield ANY

    def _assigns(self, target: ast.expr, value: ast.expr) -> Iterator[Type]:
        match target, value:
            case ast.Name(), ast.List([]):
                pass
            case ast.Name(name), _:
                yield from [self._items(value)] if name == self._name else []
            case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values) and not _has_star(values):
                for pair in zip(targets, values, strict=True):
                    yield from self._assigns(*pair)
            case _:
                yield ANY

    def _calls(self, method: str, call: ast.Call) -> Iterator[Type]:
        if not all(map(self._is_inert, (*call.args, *(given.value for given in call.keywords)))):
            yield ANY
        elif method == "extend" and len(call.args) == 1:
            yield self._items(call.args[0])
        elif method == "append" and len(call.args) == 1:
            term = self._translator.term(call.args[0])
            yield term.type if term and term.can_be_input else ANY
        elif method not in _KEEPING_TYPES:
            yield ANY

    def _items(self, node: ast.expr) -> Type:
        def of_variable(name: str) -> Type | None:
            return None if name in self._own else self._outer.of_variable(name)

        return item_type(node, self._translator, of_variable) or ANY

    def _is_inert(self, node: ast.expr) -> bool:
        """Whether it changes and assigns nothing, by itself or through a function."""
        effects = self._outer.analysis.of(node)
        changing = (part for part in ast.walk(node) if isinstance(part, ast.Attribute) and part.attr in CHANGING)
        return not (effects.changes or effects.assigns or any(changing))


def _has_star(values: list[ast.expr]) -> bool:
    return any(isinstance(value, ast.Starred) for value in values)
