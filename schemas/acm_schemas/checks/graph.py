"""A plan's graph, with tasks as their positions in its outline. Nothing here recurses, and memory is linear."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from acm_schemas.checks.outline import NO_TASK, Outline
from acm_schemas.documents import Edge


class Link(NamedTuple):
    """An edge whose ends both exist. `number` is its position among the outline's edges."""

    number: int
    source: int
    target: int
    edge: Edge


class Forest:
    """Trees that grow at their leaves. One skew-binary jump pointer a node finds any ancestor in logarithmic time."""

    def __init__(self, size: int) -> None:
        # The last slot is NO_TASK, the root above all trees.
        self.depth = [0] * (size + 1)
        self.parent = [NO_TASK] * (size + 1)
        self._jump = [NO_TASK] * (size + 1)

    def attach(self, node: int, parent: int) -> None:
        depth, above = self.depth, self._jump[parent]
        evenly_spaced = depth[parent] - depth[above] == depth[above] - depth[self._jump[above]]
        self._jump[node] = self._jump[above] if evenly_spaced else parent
        self.parent[node] = parent
        depth[node] = depth[parent] + 1

    def holds(self, top: int, node: int) -> bool:
        """Whether `node` is `top` or lies under it."""
        return self._climb(node, self.depth[top]) == top

    def meet(self, first: int, second: int) -> int:
        """The lowest node that holds both."""
        first, second = self._climb(first, self.depth[second]), self._climb(second, self.depth[first])
        while first != second:
            above = self.parent if self._jump[first] == self._jump[second] else self._jump
            first, second = above[first], above[second]
        return first

    def deepest(self, nodes: Iterable[int]) -> int:
        return max(nodes, key=self.depth.__getitem__, default=NO_TASK)

    def _climb(self, node: int, depth: int) -> int:
        while self.depth[node] > depth:
            node = self._jump[node] if self.depth[self._jump[node]] >= depth else self.parent[node]
        return node


def _search(
    start: int, neighbours: Callable[[int], Iterable[int]], in_range: Callable[[int], bool], hit: Callable[[int], bool]
) -> Iterator[bool | None]:
    """Yields None for each edge that it looks at, and its answer once it has one."""
    pending, seen = [start], {start}
    while pending:
        for node in neighbours(pending.pop()):
            fresh = node not in seen and in_range(node)
            yield True if fresh and hit(node) else None
            if fresh:
                seen.add(node)
                pending.append(node)
    yield False


class Graph:
    """`order` lists the tasks so that sources come first. It leaves out those on or after a cycle.

    `loose` numbers the edges that are no links: those that name no task, and those that are `left_out`.
    """

    def __init__(self, outline: Outline, left_out: Container[int] = ()) -> None:
        self.outline = outline
        self.tasks = outline.tasks
        self.index = outline.index
        self.incoming: list[list[Link]] = [[] for _ in self.tasks]
        self.outgoing: list[list[Link]] = [[] for _ in self.tasks]
        self.links: list[Link] = []
        self.loose: list[int] = []
        for number, (source, target) in enumerate(outline.ends):
            if source is None or target is None or number in left_out:
                self.loose.append(number)
            else:
                link = Link(number, source, target, outline.edges[number])
                self.links.append(link)
                self.incoming[target].append(link)
                self.outgoing[source].append(link)
        self.order = self._sorted()
        self._known_after: dict[int, set[int]] = defaultdict(set)

    def _sorted(self) -> list[int]:
        """Depth first, so that a branch's tasks stay together, which keeps decision diagrams small."""
        waiting = [len(links) for links in self.incoming]
        ready = [task for task in reversed(range(len(waiting))) if not waiting[task]]
        order = []
        while ready:
            order.append(task := ready.pop())
            for link in reversed(self.outgoing[task]):
                waiting[link.target] -= 1
                if not waiting[link.target]:
                    ready.append(link.target)
        return order

    @cached_property
    def rank(self) -> dict[int, int]:
        return {task: position for position, task in enumerate(self.order)}

    def needs_all(self, task: int) -> list[int]:
        """The sources that must each have a taken edge. It is empty when any one edge will do."""
        if self.tasks[task].join == "any":
            return []
        return list(dict.fromkeys(link.source for link in self.incoming[task] if link.edge.on_error is None))

    def precedes(self, source: int, task: int) -> bool:
        """Whether `source` is an ancestor of `task`. The graph must be acyclic."""
        links = self.incoming[task]
        if not links or source == task:
            return False
        if links[0].source == source or self._longest_paths.holds(source, task) or (source, task) in self._pairs:
            return True
        # Either search settles it, and which is short depends on where the graph is wide, so they take turns.
        verdicts = chain.from_iterable(zip(self._search_back(source, task), self._search_on(source, task), strict=True))
        if found := next(verdict for verdict in verdicts if verdict is not None):
            self._known_after[source].add(task)
        return found

    def _search_back(self, source: int, task: int) -> Iterator[bool | None]:
        forest, known = self._longest_paths, self._known_after[source]
        return _search(
            task,
            lambda node: (link.source for link in self.incoming[node]),
            lambda node: forest.depth[node] >= forest.depth[source],
            lambda node: node in known or forest.holds(source, node),
        )

    def _search_on(self, source: int, task: int) -> Iterator[bool | None]:
        forest = self._longest_paths
        return _search(
            source,
            lambda node: (link.target for link in self.outgoing[node]),
            lambda node: forest.depth[node] <= forest.depth[task],
            lambda node: forest.holds(node, task),
        )

    def forest(self, parent_of: Callable[[Forest, int], int]) -> Forest:
        forest = Forest(len(self.tasks))
        for task in self.order:
            forest.attach(task, parent_of(forest, task))
        return forest

    @cached_property
    def _longest_paths(self) -> Forest:
        return self.forest(lambda forest, task: forest.deepest(link.source for link in self.incoming[task]))

    @cached_property
    def _pairs(self) -> set[tuple[int, int]]:
        return {(link.source, link.target) for link in self.links}
