"""A plan as nodes and links, with the path that a run took. Mermaid, DOT and the page all draw this."""

from dataclasses import dataclass

from acm_planner.views.history import History, read_history
from acm_planner.views.outline import Step, edge_label, steps_of
from acm_planner.views.subjects import Subject
from acm_runtime.results import TaskResult
from acm_schemas.documents import Edge, Plan


@dataclass(frozen=True, slots=True)
class Node:
    step: Step
    result: TaskResult | None

    @property
    def status(self) -> str | None:
        return self.result.status if self.result else None


@dataclass(frozen=True, slots=True)
class Link:
    """`source` and `target` are places in `Graph.nodes`. `taken` is None for a plan that has not run."""

    source: int
    target: int
    label: str
    on_error: bool
    taken: bool | None


@dataclass(frozen=True, slots=True)
class Graph:
    plan: Plan
    nodes: list[Node]
    links: list[Link]


def graph_of(subject: Subject, other: Plan | None = None) -> Graph:
    """The plan in focus with its run, or an `other` plan of the same file. Edges that name no task are left out."""
    plan, record = (subject.plan, subject.record) if other is None else (other, None)
    results = record.result.tasks if record else {}
    history = read_history(record.ledger, plan.id) if record else None
    contracts = [*subject.plans.capabilities, *(record.contracts if record else ())]
    nodes = [Node(step, results.get(step.task.id)) for step in steps_of(plan, contracts)]
    places = {node.step.task.id: place for place, node in enumerate(nodes)}
    links = [
        Link(
            places[edge.source],
            places[edge.target],
            edge_label(edge),
            edge.on_error is not None,
            _was_taken(edge, results.get(edge.source), history) if history else None,
        )
        for edge in plan.edges
        if edge.source in places and edge.target in places
    ]
    return Graph(plan, nodes, links)


def _was_taken(edge: Edge, source: TaskResult | None, history: History) -> bool:
    if edge.guard or edge.on_error:
        return history.took(edge)
    return source is not None and source.status in ("succeeded", "compensated") and source.error is None
