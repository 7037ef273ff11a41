"""Which tasks supply the outputs that a contract's `requires` reads.

Sets of tasks are bit masks over the callers of one capability, so that long plans of such pairs stay quick.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any, Literal, NamedTuple

from acm_schemas.canonical import canonical_json
from acm_schemas.checks.graph import Graph
from acm_schemas.checks.outline import Nest, Outline
from acm_schemas.checks.rewriting import template_tree, with_loop_ids
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability, Plan
from acm_schemas.expressions import ExpressionError, parse, render, template_references
from acm_schemas.expressions.expression import Reference, outputs_named
from acm_schemas.expressions.nodes import describe

_LOOPS_TRIED = 16

Origin = Literal["known", "parameter", "fact", "computed"]

# Two bindings that are written differently can be shown to differ in some run only if they come from these.
_DIFFERS_FROM: dict[Origin, tuple[Origin, ...]] = {
    "known": ("known", "parameter"),
    "parameter": ("known", "parameter", "fact"),
    "fact": ("parameter",),
    "computed": (),
}


def suppliers(plan: Plan, contracts: Mapping[str, Capability]) -> dict[str, dict[str, list[str]]]:
    """For each call whose contract has `requires`: the calls that may have run before it, by the capability read.

    Those are its ancestors at any depth, and the calls of earlier rounds of the loops around it.
    """
    used = (contracts[name] for name in {task.capability for task in plan.calls} if name in contracts)
    wanted = {contract.name: capabilities_read(contract) for contract in used if contract.requires}
    if not wanted:
        return {}
    graph = Graph(Outline(plan))
    callers = {name: Callers(graph, name) for names in wanted.values() for name in names}
    return {
        task.id: {
            name: [graph.tasks[found].id for found in callers[name].among(callers[name].earlier(position))]
            for name in wanted[task.capability]
        }
        for position, task in enumerate(graph.tasks)
        if task.capability in wanted
    }


def capabilities_read(contract: Capability) -> list[str]:
    references: list[Reference] = []
    for text in contract.requires:
        with suppress(ExpressionError):
            references += parse(text).references
    return outputs_named(references)


class Callers:
    """The tasks that call one capability. `before[task]` is the set of those that are its ancestors."""

    def __init__(self, graph: Graph, capability: str) -> None:
        self.tasks = [position for position, task in enumerate(graph.tasks) if task.capability == capability]
        self.before = [0] * len(graph.tasks)
        bits = {task: bit for bit, task in enumerate(self.tasks)}
        self._scopes = graph.outline.scopes
        self._within: dict[Nest, int] = defaultdict(int)
        self._directly_in: dict[Nest | None, int] = defaultdict(int)
        for task, bit in bits.items():
            loops = self._scopes[task].loops
            self._directly_in[loops[-1] if loops else None] |= 1 << bit
            for loop in loops:
                self._within[loop] |= 1 << bit
        for task in graph.order:
            passed_on = self.before[task] | 1 << bits[task] if task in bits else self.before[task]
            for link in graph.outgoing[task]:
                earlier = self.before[link.target]
                self.before[link.target] = earlier | passed_on if earlier else passed_on

    def earlier(self, task: int) -> int:
        in_turn = (loop for loop in self._scopes[task].loops if not loop.task.has_independent_rounds)
        return reduce(or_, (self._within[loop] for loop in in_turn), self.before[task])

    def visible(self, task: int) -> int:
        """Those that are not in the rounds of a loop which the task is outside of."""
        return reduce(or_, (self._directly_in[loop] for loop in self._scopes[task].loops), self._directly_in[None])

    def among(self, mask: int, *, newest_first: bool = False) -> Iterator[int]:
        while mask:
            bit = (mask if newest_first else mask & -mask).bit_length() - 1
            yield self.tasks[bit]
            mask ^= 1 << bit


class Match(NamedTuple):
    """A task's ancestors of one capability, by how their inputs compare with its own.

    Those `in_loops` ran in the rounds of a loop that has ended, so only the run can tell which of them is meant.
    """

    equal: list[int]
    unsure: list[int]
    unequal: int | None
    in_loops: list[int]


class Supply:
    """Compares inputs with those of one capability's callers."""

    def __init__(self, graph: Graph, capability: str, known: Mapping[str, Any]) -> None:
        self._graph = graph
        self._known = known
        self._callers = Callers(graph, capability)
        self._naming: dict[str, int] = defaultdict(int)
        self._by_origin: dict[tuple[str, Origin], int] = defaultdict(int)
        self._by_binding: dict[tuple[str, object], int] = defaultdict(int)
        self._repeated = 0
        for bit, position in enumerate(self._callers.tasks):
            task = graph.tasks[position]
            self._repeated |= (task.for_each is not None) << bit
            for name in task.input:
                origin, binding = self._binding(position, name)
                self._naming[name] |= 1 << bit
                self._by_origin[name, origin] |= 1 << bit
                self._by_binding[name, binding] |= 1 << bit

    def match(self, position: int) -> Match:
        task = self._graph.tasks[position]
        ancestors = equal = possible = self._callers.before[position]
        for name in task.input.keys() & self._naming.keys():
            origin, binding = self._binding(position, name)
            others = self._naming[name] & ~self._by_binding.get((name, binding), 0)
            equal &= ~others
            for other_origin in _DIFFERS_FROM[origin]:
                possible &= ~(others & self._by_origin[name, other_origin])
        visible, among = self._callers.visible(position), self._callers.among
        equal &= visible & ~self._repeated
        unsure = [] if equal else list(among(possible & visible))
        in_loops = [] if equal else list(islice(among(possible & ~visible, newest_first=True), _LOOPS_TRIED))
        return Match(list(among(equal)), unsure, next(among(ancestors & ~possible), None), in_loops)

    def _binding(self, position: int, name: str) -> tuple[Origin, object]:
        """Where an input comes from, and a key that is equal for inputs that are."""
        task, scope = self._graph.tasks[position], self._graph.outline.scopes[position]
        own_items = task.for_each is not None
        template = task.input[name]
        try:
            roots = {ref.root for ref in template_references(template)}
            if roots <= self._known.keys():
                return "known", canonical_json(render(template, self._known))
            spelling = describe(with_loop_ids(template_tree(template), scope, own_items=own_items))
        except AcmError:
            return "computed", task.id  # The fault is reported with the input.
        origin: Origin = "parameter" if roots == {"params"} else "fact" if roots == {"context"} else "computed"
        return origin, (spelling, task.id if own_items and roots & {"item", "index"} else None)
