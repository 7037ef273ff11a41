"""A graph as Mermaid and as Graphviz DOT. Nodes are numbered, so a task's id is only ever part of a label."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from acm_planner.views.graph import Cluster, Link, Node, graph_of
from acm_planner.views.subjects import Subject
from acm_planner.views.words import at_line, clip, plain


class _Colours(NamedTuple):
    fill: str
    stroke: str


_PALETTE = {
    "read": _Colours("#f4f6fa", "#7b8699"),
    "write": _Colours("#fff1dc", "#c2620a"),
    "succeeded": _Colours("#e0f5e9", "#16794c"),
    "failed": _Colours("#fde7e7", "#c22f2f"),
    "unknown": _Colours("#fde7e7", "#c22f2f"),
    "waiting": _Colours("#fff6cc", "#946c00"),
    "partly failed": _Colours("#fff6cc", "#946c00"),
    "compensated": _Colours("#f0e9ff", "#6d45c9"),
    "running": _Colours("#e3eeff", "#2a5bd7"),
    "idle": _Colours("#f7f7f8", "#b4bac5"),
}
_INK = "#1a2130"
_FRAME = _Colours("#fbfcfe", "#b4bac5")
_LABEL_WIDTH = 48
_CODE_WIDTH, _CODE_LINES = 72, 6
_WIDE_LABELS = '%%{init: {"flowchart": {"wrappingWidth": 560}}}%%'  # Mermaid would wrap code after a few words.
_STALE = "The context has changed since planning."

# Mermaid reads labels as HTML, Markdown, KaTeX and icon names. Only what none of those acts on is left as it is.
_MERMAID_ACTIVE = re.compile(
    r"""
      [^\w .,:=!?/'()+-] | :(?![ ])
    | (?<![^\W_])_ | _(?![^\W_])           # emphasis
    | ^[-+] | (?<=\d)[.)](?=[ ]) | (?<=www)\.  # lists and links
    | (?<=direction)[ ]                    # "direction LR" is a statement, even inside quotes
    """,
    re.VERBOSE,
)
_MERMAID_NAMES = {'"': "quot", "<": "lt", ">": "gt", "&": "amp"}


def mermaid(subject: Subject) -> str:
    graph = graph_of(subject)
    lines = [*([f"%% {_STALE}"] if subject.stale else []), *_mermaid_cluster(graph.top)]
    lines += [_WIDE_LABELS] if any(node.outlined.task.compute for node in graph.nodes) else []
    for shade in dict.fromkeys(map(_shade, graph.nodes)):
        fill, stroke = _PALETTE[shade]
        lines.append(f"classDef {shade.replace(' ', '_')} fill:{fill},stroke:{stroke},color:{_INK}")
    return "flowchart TD\n" + "".join(f"    {line}\n" for line in lines)


def _mermaid_cluster(cluster: Cluster) -> Iterator[str]:
    for node in cluster.nodes:
        if node.clusters:
            yield from _mermaid_block(node)
            continue
        left, right = (
            ("[[", "]]") if node.outlined.may_write else ("(", ")") if node.outlined.task.capability else ("[", "]")
        )
        yield f"n{node.place}{left}{_mermaid_label(_caption(node))}{right}:::{_shade(node).replace(' ', '_')}"
    for link in cluster.links:
        arrow = "==>" if link.taken else "-.->" if link.on_error or link.taken is False else "-->"
        label = f"|{_mermaid_label(_wrapped(link.label))}|" if link.label else ""
        yield f"n{link.source} {arrow}{label} n{link.target}"


def _mermaid_block(node: Node) -> Iterator[str]:
    """A subgraph's title has room for one short line, so the block's caption is a node inside it."""
    name = f"n{node.place}"
    yield from (f'subgraph {name}[" "]', "    direction TB")
    yield f"    {name}_head{{{{{_mermaid_label(_caption(node))}}}}}:::{_shade(node).replace(' ', '_')}"
    for cluster in node.clusters:
        yield from (f"    {line}" for line in _mermaid_cluster(cluster))
        label = f"|{_mermaid_label([plain(cluster.title)])}|" if cluster.title else ""
        yield from (f"    {name}_head -.-{label} n{first.place}" for first in _firsts(cluster))
    yield from ("end", f"style {name} fill:{_FRAME.fill},stroke:{_FRAME.stroke}")


def dot(subject: Subject) -> str:
    graph = graph_of(subject)
    lines = [
        *([f"// {_STALE}"] if subject.stale else []),
        *(["compound=true;"] if any(node.clusters for node in graph.top.nodes) else []),
        f'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11, fontcolor="{_INK}"];',
        'edge [fontname="Helvetica", fontsize=10];',
        *_dot_cluster(graph.top),
    ]
    return f"digraph {_dot_label([plain(graph.plan.id)])} {{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def _dot_cluster(cluster: Cluster) -> Iterator[str]:
    blocks = {node.place for node in cluster.nodes if node.clusters}
    for node in cluster.nodes:
        yield from _dot_block(node) if node.clusters else [_dot_node(node)]
    for link in cluster.links:
        end, border = ("_end", f", ltail=cluster_{link.source}") if link.source in blocks else ("", "")
        yield f"n{link.source}{end} -> n{link.target} [{_dot_link(link)}{border}];"


def _dot_block(node: Node) -> Iterator[str]:
    """Edges leave from an unseen point below the block's tasks, so that what follows it is drawn below it."""
    yield f"subgraph cluster_{node.place} {{"
    yield f'    style="rounded,filled"; fillcolor="{_FRAME.fill}"; color="{_FRAME.stroke}";'
    yield from (f"    {_dot_node(node)}", f"    n{node.place}_end [shape=point, style=invis];")
    for cluster in node.clusters:
        yield from (f"    {line}" for line in _dot_cluster(cluster))
        look = f"label={_dot_label([plain(cluster.title)])}, style=dotted, arrowhead=none"
        yield from (f"    n{node.place} -> n{first.place} [{look}];" for first in _firsts(cluster))
        followed = {link.source for link in cluster.links}
        for last in (inner for inner in cluster.nodes if inner.place not in followed):
            yield f"    n{last.place}{'_end' if last.clusters else ''} -> n{node.place}_end [style=invis];"
    yield "}"


def _dot_node(node: Node) -> str:
    fill, stroke = _PALETTE[_shade(node)]
    rings = 2 if node.outlined.may_write else 1
    look = "" if node.outlined.task.capability else ", style=filled"
    label = _dot_label(_caption(node), to_left=node.outlined.task.compute is not None)
    return f'n{node.place} [label={label}, fillcolor="{fill}", color="{stroke}", peripheries={rings}{look}];'


def _firsts(cluster: Cluster) -> list[Node]:
    targets = {link.target for link in cluster.links}
    return [node for node in cluster.nodes if node.place not in targets]


def _caption(node: Node) -> list[str]:
    task, tally = node.outlined.task, node.tally
    outcome = (tally.trouble if tally else "") or node.status
    tags = ", ".join(filter(None, [*node.outlined.tags, at_line(task.line), outcome]))
    if task.compute is None:
        return [plain(f"{task.id}: {node.outlined.name}"), tags]
    code = [clip(plain(line), _CODE_WIDTH) for line in task.compute.code.split("\n")]
    return [f"{plain(task.id)}: {tags}", *code[:_CODE_LINES], *(["..."] if code[_CODE_LINES:] else [])]


def _wrapped(label: str) -> list[str]:
    return textwrap.wrap(plain(label), _LABEL_WIDTH, break_long_words=False, break_on_hyphens=False)


def _shade(node: Node) -> str:
    if node.status is None:
        return "write" if node.outlined.may_write else "read"
    return node.status if node.status in _PALETTE else "idle"


def _mermaid_label(lines: list[str]) -> str:
    def entity(match: re.Match[str]) -> str:
        return f"#{_MERMAID_NAMES.get(match[0], ord(match[0]))};"

    return '"' + "<br/>".join(_MERMAID_ACTIVE.sub(entity, line) for line in lines) + '"'


def _dot_label(lines: list[str], *, to_left: bool = False) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + ("".join(f"{line}\\l" for line in escaped) if to_left else "\\n".join(escaped)) + '"'


def _dot_link(link: Link) -> str:
    shade = {True: "succeeded", False: "idle", None: "failed" if link.on_error else "read"}[link.taken]
    attributes = [f'color="{_PALETTE[shade].stroke}"']
    if link.label:
        attributes.append(f"label={_dot_label(_wrapped(link.label))}")
    if link.on_error or link.taken is False:
        attributes.append("style=dashed")
    if link.taken:
        attributes.append("penwidth=2")
    return ", ".join(attributes)
