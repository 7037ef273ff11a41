"""Where a plan decides by means that the checker cannot see into, so that a `requires` is left to the run."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from acm_schemas.checks.computes import may_refuse
from acm_schemas.checks.logic.paths import Paths
from acm_schemas.expressions import ExpressionError, Reference, template_references
from acm_schemas.expressions.expression import outputs_named


class Deferral:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._graph = paths.graph

    def is_consulted(self, supplier: int) -> bool:
        """Whether any decision could rest on the supplier's output."""
        task = self._graph.tasks[supplier]
        return task.id in self._handed_on or task.id in self._tested or bool(task.verification)

    def code_decides(self, suppliers: Iterable[int], task: int) -> bool:
        """Whether code can know of a supplier's output, and from then on has a say in whether the task runs."""
        graph, paths = self._graph, self._paths
        takers = [self._handed_on[name] for one in suppliers if (name := graph.tasks[one].id) in self._handed_on]
        if not takers:
            return False
        variables = (paths.variables.by_number[number] for number in paths.diagrams.support(paths.ran[task]))
        read = {path[1] for variable in variables for path in variable.reads if path[0] == "outputs" and path[1:]}
        deciders = [graph.index[name] for name in graph.index.keys() & read]
        deciders += self._refusing + [loop.entry for loop in graph.outline.scopes[task].loops]
        first = min(takers)
        late = (one for one in deciders if first <= graph.rank[one] and not graph.tasks[one].capability)
        return any(graph.precedes(one, task) for one in late)

    def has_computed_input(self, task: int) -> bool:
        graph = self._graph
        if not graph.outline.is_format_2:
            return False
        sources = (graph.index.get(name) for name in _outputs_read(graph.tasks[task].input))
        per_round = any(ref.root in ("item", "loops", "previous") for ref in _references(graph.tasks[task].input))
        return per_round or any(source is not None and not graph.tasks[source].capability for source in sources)

    @cached_property
    def _handed_on(self) -> dict[str, int]:
        """For each task, the rank from which code can know of its output.

        It learns by an input, a block's outputs or a loop's items, or by being on one side of a guard.
        """
        takers: dict[str, int] = {}
        for node in self._graph.order if self._graph.outline.is_format_2 else ():
            task, nest = self._graph.tasks[node], self._graph.outline.nests.get(node)
            taken: Any = task.input if task.compute else None
            if nest and node in (nest.entry, nest.exit):
                taken = task.for_each if node == nest.entry else nest.block.outputs
            for name in _outputs_read(taken):
                takers.setdefault(name, self._graph.rank[node])
            guards = [f"${{{link.edge.guard}}}" for link in self._graph.incoming[node] if link.edge.guard]
            for name in _outputs_read(guards):
                takers.setdefault(name, self._graph.rank[node] + (task.compute is None))
        return takers

    @cached_property
    def _tested(self) -> set[str]:
        """The tasks that a loop's `while` reads."""
        texts = {nest.block.while_ for nest in self._graph.outline.nests.values()}
        return {name for text in texts if text for name in _outputs_read(f"${{{text}}}")}

    @cached_property
    def _refusing(self) -> list[int]:
        return [node for node, task in enumerate(self._graph.tasks) if task.compute and may_refuse(task.compute)]


def _references(template: Any) -> list[Reference]:
    try:
        return template_references(template)
    except ExpressionError:
        return []


def _outputs_read(template: Any) -> list[str]:
    return outputs_named(_references(template))
