"""Loops over whatever Python iterates. A lazy iterable is turned inside out: its loops hold the code that consumes it.

So a generator's calls are made just when Python would ask for the next item, and never for items that nobody asks for.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from acm_planner.compiler.hoisting.emitter import Consumer, Deferred, Helper, Stream
from acm_planner.compiler.hoisting.helpers import Inliner
from acm_planner.compiler.scopes import bindings, renamed
from acm_planner.compiler.steps import For, Jump, Label
from acm_planner.compiler.syntax import Comprehension, assignment, changed, expression, load, negation

_TITLE_WIDTH = 80


class Iteration(Inliner):
    def is_lazy(self, node: ast.expr) -> bool:
        """Whether drawing an item runs code of the script."""
        if isinstance(node, ast.GeneratorExp) or isinstance(self.static(node), Deferred):
            return True
        if not isinstance(node, ast.Call):
            return False
        if isinstance(helper := self.static(node.func), Helper):
            return helper.is_generator
        if not node.args or any(isinstance(argument, ast.Starred) for argument in node.args):
            return False
        match self.builtin_called(node):
            case "map" | "filter":
                return len(node.args) > 1
            case "enumerate":
                return self.is_lazy(node.args[0]) or self.is_form(node.args[0], "each")
            case "iter":
                return len(node.args) == 1 and self.is_lazy(node.args[0])
            case "zip":
                return not node.keywords and sum(map(self._calls_lazily, node.args)) == 1
        return False

    def _calls_lazily(self, node: ast.expr) -> bool:
        return self.is_lazy(node) and self.has_effects(node)

    def stream(self, node: ast.expr) -> Stream:
        if not self.is_lazy(node):
            items, concurrency = self.items_of(node)
            held = self.copy(items, "_source")
            return lambda consume: self._plain(node, held, concurrency, consume)
        if isinstance(node, ast.GeneratorExp):
            return self.comprehension(node, lambda copy, consume: consume(self.value(copy.elt)))
        if isinstance(deferred := self.static(node), Deferred):
            return self._take(deferred, node)
        assert isinstance(node, ast.Call)
        if isinstance(helper := self.static(node.func), Helper):
            return self.generate(helper, node)
        adapters = {"map": self._map, "filter": self._filter, "enumerate": self._enumerate, "zip": self._zip}
        adapter = adapters.get(self.builtin_called(node) or "")
        return adapter(node) if adapter else self.stream(node.args[0])

    def items_of(self, node: ast.expr) -> tuple[ast.expr, ast.expr | None]:
        """The items of an iterable that is not lazy, and for an `each` its concurrency."""
        if not (self.is_form(node, "each") and isinstance(node, ast.Call)):
            return self.value(node), None
        given = dict(zip(("items", "concurrency"), node.args, strict=False)) | {k.arg: k.value for k in node.keywords}
        items = self.value(expression("[*ITEMS]", node.lineno, ITEMS=given["items"]))
        assert isinstance(items, ast.List)
        assert isinstance(items.elts[0], ast.Starred)
        concurrency = given.get("concurrency", ast.Constant(None, lineno=node.lineno))
        return items.elts[0].value, self.copy(self.value(concurrency), "_concurrency")

    @contextmanager
    def loop(self, target: str, items: ast.expr, concurrency: ast.expr | None, title: str, line: int) -> Iterator[For]:
        """What is written inside is the body of a loop over a pure iterable."""
        step = For(
            line,
            label=Label(),
            title=title,
            options=self.around.options if concurrency is None else {**self.around.options, "concurrency": concurrency},
            index=self.names.fresh("_index"),
            body=[],
            target=target,
            items=items,
            holder=self.names.fresh("_items"),
            outcomes=None if concurrency is None else self.names.fresh("_outcomes"),
        )
        was_in_each = self.is_in_each
        self.is_in_each |= concurrency is not None
        self.loop_depth += 1
        with self.collecting() as step.body:
            yield step
        self.loop_depth -= 1
        self.is_in_each = was_in_each
        self.emit(step)

    def title(self, line: int) -> str:
        text = self.faults.script.lines[line - 1].strip().removesuffix(":")
        return text if len(text) <= _TITLE_WIDTH else f"{text[: _TITLE_WIDTH - 3]}..."

    def bind(self, target: ast.expr, item: ast.expr) -> None:
        self.statements([assignment(target, item, target.lineno)])

    def _plain(self, node: ast.expr, items: ast.expr, concurrency: ast.expr | None, consume: Consumer) -> None:
        with self.loop(self.names.fresh("_item"), items, concurrency, self.title(node.lineno), node.lineno) as step:
            consume(load(step.target, node.lineno))

    def _take(self, deferred: Deferred, node: ast.expr) -> Stream:
        stream, deferred.stream = deferred.stream, None
        if stream is None or deferred.loop_depth != self.loop_depth:
            message = "This generator calls a tool, and is drawn from in more than one place, or in a loop."
            self.refuse(node, message, "Make it a list first, with list(...) or square brackets.")
        return stream or (lambda _: None)

    def comprehension(self, node: Comprehension, innermost: Callable[..., None]) -> Stream:
        """`innermost` gets the comprehension, over this use's variables, and the consumer."""
        first, names = self.stream(node.generators[0].iter), self.names.for_locals(node)
        self.assigned.update(names.values())
        clauses = [renamed(clause, names) for clause in node.generators]
        parts = {name: renamed(part, names) for name, part in ast.iter_fields(node) if isinstance(part, ast.expr)}
        if self.loop_depth:
            self.refuse_lasting_closures(list(parts.values()), set(names.values()))
        copy = changed(node, **parts)
        return lambda consume: self._clauses(clauses, first, lambda: innermost(copy, consume))

    def _clauses(self, clauses: Sequence[ast.comprehension], stream: Stream, innermost: Callable[[], None]) -> None:
        clause, *rest = clauses

        def passing(conditions: Sequence[ast.expr]) -> None:
            if conditions:
                with self.branch(self.test(conditions[0])):
                    passing(conditions[1:])
            elif rest:
                self._clauses(rest, self.stream(rest[0].iter), innermost)
            else:
                innermost()

        def consume(item: ast.expr) -> None:
            self.bind(clause.target, item)
            passing(clause.ifs)

        stream(self.here(consume))

    def here(self, consume: Consumer) -> Consumer:
        """A consumer that keeps the present surroundings, though its steps are written inside a generator's."""
        around = self.around

        def placed(item: ast.expr) -> None:
            with self.within(around):
                consume(item)

        return placed

    def function(self, node: ast.expr) -> Callable[..., ast.expr]:
        """Evaluate an argument that is a function, and give what writes a call of it."""
        held = node if self.callee(node) or self.static(node) else self.hold(self.value(node), "_function")
        return lambda *arguments: self.value(ast.Call(held, list(arguments), [], lineno=node.lineno))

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
        if self.is_form(call.args[0], "each"):
            self.refuse(call, "Items that run side by side cannot be counted.", "Write each(enumerate(items)).")
        start = [*call.args[1:], *(given.value for given in call.keywords), ast.Constant(0, lineno=line)][0]
        self.assign(count := self.names.fresh("_count"), self.value(start), line)

        def numbered(item: ast.expr, consume: Consumer) -> None:
            pair = self.copy(expression(f"({count}, ITEM)", line, ITEM=item), "_pair")
            self.write(f"{count} += 1", line)
            consume(pair)

        return lambda consume: source(lambda item: numbered(item, consume))

    def _zip(self, call: ast.Call) -> Stream:
        """One argument is lazy. Those before it are drawn from ahead of it, and those after it behind."""
        line, at = call.lineno, [self._calls_lazily(argument) for argument in call.args].index(True)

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
            with self.branch(negation(load(name, line))):
                self.emit(Jump(line, "break", label))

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

    def for_statement(self, node: ast.For) -> None:
        self.assigned.update(bindings(node))
        if self.is_lazy(node.iter):
            self._lazy_for(node)
            return
        target, source, start = self._without_enumerate(node)
        items, concurrency = self.items_of(source)
        name = target.id if isinstance(target, ast.Name) else self.names.fresh("_item")
        with self.loop(name, items, concurrency, self.title(node.lineno), node.lineno) as step:
            if start is not None and isinstance(node.target, ast.Tuple):
                self.bind(node.target.elts[0], expression(step.index + (f" + {start}" if start else ""), node.lineno))
            if not isinstance(target, ast.Name):
                self.bind(target, load(name, node.lineno))
            with self.within(on_break=step.label, on_continue=step.label, continues_loop=True):
                self.statements(node.body)
        with self.collecting() as step.orelse:
            self.statements(node.orelse)

    def _without_enumerate(self, node: ast.For) -> tuple[ast.expr, ast.expr, int | None]:
        """The loop's own index serves for `enumerate`, so that the items stay what they are."""
        if self.builtin_called(node.iter) == "enumerate" and isinstance(node.iter, ast.Call):
            match node.target, [*node.iter.args, *(given.value for given in node.iter.keywords)]:
                case ast.Tuple([ast.Name(), ast.Starred()]), _:
                    pass
                case ast.Tuple([ast.Name(), target]), [items] if not isinstance(items, ast.Starred):
                    return target, items, 0
                case ast.Tuple([ast.Name(), target]), [items, ast.Constant(int(start))]:
                    return target, items, start
        return node.target, node.iter, None

    def _lazy_for(self, node: ast.For) -> None:
        source, title = self.stream(node.iter), self.title(node.lineno)
        with self.group(title, node.lineno) as whole:

            def consume(item: ast.expr) -> None:
                self.count_inlined(node, node.lineno)
                self.bind(node.target, item)
                with (
                    self.group(title, node.lineno) as this_round,
                    self.within(on_break=whole, on_continue=this_round, continues_loop=False),
                ):
                    self.statements(node.body)

            source(self.here(consume))
            self.statements(node.orelse)
