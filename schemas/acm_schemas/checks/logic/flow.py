"""When each task runs, in a plan whose blocks, jumps and exceptions add to what its edges say.

A body ends normally or by an *escape*, which passes outward until a block takes it. A task does not run if one before
it in its body escaped. Tasks beside that one count as having run, as they may have. Inside a loop the one round stands
for any round; after the loop it stands for the last.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple

from acm_schemas.builtin_calls import CANNOT, LLM, NOW, SLEEP
from acm_schemas.checks.computes import ANY_EXCEPTION, always_raised, catches
from acm_schemas.checks.graph import Forest, Graph, Link
from acm_schemas.checks.logic.conditions import Truth
from acm_schemas.checks.logic.diagrams import FALSE, TRUE, Condition
from acm_schemas.checks.logic.domains import point
from acm_schemas.checks.logic.paths import Paths
from acm_schemas.checks.outline import Nest, Scope
from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.plan_types import PlanTypes
from acm_schemas.documents import BUILTIN_PREFIX, Plan
from acm_schemas.expressions import Expression


class Escape(NamedTuple):
    """`name` is the block that a jump names, or the type of an exception."""

    kind: Literal["break", "continue", "raise", "halt"]
    name: str = ""


Escapes = dict[Escape, Condition]

# Nothing after it is reached: the run has ended, or a `while` loop has gone on to another round.
_HALT = Escape("halt")
_NEVER_FAIL = (NOW, SLEEP, CANNOT)


class Flow(Paths):
    def __init__(self, plan: Plan, graph: Graph, types: PlanTypes) -> None:
        super().__init__(plan, graph, types)
        self.branching = True
        self._outline = graph.outline
        self._stops = plan.on_failure == "stop"
        self._cut_before: dict[int, Condition] = {}
        self._cut_after = [FALSE] * len(graph.tasks)
        self._raised_in: dict[Scope, list[Escapes]] = defaultdict(list)
        self._left: dict[Scope, Escapes] = {}
        self._passed_on: dict[Nest, Escapes] = {}
        self._tests: dict[Nest, Truth] = {}

    def at_end(self) -> Condition:
        return self.diagrams.without(TRUE, self._any(self._merged(self._raised_in[self._outline.top])))

    def evaluated(self, link: Link) -> Condition:
        return self.diagrams.without(super().evaluated(link), self.cut(link.target))

    def tested(self, nest: Nest) -> Condition:
        """That a loop's `while` is evaluated."""
        return next((self.ran[test.end] for test in nest.parts("test")), self.ran[nest.entry])

    def add_test(self, nest: Nest, test: Expression | None) -> None:
        if test is not None:
            with self.reasoning(nest.entry):
                self._tests[nest] = self.conditions.test(test.tree)

    def output_rendered(self, nest: Nest) -> Condition:
        """That the block, or one round of it, ends normally or by a jump."""
        if nest.task.is_loop:
            [body] = nest.parts("body")
            ended, escapes = self.ran[body.end], self._left.get(body, {})
        else:
            ended, escapes = self.succeeded[nest.exit], self._passed_on.get(nest, {})
        jumps = (when for escape, when in escapes.items() if escape.kind in ("break", "continue"))
        return self.diagrams.any_of([ended, *jumps])

    def _decide(self, task: int) -> None:
        nest, scope = self._outline.nests.get(task), self._outline.scopes[task]
        if nest is None or task == nest.entry:
            reached = self.diagrams.without(self._joined(task, guarded=True), self.cut(task))
            self.ran[task] = self.succeeded[task] = reached
            if nest is None:
                self._escape(task, self.cut(task), self._own_escapes(task, scope))
        elif task == nest.exit:
            self._leave(nest)
        elif task == scope.start:
            self.ran[task] = self.succeeded[task] = self._entered(nest, scope)
        else:
            self._left[scope] = self._merged(self._raised_in.pop(scope, ()))
            self.ran[task] = self.succeeded[task] = self.diagrams.without(
                self.ran[scope.start], self._any(self._left[scope])
            )

    def cut(self, task: int) -> Condition:
        if task not in self._cut_before:
            self._cut_before[task] = self.diagrams.any_of(
                self._cut_after[one.source] for one in self.graph.incoming[task]
            )
        return self._cut_before[task]

    def _escape(self, task: int, cut: Condition, escapes: Escapes) -> None:
        scope = self._outline.scopes[task]
        if escapes and scope is self._outline.top and not self._stops:
            escapes = {escape: when for escape, when in escapes.items() if escape.kind != "raise"}
        self._cut_after[task] = self.diagrams.either(cut, self._any(escapes)) if escapes else cut
        if escapes:
            self._raised_in[scope].append(escapes)

    def _own_escapes(self, task: int, scope: Scope) -> Escapes:
        stated, ran = self.graph.tasks[task], self.ran[task]
        if target := stated.break_ or stated.continue_:
            self.succeeded[task] = FALSE
            return {Escape("break" if stated.break_ else "continue", target): ran}
        if stated.compute and (raised := always_raised(stated.compute)):
            return self._fail(task, {Escape("raise", raised): ran})
        watched = scope.watched and stated.capability not in _NEVER_FAIL
        if watched and not any(link.edge.on_error == "FATAL_ERROR" for link in self.graph.outgoing[task]):
            is_tool = stated.capability == LLM or (
                stated.capability and not stated.capability.startswith(BUILTIN_PREFIX)
            )
            return {Escape("raise", "ToolError" if is_tool else ANY_EXCEPTION): self._add_outcome(task, goes_on=True)}
        self._add_outcome(task, goes_on=self._goes_on and scope is self._outline.top)
        return {}

    def _fail(self, task: int, raised: Escapes) -> Escapes:
        """The task is known to fail in these ways. Returns those that its error edges leave to its body."""
        self._add_outcome(task, goes_on=False)
        diagrams, unrouted = self.diagrams, self.succeeded[task]
        left = {escape: diagrams.both(when, unrouted) for escape, when in raised.items()}
        self.succeeded[task] = diagrams.without(unrouted, self._any(raised))
        if (task, "FATAL_ERROR") not in self._failed:
            return left
        self._failed[task, "FATAL_ERROR"] = diagrams.either(self._failed[task, "FATAL_ERROR"], self._any(left))
        return {}

    def _entered(self, nest: Nest, scope: Scope) -> Condition:
        diagrams, entered = self.diagrams, self.ran[nest.entry]
        if scope.part == "handlers":
            return self._routed(nest)[0][nest.parts("handlers").index(scope)]
        if scope.part == "else":
            return self._completed(nest)
        if scope.part == "finally":
            return diagrams.without(entered, self._pending(nest).get(_HALT, FALSE))
        if scope.part == "test" or not nest.task.is_loop:
            return entered
        if nest.block.while_ is not None:
            return diagrams.both(self.tested(nest), self._test(nest).true)
        return diagrams.both(entered, self._choice(nest, f"the list of {nest.task.id}", ["not empty", "empty"])[0])

    def _completed(self, nest: Nest) -> Condition:
        """That the body, or every round, ended with no break or exception."""
        if nest.block.while_ is not None:
            return self.diagrams.both(self.tested(nest), self._test(nest).false)
        return self.diagrams.without(self.ran[nest.entry], self._any(self._from_rounds(nest)))

    def _from_rounds(self, nest: Nest) -> Escapes:
        """What escapes from the test and the body, and ends more than a round."""
        escapes = self._merged(self._left.get(scope, {}) for scope in nest.parts("test", "body"))
        escapes.pop(Escape("continue", nest.task.id), None)
        if nest.block.while_ is not None:
            ended = self.diagrams.either(self._any(escapes), self._completed(nest))
            return self._merged([escapes, {_HALT: self.diagrams.without(self.ran[nest.entry], ended)}])
        if nest.task.is_loop and nest.task.on_item_error == "continue":
            return {escape: when for escape, when in escapes.items() if escape.kind != "raise"}
        return escapes

    def _routed(self, nest: Nest) -> tuple[list[Condition], Escapes]:
        """When each handler runs, and what escapes them all."""
        handlers, escapes = nest.block.handlers, self._from_rounds(nest)
        runs = [FALSE] * len(handlers)
        for escape in [one for one in escapes if one.kind == "raise"] if handlers else ():
            when = escapes.pop(escape)
            takers = [at for at, handler in enumerate(handlers) if catches(handler.catch, escape.name)]
            shares = {takers[0] if takers else len(handlers): TRUE}
            if escape.name == ANY_EXCEPTION:
                names = [*(handler.catch[0] for handler in handlers), "another"][: min(shares) + 1]
                shares = dict(enumerate(self._choice((nest, escape), f"the exception in {nest.task.id}", names)))
            for at, share in shares.items():
                if at < len(handlers):
                    runs[at] = self.diagrams.either(runs[at], self.diagrams.both(when, share))
                else:
                    escapes[escape] = self.diagrams.both(when, share)
        return runs, escapes

    def _pending(self, nest: Nest) -> Escapes:
        """What is on its way out of the block when `finally` begins."""
        return self._merged([self._routed(nest)[1], *(self._left.get(s, {}) for s in nest.parts("handlers", "else"))])

    def _leave(self, nest: Nest) -> None:
        diagrams, escapes = self.diagrams, self._pending(nest)
        for last in nest.parts("finally"):
            own = self._left.get(last, {})
            replaced = self._any(own)
            escapes = self._merged([{one: diagrams.without(when, replaced) for one, when in escapes.items()}, own])
        escapes.pop(Escape("break", nest.task.id), None)
        raised = {escape: escapes.pop(escape) for escape in list(escapes) if escape.kind == "raise"}
        self.ran[nest.exit] = self.succeeded[nest.exit] = diagrams.without(self.ran[nest.entry], self._any(escapes))
        self._passed_on[nest] = escapes
        self._escape(nest.exit, self.cut(nest.entry), escapes | self._fail(nest.exit, raised))

    def _test(self, nest: Nest) -> Truth:
        if nest not in self._tests:
            holds = self._unknown((nest, "while"))
            self._tests[nest] = Truth(holds, self.diagrams.without(TRUE, holds))
        return self._tests[nest]

    def _choice(self, key: Hashable, name: str, options: list[str]) -> list[Condition]:
        variable = self.variables.add(key, name, shapes.one_of(tuple(options)))
        return [self.variables.among(variable, [point(option)]) for option in options]

    def _any(self, escapes: Escapes) -> Condition:
        return self.diagrams.any_of(escapes.values())

    def _merged(self, several: Iterable[Escapes]) -> Escapes:
        gathered: dict[Escape, list[Condition]] = defaultdict(list)
        for escapes in several:
            for escape, when in escapes.items():
                gathered[escape].append(when)
        return {escape: self.diagrams.any_of(conditions) for escape, conditions in gathered.items()}

    def _needed_success(self, forest: Forest, task: int) -> int:
        if self._outline.is_inner_marker(task):
            return self._outline.nests[task].entry
        return super()._needed_success(forest, task)
