"""A graph as SVG. Its text is monospaced, so that sizes are known without a browser.

A block is a node with a frame below it, which holds a drawing of each body. The tasks of a row have their tops in line,
so that `graph.js` can fold a block by moving up what lies below its row.
"""

import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from acm_planner.views.graph import Cluster, Graph, Link, Node
from acm_planner.views.page.layout import Box, Size, Wire, lay_out
from acm_planner.views.page.markup import Content, Html, tag
from acm_planner.views.tallies import PARTLY_FAILED
from acm_planner.views.words import at_line, plain

# In pixels, for the font sizes in graph.css.
_NAME_CELL, _SMALL_CELL, _LABEL_LINE = 7.9, 6.65, 15
_PADDING, _ARROW, _TITLE_HEIGHT = 12, 7, 20
_ROW_GAP, _TIGHT_ROW_GAP = 30, 13
_NAME_CELLS, _CODE_CELLS, _ID_CELLS, _LABEL_CELLS, _LABEL_LINES, _CODE_LINES = 28, 34, 14, 34, 3, 2
_MARKS = {"succeeded": "✓", "failed": "✗", "unknown": "?", "waiting": "…", "compensated": "↺", "running": "▸"}
_MARKS[PARTLY_FAILED] = "!"
_MOST_UNFOLDED = 60  # In a plan with more tasks, a block in which nothing went wrong starts folded.


class _Drawn(NamedTuple):
    content: Content
    width: float
    height: float


def task_key(plan_number: int, place: int) -> str:
    """The id of a task's panel. Users' ids never become element ids."""
    return f"task-{plan_number}-{place}"


def draw(graph: Graph, plan_number: int) -> Html:
    body = _Pen(graph, plan_number).cluster(graph.top)
    return tag(
        "svg.graph",
        body.content,
        viewBox=f"0 0 {body.width:.0f} {body.height:.0f}",
        width=round(body.width),
        height=round(body.height),
        role="group",
        aria_label=f"The tasks of {graph.plan.id}. The arrow keys move between them.",
    )


class _Pen:
    def __init__(self, graph: Graph, plan_number: int) -> None:
        self._graph, self._plan_number = graph, plan_number

    def cluster(self, cluster: Cluster) -> _Drawn:
        tasks = [self._block(node) if node.clusters else self._node(node) for node in cluster.nodes]
        order = {node.place: position for position, node in enumerate(cluster.nodes)}
        links = sorted(cluster.links, key=lambda link: not link.taken)  # A shared trunk is taken if any wire of it is.
        labels = [_label_lines(link.label) for link in links]
        wires = [
            Wire(order[link.source], order[link.target], _label_size(lines))
            for link, lines in zip(links, labels, strict=True)
        ]
        is_chain = self._graph.plan.format_needed > 1 and all(wire.target == wire.source + 1 for wire in wires)
        layout = lay_out([(task.width, task.height) for task in tasks], wires, _TIGHT_ROW_GAP if is_chain else _ROW_GAP)
        routed = list(zip(links, layout.routes, labels, strict=True))[::-1]
        content = [
            [self._edge(link, route) for link, route, _ in routed],
            [_label(link, route[-2], lines) for link, route, lines in routed if lines and len(route) > 2],
            [_placed(task, box) for task, box in zip(tasks, layout.tasks, strict=True)],
        ]
        return _Drawn(tag("g.body", content), layout.width, layout.height)

    def _block(self, node: Node) -> _Drawn:
        head, bodies = self._node(node), [self.cluster(cluster) for cluster in node.clusters]
        titles = [_fitted(cluster.title, _LABEL_CELLS) for cluster in node.clusters]
        width = max(head.width + 40, *(b.width for b in bodies), *(cell_len(t) * _SMALL_CELL + 24 for t in titles))
        parts, top = [], head.height
        for title, body in zip(titles, bodies, strict=True):
            caption = [tag("path.divider", d=f"M0 4H{width:.0f}"), tag("text.caption", title, x=_PADDING, y=19)]
            drop = _TITLE_HEIGHT if title else 0
            inner = tag("g", body.content, transform=f"translate({(width - body.width) / 2:.1f} {drop - 6})")
            parts.append(
                tag("g.part", caption if title else None, inner, transform=f"translate(0 {top:.0f})", data_y=top)
            )
            top += drop + body.height - 12
        frame = tag("rect.frame", y=head.height / 2, width=width, height=top - head.height / 2, rx=12)
        centred = tag("g", head.content, transform=f"translate({(width - head.width) / 2:.1f} 0)")
        has_trouble = any(inner.status not in (None, "succeeded", "skipped") for inner in node.with_inner())
        is_folded = node.status == "skipped" or (len(self._graph.nodes) > _MOST_UNFOLDED and not has_trouble)
        block = tag("g.block", centred, tag("g.inside", parts), data_head=head.height, data_folds=is_folded)
        return _Drawn([frame, block], width, top)

    def _node(self, node: Node) -> _Drawn:
        outlined, rows, mark = node.outlined, list(_captions(node)), _MARKS.get(node.status or "")
        room = 18 if node.status else 0
        widths = (cell_len(text) * (_NAME_CELL if style == "name" else _SMALL_CELL) for style, text in rows)
        width = max(100, *(each + (0 if number else room) for number, each in enumerate(widths))) + 2 * _PADDING
        first, pitch, foot = (23, 18, 13) if rows[0][0] == "name" else (17, 15, 9)
        height = first + pitch * (len(rows) - 1) + foot
        trouble = node.tally.trouble if node.tally else ""
        spoken = ", ".join(filter(None, [outlined.task.id, outlined.name, *outlined.tags, node.status, trouble]))
        look = "write" if outlined.may_write else "" if outlined.task.capability else f"{outlined.task.kind}-task"
        code = outlined.task.compute.code if outlined.task.compute else ""
        shape = tag(
            f"g.node.{look}",
            tag("title", spoken),
            tag("rect", width=width, height=height, rx=9 if outlined.task.capability else 4),
            [tag(f"text.{style}", text, x=_PADDING, y=first + pitch * n) for n, (style, text) in enumerate(rows)],
            tag("text.mark", mark, x=width - _PADDING + 2, y=first) if mark else None,
            _fold_handle(height) if node.clusters else None,
            data_task=task_key(self._plan_number, node.place),
            data_tone=node.status,
            data_find=" ".join(filter(None, [outlined.task.title, code])) or None,
            role="button",
            tabindex=-1,
            aria_label=spoken,
            aria_expanded="true" if node.clusters else None,
        )
        return _Drawn(shape, width, height)

    def _edge(self, link: Link, route: list[Box]) -> Html:
        source, target = route[0], route[-1]
        tip = target.y - target.reach - 1
        path = [f"M{source.x:.0f} {source.y - source.reach + source.height if source.width else source.y:.0f}"]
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
            data_leaves="task" if source.width else None,
            data_from=task_key(self._plan_number, link.source),
            data_to=task_key(self._plan_number, link.target),
        )


def _placed(task: _Drawn, box: Box) -> Html:
    left, top = box.x - box.width / 2, box.y - box.reach
    place = f"translate({left:.1f} {top:.1f})"
    return tag("g.place", task.content, transform=place, data_x=left, data_y=top, data_height=task.height)


def _fold_handle(height: float) -> Html:
    sign = [tag("circle", r=9), tag("path", d="M-4 0H4"), tag("path.plus", d="M0 -4V4")]
    return tag("g.handle", sign, transform=f"translate(-3 {height / 2:.0f})")


def _fitted(text: str, cells: int) -> str:
    text = plain(text)
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1) + "…"


def _captions(node: Node) -> Iterator[tuple[str, str]]:
    """The lines of a node, each with its class."""
    outlined, tally = node.outlined, node.tally
    if outlined.task.compute:
        code = outlined.task.compute.code.strip().split("\n")
        more = " …" if code[_CODE_LINES:] else ""
        shown = [*code[:_CODE_LINES][:-1], code[:_CODE_LINES][-1] + more]
        yield from (("code", _fitted(line, _CODE_CELLS)) for line in shown)
    else:
        yield "name", _fitted(outlined.name, _NAME_CELLS)
    tags = [tag for tag in outlined.tags if outlined.task.capability or outlined.task.is_loop]
    small = [_fitted(outlined.task.id, _ID_CELLS), *tags, *filter(None, [at_line(outlined.task.line)])]
    if tally and (tally.is_batch or len(tally.instances) > 1):
        small.append(f"×{len(tally.members) - tally.counts['skipped']:,}")
    yield "small", " · ".join(small)
    if tally and tally.trouble:
        yield "trouble", tally.trouble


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
        data_y=top,
    )


def _state(link: Link) -> str:
    return {True: "taken", False: "untaken", None: ""}[link.taken] + (".error" if link.on_error else "")
