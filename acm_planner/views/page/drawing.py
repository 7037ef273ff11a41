"""A graph as SVG. Its text is monospaced, so that sizes are known without a browser."""

import textwrap
from itertools import pairwise

from rich.cells import cell_len, set_cell_size

from acm_planner.views.graph import Graph, Link, Node
from acm_planner.views.page.layout import Box, Size, Wire, lay_out
from acm_planner.views.page.markup import Html, tag
from acm_planner.views.words import plain

# In pixels, for the font sizes in page.css.
_NAME_CELL, _SMALL_CELL, _LABEL_LINE = 7.9, 6.65, 15
_NODE_HEIGHT, _PADDING, _ARROW = 54, 12, 7
_NAME_CELLS, _ID_CELLS, _LABEL_CELLS, _LABEL_LINES = 28, 14, 34, 3
_MARKS = {"succeeded": "✓", "failed": "✗", "unknown": "?", "waiting": "…", "compensated": "↺", "running": "▸"}


def task_key(plan_number: int, place: int) -> str:
    """The id of a task's panel. Users' ids never become element ids."""
    return f"task-{plan_number}-{place}"


def draw(graph: Graph, plan_number: int) -> Html:
    links = sorted(
        (link for c in [graph.top, *(c for n in graph.nodes for c in n.clusters)] for link in c.links),
        key=lambda link: not link.taken,
    )  # A shared trunk is taken if any of its wires is.
    labels = [_label_lines(link.label) for link in links]
    wires = [Wire(link.source, link.target, _label_size(lines)) for link, lines in zip(links, labels, strict=True)]
    layout = lay_out([_node_size(node) for node in graph.nodes], wires)
    routed = list(zip(links, layout.routes, labels, strict=True))[::-1]
    return tag(
        "svg.graph",
        (_edge(link, route, plan_number) for link, route, _ in routed),
        (_label(link, route[-2], lines) for link, route, lines in routed if lines and len(route) > 2),
        (_node(node, layout.tasks[place], task_key(plan_number, place)) for place, node in enumerate(graph.nodes)),
        viewBox=f"0 0 {layout.width:.0f} {layout.height:.0f}",
        width=round(layout.width),
        height=round(layout.height),
        role="group",
        aria_label=f"The tasks of {graph.plan.id}. The arrow keys move between them.",
    )


def _fitted(text: str, cells: int) -> str:
    text = plain(text)
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1) + "…"


def _captions(node: Node) -> tuple[str, str]:
    task = node.step.task
    return _fitted(node.step.name, _NAME_CELLS), " · ".join([_fitted(task.id, _ID_CELLS), *node.step.tags])


def _node_size(node: Node) -> Size:
    name, small = _captions(node)
    widest = max(cell_len(name) * _NAME_CELL + (18 if node.status else 0), cell_len(small) * _SMALL_CELL, 100)
    return widest + 2 * _PADDING, _NODE_HEIGHT


def _node(node: Node, box: Box, key: str) -> Html:
    name, small = _captions(node)
    task, mark = node.step.task, _MARKS.get(node.status or "")
    spoken = ", ".join([task.id, task.capability, *node.step.tags, *([node.status] if node.status else [])])
    return tag(
        "g.node" if node.step.effect == "read" else "g.node.write",
        tag("title", spoken),
        tag("rect", width=box.width, height=box.height, rx=9),
        tag("text.name", name, x=_PADDING, y=23),
        tag("text.small", small, x=_PADDING, y=41),
        tag("text.mark", mark, x=box.width - _PADDING + 2, y=23) if mark else None,
        transform=f"translate({box.x - box.width / 2:.1f} {box.y - box.height / 2:.1f})",
        data_task=key,
        data_tone=node.status,
        role="button",
        tabindex=-1,
        aria_label=spoken,
    )


def _label_lines(label: str) -> list[str]:
    return textwrap.wrap(plain(label), _LABEL_CELLS, break_on_hyphens=False, max_lines=_LABEL_LINES, placeholder=" …")


def _label_size(lines: list[str]) -> Size | None:
    return (max(map(cell_len, lines)) * _SMALL_CELL + 16, len(lines) * _LABEL_LINE + 8) if lines else None


def _label(link: Link, box: Box, lines: list[str]) -> Html:
    left, top = box.x - box.width / 2, box.y - box.height / 2
    return tag(
        f"g.guard.{_state(link)}",
        tag("title", link.label),
        tag("rect", x=left, y=top, width=box.width, height=box.height, rx=6),
        (tag("text", line, x=box.x, y=top + _LABEL_LINE * number) for number, line in enumerate(lines, start=1)),
    )


def _state(link: Link) -> str:
    return {True: "taken", False: "untaken", None: ""}[link.taken] + (".error" if link.on_error else "")


def _edge(link: Link, route: list[Box], plan_number: int) -> Html:
    source, target = route[0], route[-1]
    tip = target.y - target.height / 2 - 1
    path = [f"M{source.x:.0f} {source.y + source.height / 2:.0f}"]
    for upper, lower in pairwise(route):
        start = upper.y + upper.reach
        end = tip - _ARROW if lower is target and target.width else lower.y - lower.reach
        bend = (end - start) * 0.6 if end > start else 60
        path.append(
            f"V{start:.0f}C{upper.x:.0f} {start + bend:.0f} {lower.x:.0f} {end - bend:.0f} {lower.x:.0f} {end:.0f}"
        )
    return tag(
        f"g.edge.{_state(link)}",
        tag("path.line", d="".join(path) + ("" if target.width else f"V{target.y:.0f}")),
        tag("path.head", d=f"M{target.x:.0f} {tip:.0f}l-4.5 -{_ARROW + 1}h9z") if target.width else None,
        data_from=task_key(plan_number, link.source),
        data_to=task_key(plan_number, link.target),
    )
