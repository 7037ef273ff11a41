"""Turns statements into steps. A statement stays whole unless it holds a call, or a jump leaves it."""

import ast
from collections.abc import Sequence

from acm_planner.compiler.catalogue import dotted_name
from acm_planner.compiler.hoisting.emitter import Helper
from acm_planner.compiler.hoisting.expressions import Expressions
from acm_planner.compiler.scopes import bindings
from acm_planner.compiler.steps import (
    Condition,
    Handler,
    If,
    Jump,
    Junction,
    Label,
    Parameter,
    Pure,
    ScriptStep,
    Try,
    Unbind,
    While,
)
from acm_planner.compiler.syntax import assignment, changed, expression, load, none, statement
from acm_planner.compiler.types import schema_of_annotation, type_of_schema
from acm_schemas.compute import EXCEPTIONS

_YIELD_IN_TRY = (
    "A `yield` cannot stand inside `try`, which would catch the failures of the loop that draws it.",
    "Keep the value in a variable, and yield it after the `try` or in its `else`.",
)


class Statements(Expressions):
    def statements(self, body: Sequence[ast.stmt]) -> None:
        for node in body:
            if isinstance(node, ast.Pass | ast.Global | ast.Nonlocal) or self._defines(node):
                continue
            if self.has_effects(node) or self._shapes_the_graph(node):
                self._statement(node)
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                self.emit(Pure(node.lineno, node))
            if not isinstance(node, ast.Import | ast.ImportFrom):
                self.assigned.update(bindings(node))

    def _defines(self, node: ast.stmt) -> bool:
        """Deal with a statement that names code with calls in it, and so leaves no variable at run time."""
        match node:
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)], ast.Lambda() | ast.Name()):
                static = self.statics.get(name)
                if static is None:
                    return isinstance(node, ast.FunctionDef) and self.has_effects(node)  # It has been refused.
                is_inlined = self.has_effects(load(name, node.lineno))
                if isinstance(static, Helper) and static.node in (node, getattr(node, "value", None)):
                    static.is_defined = True
                    if is_inlined:
                        self.define(static)
                return is_inlined
        return False

    def _shapes_the_graph(self, node: ast.stmt) -> bool:
        is_bounded = isinstance(node, ast.For | ast.While) and "rounds" in self.around.options
        is_bare_raise = self.around.exception is not None and _raises_again(node)
        return is_bounded or is_bare_raise or isinstance(node, ast.AnnAssign) or _is_left(node) or _may_abort(node)

    def _body(self, body: Sequence[ast.stmt]) -> list[ScriptStep]:
        with self.collecting() as steps:
            self.statements(body)
        return steps

    def _arm(self, body: Sequence[ast.stmt]) -> list[ScriptStep]:
        """What one arm of an `if` assigns or defines, the other has not."""
        new = set(bindings(*body)) - self.assigned
        steps = self._body(body)
        self.assigned -= new
        for name in new:
            if isinstance(helper := self.statics.get(name), Helper) and helper.node in body:
                helper.is_defined = False
        return steps

    def _statement(self, node: ast.stmt) -> None:
        line = node.lineno
        match node:
            case ast.If(test, body, orelse):
                self.emit(If(line, self.test(test), self._arm(body), self._arm(orelse), not self.around.inlining))
            case ast.For():
                self.for_statement(node)
            case ast.While():
                self._while(node)
            case ast.Try():
                self._try(node)
            case ast.Match(subject, cases):
                self._cases(self.copy(self.value(subject), "_subject"), cases)
            case ast.With():
                self._with(node)
            case ast.Break() | ast.Continue() | ast.Return() | ast.Expr(ast.Yield() | ast.YieldFrom()):
                self._transfer(node)
            case ast.Assert(test, message):
                with self.branch(self.test(test, is_negated=True)):
                    reason = {"WHY": self.value(message)} if message else {}
                    self.write("raise AssertionError(WHY)" if message else "raise AssertionError", line, **reason)
            case _:
                self._simple_statement(node)

    def _simple_statement(self, node: ast.stmt) -> None:
        line = node.lineno
        match node:
            case ast.Raise(None) if self.around.exception:
                self.write(f"raise {self.around.exception}", line)
            case ast.Assign():
                self._assign(node)
            case ast.AugAssign():
                self._augment(node)
            case ast.AnnAssign(ast.Name(name), annotation):
                schema = schema_of_annotation(annotation, self.faults)
                is_optional = any(member.kind == "None" for member in type_of_schema(schema).members)
                self.emit(Parameter(line, name, schema | {"default": None} if is_optional else schema))
            case ast.Expr(value):
                if not isinstance(rest := self.value(value), ast.Name | ast.Constant):
                    self.emit(Pure(line, changed(node, value=rest)))
            case ast.Delete():
                self._delete(node)
            case ast.Raise():
                self.emit(Pure(line, self.in_order(node)))
            case _:
                self.refuse(node, "A tool cannot be called in this kind of statement.", "Use `if`, `for` or `while`.")

    def _delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            self.emit(Pure(node.lineno, changed(node, targets=[self.in_order(target)])))

    def _transfer(self, node: ast.stmt) -> None:
        around, line = self.around, node.lineno
        match node:
            case ast.Break() if around.on_break:
                self.emit(Jump(line, "break", around.on_break))
            case ast.Continue() if around.on_continue:
                self.emit(Jump(line, "continue" if around.continues_loop else "break", around.on_continue))
            case ast.Return(value) if around.on_return:
                label, result = around.on_return
                self.statements([assignment(result, value or none(line), line)])
                self.emit(Jump(line, "break", label))
            case ast.Expr(ast.Yield(value)) if around.on_yield:
                around.on_yield(self.copy(self.value(value or none(line)), "_yielded"))
            case ast.Expr(ast.YieldFrom(value)) if around.on_yield:
                self.stream(value)(around.on_yield)
            case _:
                self.refuse(node, *_YIELD_IN_TRY)

    def _assign(self, node: ast.Assign) -> None:
        line = node.lineno
        match node:
            case ast.Assign([ast.Name(name)], value) if self.calls_lazily(value) and name in self.assigned_once:
                self.defer(name, value)
            case ast.Assign([ast.Name(name)], ast.Call() as call) if not self.calls_lazily(call):
                value = self.call(call, into=name)
                if not (isinstance(value, ast.Name) and value.id == name):
                    self.assign(name, value, line)
            case ast.Assign(targets, value):
                value = self.drained(value) if isinstance(targets[0], ast.Tuple | ast.List) else self.value(value)
                if not self.has_effects(*targets):
                    self.emit(Pure(line, changed(node, value=value)))
                    return
                value = self.hold(value)
                for target in targets:
                    self._store(target, value, line)

    def _store(self, target: ast.expr, value: ast.expr, line: int) -> None:
        if isinstance(target, ast.Tuple | ast.List) and self.has_effects(target):
            self.refuse(target, "A tool is called in the target of an unpacking.", "Call it on the line before.")
        else:
            self.assign(self.in_order(target), value, line)

    def _augment(self, node: ast.AugAssign) -> None:
        """Python reads the target before it evaluates the value."""
        target, line = node.target, node.lineno
        operand = self.drained if isinstance(node.op, ast.Add) else self.value
        if isinstance(target, ast.Name) and self.is_steady(target.id):
            self.emit(Pure(line, changed(node, value=operand(node.value))))
            return
        if isinstance(target, ast.Subscript | ast.Attribute):
            target = changed(target, value=self.hold(self.value(target.value)))
        if isinstance(target, ast.Subscript) and not isinstance(target.slice, ast.Slice):
            target = changed(target, slice=self.hold(self.value(target.slice), "_key"))
        name = self.names.fresh("_value")
        self.assign(name, self.value(changed(target, ctx=ast.Load())), line)
        self.emit(Pure(line, changed(node, target=ast.Name(name, ast.Store(), lineno=line), value=operand(node.value))))
        self.assign(target, load(name, line), line)

    def _cases(self, subject: ast.expr, cases: Sequence[ast.match_case]) -> None:
        if not cases:
            return
        case, line = cases[0], cases[0].pattern.lineno
        with self.collecting() as steps:
            fits = _as_comparison(subject, case.pattern) or self._matched(subject, case.pattern)
        matches = Condition(line, steps, fits)
        test = Junction(line, "and", [matches, self.test(case.guard)]) if case.guard else matches
        body = self._body(case.body)
        with self.collecting() as orelse:
            self._cases(subject, cases[1:])
        self.emit(If(line, test, body, orelse))

    def _matched(self, subject: ast.expr, pattern: ast.pattern) -> ast.expr:
        name, line = self.names.fresh("_fits"), pattern.lineno
        self.write(f"{name} = False", line)
        case = ast.match_case(pattern, None, [statement(f"{name} = True", line)])
        self.emit(Pure(line, ast.Match(subject, [case], lineno=line)))
        return load(name, line)

    def _while(self, node: ast.While) -> None:
        self.assigned.update(bindings(node))
        label, line = Label(), node.lineno
        self.loop_depth += 1
        with self.collecting() as steps:
            condition = self.value(node.test)
        with self.within(on_break=label, on_continue=label, continues_loop=True):
            body = self._body(node.body)
        self.loop_depth -= 1
        self.emit(
            While(
                line,
                label=label,
                title=self.title(line),
                options=self.around.options,
                index=self.names.fresh("_index"),
                test=Condition(line, steps, condition),
                body=body,
                orelse=self._body(node.orelse),
            )
        )

    def _try(self, node: ast.Try) -> None:
        with self.within(on_yield=None):
            body = self._body(node.body)
        with self.within(on_yield=None if node.finalbody else self.around.on_yield):
            handlers, orelse = [self._handler(handler) for handler in node.handlers], self._body(node.orelse)
            self.emit(Try(node.lineno, body, handlers, orelse, self._body(node.finalbody)))

    def _handler(self, node: ast.ExceptHandler) -> Handler:
        caught = node.type.elts if isinstance(node.type, ast.Tuple) else [node.type] if node.type else []
        catch = [self._exception_name(one) for one in caught] or ["BaseException"]
        name = self.names.fresh("_error") if node.name is None or node.name in bindings(*node.body) else node.name
        with self.collecting() as body, self.within(exception=name):
            if node.name and node.name != name:
                self.write(f"{node.name} = {name}", node.lineno)
            self.statements(node.body)
            if node.name:
                self.emit(Unbind(node.lineno, node.name))
        return Handler(catch, name, body, node.lineno)

    def _exception_name(self, node: ast.expr) -> str:
        spelling = dotted_name(node) or ""
        name = self.origins.get(spelling, spelling).rpartition(".")[2]
        if name not in EXCEPTIONS:
            self.refuse(node, "Around a call, `except` needs the names of exceptions.", "Write them out, as ToolError.")
        return name

    def _with(self, node: ast.With) -> None:
        options = dict(self.around.options)
        for item in node.items:
            if not (self.is_form(item.context_expr, "options") and isinstance(item.context_expr, ast.Call)):
                self.refuse(node, "`with` takes only options(...).", "Leave it out.")
                return
            for given in item.context_expr.keywords:
                options[str(given.arg)] = self.copy(self.value(given.value), f"_{given.arg}")
        with self.within(options=options):
            self.statements(node.body)


def _as_comparison(subject: ast.expr, pattern: ast.pattern) -> ast.expr | None:
    """A pattern of plain values as a condition, which may then become a guard."""
    match pattern:
        case ast.MatchAs(None, None):
            return ast.Constant(True, lineno=pattern.lineno)
        case ast.MatchValue(value):
            return expression("SUBJECT == VALUE", pattern.lineno, SUBJECT=subject, VALUE=value)
        case ast.MatchOr(patterns) if all(parts := [_as_comparison(subject, one) for one in patterns]):
            return ast.BoolOp(ast.Or(), list(filter(None, parts)), lineno=pattern.lineno)
    return None


def _is_left(node: ast.AST, *, is_in_loop: bool = False) -> bool:
    """Whether control may pass from inside a statement to a place other than its end."""
    match node:
        case ast.Return() | ast.Expr(ast.Yield() | ast.YieldFrom()):
            return True
        case ast.Break() | ast.Continue():
            return not is_in_loop
        case ast.For(body=body, orelse=orelse) | ast.While(body=body, orelse=orelse):
            inner = (_is_left(part, is_in_loop=True) for part in body)
            return any(inner) or any(_is_left(part, is_in_loop=is_in_loop) for part in orelse)
        case ast.If() | ast.Try() | ast.ExceptHandler() | ast.Match() | ast.match_case():
            return any(_is_left(part, is_in_loop=is_in_loop) for part in ast.iter_child_nodes(node))
    return False


def _may_abort(node: ast.stmt) -> bool:
    """Whether a statement ends the script on a condition, whose opposite then guards all that follows."""
    if isinstance(node, ast.If):
        return any(isinstance(part, ast.Raise) or _may_abort(part) for part in (*node.body, *node.orelse))
    return isinstance(node, ast.Assert)


def _raises_again(node: ast.AST) -> bool:
    """Whether a statement has a bare `raise` outside of its own handlers."""
    if isinstance(node, ast.Raise):
        return node.exc is None
    parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.stmt | ast.match_case))
    return not isinstance(node, ast.FunctionDef) and any(map(_raises_again, parts))
