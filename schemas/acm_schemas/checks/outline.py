"""A plan laid flat, so that one graph holds the tasks of every depth and a loop stands as one round.

A block becomes an entry and an exit, which take over its incoming and outgoing edges, and each of its bodies lies
between a start and an end. These four markers repeat the block's task. A plan with no blocks is its own outline.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from acm_schemas.diagnostics import Segments
from acm_schemas.documents import Block, Body, Edge, Plan, Task

NO_TASK = -1

Part = Literal["plan", "test", "body", "handlers", "else", "finally"]
_PARTS: dict[str | int, Part] = {"test": "test", "handlers": "handlers", "else": "else", "finally": "finally"}


@dataclass(slots=True, eq=False)
class Scope:
    """One body. `blocks` are those around it and `loops` those in whose rounds it runs, the innermost last.

    `in_handler` is the block whose exception `error` is. In a `watched` body, the plan goes on after an exception.
    """

    part: Part = "plan"
    blocks: tuple["Nest", ...] = ()
    loops: tuple["Nest", ...] = ()
    in_handler: "Nest | None" = None
    watched: bool = False
    start: int = NO_TASK
    end: int = NO_TASK

    def owners(self) -> dict[str, "Nest"]:
        """The block that each of `item`, `index`, `previous` and `error` belongs to here."""
        owners = {"error": self.in_handler} if self.in_handler else {}
        for loop in self.loops:
            owners["index"] = owners["previous" if loop.task.for_each is None else "item"] = loop
        if "item" in owners and owners["item"] is not owners["index"]:
            del owners["item"]
        return owners

    def hiding_loop(self, reader: "Scope") -> "Nest | None":
        """The outermost loop whose rounds keep this body's tasks from the reader."""
        return next((loop for loop in self.loops if loop not in reader.loops), None)


@dataclass(slots=True, eq=False)
class Nest:
    """One block. Its nodes are those from `entry` to `exit`."""

    task: Task
    block: Block
    entry: int
    exit: int = NO_TASK
    bodies: list[Scope] = field(default_factory=list)

    def parts(self, *parts: Part) -> list[Scope]:
        return [scope for scope in self.bodies if scope.part in parts]


class Outline:
    """`index` gives the node that stands for each id, `nests` each marker's block, and `ends` each edge's nodes."""

    def __init__(self, plan: Plan) -> None:
        self.top = Scope(watched=plan.on_failure == "continue")
        self.is_format_2 = plan.format_needed > 1
        self.nests: dict[int, Nest] = {}
        self.index: dict[str, int] = {}
        self._places: dict[str | int, list[Segments]] = {}
        self.ends: list[tuple[int | None, int | None]] = []
        if self.is_format_2:
            self.tasks: list[Task] = []
            self.edges: list[Edge] = []
            self.scopes: list[Scope] = []
            self.edge_scopes: list[Scope] = []
            self._places = {"tasks": [], "edges": []}
            self._add_body(plan, self.top, ())
        else:
            self.tasks, self.edges = plan.tasks, plan.edges
            self.scopes, self.edge_scopes = [self.top] * len(plan.tasks), [self.top] * len(plan.edges)
        for node, task in self.stated():
            self.index.setdefault(task.id, node)
        if not self.is_format_2:
            self.ends = [(self.index.get(edge.source), self.index.get(edge.target)) for edge in plan.edges]

    def stated(self) -> Iterator[tuple[int, Task]]:
        """Each task once, a block at its exit."""
        if not self.nests:
            return enumerate(self.tasks)
        nests = self.nests
        return ((node, task) for node, task in enumerate(self.tasks) if node not in nests or nests[node].exit == node)

    def nodes_of(self, node: int) -> range:
        """The task's own node, or all those of a block."""
        nest = self.nests.get(node)
        return range(nest.entry, nest.exit + 1) if nest else range(node, node + 1)

    def is_inner_marker(self, node: int) -> bool:
        """Whether the node is reached by its block's rules, and not by the plan's edges."""
        return node in self.nests and self.nests[node].entry != node

    def side_by_side(self, first: int, second: int) -> tuple[str, str]:
        """The ids of the tasks, or of the blocks around them, that an edge could join."""
        one, other = ([*(nest.task for nest in self.scopes[n].blocks), self.tasks[n]] for n in (first, second))
        pairs = list(zip(one, other, strict=False))
        shared = self.scopes[first].blocks, self.scopes[second].blocks
        depth = next((at for at, (left, right) in enumerate(pairs) if left is not right), len(pairs) - 1)
        homes = [
            self.scopes[blocks[depth].entry if depth < len(blocks) else node]
            for blocks, node in zip(shared, (first, second), strict=True)
        ]
        left, right = pairs[depth if homes[0] is homes[1] else depth - 1]
        return left.id, right.id

    def place(self, at: Segments) -> Segments:
        """The path in the plan, for one that starts with `tasks` and a node, or with `edges` and a number."""
        if len(at) > 1 and at[0] in self._places and isinstance(at[1], int):
            return (*self._places[at[0]][at[1]], *at[2:])
        return at

    def _add_body(self, body: Body | Plan, scope: Scope, at: Segments) -> None:
        entries: dict[str, int] = {}
        exits: dict[str, int] = {}
        spans = [self._add_task(task, scope, (*at, "tasks", number)) for number, task in enumerate(body.tasks)]
        for task, (first, last) in zip(body.tasks, spans, strict=True):
            entries.setdefault(task.id, first)
            exits.setdefault(task.id, last)
        for number, edge in enumerate(body.edges):
            self._add_edge(edge, exits.get(edge.source), entries.get(edge.target), scope, (*at, "edges", number))
        if scope is self.top:
            return
        scope.end = self._add_marker(scope.blocks[-1], scope)
        led_to = {entries.get(edge.target) for edge in body.edges if edge.source in exits}
        self._join(scope.start, scope.end)
        for first, last in spans:
            if first not in led_to:
                self._join(scope.start, first)
            self._join(last, scope.end)

    def _add_task(self, task: Task, scope: Scope, at: Segments) -> tuple[int, int]:
        node = self._add_node(task, scope, at)
        if task.block is None:
            return node, node
        nest = self.nests[node] = Nest(task, task.block, node)
        for segments, body in task.block.bodies():
            inner = _scope_of(_PARTS[segments[0]] if segments else "body", nest, scope)
            inner.start = self._add_marker(nest, inner)
            earlier = nest.parts("body") if inner.part in ("handlers", "else") else nest.bodies
            for source in [one.end for one in earlier] or [nest.entry]:
                self._join(source, inner.start)
            nest.bodies.append(inner)
            self._add_body(body, inner, (*at, "block", *segments))
        nest.exit = self._add_marker(nest, scope)
        for inner in nest.bodies:
            self._join(inner.end, nest.exit)
        return nest.entry, nest.exit

    def _add_node(self, task: Task, scope: Scope, at: Segments) -> int:
        self.tasks.append(task)
        self.scopes.append(scope)
        self._places["tasks"].append(at)
        return len(self.tasks) - 1

    def _add_marker(self, nest: Nest, scope: Scope) -> int:
        node = self._add_node(nest.task, scope, self._places["tasks"][nest.entry])
        self.nests[node] = nest
        return node

    def _add_edge(self, edge: Edge, source: int | None, target: int | None, scope: Scope, at: Segments) -> None:
        self.edges.append(edge)
        self.ends.append((source, target))
        self.edge_scopes.append(scope)
        self._places["edges"].append(at)

    def _join(self, source: int, target: int) -> None:
        self._add_edge(IMPLIED, source, target, self.top, ())


# What joins a marker to its neighbours. No fault is ever reported on it.
IMPLIED = Edge.model_construct(source="", target="")


def _scope_of(part: Part, nest: Nest, outer: Scope) -> Scope:
    block = nest.block
    in_rounds = nest.task.is_loop and part in ("test", "body")
    watched = (part == "body" and bool(block.handlers)) or (part != "finally" and block.finally_ is not None)
    return Scope(
        part,
        (*outer.blocks, nest),
        (*outer.loops, nest) if in_rounds else outer.loops,
        nest if part == "handlers" else outer.in_handler,
        watched or outer.watched,
    )
