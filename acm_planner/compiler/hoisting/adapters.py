"""The functions that make one lazy iterator of others, such as `map` and `zip`, as streams."""

import ast

from acm_planner.compiler.hoisting.emitter import Consumer, Stream
from acm_planner.compiler.hoisting.iteration import Iteration
from acm_planner.compiler.steps import Jump, Label
from acm_planner.compiler.syntax import expression, load, negation


class Adapters(Iteration):
    def adapted(self, adapter: str, call: ast.Call) -> Stream:
        return {
            "map": self._map,
            "filter": self._filter,
            "enumerate": self._enumerate,
            "iter": lambda _: self.stream(call.args[0]),
            "zip": self._zip,
            "itertools.chain": self._chain,
            "itertools.chain.from_iterable": self._flatten,
            "itertools.islice": self._islice,
            "itertools.takewhile": self._takewhile,
        }[adapter](call)

    def _leave_if(self, test: ast.expr, label: Label) -> None:
        with self.branch(test):
            self.emit(Jump(test.lineno, "break", label))

    def _map(self, call: ast.Call) -> Stream:
        apply, sources, line = self.function(call.args[0]), call.args[1:], call.lineno
        if len(sources) == 1:
            source = self.stream(sources[0])
            return lambda consume: source(self.here(lambda item: consume(apply(item))))
        rows = self.stream(ast.Call(load(self.names.builtin("zip"), line), sources, [], lineno=line))

        def spread(row: ast.expr) -> list[ast.expr]:
            held = self.hold(row)
            return [expression(f"ROW[{at}]", line, ROW=held) for at in range(len(sources))]

        return lambda consume: rows(self.here(lambda row: consume(apply(*spread(row)))))

    def _filter(self, call: ast.Call) -> Stream:
        apply = (lambda item: item) if isinstance(call.args[0], ast.Constant) else self.function(call.args[0])
        source = self.stream(call.args[1])

        def passing(item: ast.expr, consume: Consumer) -> None:
            with self.branch(apply(held := self.copy(item, "_item"))):
                consume(held)

        return lambda consume: source(self.here(lambda item: passing(item, consume)))

    def _enumerate(self, call: ast.Call) -> Stream:
        source, line = self.stream(call.args[0]), call.lineno
        start = [*call.args[1:], *(given.value for given in call.keywords), ast.Constant(0, lineno=line)][0]
        self.assign(count := self.names.fresh("_count"), self.value(start), line)

        def numbered(item: ast.expr, consume: Consumer) -> None:
            pair = self.copy(expression(f"({count}, ITEM)", line, ITEM=item), "_pair")
            self.write(f"{count} += 1", line)
            consume(pair)

        return lambda consume: source(lambda item: numbered(item, consume))

    def _zip(self, call: ast.Call) -> Stream:
        """One argument is lazy. Those before it are drawn from ahead of it, and those after it behind."""
        line, at = call.lineno, [self.calls_lazily(argument) for argument in call.args].index(True)

        def rows(arguments: list[ast.expr]) -> ast.expr | None:
            zipped = ast.Call(load(self.names.builtin("zip"), line), arguments, [], lineno=line)
            return self.copy(self.value(zipped), "_rows") if arguments else None

        before, source, after = rows(call.args[:at]), self.stream(call.args[at]), rows(call.args[at + 1 :])
        left, right = self.names.fresh("_left"), self.names.fresh("_right")

        def draw(name: str, iterator: ast.expr | None, label: Label) -> None:
            if iterator is None:
                self.write(f"{name} = ()", line)
                return
            self.write(f"{name} = {self.names.builtin('next')}(ROWS, ())", line, ROWS=iterator)
            self._leave_if(negation(load(name, line)), label)

        def stream(consume: Consumer) -> None:
            with self.group(self.title(line), line) as label:

                def joined(item: ast.expr) -> None:
                    held = self.hold(item)
                    draw(right, after, label)
                    consume(expression(f"(*{left}, ITEM, *{right})", line, ITEM=held))
                    draw(left, before, label)

                draw(left, before, label)
                source(joined)

        return stream

    def _chain(self, call: ast.Call) -> Stream:
        sources = [self.stream(argument) for argument in call.args]

        def stream(consume: Consumer) -> None:
            for source in sources:
                source(consume)

        return stream

    def _flatten(self, call: ast.Call) -> Stream:
        source = self.stream(call.args[0])
        return lambda consume: source(lambda items: self.stream(items)(consume))

    def _islice(self, call: ast.Call) -> Stream:
        source, line, left = self.stream(call.args[0]), call.lineno, self.names.fresh("_left")
        self.assign(left, self.value(call.args[1]), line)
        with self.branch(expression(f"{left} is not None and {left} < 0", line)):
            self.write("raise ValueError('islice() cannot stop before 0')", line)

        def stream(consume: Consumer) -> None:
            with self.group(self.title(line), line) as label:

                def counted(item: ast.expr) -> None:
                    consume(item)
                    self.write(f"{left} = {left} and {left} - 1", line)
                    self._leave_if(expression(f"{left} == 0", line), label)

                self._leave_if(expression(f"{left} == 0", line), label)
                source(counted)

        return stream

    def _takewhile(self, call: ast.Call) -> Stream:
        apply, source = self.function(call.args[0]), self.stream(call.args[1])

        def stream(consume: Consumer) -> None:
            with self.group(self.title(call.lineno), call.lineno) as label:

                def taken(item: ast.expr) -> None:
                    self._leave_if(negation(apply(held := self.copy(item, "_item"))), label)
                    consume(held)

                source(self.here(taken))

        return stream
