"""The ways through a plan from one compute task to the next, with no call between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from acm_runtime.machine.program import Graph, Node
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Body
from acm_schemas.expressions import Expression, parse

_MOST_ROUTES = 4
_MOST_TURNS = 40


@dataclass(frozen=True, slots=True)
class Condition:
    """A guard or a `while`, with the result that a route needs of it."""

    expression: Expression
    result: bool
    in_next_round: bool


@dataclass(frozen=True, slots=True)
class Route:
    """It is taken if its `conditions` are met, and the compute at its start gave the truth value in `if_given`."""

    target: Node
    conditions: tuple[Condition, ...] = ()
    if_given: tuple[str, bool] | None = None
    to_next_round: bool = False


class Routes:
    """They may miss a way, or give one that a run does not take. Either only costs time."""

    def __init__(self, graph: Graph) -> None:
        self._nodes = graph.nodes
        self._holders = {
            task.id: (node, body)
            for node in graph.nodes.values()
            for _, body in (node.task.block.bodies() if node.task.block else ())
            for task in body.tasks
        }
        self._known: dict[str, list[Route]] = {}
        self._start, self._turns_left = "", 0

    def leaving(self, node: Node) -> list[Route]:
        if node.task.id not in self._known:
            self._start, self._turns_left = node.task.id, _MOST_TURNS
            self._known[node.task.id] = list(islice(self._after(node, Route(node)), _MOST_ROUTES))
        return self._known[node.task.id]

    def _after(self, node: Node, route: Route) -> Iterator[Route]:
        edges = [edge for edge in node.outgoing if edge.on_error is None]
        self._turns_left -= 1
        if self._turns_left < 0 or (edges[1:] and not all(edge.guard for edge in edges)):
            return
        past: Route | None = route
        for edge in edges:
            if along := self._given(route, edge.guard, True):
                yield from self._into(self._nodes[edge.target], along)
            past = past and self._given(past, edge.guard, False)
        if past and node.task.id in self._holders:
            yield from self._out_of(*self._holders[node.task.id], past)

    def _into(self, node: Node, route: Route) -> Iterator[Route]:
        task = node.task
        if node.incoming[1:] and task.join == "all":
            return
        if task.compute and task.id != self._start:
            yield replace(route, target=node)
        elif task.block and not task.is_loop:
            yield from self._through(node, task.block, route)
        elif task.continue_ and (holder := self._holders[task.id])[0].task.id == task.continue_:
            yield from self._out_of(*holder, route)

    def _through(self, holder: Node, body: Body | None, route: Route) -> Iterator[Route]:
        roots = [task.id for task in body.tasks if not self._nodes[task.id].incoming] if body else []
        if not roots:
            yield from self._out_of(holder, body, route)
        elif len(roots) == 1:
            yield from self._into(self._nodes[roots[0]], route)

    def _out_of(self, holder: Node, body: Body | None, route: Route) -> Iterator[Route]:
        task, block = holder.task, holder.task.block
        assert block is not None
        if not task.is_loop:
            if not (block.outputs or block.finally_ or (block.else_ and body is block)):
                yield from self._after(holder, route)
        elif body is block.test:
            if entering := self._given(route, block.while_, True):
                yield from self._through(holder, block, entering)
        elif body is block and not (block.outputs or route.to_next_round or task.has_independent_rounds):
            yield from self._through(holder, block.test, replace(route, to_next_round=True))

    def _given(self, route: Route, text: str | None, result: bool) -> Route | None:
        """The route with one more condition. None if it cannot be met, or cannot be told in time."""
        if text in (None, "true"):
            return route if result else None
        expression = parse(text or "")
        paths = {(read.root, *read.path) for read in expression.references}
        if all(path[:2] != ("outputs", self._start) for path in paths):
            return replace(route, conditions=(*route.conditions, Condition(expression, result, route.to_next_round)))
        if route.to_next_round or len(paths) > 1 or len(path := paths.pop()) != 3:
            return None
        name = str(path[2])
        for value in (True, False):
            try:
                fits = expression.test({"outputs": {self._start: {name: value}}}) == result
            except AcmError:
                return None
            if fits and route.if_given in (None, (name, value)):
                return replace(route, if_given=(name, value))
        return None
