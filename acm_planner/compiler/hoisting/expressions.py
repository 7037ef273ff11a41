"""Takes the calls out of expressions, in Python's order of evaluation and with its short-circuits."""

import ast
from collections.abc import Sequence

from acm_planner.compiler.catalogue import ScriptTool, has_spread
from acm_planner.compiler.hoisting.consumers import Consumers
from acm_planner.compiler.hoisting.emitter import Helper
from acm_planner.compiler.hoisting.functions import RuntimeCall
from acm_planner.compiler.hoisting.linking import External
from acm_planner.compiler.language import EXIT
from acm_planner.compiler.steps import CallStep, Condition, If, Jump, Junction
from acm_planner.compiler.syntax import AnyNode, changed, expression, load, mapped, negation, none
from acm_planner.compiler.types import schema_of_annotation
from acm_schemas.builtin_calls import BUILTIN_CALLS
from acm_schemas.subschemas import subschemas

_USAGE = {
    "each": "Write `for item in each(items):`.",
    "options": "Write `with options(...):`.",
    "output": "Write output(name=value), naming each one.",
}


class Expressions(Consumers):
    def value(self, node: ast.expr) -> ast.expr:
        if not self.has_effects(node):
            return node
        if self.callee(node):
            message = "A tool, or a function that calls one, is used as a value here."
            return self.refuse(
                node, message, "Call it here, or in a helper that is defined with `def` at the top level."
            )
        if self.calls_lazily(node):
            message = "This generator calls a tool, and it cannot be told when its items are drawn."
            return self.refuse(node, message, "Make it a list first, with list(...) or square brackets.")
        return self._hoisted(node)

    def _hoisted(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Call():
                return self.call(node)
            case ast.BoolOp() | ast.IfExp() | ast.Compare():
                return self._conditional(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() if self.calls_in_rounds(node):
                return self.collect(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                first, *rest = node.generators
                return changed(node, generators=[changed(first, iter=self.value(first.iter)), *rest])
            case ast.FormattedValue(value, _, ast.expr() as specification) if self.has_effects(specification):
                return changed(node, value=self.hold(self.value(value)), format_spec=self.in_order(specification))
            case ast.NamedExpr(target, value):
                self.bind(target, value)
                return load(target.id, node.lineno)
            case ast.Yield() | ast.YieldFrom():
                return self.refuse(node, "The value of a `yield` cannot be used.", "Give it a statement of its own.")
        return self.in_order(node)

    def _conditional(self, node: ast.BoolOp | ast.IfExp | ast.Compare) -> ast.expr:
        """Python may leave some of its operands unevaluated, and with them their calls."""
        match node:
            case ast.BoolOp():
                return self._short_circuit(node)
            case ast.IfExp():
                return self._choice(node)
            case ast.Compare(left, [ast.In() | ast.NotIn() as operator], [items]) if self.calls_lazily(items):
                found = self.contains(left, items)
                return found if isinstance(operator, ast.In) else negation(found)
            case ast.Compare(_, [_, _, *_]):
                return self._short_circuit(self._unchained(node))
        return self.in_order(node)

    def test(self, node: ast.expr, *, is_negated: bool = False) -> Condition | Junction:
        """A condition as control flow, so that each part's guard stands on the path that it decides."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self.test(operand, is_negated=not is_negated)
            case ast.BoolOp(operator, values) if self.has_effects(node) or self.has_preconditions:
                parts = [self.test(value, is_negated=is_negated) for value in values]
                return Junction(node.lineno, "and" if isinstance(operator, ast.And) != is_negated else "or", parts)
        with self.collecting() as steps:
            condition = self.value(node)
        return Condition(node.lineno, steps, negation(condition) if is_negated else condition)

    def in_order(self, node: AnyNode) -> AnyNode:
        """A node that evaluates all of its operands. Those before the last call are held, since it may change them."""
        operands = _operands(node)
        last = max((at for at, operand in enumerate(operands) if self.has_effects(operand)), default=-1)
        done: dict[ast.AST, ast.AST] = {}
        for at, operand in enumerate(operands[: last + 1]):
            value = self._operand(operand)
            done[operand] = value if at == last else self._held(value, is_spread=_is_spread(node, operand))
            if at == 0 < last and isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                self._look_up_method(operand, changed(node.func, value=done[operand]))

        def substitute(child: ast.AST) -> ast.AST:
            is_wrapper = isinstance(child, ast.keyword | ast.Attribute | ast.Slice | ast.Tuple)
            return done.get(child) or (mapped(child, substitute) if is_wrapper else child)

        return mapped(node, substitute)

    def _look_up_method(self, receiver: ast.expr, method: ast.Attribute) -> None:
        """Python finds that None lacks a method before it evaluates the arguments."""
        is_variable = isinstance(receiver, ast.Name) and receiver.id in self.may_be_none and not self.is_in_each
        is_found = isinstance(receiver, ast.Subscript | ast.Call | ast.IfExp | ast.BoolOp)
        if is_variable or is_found:
            self.write("if HELD is None:\n    METHOD()", method.lineno, HELD=method.value, METHOD=method)

    def _operand(self, node: ast.expr) -> ast.expr:
        return changed(node, value=self.drained(node.value)) if isinstance(node, ast.Starred) else self.value(node)

    def _held(self, value: ast.expr, *, is_spread: bool) -> ast.expr:
        line = value.lineno
        if isinstance(value, ast.Starred):
            return changed(value, value=self.hold(ast.List([value], ast.Load(), lineno=line)))
        if isinstance(value, ast.FormattedValue):
            return ast.FormattedValue(self.hold(ast.JoinedStr([value], lineno=line)), -1, None, lineno=line)
        return self.hold(ast.Dict([None], [value], lineno=line) if is_spread else value)

    def _short_circuit(self, node: ast.BoolOp) -> ast.expr:
        first, *rest = node.values
        if not self.has_effects(*rest):
            return changed(node, values=[self.value(first), *rest])
        result = load(self.names.fresh("_value"), node.lineno)
        self.assign(result.id, self.value(first), node.lineno)
        with self.branch(result if isinstance(node.op, ast.And) else negation(result)):
            self.assign(result.id, self.value(changed(node, values=rest) if rest[1:] else rest[0]), node.lineno)
        return result

    def _unchained(self, node: ast.Compare) -> ast.BoolOp:
        """`a < b < c` is `a < (m := b) and m < c`."""
        name, line, middle = self.names.fresh("_middle"), node.lineno, node.comparators[0]
        held = expression(f"({name} := MIDDLE)", line, MIDDLE=middle)
        first = changed(node, ops=node.ops[:1], comparators=[held])
        rest = changed(node, left=load(name, line), ops=node.ops[1:], comparators=node.comparators[1:])
        return ast.BoolOp(ast.And(), [first, rest], lineno=line)

    def _choice(self, node: ast.IfExp) -> ast.expr:
        if not self.has_effects(node.body, node.orelse):
            return changed(node, test=self.value(node.test))
        name, test = self.names.fresh("_value"), self.test(node.test)
        with self.collecting() as body:
            self.assign(name, self.value(node.body), node.lineno)
        with self.collecting() as orelse:
            self.assign(name, self.value(node.orelse), node.lineno)
        self.emit(If(node.lineno, test, body, orelse))
        return load(name, node.lineno)

    def call(self, node: ast.Call, into: str | None = None) -> ast.expr:
        """`into` is a variable that a tool's output may go to directly."""
        if isinstance(choice := node.func, ast.IfExp) and self.has_effects(choice.body, choice.orelse):
            self.count_inlined(node, node.lineno)
            calls = {arm: changed(node, func=getattr(choice, arm)) for arm in ("body", "orelse")}
            return self.value(changed(choice, **calls))
        callee = self.callee(node.func)
        if isinstance(callee, External):
            return self._external(callee, node, into)
        arguments = [*node.args, *(given.value for given in node.keywords)]
        takes_code = any(self.callee(one) or self.calls_lazily(one) for one in arguments)
        if isinstance(helper := callee or (takes_code and self.static(node.func)), Helper):
            return self.inline(helper, node)
        return self.consumed(node) or self.in_order(node)

    def _external(self, external: External, node: ast.Call, into: str | None) -> ast.expr:
        if external.root in self.assigned:
            message = f"The variable {external.root!r} hides {external.spelling}()."
            return self.refuse(node, message, "Give the variable another name.")
        if isinstance(external.target, ScriptTool):
            return self._tool(external.target, node, into)
        if isinstance(external.target, RuntimeCall):
            return self._runtime_call(external.spelling, external.target, node)
        if external.target == EXIT:
            self.emit(Jump(node.lineno, "break", self.on_exit))
            return none(node.lineno)
        if external.target != "output" or node.args or any(given.arg is None for given in node.keywords):
            return self.refuse(node, f"{external.spelling}() cannot be used like this.", _USAGE[external.target])
        for given in self._arguments(node).keywords:
            name = self.outputs.setdefault(str(given.arg), self.names.scratch(f"_{given.arg}_output"))
            self.write(f"{name} = _as_json(VALUE)", node.lineno, VALUE=given.value)
        return none(node.lineno)

    def _arguments(self, node: ast.Call) -> ast.Call:
        return self.in_order(changed(node, func=none(node.lineno)))

    def _tool(self, tool: ScriptTool, node: ast.Call, into: str | None) -> ast.expr:
        pure = self._arguments(node)
        target = into or self.names.fresh(f"_{tool.name.rpartition('.')[2].lstrip('_')}".replace("_acm", "_"))
        if has_spread(pure):
            self.emit(CallStep(node.lineno, target, tool, {}, self.around.options, self._spread(tool, pure)))
        else:
            self.emit(CallStep(node.lineno, target, tool, tool.bind(pure, self.faults), self.around.options))
        return load(target, node.lineno)

    def _spread(self, tool: ScriptTool, call: ast.Call) -> ast.expr:
        """Python itself sorts out `*` and `**`, through a function with the tool's signature."""
        if tool.takes.item:
            message = f"{tool.name}() takes any argument, so those behind * or ** cannot be listed in the plan."
            return self.refuse(call, message, "Name each argument.")
        signature: list[str] = []
        for name, key in tool.keys.items():
            is_optional = not tool.field(key).is_required or any("=" in earlier for earlier in signature[-1:])
            signature.append(f"{name}=..." if is_optional else name)
        pairs = ", ".join(f"({key!r}, {name})" for name, key in tool.keys.items())
        binder = f"lambda {', '.join(signature)}: {{k: v for k, v in [{pairs}] if v is not ...}}"
        return changed(call, func=expression(binder, call.lineno))

    def _runtime_call(self, spelling: str, function: RuntimeCall, node: ast.Call) -> ast.expr:
        given = dict(zip(function.parameters, node.args, strict=False)) | {str(k.arg): k.value for k in node.keywords}
        if len(given) != len(node.args) + len(node.keywords) or has_spread(node) or given.keys() - function.parameters:
            usage = f"Write {spelling}({', '.join(function.parameters)})."
            return self.refuse(node, f"{spelling}() does not take these arguments.", usage)
        schema = schema_of_annotation(given.pop("type"), self.faults) if "type" in given else None
        for _, part in list(subschemas(schema)) if function.takes_other_fields else ():
            if part.get("additionalProperties") is False:
                del part["additionalProperties"]
        contract = BUILTIN_CALLS[function.capability]
        tool = ScriptTool(spelling, contract.model_copy(update={} if schema is None else {"output_schema": schema}))
        values = dict(zip(given, self._values(list(given.values()), node.lineno), strict=True))
        arguments = {name: value for name, value in values.items() if name in tool.takes.fields}
        parts = {name.upper(): self.hold(value) for name, value in values.items() if name not in arguments}
        target = self.names.fresh(f"_{spelling.rpartition('.')[2]}")
        self.emit(CallStep(node.lineno, target, tool, arguments, self.around.options, output_schema=schema))
        absent = {name.upper(): none(node.lineno) for name in function.parameters}
        return expression(function.result, node.lineno, **absent | parts, OUTPUT=load(target, node.lineno))

    def _values(self, nodes: Sequence[ast.expr], line: int) -> list[ast.expr]:
        return self.in_order(ast.List(list(nodes), ast.Load(), lineno=line)).elts


def _operands(node: ast.AST) -> list[ast.expr]:
    """The expressions that a node evaluates, in order. A method or a slice is no value to hold, but its parts are."""
    match node:
        case ast.Dict(keys, values):
            return [part for pair in zip(keys, values, strict=True) for part in pair if part]
        case ast.Call(function, arguments, keywords):
            receiver = function.value if isinstance(function, ast.Attribute) else function
            return [receiver, *arguments, *(given.value for given in keywords)]
        case ast.Subscript(value, ast.Slice() as bounds):
            return [value, *_operands(bounds)]
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _is_spread(node: ast.AST, operand: ast.expr) -> bool:
    if isinstance(node, ast.Dict):
        return any(key is None and value is operand for key, value in zip(node.keys, node.values, strict=True))
    return isinstance(node, ast.Call) and any(k.arg is None and k.value is operand for k in node.keywords)
