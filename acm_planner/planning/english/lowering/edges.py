"""From steps to a plan: the edges, their guards and the joins."""

from collections.abc import Sequence
from typing import Any, Literal

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.binding.operations import Operation
from acm_planner.planning.english.conditions.guards import Guard, at_most, implies, sources_of, to_expression
from acm_planner.planning.english.parsing.logic import all_of, combine, constant, is_constant, negate
from acm_planner.planning.english.parsing.tokens import has_any
from acm_planner.planning.english.parsing.verbs import tells
from acm_planner.planning.english.parsing.words import PRONOUNS
from acm_planner.planning.proposals import Proposal
from acm_schemas.documents import Edge, Plan, Task

Order = Literal["natural", "loose", "serial"]
"""Natural adds the order that common sense expects to the one that the goal states; loose does not."""


def wire(steps: Sequence[Operation], analysis: Analysis, order: Order = "natural") -> Proposal:
    wiring = _Wiring(order)
    for step in steps:
        if not any(need not in wiring.runs for need in (*step.needs, *step.readers.values())):
            wiring.add(step, ruled_out=analysis.conditions.is_ruled_out(step.guard))
    return Proposal(Plan(tasks=wiring.tasks, edges=wiring.edges), {step.id: step.origin for step in wiring.runs})


class _Wiring:
    def __init__(self, order: Order) -> None:
        self._order = order
        self.tasks: list[Task] = []
        self.edges: list[Edge] = []
        self.runs: dict[Operation, Guard] = {}
        """When each step runs, counting what it waits for."""
        self._ancestors: dict[Operation, set[Operation]] = {}

    def add(self, step: Operation, *, ruled_out: bool) -> None:
        data = list(dict.fromkeys([*step.needs, *step.readers.values()]))
        failed = step.after_failure_of
        runs = all_of(step.guard, *(self.runs[need] for need in data))
        before = [s for s in self._predecessors(step) if s not in data and not implies(runs, negate(self.runs[s]))]
        certain = [s for s in before if implies(runs, self.runs[s])]
        possible = [s for s in before if s not in certain and not self._is_below(s, [*data, *before])]
        is_inherited = not failed and implies(all_of(*(self.runs[s] for s in (*step.needs, *certain))), step.guard)
        if is_inherited and at_most(step.guard) == step.guard and not possible:
            data, guard = list(dict.fromkeys(step.needs)), None
        else:
            guard = self._guard(step)
        parents = [*data, *(s for s in certain if not self._is_below(s, [*data, *certain]))]
        if guard and not parents:
            parents = [s for s in self.runs if is_constant(self.runs[s], True) and not s.profile.contract.requires][-1:]
        if ruled_out and not parents:
            return
        waits = bool(possible) and not failed and all(is_constant(self.runs[parent], True) for parent in parents)
        joined = self._joined(step, runs, parents, possible) if waits else []
        self.edges += [Edge(source=parent.id, target=step.id, **_guarded(guard)) for parent in joined]
        parents = joined or self._connect(step, parents, guard)
        self.runs[step] = runs
        self._ancestors[step] = set(parents).union(*(self._ancestors[parent] for parent in parents))
        self.tasks.append(step.to_task(any_edge=bool(joined)))

    def _connect(self, step: Operation, parents: list[Operation], guard: str | None) -> list[Operation]:
        """Draw the edges of a step that needs all its parents, and give those. One edge carries the guard."""
        if failed := next(iter(step.after_failure_of), None):
            self.edges.append(Edge(source=failed.id, target=step.id, on_error="FATAL_ERROR", **_guarded(guard)))
            parents = [failed] if all(p is failed or self._is_below(p, [failed]) for p in parents) else parents
            self.edges += [Edge(source=p.id, target=step.id) for p in parents if p is not failed]
            return parents
        readers = [parent for parent in parents if parent in step.readers.values()]
        carrier = max(readers or parents, key=list(self.runs).index, default=None)
        self.edges += [Edge(source=p.id, target=step.id, **_guarded(guard if p is carrier else None)) for p in parents]
        return parents

    def _joined(
        self, step: Operation, runs: Guard, parents: list[Operation], possible: list[Operation]
    ) -> list[Operation]:
        """The sources of a step that follows branches: one of them must be sure to succeed."""
        branches = combine(False, (self.runs[branch] for branch in possible))
        exact = all(at_most(self.runs[s]) == self.runs[s] and self._is_its_guard_enough(s) for s in possible)
        others = [parent for parent in parents if not self._is_below(parent, possible)]
        if others or (exact and implies(runs, branches)):
            return [*others, *possible]
        sure = [s for s in self.runs if is_constant(self.runs[s], True) and self._is_below(s, possible)]
        return [sure[-1], *possible] if sure else []

    @staticmethod
    def _is_its_guard_enough(step: Operation) -> bool:
        """Whether its contract's `requires` asks nothing beyond the goal's condition."""
        stated = to_expression(
            at_most(step.guard), lambda s: s.owner if isinstance(s.owner, str) else f"outputs.{s.owner.name}"
        )
        return all(text.replace("'", '"') in stated.split(" && ") for text in step.profile.contract.requires)

    def _is_below(self, step: Operation, others: Sequence[Operation]) -> bool:
        return any(step in self._ancestors[other] for other in others)

    def _predecessors(self, step: Operation) -> list[Operation]:
        request = step.request
        if self._order == "serial":
            return list(self.runs)
        if request is None:
            return []
        earlier = [s for s in self.runs if s.request and s.request.index < request.index]
        if request.after:
            return earlier
        if self._order == "loose" or not step.profile.writes or step.profile.seems_to_read:
            return []
        writes = [s for s in earlier if s.profile.writes and not s.profile.seems_to_read and not tells(s.profile.verb)]
        if tells(step.profile.verb):
            return writes
        # Two changes to one thing keep the goal's order.
        points_back = has_any(request.tokens[1:2], PRONOUNS)
        return [s for s in writes if points_back or any(value in s.input.values() for value in step.input.values())]

    @staticmethod
    def _guard(step: Operation) -> str | None:
        guard = at_most(step.guard)
        repeated = any(step.readers[source].for_each for source in sources_of(guard) if source in step.readers)
        return None if guard == constant(True) or repeated else to_expression(guard, step.locate)


def _guarded(guard: str | None) -> dict[str, Any]:
    return {"guard": guard} if guard else {}
