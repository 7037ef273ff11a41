"""Comprehensions, and the built-in functions that draw from a lazy iterable or call a `key`, as loops."""

import ast

from acm_planner.compiler.hoisting.adapters import Adapters
from acm_planner.compiler.steps import CallStep, Jump, ScriptStep, all_steps
from acm_planner.compiler.syntax import changed, expression, load, negation, none

_DRAINING = frozenset(
    {"list", "tuple", "set", "frozenset", "dict", "sorted", "min", "max", "Counter", "deque", "OrderedDict"}
    | {"join", "fromkeys", "union", "intersection", "difference", "symmetric_difference", "fsum", "prod"}
    | {"mean", "fmean", "median", "stdev", "pstdev", "mode", "product", "combinations", "permutations"}
)
_FIRST = "lambda pair: pair[0]"


class Consumers(Adapters):
    def collect(self, node: ast.ListComp | ast.SetComp | ast.DictComp) -> ast.expr:
        name, line = self.names.fresh("_gathered"), node.lineno

        def add(copy: ast.ListComp | ast.SetComp | ast.DictComp, _: object) -> None:
            if isinstance(copy, ast.DictComp):
                key = self.hold(self.value(copy.key), "_key")
                self.write(f"{name}[KEY] = VALUE", line, KEY=key, VALUE=self.value(copy.value))
            else:
                method = "add" if isinstance(copy, ast.SetComp) else "append"
                self.write(f"{name}.{method}(ITEM)", line, ITEM=self.value(copy.elt))

        stream = self.comprehension(node, add)
        empty = {ast.ListComp: "[]", ast.DictComp: "{}"}.get(type(node)) or f"{self.names.builtin('set')}()"
        self.write(f"{name} = {empty}", line)
        stream(lambda _: None)
        return load(name, line)

    def drained(self, node: ast.expr) -> ast.expr:
        """An iterable of which every item is about to be drawn."""
        if not self.calls_lazily(node):
            return self.value(node)
        stream, name = self.stream(node), self.names.fresh("_gathered")
        self.write(f"{name} = []", node.lineno)
        stream(lambda item: self.write(f"{name}.append(ITEM)", node.lineno, ITEM=item))
        return load(name, node.lineno)

    def consumed(self, call: ast.Call) -> ast.expr | None:
        """The value of a call that consumes code with tool calls in it. None if it is not such a call."""
        method = call.func.attr if isinstance(call.func, ast.Attribute) else None
        name = self.builtin_called(call)
        key = next((given.value for given in call.keywords if given.arg == "key"), None)
        if key and self.callee(key) and (name in ("sorted", "min", "max") or method == "sort"):
            return self._by_key(call, name, key)
        if not (call.args and self.calls_lazily(call.args[0])):
            return None
        if name in ("any", "all"):
            return self._quantify(call, decisive=name == "any")
        if name in ("next", "sum", "one"):
            return {"next": self._next, "sum": self._sum, "one": self._one}[name](call)
        if method in ("extend", "update"):
            return self._extend(call)
        if (name or method) in _DRAINING:
            return self.value(changed(call, args=[_listed(call.args[0]), *call.args[1:]]))
        return None

    def contains(self, wanted: ast.expr, items: ast.expr) -> ast.expr:
        held, line = self.copy(self.value(wanted), "_wanted"), items.lineno
        search = expression("(item == WANTED for item in ITEMS)", line, WANTED=held, ITEMS=items)
        return self._quantify(ast.Call(load("any", line), [search], [], lineno=line), decisive=True)

    def _quantify(self, call: ast.Call, *, decisive: bool) -> ast.expr:
        stream, name, line = self.stream(call.args[0]), self.names.fresh("_any" if decisive else "_all"), call.lineno
        self.write(f"{name} = {not decisive}", line)
        with self.group(self.title(line), line) as label:

            def consume(item: ast.expr) -> None:
                with self.branch(item if decisive else negation(item)):
                    self.write(f"{name} = {decisive}", line)
                    self.emit(Jump(line, "break", label))

            stream(consume)
        return load(name, line)

    def _next(self, call: ast.Call) -> ast.expr:
        stream, name, line = self.stream(call.args[0]), self.names.fresh("_next"), call.lineno
        if call.args[1:]:
            self.assign(name, self.value(call.args[1]), line)
        with self.group(self.title(line), line) as label:

            def consume(item: ast.expr) -> None:
                self.assign(name, item, line)
                self.emit(Jump(line, "break", label))

            stream(consume)
            if not call.args[1:]:
                self.write("raise StopIteration", line)
        return load(name, line)

    def _sum(self, call: ast.Call) -> ast.expr:
        stream, name, line = self.stream(call.args[0]), self.names.fresh("_sum"), call.lineno
        start = [*call.args[1:], *(given.value for given in call.keywords), ast.Constant(0, lineno=line)][0]
        self.assign(name, self.value(start), line)
        stream(lambda item: self.write(f"{name} = {name} + ITEM", line, ITEM=item))
        return load(name, line)

    def _one(self, call: ast.Call) -> ast.expr:
        """A second item ends the search, as it ends an unpacking."""
        stream, name, line = self.stream(call.args[0]), self.names.fresh("_gathered"), call.lineno
        self.write(f"{name} = []", line)
        with self.group(self.title(line), line) as label:

            def consume(item: ast.expr) -> None:
                self.write(f"{name}.append(ITEM)", line, ITEM=item)
                with self.branch(expression(f"{name}[1:]", line)):
                    self.emit(Jump(line, "break", label))

            stream(consume)
        return changed(call, args=[load(name, line)])

    def _extend(self, call: ast.Call) -> ast.expr:
        """Item by item, so that those before a failure are kept."""
        assert isinstance(call.func, ast.Attribute)
        receiver, method, line = self.hold(self.value(call.func.value)), call.func.attr, call.lineno
        self.stream(call.args[0])(lambda item: self.write(f"TO.{method}([ITEM])", line, TO=receiver, ITEM=item))
        return none(line)

    def _by_key(self, call: ast.Call, name: str | None, key: ast.expr) -> ast.expr:
        """Each key is computed once and in order, as Python does. The built-in then works on (key, item) pairs."""
        line, pairs = call.lineno, self.names.fresh("_pairs")
        if isinstance(call.func, ast.Attribute):
            source = self.hold(self.value(call.func.value))
        else:
            source = call.args[0] if len(call.args) == 1 else ast.List(call.args, ast.Load(), lineno=line)
        stream = self.stream(_listed(source) if name == "sorted" and self.is_lazy(source) else source)
        others = {k.arg: self.copy(self.value(k.value), f"_{k.arg}") for k in call.keywords if k.arg != "key"}
        apply = self.function(key)

        def consume(item: ast.expr) -> None:
            held = self.hold(item)
            with self.collecting() as steps:
                computed = apply(held)
            self.steps += steps
            self.write(f"{pairs}.append((KEY, ITEM))", line, KEY=computed, ITEM=held)
            if name in ("min", "max") and _writes(steps):  # Keys that cannot be compared must stop the next write.
                self.write(f"{pairs} = [{name}({pairs}, key={_FIRST})]", line)

        self.write(f"{pairs} = []", line)
        stream(self.here(consume))
        if name in ("min", "max"):
            best = f"{name}({pairs}, key={_FIRST})[1]"
            if "default" in others:
                return expression(f"{best} if {pairs} else DEFAULT", line, DEFAULT=others["default"])
            return expression(best, line)
        reverse = others.get("reverse", ast.Constant(False, lineno=line))
        self.write(f"{pairs}.sort(key={_FIRST}, reverse=REVERSE)", line, REVERSE=reverse)
        ordered = expression(f"[pair[1] for pair in {pairs}]", line)
        if name == "sorted":
            return ordered
        self.write("ITEMS.clear()", line, ITEMS=source)
        return expression("ITEMS.extend(ORDERED)", line, ITEMS=source, ORDERED=ordered)


def _listed(items: ast.expr) -> ast.expr:
    return expression("[*ITEMS]", items.lineno, ITEMS=items)


def _writes(steps: list[ScriptStep]) -> bool:
    return any(isinstance(step, CallStep) and step.tool.contract.side_effects for step in all_steps(steps))
