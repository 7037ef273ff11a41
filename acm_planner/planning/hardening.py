"""What a plan of plain calls is given: suppliers and guards for `requires`, parameters and retries."""

from collections.abc import Iterator
from typing import Any

from acm_planner.planning.graphs import ancestors, outputs_read
from acm_planner.planning.problem import Problem
from acm_schemas.checks.rewriting import follow, output_of, rewrite, template_tree
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.documents import Edge, Plan, Retry, Task
from acm_schemas.expressions import ExpressionError, nodes, parse
from acm_schemas.expressions.expression import references_of

_RETRY = Retry(attempts=3, backoff="exp", base_ms=200)
_LONGEST_CHAIN = 4


def harden(plan: Plan, problem: Problem) -> Plan:
    return _Hardening(plan, problem).finish()


class _Hardening:
    def __init__(self, plan: Plan, problem: Problem) -> None:
        self._plan, self._problem = plan, problem
        self._tasks, self._edges = list(plan.tasks), list(plan.edges)
        self._inputs = problem.english.open_inputs(plan)

    def finish(self) -> Plan:
        for task in self._plan.tasks:
            self._harden(task, 0)
        changes: dict[str, Any] = {"tasks": self._tasks, "edges": self._edges}
        if parameters := {**self._inputs.parameters, **self._problem.params}:
            changes["parameters"] = parameters
        return self._plan.model_copy(update=changes)

    def _harden(self, task: Task, depth: int) -> None:
        contract = self._problem.contracts.get(task.capability)
        if contract is None:
            return
        changes: dict[str, Any] = {"input": self._inputs.filled(task)}
        if task.retry is None and (contract.idempotent or not contract.side_effects):
            changes["retry"] = _RETRY
        hardened = task.model_copy(update=changes)
        self._tasks[next(at for at, other in enumerate(self._tasks) if other is task)] = hardened
        names = capabilities_read(contract)
        if names and depth < _LONGEST_CHAIN and all(name in self._problem.contracts for name in names):
            suppliers = {name: found for name in names if (found := self._supplier(hardened, name, depth))}
            for guard, supplier in self._guards(hardened, suppliers) if suppliers.keys() >= set(names) else ():
                self._guard(hardened, supplier, guard)

    def _supplier(self, task: Task, name: str, depth: int) -> Task | None:
        above = ancestors(self._edges, task.id)
        below = {other.id for other in self._tasks if task.id in ancestors(self._edges, other.id)}
        fitting = [
            other
            for other in self._tasks
            if other.capability == name and other.id != task.id and other.id not in below
            if all(task.input[key] == value for key, value in other.input.items() if key in task.input)
        ]
        if found := next((other for other in fitting if other.id in above), None):
            return found
        supplier = fitting[0] if fitting else self._add_supplier(task, name, depth)
        if supplier is None:
            return None
        # Beside `join: any`, one more edge would be one more way in, so the supplier goes before the task's sources.
        sources = [edge.source for edge in self._edges if edge.target == task.id] if task.join == "any" else []
        self._edges += [Edge(source=supplier.id, target=target) for target in dict.fromkeys(sources or [task.id])]
        return supplier

    def _add_supplier(self, task: Task, name: str, depth: int) -> Task | None:
        """For a plan that the English rules did not write, and that leaves it out."""
        added = self._problem.english.supplier(name, task, self._tasks)
        place = next(at for at, other in enumerate(self._tasks) if other is task)
        self._tasks[place:place] = added
        for one in added:
            self._edges += [
                Edge(source=source, target=one.id)
                for source in dict.fromkeys(path[0] for path in outputs_read(one.input))
            ]
            self._harden(one, depth + 1)
        return next((other for other in self._tasks if added and other.id == added[-1].id), None)

    def _guards(self, task: Task, suppliers: dict[str, Task]) -> Iterator[tuple[str, Task]]:
        """Each condition on a supplier's output, in this plan's terms."""
        defaults = self._inputs.defaults(task)

        def substitute(root: str, accessors: list[nodes.Accessor]) -> nodes.Node | None:
            if root == "outputs" and accessors and isinstance(accessors[0], nodes.Field):
                return output_of(suppliers[str(accessors[0].key)].id, accessors[1:])
            return follow(template_tree(defaults | task.input), accessors) if root == "input" else None

        for text in self._problem.contracts[task.capability].requires:
            try:
                parts = [(part, rewrite(part, substitute)) for part in nodes.conjuncts(parse(text).tree)]
            except ExpressionError:
                continue  # The checker reports it.
            for part, restated in parts:
                read = [
                    suppliers[str(ref.path[0])] for ref in references_of(part) if ref.root == "outputs" and ref.path
                ]
                per_item = any(ref.root in ("item", "index") for ref in references_of(restated))
                if read and not per_item and not any(supplier.for_each for supplier in read):
                    yield nodes.describe(restated), read[-1]

    def _guard(self, task: Task, supplier: Task, guard: str) -> None:
        incoming = [at for at, edge in enumerate(self._edges) if edge.target == task.id]
        ordinary = [at for at in incoming if self._edges[at].on_error is None]
        if task.join == "all" and ordinary:
            if any(guard in _conjunct_texts(self._edges[at].guard) for at in ordinary):
                return
            source = next((self._edges[at].source for at in ordinary if self._edges[at].source == supplier.id), None)
            incoming = [at for at in ordinary if self._edges[at].source == (source or self._edges[ordinary[0]].source)]
        for at in incoming:
            edge = self._edges[at]
            if guard not in _conjunct_texts(edge.guard):
                parts = [f"({text})" if "||" in text or "?" in text else text for text in (edge.guard, guard) if text]
                self._edges[at] = edge.model_copy(update={"guard": " && ".join(parts) if edge.guard else guard})


def _conjunct_texts(guard: str | None) -> list[str]:
    try:
        return [nodes.describe(part) for part in nodes.conjuncts(parse(guard).tree)] if guard else []
    except ExpressionError:
        return []  # The checker reports it.
