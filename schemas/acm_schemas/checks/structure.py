"""Faults in a plan's ids and edges, which need no contract to find."""

import re

from acm_schemas.checks.findings import Findings
from acm_schemas.checks.graph import Graph
from acm_schemas.documents import Plan
from acm_schemas.limits import MAX_EDGES, MAX_TASKS

_RESERVED_IN_ID = re.compile(r"[\[\]:]")


def checked_graph(plan: Plan, findings: Findings) -> tuple[Graph, set[int]]:
    """The graph less its faulty edges, so that the rest can be checked, and the tasks whose place in it is in doubt."""
    graph = Graph(plan)
    _check_ids(graph, findings)
    doubtful = _check_ends(plan, graph, findings)
    if len(graph.order) < len(plan.tasks):
        graph = Graph(plan, left_out=_check_cycles(graph, findings))
    doubtful |= {graph.index[name] for number in graph.loose if (name := plan.edges[number].target) in graph.index}
    for position, task in enumerate(plan.tasks):
        if graph.index[task.id] != position:
            doubtful |= {position, graph.index[task.id]}
        if len(graph.incoming[position]) > 1:
            _check_join(graph, position, findings)
    return graph, doubtful


def check_size(plan: Plan, findings: Findings) -> None:
    for key, count, limit in (("tasks", len(plan.tasks), MAX_TASKS), ("edges", len(plan.edges), MAX_EDGES)):
        if count > limit:
            message = f"The plan has {count:,} {key}; the limit is {limit:,}."
            findings.error("too-large", (key,), message, "Use forEach for repeated calls, or split the plan.")


def _check_ids(graph: Graph, findings: Findings) -> None:
    for position, task in enumerate(graph.tasks):
        if (first := graph.index[task.id]) != position:
            message = f"The id {task.id!r} is already that of tasks[{first}]."
            findings.error("duplicate-id", ("tasks", position, "id"), message, "Give each task an id of its own.")
        elif reserved := _RESERVED_IN_ID.search(task.id):
            message = f"The id {task.id!r} holds {reserved[0]!r}, which is kept for names like t1[17] and t1:undo."
            findings.error("bad-id", ("tasks", position, "id"), message, "Use an id without [, ] and :.")


def _check_ends(plan: Plan, graph: Graph, findings: Findings) -> set[int]:
    """Returns the tasks that a misspelt edge may have been meant to lead to."""
    meant: set[int] = set()
    for number in graph.loose:
        for key, name in (("from", plan.edges[number].source), ("to", plan.edges[number].target)):
            if name not in graph.index:
                close = findings.closest(name, graph.index) if key == "to" else []
                meant.update(graph.index[one] for one in close)
                hint = findings.suggest(name, graph.index)
                findings.error("unknown-task", ("edges", number, key), f"There is no task {name!r}.", hint)
    return meant


def _check_cycles(graph: Graph, findings: Findings) -> set[int]:
    """Report one cycle from each group of tasks that wait for each other. Returns edges that break them all."""
    import networkx

    ordered = set(graph.order)
    numbers = {(link.source, link.target): link.number for link in graph.links if link.source not in ordered}
    tangle: networkx.DiGraph[int] = networkx.DiGraph()
    tangle.add_edges_from(numbers)
    backward: set[int] = set()
    for group in sorted(networkx.strongly_connected_components(tangle), key=min):
        inner = [link for task in group for link in graph.outgoing[task] if link.target in group]
        if not inner:
            continue
        backward.update(link.number for link in inner if link.source >= link.target)
        # The edge that leads furthest back is the likeliest mistake.
        closing = max(inner, key=lambda link: (link.source - link.target, link.number))
        names = [graph.tasks[task].id for task in networkx.shortest_path(tangle, closing.target, closing.source)]
        shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
        message = f"These tasks wait for each other: {' -> '.join([*shown, names[0]])}."
        hint = "Remove one of these edges. To repeat a call, use retry or forEach."
        findings.error("cycle", ("edges", closing.number), message, hint)
    return backward


def _check_join(graph: Graph, task: int, findings: Findings) -> None:
    name, needed = graph.tasks[task].id, set(graph.needs_all(task))
    first_of: dict[tuple[int, str | None, str | None], int] = {}
    for link in graph.incoming[task]:
        edge = link.edge
        if (first := first_of.setdefault((link.source, edge.guard, edge.on_error), link.number)) != link.number:
            findings.warn("duplicate-edge", ("edges", link.number), f"This edge repeats edges[{first}].", "Remove it.")
        elif needed and link.source not in needed:
            message = f"This error edge cannot start {name}, which has join: all and waits for its ordinary edges."
            findings.warn("unused-edge", ("edges", link.number), message, f"Set join: any on {name}.")
