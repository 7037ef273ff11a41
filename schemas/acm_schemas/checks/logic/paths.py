"""When each task runs, as a condition on outputs, parameters, facts and failures.

Only runs in which every guard can be evaluated are considered, since a broken guard ends the run. For the same reason a
task is taken to succeed unless the plan goes on after its failure.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, reduce
from typing import NamedTuple

from acm_schemas.checks.graph import Forest, Graph, Link
from acm_schemas.checks.logic.conditions import Conditions
from acm_schemas.checks.logic.diagrams import FALSE, TRUE, Condition, Diagrams, OverBudget
from acm_schemas.checks.logic.domains import point
from acm_schemas.checks.logic.variables import SUCCESS, Variables
from acm_schemas.checks.outline import NO_TASK
from acm_schemas.checks.rewriting import output_of, rewrite
from acm_schemas.checks.types import shapes
from acm_schemas.checks.types.plan_types import PlanTypes
from acm_schemas.documents import Plan
from acm_schemas.expressions import Expression, ExpressionError, parse
from acm_schemas.expressions.nodes import Accessor, Field, Node

BASE_BUDGET = 1_000_000
BUDGET_PER_EDGE = 400
_UNHANDLED = "a failure"


class Doubt(NamedTuple):
    """A fault that could not be ruled out. If it is `proved`, `example` says when it happens."""

    proved: bool
    example: str = ""


class Paths:
    """Tasks are added in the graph's order. Until then, a task counts as always running."""

    def __init__(self, plan: Plan, graph: Graph, types: PlanTypes) -> None:
        self.graph = graph
        self.budget = BASE_BUDGET + BUDGET_PER_EDGE * len(graph.links)
        self.diagrams = Diagrams(self.budget)
        self.variables = Variables(self.diagrams)
        self.ran = [TRUE] * len(graph.tasks)
        self.succeeded = [TRUE] * len(graph.tasks)
        self.guards: dict[int, Condition] = {}
        self.gave_up_at: int | None = None
        self._types = types
        self._failed: dict[tuple[int, str], Condition] = {}
        self._decided: dict[int, Condition] = {}
        self._fallible_guards: dict[int, list[tuple[Link, Condition]]] = defaultdict(list)
        has_handlers = any(link.edge.on_error for link in graph.links)
        self._goes_on = plan.on_failure == "continue" and (has_handlers or any(t.join == "any" for t in graph.tasks))
        self.branching = has_handlers or self._goes_on or any(link.edge.guard is not None for link in graph.links)

    @cached_property
    def conditions(self) -> Conditions:
        # The facts are left open: which branch this context takes is for the run to say.
        roots = self._types.roots | {"context": shapes.ANY, "goal": shapes.ANY}
        blocks = {nest.task.id for nest in self.graph.outline.nests.values()}
        return Conditions(self.diagrams, self.variables, roots | self._types.per_round, self.available, blocks)

    @contextmanager
    def reasoning(self, task: int) -> Iterator[None]:
        """Abandon a check when the budget runs out, and remember where that first happened."""
        try:
            yield
        except OverBudget:
            self.gave_up_at = task if self.gave_up_at is None else self.gave_up_at

    def available(self, root: str, task_id: str) -> Condition:
        task = self.graph.index.get(task_id)
        return FALSE if task is None else self.succeeded[task] if root == "outputs" else self.ran[task]

    def add(self, task: int, guards: Iterable[tuple[Link, Expression | None]]) -> None:
        """`guards` are those of the task's incoming edges; None stands for one that is not understood."""
        with self.reasoning(task):
            self.diagrams.spend(1)
            for link, guard in guards:
                self.guards[link.number] = self._unknown(link.number) if guard is None else self._guard(link, guard)
            self._decide(task)
        if self.gave_up_at is not None:
            self.ran[task] = self.succeeded[task] = self._unknown(~task)

    def at_end(self) -> Condition:
        """That the plan's `outputs` and `successWhen` are evaluated."""
        return TRUE

    def arrived(self, task: int) -> Condition:
        """That the task, or the block which it ends, began."""
        return self.ran[self.graph.outline.nodes_of(task)[0]]

    def cut(self, task: int) -> Condition:
        """That an earlier task of the same body left it, by a jump or an exception."""
        return FALSE

    def live(self, link: Link) -> Condition:
        """That the source ended in the way that the edge needs."""
        kind = link.edge.on_error
        return self.succeeded[link.source] if kind is None else self._failed.get((link.source, kind), TRUE)

    def taken(self, link: Link) -> Condition:
        return self.diagrams.both(self.live(link), self.guards.get(link.number, TRUE))

    def evaluated(self, link: Link) -> Condition:
        """That the edge's guard is evaluated: its source has ended as needed, and only guards can stop the target."""
        if link.target not in self._decided:
            self._decided[link.target] = self._joined(link.target, guarded=False)
        return self.diagrams.both(self.live(link), self._decided[link.target])

    def follows_success(self, source: int, task: int) -> bool:
        """A quick test, from the graph alone, that `task` never runs unless `source` has succeeded."""
        return task != source and self._dominators.holds(source, task)

    def doubt(self, fault: Condition) -> Doubt | None:
        """None if no run meets the condition."""
        if fault == FALSE:
            return None
        support = self.diagrams.support(fault)
        fallible = (guard for number in support for guard in self._fallible_guards.get(number, ()))
        excluded = [self.diagrams.without(self.evaluated(link), sound) for link, sound in fallible]
        reads = (path for number in support for path in self.variables.by_number[number].reads)
        sources = {path[1] for path in reads if path[0] == "outputs" and len(path) > 1}
        excluded += (self._unverified(self.graph.index[name]) for name in sorted(self.graph.index.keys() & sources))
        fault = self.diagrams.without(fault, self.diagrams.any_of(excluded))
        if fault == FALSE:
            return None
        example = self.variables.real_example(fault)
        if example is None:
            return Doubt(proved=False)
        return Doubt(True, self.variables.in_words([choice for choice in example if choice[0] in support]))

    def depends_on_facts(self, condition: Condition) -> bool:
        with suppress(OverBudget):
            variables = (self.variables.by_number[number] for number in self.diagrams.support(condition))
            return any(path[0] == "context" for variable in variables for path in variable.reads)
        return True

    def depends_on_values(self, condition: Condition) -> bool:
        """Whether guards have a part in it, and not only failures."""
        return any(self.variables.by_number[number].reads for number in self.diagrams.support(condition))

    def _decide(self, task: int) -> None:
        self.ran[task] = self.succeeded[task] = self._joined(task, guarded=True)
        self._add_outcome(task, goes_on=self._goes_on)

    def _guard(self, link: Link, guard: Expression) -> Condition:
        truth = self.conditions.test(guard.tree)
        sound = self.diagrams.either(*truth)
        if sound != TRUE:
            for reference in guard.references:
                if variable := self.variables.find((reference.root, *reference.path)):
                    self._fallible_guards[variable.number].append((link, sound))
        return truth.true

    def _joined(self, task: int, *, guarded: bool) -> Condition:
        links = self.graph.incoming[task]
        arrives = self.taken if guarded else self.live
        if len(links) < 2:
            return arrives(links[0]) if links else TRUE
        by_source: dict[int, list[Condition]] = {source: [] for source in self.graph.needs_all(task)}
        if not by_source:
            return self.diagrams.any_of(map(arrives, links))
        for link in links:
            if link.source in by_source:
                by_source[link.source].append(arrives(link))
        return self.diagrams.all_of(map(self.diagrams.any_of, by_source.values()))

    def _add_outcome(self, task: int, *, goes_on: bool) -> Condition:
        """Each kind of error edge matches failures that the others do not, so each is one more outcome.

        Returns when the task fails with no edge for it, if the plan `goes_on` after that.
        """
        kinds = {link.edge.on_error for link in self.graph.outgoing[task] if link.edge.on_error}
        if not kinds and not goes_on:
            return FALSE
        unhandled = [_UNHANDLED] if goes_on and not {"FATAL_ERROR", "REFUSED"} <= kinds else []
        outcomes = shapes.one_of((SUCCESS, *sorted(kinds), *unhandled))
        variable = self.variables.add(("outcome", task), f"the outcome of {self.graph.tasks[task].id}", outcomes)

        def ended(outcome: str) -> Condition:
            return self.diagrams.both(self.ran[task], self.variables.among(variable, [point(outcome)]))

        self.succeeded[task] = ended(SUCCESS)
        self._failed.update({(task, kind): ended(kind) for kind in sorted(kinds)})
        return ended(_UNHANDLED) if unhandled else FALSE

    def _unknown(self, key: Hashable) -> Condition:
        return self.variables.among(self.variables.add(key, "", shapes.BOOLEAN, uncertain=True), [point(True)])

    def _unverified(self, task: int) -> Condition:
        """That the task succeeded against its verification or its contract's invariants, which no run does."""
        stated = self.graph.tasks[task]
        contract = self._types.contracts.get(stated.capability)

        def substitute(root: str, accessors: list[Accessor]) -> Node | None:
            if root == "output":
                return output_of(stated.id, accessors)
            return (
                None
                if root == "input" or root in self._types.roots
                else output_of(stated.id, [Field(root), *accessors])
            )

        broken = []
        for text in [] if stated.for_each else [*stated.verification, *(contract.invariants if contract else ())]:
            with suppress(ExpressionError):
                if all(reference.root != "input" for reference in parse(text).references):
                    holds = self.conditions.test(rewrite(parse(text).tree, substitute)).true
                    broken.append(self.diagrams.without(self.succeeded[task], holds))
        return self.diagrams.any_of(broken)

    @cached_property
    def _dominators(self) -> Forest:
        """Each task hangs under one whose success it needs."""
        return self.graph.forest(self._needed_success)

    def _needed_success(self, forest: Forest, task: int) -> int:
        links = self.graph.incoming[task]
        handled = {link.source for link in links if link.edge.on_error}
        sure = {link.source: link.source for link in links} | {source: forest.parent[source] for source in handled}
        if needed := self.graph.needs_all(task):
            return forest.deepest(sure[source] for source in needed)
        return reduce(forest.meet, sure.values()) if sure else NO_TASK
