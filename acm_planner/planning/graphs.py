"""Questions about a candidate's graph, which may still be faulty: a cycle here is no error, only a finite answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from acm_schemas.documents import Edge, Plan
from acm_schemas.expressions import ExpressionError, template_references


def ancestors(edges: Sequence[Edge], task_id: str) -> set[str]:
    found: set[str] = set()
    frontier = {task_id}
    while frontier := {edge.source for edge in edges if edge.target in frontier} - found:
        found |= frontier
    return found


def longest_path(plan: Plan, lengths: Mapping[str, float]) -> float:
    """The most that the lengths of a chain of tasks add up to."""
    ends = dict(lengths)
    for _ in plan.tasks:
        later = [
            e
            for e in plan.edges
            if {e.source, e.target} <= ends.keys() and ends[e.source] + lengths[e.target] > ends[e.target]
        ]
        if not later:
            break
        for edge in later:
            ends[edge.target] = max(ends[edge.target], ends[edge.source] + lengths[edge.target])
    return max(ends.values(), default=0.0)


def outputs_read(template: Any) -> list[tuple[Any, ...]]:
    """The paths, each starting with a task's id, that a template reads."""
    try:
        references = template_references(template)
    except ExpressionError:
        return []  # The checker reports it.
    return [tuple(reference.path) for reference in references if reference.root == "outputs" and reference.path]
