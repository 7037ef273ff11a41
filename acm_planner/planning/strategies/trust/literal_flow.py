"""Which of a script's literals may reach each argument of each call.

Variables gather all that is ever assigned to them, in any order, until nothing changes.
What is worked out from data is data; what is put together from literals alone is still a literal.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from acm_planner.compiler import steps
from acm_planner.planning.strategies.trust.literal_values import (
    DATA,
    ITEM,
    KEY,
    NOTHING,
    RESULT,
    Value,
    atoms,
    iterated,
    joined,
    part_at,
    parts_of,
    rows,
    text_of,
    under,
)
from acm_planner.planning.strategies.trust.stated import Scalar, role_of

_MOST_ROUNDS = 12
_SAME = {"str", "int", "float", "Decimal", "round", "abs", "dict", "Counter", "copy", "loads", "quantize"}
_SAME |= {"lower", "upper", "strip", "lstrip", "rstrip", "title", "casefold", "capitalize", "zfill"}
_LISTING = {"list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "filter", "map", "keys"}
_CHOOSING = {"one", "next", "min", "max", "sum"}
_LOOKING_UP = {"get", "pop", "setdefault"}


@dataclass(frozen=True, slots=True)
class Flow:
    """`name` is the argument's, or that of the field within it."""

    call: steps.CallStep
    argument: str
    name: str
    literal: Scalar


def literal_flows(program: steps.Program, is_stated_number: Callable[[Scalar], bool]) -> Iterator[Flow]:
    """Arithmetic on a stated number counts as worked out."""
    analysis, everything = _Analysis(is_stated_number), list(steps.all_steps(program.steps))
    for _ in range(_MOST_ROUNDS):
        before = dict(analysis.variables)
        for step in everything:
            analysis.follow(step)
        if analysis.variables == before:
            break
    for call in everything:
        if isinstance(call, steps.CallStep):
            for path, literal in sorted(analysis.arguments(call), key=repr):
                names = [segment for segment in path if isinstance(segment, str) and segment != ITEM]
                if literal is not None and names and KEY not in names:
                    yield Flow(call, names[0], names[-1], literal)


def _constant(node: ast.expr | None) -> object:
    return node.value if isinstance(node, ast.Constant) else None


class _Analysis:
    def __init__(self, is_stated_number: Callable[[Scalar], bool]) -> None:
        self.variables: dict[str, Value] = {}
        self._is_stated_number = is_stated_number
        self._functions: defaultdict[str, list[ast.arguments]] = defaultdict(list)

    def follow(self, step: steps.ScriptStep) -> None:
        match step:
            case steps.Pure():
                self._statement(step.node, "")
            case steps.Condition():
                self._value(step.condition)
            case steps.For():
                self._add(step.target, iterated(self._value(step.items)))
                for name, gatherer in step.gatherers.items():
                    self._add(name, self.variables.get(gatherer, NOTHING))
            case steps.CallStep():
                self._add(step.target, DATA | self._echoed(step))

    def arguments(self, call: steps.CallStep) -> Value:
        named = joined(under(key, self._value(node)) for key, node in call.arguments.items())
        if not isinstance(binder := call.spread, ast.Call):
            return named | self._value(binder)
        # With `*` or `**`, the compiler applies a function that has the tool's parameters to the call's arguments.
        for place, argument in enumerate(binder.args):
            is_known = not any(isinstance(one, ast.Starred) for one in binder.args[:place])
            for at, key in enumerate(call.tool.keys.values()):
                if isinstance(argument, ast.Starred):
                    named |= under(key, part_at(self._value(argument.value), at - place if is_known else None))
                elif at == place or not is_known:
                    named |= under(key, self._value(argument))
        return named | self._keywords(binder)

    def _keywords(self, call: ast.Call) -> Value:
        values = ((word.arg, self._value(word.value)) for word in call.keywords)
        return joined(under(name, value) if name else value for name, value in values)

    def _echoed(self, call: steps.CallStep) -> Value:
        """Reading a record by a guessed id gives that id back."""
        given = [(path[0], literal) for path, literal in self.arguments(call) if len(path) == 1 and literal]
        ids = [(key, literal) for key, literal in given if role_of(str(key), {}, "") == "id"]
        is_lookup = len(ids) == len(call.arguments) == 1 and not call.tool.contract.side_effects
        return frozenset(((name,), literal) for key, literal in ids for name in (key, "id") if is_lookup)

    def _add(self, name: str, value: Value) -> None:
        self.variables[name] = self.variables.get(name, NOTHING) | value

    def _statement(self, node: ast.AST, function: str) -> None:
        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    self._bind(target, value)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._bind(target, value)
            case ast.AugAssign(target, operator, value):
                self._assign(target, self._value(ast.BinOp(target, operator, value)))
            case ast.For(target, items):
                self._assign(target, iterated(self._value(items)))
            case ast.Return(value):
                self._add(function, under(RESULT, self._value(value)))
            case ast.FunctionDef(name, parameters):
                function = name
                self._declare(name, parameters)
        self._parts(node, function)

    def _parts(self, node: ast.AST, function: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.Yield):
                self._add(function, under(RESULT, under(ITEM, self._value(child.value))))
            elif isinstance(child, ast.expr):
                self._value(child)
            else:
                self._statement(child, function)

    def _declare(self, name: str, parameters: ast.arguments) -> None:
        if parameters not in self._functions[name]:
            self._functions[name].append(parameters)
        defaults = [*zip(parameters.args[::-1], parameters.defaults[::-1], strict=False)]
        for parameter, default in [*defaults, *zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)]:
            self._add(parameter.arg, self._value(default))

    def _bind(self, target: ast.expr, source: ast.expr) -> None:
        self._assign(target, self._value(source))
        if isinstance(target, ast.Name) and isinstance(source, ast.Lambda):
            self._declare(target.id, source.args)
        elif isinstance(target, ast.Name) and isinstance(source, ast.Name):  # What is added to an alias is in both.
            self._add(source.id, frozenset(entry for entry in self._value(target) if entry[0]))

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                self._add(name, value)
            case ast.Tuple(parts) | ast.List(parts):
                is_ragged = any(isinstance(part, ast.Starred) for part in parts)
                for position, part in enumerate(parts):
                    self._assign(part, part_at(value, None if is_ragged else position))
            case ast.Starred(inner):
                self._assign(inner, under(ITEM, value))
            case ast.Attribute(owner, name):
                self._assign(owner, under(name, value))
            case ast.Subscript(owner, key):
                self._assign(owner, self._entry(key, value))

    def _entry(self, key: ast.expr, value: Value) -> Value:
        segment = _constant(key)
        keys = NOTHING if isinstance(segment, int) or isinstance(key, ast.Slice) else under(KEY, self._value(key))
        return keys | under(segment if isinstance(segment, str) else ITEM, value)

    def _value(self, node: ast.expr | None) -> Value:
        match node:
            case ast.Constant(literal):
                is_kept = isinstance(literal, Scalar) and not isinstance(literal, bool)
                return frozenset({((), literal)}) if is_kept and isinstance(literal, Scalar) else NOTHING
            case ast.Name(name):
                return self.variables.get(name, DATA if name == "facts" else NOTHING)
            case ast.Attribute(owner, name):
                return part_at(self._value(owner), name)
            case ast.Subscript(owner, key):
                return self._value(owner) if isinstance(key, ast.Slice) else part_at(self._value(owner), _constant(key))
            case ast.NamedExpr(target, value):
                self._bind(target, value)
                return self._value(value)
            case ast.Lambda(_, body):
                return under(RESULT, self._value(body))
            case ast.Call():
                return self._call(node)
        return NOTHING if node is None else self._operation(node)

    def _operation(self, node: ast.expr) -> Value:
        match node:
            case ast.IfExp(test, one, other):
                self._value(test)
                return self._value(one) | self._value(other)
            case ast.BoolOp(_, parts):
                return joined(map(self._value, parts))
            case ast.UnaryOp(ast.USub() | ast.UAdd(), inner) | ast.FormattedValue(inner):
                return self._value(inner)
            case ast.JoinedStr(parts):
                return text_of([self._value(part) for part in parts])
            case ast.BinOp(left, _, right):
                return self._combined(self._value(left), self._value(right))
        return self._collection(node)

    def _collection(self, node: ast.expr) -> Value:
        for loop in getattr(node, "generators", ()):
            self._assign(loop.target, iterated(self._value(loop.iter)))
            joined(map(self._value, loop.ifs))
        match node:
            case ast.Tuple(parts) if not any(isinstance(part, ast.Starred) for part in parts):
                return joined(under(position, self._value(part)) for position, part in enumerate(parts))
            case ast.List(parts) | ast.Set(parts) | ast.Tuple(parts):
                return under(ITEM, joined(map(self._value, parts)))
            case ast.Starred(inner):
                return iterated(self._value(inner))
            case ast.Dict(keys, values):
                pairs = zip(keys, map(self._value, values), strict=True)
                return joined(self._entry(key, value) if key else value for key, value in pairs)
            case ast.DictComp(key, value):
                return self._entry(key, self._value(value))
            case ast.ListComp(item) | ast.SetComp(item) | ast.GeneratorExp(item):
                return under(ITEM, self._value(item))
        joined(self._value(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
        return DATA

    def _combined(self, left: Value, right: Value) -> Value:
        inside = frozenset(entry for entry in left | right if entry[0])
        ours, theirs = atoms(left), atoms(right)
        if any(isinstance(literal, str) and not literal.replace(".", "").isdigit() for literal in ours + theirs):
            return inside | text_of([left, right])
        unstated = [[one for one in side if not self._is_stated_number(one)] for side in (ours, theirs)]
        return inside | DATA | frozenset(((), one) for side in unstated for one in side if all(unstated))

    def _call(self, node: ast.Call) -> Value:
        function, given = node.func, [self._value(argument) for argument in node.args]
        named = self._keywords(node)
        if isinstance(function, ast.Name) and (results := self._call_helper(function.id, node)):
            return results
        if isinstance(function, ast.Attribute):
            self._change(function.value, function.attr, node.args, named)
            given = [self._value(function.value), *given] if function.attr not in ("loads", "Decimal") else given
        name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
        first, rest = given[0] if given else NOTHING, joined(given[1:])
        if name in _SAME:
            return first | named
        if name in _LISTING:
            return under(ITEM, joined(map(iterated, given)) | parts_of(first, lambda segment: segment == RESULT))
        if name in _CHOOSING:
            return (first if rest and name in ("min", "max") else iterated(first)) | rest | part_at(named, "default")
        if name in _LOOKING_UP:
            return part_at(first, _constant(node.args[0]) if node.args else None) | joined(given[2:])
        return self._reshaped(name, first, given)

    def _reshaped(self, name: str, first: Value, given: list[Value]) -> Value:
        match name:
            case "values":
                return under(ITEM, part_at(first))
            case "items":
                return rows(iterated(first), part_at(first))
            case "enumerate":
                return rows(DATA, iterated(first))
            case "zip":
                return rows(*map(iterated, given))
            case "split" | "splitlines" | "range":
                return under(ITEM, first)
            case "join":
                return joined(map(iterated, given[1:]))
            case "format" | "replace":
                return text_of(given)
        return DATA

    def _call_helper(self, name: str, node: ast.Call) -> Value:
        for parameters in self._functions.get(name, ()):
            names = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
            for parameter, argument in [
                *zip(names, node.args, strict=False),
                *((w.arg, w.value) for w in node.keywords),
            ]:
                self._bind(ast.Name(parameter or ""), argument)
        return parts_of(self.variables.get(name, NOTHING) - DATA, lambda segment: segment == RESULT)

    def _change(self, owner: ast.expr, method: str, arguments: list[ast.expr], named: Value) -> None:
        last = self._value(arguments[-1]) if arguments else NOTHING
        if method in ("append", "add", "insert"):
            self._assign(owner, under(ITEM, last))
        elif method in ("extend", "update"):
            self._assign(owner, last | named)
        elif method == "setdefault" and len(arguments) == 2:
            self._assign(owner, self._entry(arguments[0], last))
