"""The value of each expression, and the faults in it."""

import ast

from acm_planner.compiler.catalogue import ScriptTool
from acm_planner.compiler.checks import members, operators, predefined
from acm_planner.compiler.checks.analysis import Analysis, CallSite
from acm_planner.compiler.checks.arguments import check_arguments
from acm_planner.compiler.checks.library import MUTATORS, Library
from acm_planner.compiler.checks.scopes import Scope
from acm_planner.compiler.checks.signatures import check_callable, check_signature, type_argument
from acm_planner.compiler.checks.values import (
    ANYTHING,
    BOOL,
    NONE,
    NOTHING,
    STR,
    UNKNOWN,
    Atom,
    Box,
    BoxKind,
    Function,
    Named,
    Scalar,
    Value,
    boxes,
    constants,
    join,
    only,
    scalar,
)
from acm_planner.compiler.source import Faults
from acm_planner.compiler.syntax import Comprehension, defaults_of, parameters_of
from acm_planner.compiler.types import schema_of_annotation, type_of_schema

_MADE_BY: dict[type, BoxKind] = {
    ast.List: "list",
    ast.ListComp: "list",
    ast.Set: "set",
    ast.SetComp: "set",
    ast.Tuple: "tuple",
    ast.GeneratorExp: "iterator",
}


class Expressions:
    """Evaluates the expressions of one scope."""

    def __init__(self, analysis: Analysis, scope: Scope) -> None:
        self.analysis, self.heap, self.scope = analysis, analysis.heap, scope
        self.library = Library(analysis, self.apply)

    def value(self, node: ast.expr) -> Value:
        found = self.analysis.values[node] = self._value(node)
        return found

    def visit_parts(self, node: ast.AST) -> None:
        """Find the faults in expressions whose values go nowhere."""
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.value(child)

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self.bind(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                is_placed = True
                for position, part in enumerate(parts):
                    is_placed &= not isinstance(part, ast.Starred)
                    self.assign(part, self.heap.at(value, position) if is_placed else self.heap.items(value))
            case ast.Starred(rest):
                self.assign(rest, self.heap.collection(target, "list", value))
            case ast.Subscript(owner, index):
                items = self.heap.items(value) if isinstance(index, ast.Slice) else value
                self._store(self.value(owner), self.value(index), items)
            case ast.Attribute(owner, name):
                self._store(self.value(owner), only(Scalar("str", (name,))), value)

    def bind(self, name: str, value: Value) -> None:
        owner = self.scope.owner(name) or self.scope
        self.heap.add(owner.cells[name], value)
        owner.assigned.add(name)
        if name not in self.analysis.shared:
            owner.latest[name] = value

    def items(self, node: ast.expr) -> Value:
        value = self.value(node)
        members.check_iterable(self.analysis, node, value)
        return self.heap.items(value)

    def enter(self, node: ast.FunctionDef | ast.Lambda | Comprehension) -> Scope:
        scope = self.analysis.scopes.get(node) or self.analysis.scopes.setdefault(node, Scope(node, self.scope))
        scope.latest, scope.assigned = {}, set()
        if not isinstance(node, Comprehension):
            for name, default in defaults_of(node).items():
                self.heap.add(scope.cells[name], self.value(default))
            scope.assigned = set(parameters_of(node))
        return scope

    def apply(self, function: Value, call: CallSite) -> Value:
        results = []
        for atom in function:
            if isinstance(atom, ScriptTool):
                results.append(self.heap.given(atom.gives))
            elif isinstance(atom, Function):
                results.append(self._call_helper(atom, call))
            elif isinstance(atom, Named):
                results.append(self.library.function(atom.name, call))
            elif atom == UNKNOWN:
                self.library.release(call)
                results.append(ANYTHING)
        return join(results)

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value):
                return NONE if value is None else only(Scalar(type(value).__name__, (value,)))
            case ast.Name():
                return self._read(node) | (ANYTHING if node.id in self.analysis.doubted else NOTHING)
            case ast.Attribute(owner, name):
                held = self.value(owner)
                if name in MUTATORS and any(members.is_method(atom, name) for atom in held):
                    self.heap.note_blind_write()  # It may be called later, under another name.
                return members.attribute(self.analysis, node, held)
            case ast.Subscript(owner, index):
                return members.subscript(self.analysis, node, self.value(owner), self.value(index))
            case ast.Call():
                return self._call(node)
            case ast.BinOp() | ast.Compare() | ast.BoolOp() | ast.IfExp() | ast.UnaryOp():
                return self._operation(node)
            case ast.NamedExpr(target, inner):
                self.assign(target, found := self.value(inner))
                return found
        return self._construction(node)

    def _operation(self, node: ast.BinOp | ast.Compare | ast.BoolOp | ast.IfExp | ast.UnaryOp) -> Value:
        match node:
            case ast.BinOp(left, sign, right):
                return operators.binary(self.analysis, node, sign, self.value(left), self.value(right))
            case ast.Compare(left, signs, others):
                sides = [self.value(side) for side in (left, *others)]
                for position, comparison in enumerate(signs):
                    operators.compare(self.analysis, node, comparison, sides[position], sides[position + 1])
                return BOOL
            case ast.BoolOp(_, parts):
                return join([self.value(part) for part in parts])
            case ast.IfExp(test, body, other):
                self.value(test)
                return self.value(body) | self.value(other)
            case ast.UnaryOp(sign, operand):
                kinds = {atom.kind if isinstance(atom, Scalar) else "any" for atom in self.value(operand)}
                return BOOL if isinstance(sign, ast.Not) else scalar(*(kind.replace("bool", "int") for kind in kinds))

    def _construction(self, node: ast.expr) -> Value:
        """An expression that makes a collection, a generator, a function or a text."""
        match node:
            case ast.Starred(inner):
                return self.items(inner)
            case ast.Tuple(parts) if not any(isinstance(part, ast.Starred) for part in parts):
                return self.heap.row(node, [self.value(part) for part in parts])
            case ast.List(parts) | ast.Set(parts) | ast.Tuple(parts):
                return self.heap.collection(node, _MADE_BY[type(node)], join([self.value(part) for part in parts]))
            case ast.Dict():
                return self._dict(node)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node)
            case ast.Yield(inner) | ast.YieldFrom(inner):
                given = NONE if inner is None else (self.value if isinstance(node, ast.Yield) else self.items)(inner)
                self.heap.add(self.scope.returns, self.heap.collection(self.scope, "iterator", given))
                return ANYTHING
            case ast.Lambda(_, body):
                scope = self.enter(node)
                self.heap.add(scope.returns, Expressions(self.analysis, scope).value(body))
                return only(Function(node))
        self.visit_parts(node)
        return STR if isinstance(node, ast.JoinedStr) else ANYTHING

    def _read(self, node: ast.Name) -> Value:
        name, analysis = node.id, self.analysis
        owner = self.scope.owner(name)
        if owner is None:
            if (found := predefined.lookup(analysis, name)) is None:
                predefined.report_unknown(analysis, self.scope, node, analysis.callees.get(node))
            return found or ANYTHING
        is_now = self.scope.runs_with(owner)
        if is_now and name in owner.latest:
            return owner.latest[name]
        hidden = predefined.lookup(analysis, name) if owner.parent is None else None
        is_early = is_now and name not in owner.assigned and name not in analysis.shared
        is_expected = not {"NameError", "UnboundLocalError"}.isdisjoint(analysis.caught)
        if is_early and hidden is None and analysis.faults and not is_expected:
            is_outer = owner.parent is not None and owner.parent.owner(name)
            hint = f"To change the outer variable, declare `global {name}`." if is_outer else "Assign it first."
            analysis.faults.error(node, "unknown-name", f"{name!r} is read before it is assigned.", hint)
        return (hidden or ANYTHING) if is_early else owner.cells[name].value | (hidden or NOTHING)

    def _store(self, owner: Value, key: Value, value: Value) -> None:
        if UNKNOWN in owner:
            self.heap.note_blind_write()
            self.analysis.expected_keys.update(constants(key) or ())
        for box in boxes(owner):
            self.heap.put(box, key, value)

    def _dict(self, node: ast.Dict) -> Value:
        box = self.heap.box(node, "dict")
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                self.heap.merge(box, self.value(value))
            else:
                self.heap.put(box, self.value(key), self.value(value))
        return only(box)

    def _comprehension(self, node: Comprehension) -> Value:
        inner = Expressions(self.analysis, self.enter(node))
        for position, generator in enumerate(node.generators):
            inner.assign(generator.target, (inner if position else self).items(generator.iter))
            for condition in generator.ifs:
                inner.value(condition)
        if not isinstance(node, ast.DictComp):
            return self.heap.collection(node, _MADE_BY[type(node)], inner.value(node.elt))
        box = self.heap.box(node, "dict")
        self.heap.put(box, inner.value(node.key), inner.value(node.value))
        return only(box)

    def _call(self, node: ast.Call) -> Value:
        analysis, function, owner = self.analysis, node.func, NOTHING
        if isinstance(function, ast.Attribute):
            owner = self.value(function.value)
            members.attribute(analysis, function, owner, is_called=True)
            callee = members.possible(analysis, owner, function.attr)
        else:
            callee = self.value(function)
        if annotation := type_argument(callee, node):
            return self._typed_call(node, callee, annotation)
        call = self._arguments(node)
        results = [self.apply(callee, call)]
        if isinstance(function, ast.Attribute):
            results += (self._method(atom, function.attr, call) for atom in owner)
            if function.attr == "get":
                members.check_get(analysis, node, owner, call.argument(0))
        if analysis.faults and UNKNOWN not in owner:
            self._check_callee(node, callee)
        return join(results)

    def _typed_call(self, node: ast.Call, callee: Value, annotation: ast.expr) -> Value:
        """A function such as `wait_for` gives the type that it is told, which is no expression to evaluate."""
        for argument in (*node.args, *(given.value for given in node.keywords)):
            if argument is not annotation:
                self.value(argument)
        if self.analysis.faults:
            self._check_callee(node, callee)
        return self.declared(annotation)

    def declared(self, annotation: ast.expr) -> Value:
        """A value of the type that an annotation states."""
        analysis = self.analysis
        if annotation not in analysis.values:
            schema = schema_of_annotation(annotation, Faults(analysis.script))
            analysis.values[annotation] = self.heap.given(type_of_schema(schema))
        if analysis.faults:
            schema_of_annotation(annotation, analysis.faults)
        return analysis.values[annotation]

    def _method(self, owner: Atom, name: str, call: CallSite) -> Value:
        if members.is_method(owner, name):
            return self.library.method(owner, name, call)
        is_unknown = isinstance(owner, Scalar) and owner.kind not in operators.SAMPLES
        return self.library.unknown_method(name, call) if is_unknown else NOTHING

    def _check_callee(self, node: ast.Call, callee: Value) -> None:
        analysis, atom = self.analysis, next(iter(callee), None)
        tools = [one for one in callee if isinstance(one, ScriptTool)]
        if len(tools) == 1 and all(one in tools or isinstance(one, Box) for one in callee):
            check_arguments(analysis, tools[0], node)
        elif len(callee) == 1 and isinstance(atom, Function | Named):
            check_signature(analysis, atom, node)
        else:
            check_callable(analysis, callee, node)

    def _arguments(self, node: ast.Call) -> CallSite:
        positional: list[Value] = []
        spread: list[Value] = []
        named = {}
        for argument in node.args:
            (spread if spread or isinstance(argument, ast.Starred) else positional).append(self.value(argument))
        for given in node.keywords:
            value = self.value(given.value)
            if given.arg:
                named[given.arg] = value
            else:
                spread.append(ANYTHING)
        return CallSite(node, positional, named, join(spread) if spread else None)

    def _call_helper(self, function: Function, call: CallSite) -> Value:
        scope, heap, declared = self.analysis.scopes[function.node], self.heap, function.node.args
        if self.analysis.faults and getattr(call.node.func, "id", None) == getattr(function.node, "name", ""):
            caller = next(one for one in self.scope.chain() if isinstance(one.node, ast.FunctionDef | ast.Module))
            self.analysis.calls[caller.node].setdefault(function.node, call.node)
        ordered = [one.arg for one in (*declared.posonlyargs, *declared.args)]
        for position, name in enumerate(ordered):
            heap.add(scope.cells[name], call.argument(position, name))
        for one in declared.kwonlyargs:
            heap.add(scope.cells[one.arg], call.named.get(one.arg, call.spread or NOTHING))
        if declared.vararg:
            rest = join([*call.positional[len(ordered) :], call.spread or NOTHING])
            heap.add(scope.cells[declared.vararg.arg], heap.collection(declared.vararg, "tuple", rest))
        if declared.kwarg:
            box = heap.box(declared.kwarg, "dict")
            for name in call.named.keys() - {*ordered, *(one.arg for one in declared.kwonlyargs)}:
                heap.put(box, only(Scalar("str", (name,))), call.named[name])
            if call.spread is not None:
                heap.put(box, STR, ANYTHING)
            heap.add(scope.cells[declared.kwarg.arg], only(box))
        return scope.returns.value
