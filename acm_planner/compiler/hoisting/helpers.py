"""Inlining. A helper that calls a tool is written out at each call, with variables of its own."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from acm_planner.compiler.hoisting.emitter import Consumer, Deferred, Emitter, Helper, Stream, Surroundings
from acm_planner.compiler.hoisting.linking import External
from acm_planner.compiler.scopes import bindings, exposed_names, free_names, renamed
from acm_planner.compiler.steps import Unbind
from acm_planner.compiler.syntax import (
    Function,
    changed,
    defaults_of,
    defined_function,
    expression,
    load,
    none,
    own_nodes,
    parameters_of,
)


class Inliner(Emitter):
    def declare(self, body: Sequence[ast.stmt], given: Iterable[str] = ()) -> None:
        """Note the functions of a scope before its statements are read, since one may call another that follows it."""
        counts = Counter(bindings(*body))
        self.assigned_once.update(name for name in counts if counts[name] == 1 and name not in self.names.shared)
        self.may_be_unassigned |= (exposed_names(body, set(given)) & counts.keys()) - _annotated(body)
        self.may_be_none.update(counts - Counter(_given_containers(body)))
        rebound: list[tuple[str, ast.AST]] = []
        for node in own_nodes(*body):
            match node:
                case ast.FunctionDef(name) as function:
                    found: External | Helper | Deferred | None = Helper(name, function)
                case ast.Assign([ast.Name(name)], ast.Lambda() as value):
                    found = Helper(name, value)
                case ast.Assign([ast.Name(name)], ast.Name(other)) if other in self.statics:
                    found = self.statics[other]
                case _:
                    continue
            if counts[name] > 1 or name in self.names.shared:
                rebound.append((name, node))
            elif found:
                self.statics[name] = found
        for name, node in rebound:
            if self.has_effects(node):
                message = f"{name!r} stands for code that calls a tool, and is assigned more than once."
                self.refuse(
                    node, message, "Give each function a name of its own, and choose between the calls with `if`."
                )

    def define(self, helper: Helper) -> None:
        helper.defaults = {
            name: default if self.callee(default) else self.copy(self.value(default), f"_{name}")
            for name, default in defaults_of(helper.node).items()
        }

    def callee(self, node: ast.expr) -> External | Helper | None:
        """The tool, or the function that calls one, which an expression stands for."""
        if isinstance(node, ast.Lambda):
            return Helper("lambda", node, is_defined=True) if self.has_effects(node) else None
        static = self.static(node)
        return static if isinstance(static, External | Helper) and self.has_effects(node) else None

    def inline(self, helper: Helper, call: ast.Call) -> ast.expr:
        if (body := self._enter(helper, call)) is None:
            return none(call.lineno)
        result = self.names.fresh(f"_{helper.name}")
        self.write(f"{result} = None", call.lineno)
        inside = Surroundings(exception=self.around.exception, options=self.around.options)
        with (
            self.group(f"{helper.name}()", call.lineno) as label,
            self.within(inside, on_return=(label, result), inlining=(*self.around.inlining, helper)),
        ):
            self.statements(body)
        return load(result, call.lineno)

    def generate(self, helper: Helper, call: ast.Call) -> Stream:
        body, inlining = self._enter(helper, call) or [], (*self.around.inlining, helper)

        def stream(consume: Consumer) -> None:
            inside = Surroundings(on_yield=consume, options=self.around.options, inlining=inlining)
            with (
                self.group(f"{helper.name}()", call.lineno) as label,
                self.within(inside, on_return=(label, self.names.scratch("_returned"))),
            ):
                self.statements(body)

        return stream

    def _enter(self, helper: Helper, call: ast.Call) -> list[ast.stmt] | None:
        """Bind the arguments, and give the body over this call's variables."""
        if helper in self.around.inlining:
            self.refuse(
                call, f"{helper.name}() calls itself.", "Write a `while` loop over a list of what is left to do."
            )
            return None
        if not helper.is_defined:
            self.refuse(call, f"{helper.name}() may not be defined here.", "Define it earlier, outside any `if`.")
            return None
        function = helper.node
        self.count_inlined(function, call.lineno, coming=self._size(helper))
        names = self.names.for_locals(function)
        stated = function.body if isinstance(function.body, list) else [ast.Return(function.body, lineno=call.lineno)]
        body = [renamed(node, names) for node in stated]
        self._bind(helper, call, names, set(bindings(*body)))
        self.assigned.update(names.values())
        if self.loop_depth:
            self.refuse_lasting_closures(body, set(names.values()))
            parameters = parameters_of(function)
            self.steps += [Unbind(call.lineno, new) for old, new in names.items() if old not in parameters]
        self.declare(body, (names[name] for name in parameters_of(function)))
        return body

    def _size(self, helper: Helper) -> int:
        if helper.size is None:
            helper.size = 0
            inner = (self.static(node) if isinstance(node, ast.Name) else None for node in ast.walk(helper.node))
            helper.size = sum(
                self._size(one) if isinstance(one, Helper) and self.is_inlined(one) else 1 for one in inner
            )
        return helper.size

    def _bind(self, helper: Helper, call: ast.Call, names: dict[str, str], reassigned: set[str]) -> None:
        defaults = defaults_of(helper.node) if helper.defaults is None else helper.defaults
        if (places := _places(helper.node, call)) is None:
            self._bind_at_run_time(helper.node, call, names, defaults)
            return
        stated, line = helper.node.args, call.lineno
        extra: dict[str | int, ast.expr] = {}
        for place, value in places:
            if isinstance(place, tuple):
                extra[place[0]] = self.hold(self.value(value))
            else:
                self._pass(names[place], value, line, is_fixed=names[place] not in reassigned)
        for name, default in defaults.items():
            if all(place != name for place, _ in places):
                self._pass(names[name], default, line, is_fixed=names[name] not in reassigned)
        if stated.vararg:
            rest = [value for key, value in extra.items() if isinstance(key, int)]
            self.assign(names[stated.vararg.arg], ast.Tuple(rest, ast.Load(), lineno=line), line)
        if stated.kwarg:
            keys = [key for key in extra if isinstance(key, str)]
            named = ast.Dict(
                [ast.Constant(key, lineno=line) for key in keys], [extra[key] for key in keys], lineno=line
            )
            self.assign(names[stated.kwarg.arg], named, line)

    def _pass(self, name: str, value: ast.expr, line: int, *, is_fixed: bool) -> None:
        if is_fixed and (callee := self.callee(value)):
            self.statics[name] = callee
        elif is_fixed and self.calls_lazily(value):
            self.defer(name, value)
        else:
            self.assign(name, self.value(value), line)

    def defer(self, name: str, generator: ast.expr) -> None:
        was_deferring, self.is_deferring = self.is_deferring, True
        self.statics[name] = Deferred(self.stream(generator), self.loop_depth)
        self.is_deferring = was_deferring

    def _bind_at_run_time(
        self, function: Function, call: ast.Call, names: dict[str, str], defaults: dict[str, ast.expr]
    ) -> None:
        """Python itself sorts out `*` and `**`, through a lambda with the helper's signature."""
        stated, line, parameters = function.args, call.lineno, parameters_of(function)
        positional = [defaults[one.arg] for one in (*stated.posonlyargs, *stated.args) if one.arg in defaults]
        signature = changed(stated, defaults=positional, kw_defaults=[defaults.get(k.arg) for k in stated.kwonlyargs])
        binder = ast.Lambda(signature, expression(f"[{', '.join(parameters)}]", line), lineno=line)
        targets = ", ".join(names[name] for name in parameters)
        self.write(f"[{targets}] = BOUND", line, BOUND=self.value(changed(call, func=binder)))

    def refuse_lasting_closures(self, body: Sequence[ast.AST], variables: set[str]) -> None:
        """Inlined code has one set of variables for all rounds of a loop, which a function that is kept would see."""
        nodes = list(own_nodes(*body))
        capturing = {name for node in nodes if (name := defined_function(node)) and free_names(node) & variables}
        used_at_once: set[ast.AST] = set()
        for node in nodes:
            match node:
                case ast.Call(function, arguments, keywords):
                    keeps = isinstance(function, ast.Attribute) and function.attr in ("append", "add", "setdefault")
                    used_at_once.update([function, *(() if keeps else arguments), *(given.value for given in keywords)])
                case ast.Assign([ast.Name()], ast.Lambda() | ast.GeneratorExp() as value) | ast.Return(
                    ast.GeneratorExp() as value
                ):
                    used_at_once.add(value)
                case ast.Lambda() | ast.Name(ctx=ast.Load()) if node not in used_at_once:
                    if free_names(node) & (variables if isinstance(node, ast.Lambda) else capturing):
                        message = "This function would outlive the round of the loop whose variables it reads."
                        self.refuse(node, message, "Keep the values themselves, such as in a tuple or a dict.")


def _places(function: Function, call: ast.Call) -> list[tuple[str | tuple[str | int], ast.expr]] | None:
    """For each argument its parameter, or in a tuple its key in `*args` or `**kwargs`. None if only a run can tell."""
    stated = function.args
    positional = [parameter.arg for parameter in (*stated.posonlyargs, *stated.args)]
    by_name = {parameter.arg for parameter in (*stated.args, *stated.kwonlyargs)}
    places: list[tuple[str | tuple[str | int], ast.expr]] = []
    for position, value in enumerate(call.args):
        if isinstance(value, ast.Starred) or (position >= len(positional) and not stated.vararg):
            return None
        places.append((positional[position] if position < len(positional) else (position,), value))
    for given in call.keywords:
        if given.arg is None or (given.arg not in by_name and not stated.kwarg):
            return None
        places.append((given.arg if given.arg in by_name else (given.arg,), given.value))
    bound = [place for place, _ in places]
    is_complete = {*positional, *by_name} <= {*bound, *defaults_of(function)}
    return places if is_complete and len(set(bound)) == len(bound) else None


def _annotated(body: Sequence[ast.stmt]) -> set[str]:
    return set(bindings(*(node for node in body if isinstance(node, ast.AnnAssign))))


def _given_containers(body: Sequence[ast.stmt]) -> Iterator[str]:
    """A variable's name for each of its bindings that plainly is not None."""
    pairs: list[tuple[ast.expr, ast.expr | None]] = []
    for node in own_nodes(*body):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs += zip(targets, values, strict=True)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, value):
                pairs.append((target, value))
            case ast.AugAssign(ast.Name(name)) | ast.FunctionDef(name):
                yield name
            case ast.alias():
                yield from bindings(node)
    for pair in pairs:
        match pair:
            case ast.Name(name), ast.List() | ast.Dict() | ast.Set() | ast.ListComp() | ast.DictComp() | ast.SetComp():
                yield name
            case ast.Name(name), ast.Call(ast.Name("list" | "dict" | "set" | "sorted" | "Counter" | "defaultdict")):
                yield name
