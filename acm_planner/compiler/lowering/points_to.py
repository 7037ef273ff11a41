"""Which objects each variable may hold, and which each statement may change.

This is Steensgaard's analysis: it ignores order, and merges what it cannot tell apart, so it takes nearly linear time.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from acm_planner.compiler.lowering import library
from acm_planner.compiler.lowering.cells import Cell, Code, container, record, row, view
from acm_planner.compiler.lowering.library import Arguments
from acm_planner.compiler.scopes import bindings, declared, free_names, locals_of
from acm_planner.compiler.syntax import Comprehension, Function, defaults_of
from acm_schemas.compute import MODULES, PREDEFINED


class PointsTo:
    def __init__(self, variables: Iterable[str]) -> None:
        self.variables: dict[str, Cell] = {name: Cell() for name in variables}
        self.direct: dict[ast.AST, Code] = defaultdict(Code)
        """What each statement or expression that was read does by itself, without the functions that it calls."""
        self.compared: list[Cell] = []
        """The operands of `is`, for which a copy would not do."""
        self._scopes: list[dict[str, Cell]] = []
        self._modules: dict[str, str] = {}  # For each imported name, the module or the member that it stands for.
        self._code = Code()
        self._result = Cell()

    def read(self, node: ast.stmt | ast.expr) -> Cell:
        self._code = self.direct[node]
        if isinstance(node, ast.expr):
            return self._value(node)
        self._run(node)
        return Cell()

    def _variable(self, name: str) -> Cell | None:
        return next((scope[name] for scope in reversed(self._scopes) if name in scope), self.variables.get(name))

    def _store(self, target: ast.expr, cell: Cell) -> None:
        match target:
            case ast.Name(name):
                cell.merge(self._variable(name) or cell)
                if self._scopes and not any(name in scope for scope in self._scopes):
                    self._code.assigns.add(name)
            case ast.Tuple(targets) | ast.List(targets):
                is_starred = any(isinstance(one, ast.Starred) for one in targets)
                for position, one in enumerate(targets):
                    self._store(one, cell.element() if is_starred else cell.field(str(position)))
            case ast.Starred(inner):
                self._store(inner, container(cell))
            case ast.Subscript(owner) | ast.Attribute(owner):
                self._code.changes.append(holder := self._value(owner))
                self._member(holder, target).merge(cell)

    def _run(self, node: ast.AST) -> None:
        match node:
            case ast.Assign() | ast.AugAssign() | ast.Delete():
                self._assignment(node)
            case ast.For(target, items, body, orelse):
                self._store(target, self._value(items).element())
                self._run_all([*body, *orelse])
            case ast.FunctionDef(name):
                self._store(ast.Name(name), self._function(node))
            case ast.Match():
                self._match(node)
            case ast.alias(name, alias):
                self._modules[alias or name] = name
            case ast.Return(ast.expr() as value):
                self._result.merge(self._value(value))
            case ast.expr():
                self._value(node)
            case _:
                self._run_all(ast.iter_child_nodes(node))

    def _run_all(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self._run(node)

    def _assignment(self, node: ast.Assign | ast.AugAssign | ast.Delete) -> None:
        match node:
            case ast.Assign(targets, value):
                cell = self._value(value)
                for target in targets:
                    self._store(target, cell)
            case ast.AugAssign(target, operator, value):
                cell, operand = self._value(target), self._value(value)
                if isinstance(operator, ast.Mult) or not _is_number(value):
                    self._code.augments.append(cell)
                if not _is_plain(value):
                    cell.element().merge(operand.element())
                self._store(target, cell)
            case ast.Delete(targets):
                for target in targets:
                    self._store(target, Cell())

    def _match(self, node: ast.Match) -> None:
        cell = self._value(node.subject)
        for case in node.cases:
            for name in bindings(case.pattern):  # It may be any part of the subject.
                self._store(ast.Name(name), cell.merge(cell.element()))
            self._run(case)

    def _value(self, node: ast.expr) -> Cell:
        match node:
            case ast.Name(name):
                return self._variable(name) or library.builtin_as_value(name)
            case ast.Attribute(owner, name) if name in library.CHANGING or name == "get":
                return self._bound_method(self._value(owner), node)
            case ast.Attribute(owner) | ast.Subscript(owner):
                return self._member(self._value(owner), node)
            case ast.Call():
                return self._call(node)
            case ast.NamedExpr(target, value):
                self._store(target, cell := self._value(value))
                return cell
            case ast.IfExp() | ast.BoolOp() | ast.BinOp() | ast.Compare():
                return self._operation(node)
            case ast.Lambda():
                return self._function(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return self._comprehension(node)
        return self._display(node)

    def _operation(self, node: ast.IfExp | ast.BoolOp | ast.BinOp | ast.Compare) -> Cell:
        match node:
            case ast.IfExp(test, body, orelse):
                self._value(test)
                return Cell().merge(self._value(body), self._value(orelse))
            case ast.BoolOp(_, values):
                return Cell().merge(*map(self._value, values))
            case ast.BinOp(left, operator, right):
                operands = [self._value(left), self._value(right)]
                if not isinstance(operator, ast.Mult) and (_is_plain(left) or _is_plain(right)):
                    return Cell()
                return container(Cell().merge(*(cell.element() for cell in operands)))
            case ast.Compare(left, operators, comparators):
                operands = [self._value(one) for one in (left, *comparators)]
                is_identity = any(isinstance(operator, ast.Is | ast.IsNot) for operator in operators)
                if is_identity and not (len(operands) == 2 and isinstance(comparators[0], ast.Constant)):
                    self.compared += operands
                return Cell()

    def _display(self, node: ast.expr) -> Cell:
        match node:
            case ast.Starred(value):
                return self._value(value).element()
            case ast.Tuple(items) if not any(isinstance(item, ast.Starred) for item in items):
                return row(*map(self._value, items))
            case ast.List(items) | ast.Set(items) | ast.Tuple(items):
                return container(Cell().merge(*map(self._value, items)))
            case ast.Dict(keys, values):
                made = record({})
                for key, value in zip(keys, values, strict=True):
                    cell = self._value(value)
                    self._slot(made, key).merge(cell if key else cell.element())
                return made
        for child in ast.iter_child_nodes(node):
            self._run(child)
        return Cell()

    def _member(self, owner: Cell, node: ast.Attribute | ast.Subscript) -> Cell:
        if isinstance(node, ast.Attribute):
            return owner.field(node.attr)
        slot = self._slot(owner, node.slice)
        return container(slot) if isinstance(node.slice, ast.Slice) else slot

    def _slot(self, owner: Cell, key: ast.expr | None) -> Cell:
        if isinstance(key, ast.Constant) and type(key.value) in (str, int):
            return owner.field(str(key.value))
        if key:
            self._value(key)
        return owner.element()

    def _bound_method(self, owner: Cell, node: ast.Attribute) -> Cell:
        """`add = found.append`, unless it is a record's field of that name."""
        method = view(owner.element(), owner, is_stateful=False)
        method.codes.append(Code(changes=[owner] if node.attr in library.CHANGING else []))
        self._code.include(method.codes[0])
        return method.merge(owner.element())

    def _call(self, node: ast.Call) -> Cell:
        named = {given.arg or f"**{at}": self._value(given.value) for at, given in enumerate(node.keywords)}
        given = Arguments(
            [self._value(argument) for argument in node.args],
            {name: cell.element() if name.startswith("**") else cell for name, cell in named.items()},
            any(name.startswith("**") for name in named) or any(isinstance(one, ast.Starred) for one in node.args),
        )
        match node.func:
            case ast.Attribute(ast.Name(module), name) if self._modules.get(module, module) in MODULES and (
                module in self._modules or self._variable(module) is None
            ):
                return library.call_builtin(name, given)
            case ast.Attribute(owner, name):
                receiver = self._value(owner)
                if name in library.CHANGING:
                    self._code.changes.append(receiver)
                key = node.args[0].value if node.args and isinstance(node.args[0], ast.Constant) else None
                return library.call_method(receiver, name, given, key if isinstance(key, str) else None)
            case ast.Name(name) if self._variable(name) is None:
                return library.call_builtin(name, given)
            case ast.Name(name) if name in self._modules or name.lstrip("_") in PREDEFINED:  # Either may be meant.
                builtin = library.call_builtin(self._modules.get(name, name.lstrip("_")), given)
                return builtin if name in self._modules else builtin.merge(library.apply(self._value(node.func), given))
        return library.apply(self._value(node.func), given)

    @contextmanager
    def _deferred(self, node: Function | Comprehension, cell: Cell) -> Iterator[None]:
        """Code that runs later, in a scope of its own."""
        free = free_names(ast.Module(node.body, []) if isinstance(node, ast.FunctionDef) else node)
        names = locals_of(node)
        captured = {name for name in free - set(names) if any(name in scope for scope in self._scopes)}
        cell.root.sources += filter(None, map(self._variable, sorted(captured)))
        reads = free - captured - set(names if isinstance(node, ast.FunctionDef) else ())
        outer, self._code = self._code, Code(reads=reads)
        cell.root.codes.append(self._code)
        self._scopes.append({name: Cell() for name in names})
        yield
        self._scopes.pop()
        if self._scopes or not isinstance(node, ast.FunctionDef):
            outer.include(self._code)
        self._code = outer

    def _function(self, node: Function) -> Cell:
        defaults = {name: self._value(default) for name, default in defaults_of(node).items()}
        function, stated = Cell(is_stateful=bool(declared(node, ast.Nonlocal))), node.args
        function.sources += defaults.values()
        with self._deferred(node, function):
            scope = self._scopes[-1]
            for name, cell in defaults.items():
                scope[name].merge(cell)
            for position, parameter in enumerate((*stated.posonlyargs, *stated.args)):
                function.field(f"({position})").merge(scope[parameter.arg])
            for parameter in (*stated.args, *stated.kwonlyargs):
                function.field(f"({parameter.arg})").merge(scope[parameter.arg])
            for rest in filter(None, (stated.vararg, stated.kwarg)):
                scope[rest.arg].merge(container(function.element()))
            outer, self._result = self._result, function.field("(result)")
            for part in node.body if isinstance(node.body, list) else [ast.Return(node.body)]:
                self._run(part)
            self._result = outer
        return function

    def _comprehension(self, node: Comprehension) -> Cell:
        sources = [self._value(node.generators[0].iter)]
        lazy = view(Cell(), *sources)
        with self._deferred(node, lazy):
            for position, clause in enumerate(node.generators):
                self._store(clause.target, (self._value(clause.iter) if position else sources[0]).element())
                for condition in clause.ifs:
                    self._value(condition)
            if isinstance(node, ast.DictComp):
                self._value(node.key)
            item = self._value(node.value if isinstance(node, ast.DictComp) else node.elt)
        if not isinstance(node, ast.GeneratorExp):
            return container(item)
        lazy.element().merge(item)
        return lazy


def _is_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and not isinstance(node.value, str)


def _is_plain(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant | ast.JoinedStr)
