"""Which tasks supply the outputs that a contract's `requires` reads.

Sets of tasks are bit masks over the callers of one capability, so that long plans of such pairs stay quick.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from acm_schemas.canonical import canonical_json
from acm_schemas.checks.graph import Graph
from acm_schemas.checks.rewriting import template_tree
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability, Plan, Task
from acm_schemas.expressions import ExpressionError, parse, render, template_expressions
from acm_schemas.expressions.nodes import describe

Origin = Literal["known", "parameter", "fact", "computed"]

# Two bindings that are written differently can be shown to differ in some run only if they come from these.
_DIFFERS_FROM: dict[Origin, tuple[Origin, ...]] = {
    "known": ("known", "parameter"),
    "parameter": ("known", "parameter", "fact"),
    "fact": ("parameter",),
    "computed": (),
}


def suppliers(plan: Plan, contracts: Mapping[str, Capability]) -> dict[str, dict[str, list[str]]]:
    """For each task whose contract has `requires`: its ancestors that call each capability which those read."""
    used = (contracts[name] for name in {task.capability for task in plan.calls} if name in contracts)
    wanted = {contract.name: capabilities_read(contract) for contract in used if contract.requires}
    if not wanted:
        return {}
    if plan.format_needed > 1:
        calls = plan.calls
        return {
            task.id: {
                name: [one.id for one in calls[:at] if one.capability == name] for name in wanted[task.capability]
            }
            for at, task in enumerate(calls)
            if task.capability in wanted
        }
    graph = Graph(plan)
    callers = {name: Callers(graph, name) for names in wanted.values() for name in names}
    return {
        task.id: {
            name: [plan.tasks[found].id for found in callers[name].among(callers[name].before[position])]
            for name in wanted[task.capability]
        }
        for position, task in enumerate(plan.tasks)
        if task.capability in wanted
    }


def capabilities_read(contract: Capability) -> list[str]:
    names: dict[str, None] = {}
    for text in contract.requires:
        with suppress(ExpressionError):
            names |= {str(ref.path[0]): None for ref in parse(text).references if ref.root == "outputs" and ref.path}
    return list(names)


class Callers:
    """The tasks that call one capability. `before[task]` is the set of those that are its ancestors."""

    def __init__(self, graph: Graph, capability: str) -> None:
        self.tasks = [position for position, task in enumerate(graph.tasks) if task.capability == capability]
        self.before = [0] * len(graph.tasks)
        bits = {task: bit for bit, task in enumerate(self.tasks)}
        for task in graph.order:
            passed_on = self.before[task] | 1 << bits[task] if task in bits else self.before[task]
            for link in graph.outgoing[task]:
                earlier = self.before[link.target]
                self.before[link.target] = earlier | passed_on if earlier else passed_on

    def among(self, mask: int) -> Iterator[int]:
        while mask:
            lowest = mask & -mask
            yield self.tasks[lowest.bit_length() - 1]
            mask ^= lowest


class Match(NamedTuple):
    """A task's ancestors of one capability, by how their inputs compare with its own."""

    equal: list[int]
    unsure: list[int]
    unequal: int | None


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
                origin, binding = self._binding(task, name)
                self._naming[name] |= 1 << bit
                self._by_origin[name, origin] |= 1 << bit
                self._by_binding[name, binding] |= 1 << bit

    def match(self, position: int) -> Match:
        task = self._graph.tasks[position]
        ancestors = equal = possible = self._callers.before[position]
        for name in task.input.keys() & self._naming.keys():
            origin, binding = self._binding(task, name)
            others = self._naming[name] & ~self._by_binding.get((name, binding), 0)
            equal &= ~others
            for other_origin in _DIFFERS_FROM[origin]:
                possible &= ~(others & self._by_origin[name, other_origin])
        equal &= ~self._repeated
        among = self._callers.among
        unsure = [] if equal else list(among(possible))
        return Match(list(among(equal)), unsure, next(among(ancestors & ~possible), None))

    def _binding(self, task: Task, name: str) -> tuple[Origin, object]:
        """Where an input comes from, and a key that is equal for inputs that are."""
        template = task.input[name]
        try:
            roots = {ref.root for expression in template_expressions(template) for ref in expression.references}
            if roots <= self._known.keys():
                return "known", canonical_json(render(template, self._known))
            spelling = describe(template_tree(template))
        except AcmError:
            return "computed", task.id  # The fault is reported with the input.
        origin: Origin = "parameter" if roots == {"params"} else "fact" if roots == {"context"} else "computed"
        return origin, (spelling, task.id if roots & {"item", "index"} else None)
