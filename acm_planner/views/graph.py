"""A plan as nodes and links, with the path that a run took. Mermaid, DOT and the page all draw this."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from acm_planner.views.ledger.history import History, read_history, results_in_ledger
from acm_planner.views.outline import OutlinedTask, edge_label, outline_of
from acm_planner.views.subjects import Subject
from acm_planner.views.tallies import Tally, all_tallies, tallies_of
from acm_runtime.results import TaskResult
from acm_schemas.documents import Edge, Plan


@dataclass(frozen=True, slots=True)
class Link:
    """`source` and `target` are places in `Graph.nodes`. `taken` is None for a plan that has not run."""

    source: int
    target: int
    label: str
    on_error: bool
    taken: bool | None


@dataclass(frozen=True, slots=True)
class Cluster:
    """The tasks of the plan itself, or of one body of a block, and the links between them."""

    title: str
    nodes: list["Node"]
    links: list[Link]


@dataclass(frozen=True, slots=True)
class Node:
    """`status` is None for a plan that has not run, and `tally` also for a task whose body was never entered."""

    place: int
    outlined: OutlinedTask
    tally: Tally | None
    status: str | None
    clusters: list[Cluster] = field(default_factory=list)

    def with_inner(self) -> Iterator["Node"]:
        yield self
        for cluster in self.clusters:
            for node in cluster.nodes:
                yield from node.with_inner()


@dataclass(frozen=True)
class Graph:
    """`results` is None for a plan that has not run."""

    plan: Plan
    top: Cluster
    results: Mapping[str, TaskResult] | None

    @cached_property
    def nodes(self) -> list[Node]:
        """At every depth, each block before its tasks."""
        return [inner for node in self.top.nodes for inner in node.with_inner()]

    @cached_property
    def by_id(self) -> dict[str, Node]:
        return {node.outlined.task.id: node for node in self.nodes}


def graph_of(subject: Subject, plan: Plan | None = None, history: History | None = None) -> Graph:
    """A plan of the file, by default the one in focus, with what the run did of it. Edges to no task are left out."""
    plan, record = plan or subject.plan, subject.record
    history = history or read_history(record.ledger if record else [], subject.plan.id)
    results = None
    if record and plan is subject.plan:
        results = record.result.tasks
    elif record and plan.id in history.plans:
        results = results_in_ledger(record, plan)
    outlines = outline_of(plan, subject.contracts)
    return Graph(plan, _Builder(plan, results, history).cluster("", outlines, "pending"), results)


class _Builder:
    def __init__(self, plan: Plan, results: Mapping[str, TaskResult] | None, history: History) -> None:
        self._has_run = results is not None
        self._tallies = {tally.task_id: tally for tally in all_tallies(tallies_of(results or {}))}
        self._taken, self._succeeded = history.path_of(plan)
        self._places = 0

    def cluster(self, title: str, outlines: list[OutlinedTask], unreached: str) -> Cluster:
        nodes = [self._node(outlined, unreached) for outlined in outlines]
        by_id = {node.outlined.task.id: node for node in nodes}
        links = [
            self._link(edge, by_id[edge.source], node)
            for node in by_id.values()
            for edge in node.outlined.incoming
            if edge.source in by_id
        ]
        return Cluster(title, nodes, links)

    def _node(self, outlined: OutlinedTask, unreached: str) -> Node:
        tally = self._tallies.get(outlined.task.id)
        status = tally.status if tally else unreached if self._has_run else None
        node = Node(self._places, outlined, tally, status)
        self._places += 1
        inside = "pending" if status in ("pending", "running", "waiting") else "skipped"
        node.clusters.extend(self.cluster(body.title, body.outlines, inside) for body in outlined.bodies)
        return node

    def _link(self, edge: Edge, source: Node, target: Node) -> Link:
        taken = self._was_taken(edge, source, target) if self._has_run else None
        return Link(source.place, target.place, edge_label(edge), edge.on_error is not None, taken)

    def _was_taken(self, edge: Edge, source: Node, target: Node) -> bool:
        """In any round. The ledger tells, since a write that is being undone has succeeded all the same."""
        if edge.guard or edge.on_error:
            return (edge.source, edge.target, edge.guard, edge.on_error) in self._taken
        may_have_jumped = source.outlined.task.kind not in ("call", "compute") and target.status == "skipped"
        return edge.source in self._succeeded and not may_have_jumped
