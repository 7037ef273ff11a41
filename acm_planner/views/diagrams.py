"""A graph as Mermaid and as Graphviz DOT. Nodes are numbered, so a task's id is only ever part of a label."""

import re
import textwrap
from typing import NamedTuple

from acm_planner.views.graph import Link, Node, graph_of
from acm_planner.views.subjects import Subject
from acm_planner.views.words import plain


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
    "compensated": _Colours("#f0e9ff", "#6d45c9"),
    "running": _Colours("#e3eeff", "#2a5bd7"),
    "idle": _Colours("#f7f7f8", "#b4bac5"),
}
_INK = "#1a2130"
_LABEL_WIDTH = 48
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
    lines = [f"%% {_STALE}"] if subject.stale else []
    for place, node in enumerate(graph.nodes):
        left, right = ("(", ")") if node.step.effect == "read" else ("[[", "]]")
        lines.append(f"n{place}{left}{_mermaid_label(_caption(node))}{right}:::{_shade(node)}")
    for link in graph.links:
        arrow = "==>" if link.taken else "-.->" if link.on_error or link.taken is False else "-->"
        label = f"|{_mermaid_label(_wrapped(link.label))}|" if link.label else ""
        lines.append(f"n{link.source} {arrow}{label} n{link.target}")
    for shade in dict.fromkeys(map(_shade, graph.nodes)):
        lines.append(f"classDef {shade} fill:{_PALETTE[shade].fill},stroke:{_PALETTE[shade].stroke},color:{_INK}")
    return "flowchart TD\n" + "".join(f"    {line}\n" for line in lines)


def dot(subject: Subject) -> str:
    graph = graph_of(subject)
    lines = [
        *([f"// {_STALE}"] if subject.stale else []),
        f'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11, fontcolor="{_INK}"];',
        'edge [fontname="Helvetica", fontsize=10];',
    ]
    for place, node in enumerate(graph.nodes):
        fill, stroke = _PALETTE[_shade(node)]
        rings = 1 if node.step.effect == "read" else 2
        label = _dot_label(_caption(node))
        lines.append(f'n{place} [label={label}, fillcolor="{fill}", color="{stroke}", peripheries={rings}];')
    lines += (f"n{link.source} -> n{link.target} [{_dot_link(link)}];" for link in graph.links)
    return f"digraph {_dot_label([plain(graph.plan.id)])} {{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def _caption(node: Node) -> list[str]:
    task = node.step.task
    tags = [*node.step.tags, *([node.status] if node.status else [])]
    return [plain(f"{task.id}: {task.capability}"), ", ".join(tags)]


def _wrapped(label: str) -> list[str]:
    return textwrap.wrap(plain(label), _LABEL_WIDTH, break_long_words=False, break_on_hyphens=False)


def _shade(node: Node) -> str:
    if node.status is None:
        return "read" if node.step.effect == "read" else "write"
    return node.status if node.status in _PALETTE else "idle"


def _mermaid_label(lines: list[str]) -> str:
    def entity(match: re.Match[str]) -> str:
        return f"#{_MERMAID_NAMES.get(match[0], ord(match[0]))};"

    return '"' + "<br/>".join(_MERMAID_ACTIVE.sub(entity, line) for line in lines) + '"'


def _dot_label(lines: list[str]) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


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
