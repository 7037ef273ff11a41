"""Faults in a plan's ids and edges, which need no contract to find."""

import re

from acm_schemas.checks.blocks import check_kinds
from acm_schemas.checks.findings import Findings
from acm_schemas.checks.graph import Graph
from acm_schemas.checks.outline import IMPLIED, Outline
from acm_schemas.diagnostics import child_path
from acm_schemas.documents import Body, Plan
from acm_schemas.limits import MAX_BLOCK_DEPTH, MAX_EDGES, MAX_TASKS

_RESERVED_IN_ID = re.compile(r"[\[\]:]")
_RESERVED_IN_FORMAT_2 = re.compile(r"[\[\]:.]")


def checked_graph(plan: Plan, findings: Findings) -> tuple[Graph, set[int]]:
    """The graph less its faulty edges, so that the rest can be checked, and the tasks whose place in it is in doubt."""
    outline = Outline(plan)
    findings.place = outline.place
    graph = Graph(outline)
    doubtful = _check_ids(outline, findings) | _check_ends(graph, findings)
    if len(graph.order) < len(graph.tasks):
        graph = Graph(outline, left_out=_check_cycles(graph, findings))
    doubtful |= {graph.index[name] for number in graph.loose if (name := outline.edges[number].target) in graph.index}
    for position, links in enumerate(graph.incoming):
        if len(links) > 1 and not outline.is_inner_marker(position):
            _check_join(graph, position, findings)
    if outline.is_format_2:
        check_kinds(graph, findings)
    return graph, {node for task in doubtful for node in outline.nodes_of(task)}


def check_size(plan: Plan, findings: Findings) -> None:
    level: list[Body | Plan] = [plan]
    tasks = edges = 0
    for _ in range(MAX_BLOCK_DEPTH + 1):
        tasks += sum(len(body.tasks) for body in level)
        edges += sum(len(body.edges) for body in level)
        level = [inner for body in level for task in body.tasks if task.block for _, inner in task.block.bodies()]
        if not level:
            break
    if level:
        message = f"The plan's blocks are nested more than {MAX_BLOCK_DEPTH} deep."
        findings.error("too-deep", ("tasks",), message, "Put some of them one after another.")
    for key, count, limit in (("tasks", tasks, MAX_TASKS), ("edges", edges, MAX_EDGES)):
        if count > limit:
            message = f"The plan has {count:,} {key}; the limit is {limit:,}."
            findings.error("too-large", (key,), message, "Use forEach for repeated calls, or split the plan.")


def _check_ids(outline: Outline, findings: Findings) -> set[int]:
    """Returns the tasks that share an id."""
    shared: set[int] = set()
    pattern = _RESERVED_IN_FORMAT_2 if outline.is_format_2 else _RESERVED_IN_ID
    for position, task in outline.stated():
        at = ("tasks", position, "id")
        if (first := outline.index[task.id]) != position:
            shared |= {first, position}
            message = f"The id {task.id!r} is already that of {child_path('', *outline.place(('tasks', first)))}."
            findings.error("duplicate-id", at, message, "Give each task an id of its own.")
        elif reserved := pattern.search(task.id):
            names, marks = ("t1[17].t2", "[, ], . and :") if outline.is_format_2 else ("t1[17]", "[, ] and :")
            message = f"The id {task.id!r} holds {reserved[0]!r}, which is kept for names like {names} and t1:undo."
            findings.error("bad-id", at, message, f"Use an id without {marks}.")
    return shared


def _check_ends(graph: Graph, findings: Findings) -> set[int]:
    """Returns the tasks that a misspelt edge may have been meant to lead to."""
    meant: set[int] = set()
    for number in graph.loose:
        edge, (source, target) = graph.outline.edges[number], graph.outline.ends[number]
        for key, name, node in (("from", edge.source, source), ("to", edge.target, target)):
            if name not in graph.index:
                close = findings.closest(name, graph.index) if key == "to" else []
                meant.update(graph.index[one] for one in close)
                hint = findings.suggest(name, graph.index)
                findings.error("unknown-task", ("edges", number, key), f"There is no task {name!r}.", hint)
            elif node is None:
                message = f"{name} is in another body, and an edge joins only the tasks that are listed beside it."
                hint = "Put the edge in the body of both tasks, or join the block that holds one of them."
                findings.error("edge-across-blocks", ("edges", number, key), message, hint)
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
        inner = [link for link in inner if link.edge is not IMPLIED]
        if not inner:
            continue
        backward.update(link.number for link in inner if link.source >= link.target)
        # The edge that leads furthest back is the likeliest mistake.
        closing = max(inner, key=lambda link: (link.source - link.target, link.number))
        route, scopes = networkx.shortest_path(tangle, closing.target, closing.source), graph.outline.scopes
        names = list(dict.fromkeys(graph.tasks[task].id for task in route if scopes[task] is scopes[closing.source]))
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
            message = f"This edge repeats edges[{graph.outline.place(('edges', first))[-1]}]."
            findings.warn("duplicate-edge", ("edges", link.number), message, "Remove it.")
        elif needed and link.source not in needed:
            message = f"This error edge cannot start {name}, which has join: all and waits for its ordinary edges."
            findings.warn("unused-edge", ("edges", link.number), message, f"Set join: any on {name}.")
