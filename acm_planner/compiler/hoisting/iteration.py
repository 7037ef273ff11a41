"""Loops over whatever Python iterates. A lazy iterable is turned inside out: its loops hold the code that consumes it.

So a generator's calls are made just when Python would ask for the next item, and never for items that nobody asks for.
"""

import ast
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from acm_planner.compiler.catalogue import dotted_name
from acm_planner.compiler.hoisting.emitter import Consumer, Deferred, Helper, Stream
from acm_planner.compiler.hoisting.helpers import Inliner
from acm_planner.compiler.scopes import bindings, renamed
from acm_planner.compiler.steps import For, Label
from acm_planner.compiler.syntax import Comprehension, assignment, changed, expression, load, none

_TITLE_WIDTH = 80
_SEVERAL = range(2, 100)
_ADAPTERS: dict[str, Sequence[int]] = {  # With the numbers of positional arguments.
    "map": _SEVERAL,
    "filter": [2],
    "enumerate": [1, 2],
    "iter": [1],
    "zip": _SEVERAL,
    "itertools.chain": _SEVERAL,
    "itertools.chain.from_iterable": [1],
    "itertools.islice": [2],
    "itertools.takewhile": [2],
}


@dataclass(frozen=True)
class Each:
    """`report` is the list that gets each item's outcome."""

    concurrency: ast.expr
    report: ast.expr | None


class Iteration(Inliner):
    def is_lazy(self, node: ast.expr) -> bool:
        """Whether drawing an item runs code of the script."""
        adapter = self._adapter(node)
        if adapter in ("map", "filter") or isinstance(node, ast.GeneratorExp) or self.calls_lazily(node):
            return True
        return adapter in ("enumerate", "iter") and isinstance(node, ast.Call) and self.is_lazy(node.args[0])

    def calls_lazily(self, node: ast.expr) -> bool:
        if isinstance(node, ast.GeneratorExp):
            return self.calls_in_rounds(node)
        if not isinstance(node, ast.Call):
            return isinstance(self.static(node), Deferred)
        if isinstance(helper := self.static(node.func), Helper):
            return helper.is_generator
        if (adapter := self._adapter(node)) is None:
            return False
        lazy = sum(map(self.calls_lazily, node.args))
        return lazy == 1 if adapter == "zip" else bool(lazy or self.callee(node.args[0]))

    def calls_in_rounds(self, node: Comprehension) -> bool:
        """Whether a comprehension calls tools beyond evaluating its first iterable."""
        first, *rest = node.generators
        later = changed(node, generators=[changed(first, iter=ast.Constant(None)), *rest])
        return self.has_effects(later) or self.calls_lazily(first.iter) or self.is_form(first.iter, "each")

    def _adapter(self, node: ast.expr) -> str | None:
        """The name of a function that makes one iterator of others, where it is called in a way that we can follow."""
        if not isinstance(node, ast.Call) or any(isinstance(argument, ast.Starred) for argument in node.args):
            return None
        root, dot, rest = (dotted_name(node.func) or "").partition(".")
        name = self.origins.get(root, root) + dot + rest
        is_followed = len(node.args) in _ADAPTERS.get(name, ()) and (name == "enumerate" or not node.keywords)
        return name if is_followed and root not in self.assigned and root not in self.statics else None

    def stream(self, node: ast.expr, target: str | None = None) -> Stream:
        if not self.is_lazy(node):
            items, each = self.items_of(node)
            held = self.hold(items, "_source")
            return lambda consume: self._plain(target, held, each, consume)
        if isinstance(node, ast.GeneratorExp):
            return self.comprehension(node, lambda copy, consume: consume(self.value(copy.elt)))
        if isinstance(deferred := self.static(node), Deferred):
            return self._take(deferred, node)
        assert isinstance(node, ast.Call)
        if isinstance(helper := self.static(node.func), Helper):
            return self.generate(helper, node)
        return self.adapted(self._adapter(node) or "", node)

    @abstractmethod
    def adapted(self, adapter: str, call: ast.Call) -> Stream: ...

    def items_of(self, node: ast.expr) -> tuple[ast.expr, Each | None]:
        """The items of an iterable that is not lazy, and for an `each` its settings."""
        if not (self.is_form(node, "each") and isinstance(node, ast.Call)):
            return self.value(node), None
        given = dict(zip(("items", "concurrency"), node.args, strict=False)) | {k.arg: k.value for k in node.keywords}
        items = self.value(expression("[*ITEMS]", node.lineno, ITEMS=given["items"]))
        assert isinstance(items, ast.List)
        assert isinstance(items.elts[0], ast.Starred)
        concurrency = given.get("concurrency", none(node.lineno))
        at_once = self.copy(self.value(concurrency), "_concurrency")
        report = given.get("outcomes", ast.Constant(None))
        is_wanted = not (isinstance(report, ast.Constant) and report.value is None)
        return items.elts[0].value, Each(at_once, self.copy(self.value(report), "_report") if is_wanted else None)

    @contextmanager
    def loop(self, target: str, items: ast.expr, each: Each | None, title: str, line: int) -> Iterator[For]:
        """What is written inside is the body of a loop over a pure iterable."""
        step = For(
            line,
            label=Label(),
            title=title,
            options=self.around.options if each is None else {**self.around.options, "concurrency": each.concurrency},
            index=self.names.fresh("_index"),
            body=[],
            target=target,
            items=items,
            holder=self.names.fresh("_items"),
            outcomes=None if each is None else self.names.fresh("_outcomes"),
        )
        was_in_each = self.is_in_each
        self.is_in_each |= each is not None
        self.loop_depth += 1
        with self.collecting() as step.body:
            yield step
        self.loop_depth -= 1
        self.is_in_each = was_in_each
        self.emit(step)
        if each and each.report:
            index = self.names.scratch("_round")
            rounds = f"{self.names.builtin('range')}({self.names.builtin('len')}({step.outcomes}))"
            naming = f"for {index} in {rounds}: {step.outcomes}[{index}]['item'] = {step.holder}[{index}]"
            self.write(naming, line)
            self.write(f"REPORT.extend({step.outcomes})", line, REPORT=each.report)

    def title(self, line: int) -> str:
        text = re.sub(r":(\s*#.*)?$", "", self.faults.script.lines[line - 1].strip())
        return text if len(text) <= _TITLE_WIDTH else f"{text[: _TITLE_WIDTH - 3]}..."

    def bind(self, target: ast.expr, item: ast.expr) -> None:
        if not (isinstance(target, ast.Name) and isinstance(item, ast.Name) and target.id == item.id):
            self.statements([assignment(target, item, target.lineno)])

    def _plain(self, target: str | None, items: ast.expr, each: Each | None, consume: Consumer) -> None:
        name, line = target or self.names.fresh("_item"), items.lineno
        with self.loop(name, items, each, self.title(line), line):
            consume(load(name, line))

    def _take(self, deferred: Deferred, node: ast.expr) -> Stream:
        stream, deferred.stream = deferred.stream, None
        if stream is None or deferred.loop_depth != self.loop_depth:
            message = "This generator calls a tool, and is drawn from in more than one place, or in a loop."
            self.refuse(node, message, "Make it a list first, with list(...) or square brackets.")
        return stream or (lambda _: None)

    def comprehension(self, node: Comprehension, innermost: Callable[..., None]) -> Stream:
        """`innermost` gets the comprehension, over this use's variables, and the consumer."""
        names = self.names.for_locals(node)
        clauses = [renamed(clause, names) for clause in node.generators]
        first = self.stream(node.generators[0].iter, getattr(clauses[0].target, "id", None))
        self.assigned.update(names.values())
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
                self._clauses(rest, self.stream(rest[0].iter, getattr(rest[0].target, "id", None)), innermost)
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

    def for_statement(self, node: ast.For) -> None:
        if self.is_lazy(node.iter):
            self._lazy_for(node)
            return
        target, source, start = self._without_enumerate(node)
        items, each = self.items_of(source)
        self.assigned.update(bindings(node))
        name = target.id if isinstance(target, ast.Name) else self.names.fresh("_item")
        with self.loop(name, items, each, self.title(node.lineno), node.lineno) as step:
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
        self.assigned.update(bindings(node))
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
