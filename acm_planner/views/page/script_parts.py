"""A plan's script, with the lines that ran. Selecting a line selects its task."""

import ast
import io
import keyword
import tokenize
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from acm_planner.views.graph import Graph, Node
from acm_planner.views.page.drawing import task_key
from acm_planner.views.page.markup import Content, Html, tag, text_block
from acm_planner.views.subjects import KeptSource
from acm_planner.views.tallies import PARTLY_FAILED, TROUBLES
from acm_runtime.results import RunRecord

_Colouring = tuple[int, int, str]  # From one column to another, and a class.
_NOT_RUN = ("skipped", "pending", "cancelled")


def doubted_script(script: KeptSource) -> Html:
    text = tag("details", tag("summary", "The text that it keeps, unchecked"), text_block(script.text))
    return tag("div.callout.doubt", tag("p", script.doubt), text, data_tone="waiting")


def script_listing(script: KeptSource, graph: Graph, plan_number: int, record: RunRecord | None) -> Html:
    """Only for a script that compiles to the graph."""
    nodes, colours, starts = _nodes_by_line(graph), _colourings(script.text), _statement_starts(script.text)
    faulty = {fault.line for fault in record.result.diagnostics} if record else set()
    rows = []
    for number, text in enumerate(script.lines, start=1):
        start = starts.get(number, number)
        here = nodes.get(number) or nodes.get(start, [])
        state, times = _state(here, start, is_faulty=number in faulty) if record else (None, 0)
        keys = [task_key(plan_number, node.place) for node in here]
        indent = len(text) - len(text.lstrip())
        rows.append(
            tag(
                "button.line" if here else "div.line",
                tag("span.number", str(number)),
                tag("code.indent", text[:indent].expandtabs(4)),
                tag("code", _coloured(text, indent, colours[number])),
                tag("span.times", f"×{times:,}") if times > 1 and number == start else None,
                data_task=keys[0] if keys else None,
                data_tasks=" ".join(keys) or None,
                data_tone=state,
                title=f"Line {number}: {'did not run' if state == 'skipped' else state}" if state else None,
            )
        )
    return tag("div.script.roving", rows, role="group", aria_label="The script")


def _nodes_by_line(graph: Graph) -> Mapping[int, list[Node]]:
    """A line's calls come first, then its blocks and jumps, and last the computes that serve them."""
    found: defaultdict[int, list[Node]] = defaultdict(list)
    for node in sorted(graph.nodes, key=_rank):
        for line in dict.fromkeys(line for line, _ in _lines_of(node)):
            found[line].append(node)
    return found


def _rank(node: Node) -> int:
    return {"call": 0, "compute": 2}.get(node.outlined.task.kind, 1)


def _lines_of(node: Node) -> Iterator[tuple[int, bool]]:
    """Each script line of a task, and whether it surely runs when the task does, unlike one in a compute's `if`."""
    task = node.outlined.task
    if task.line is None:
        return
    code = task.compute.code.split("\n") if task.compute else [""]
    for line, text in zip(task.metadata.get("lines", [task.line]), code, strict=False):
        yield line, not text.startswith((" ", "else", "elif", "except"))


def _state(nodes: Sequence[Node], line: int, *, is_faulty: bool) -> tuple[str | None, int]:
    """How a line went, if the run tells, and how often it ran."""
    if is_faulty:
        return "failed", 0
    leading = [node for node in nodes if _rank(node) == _rank(nodes[0])]
    telling = [node for node in leading if (line, True) in _lines_of(node)]
    ran = [node for node in telling if node.status not in _NOT_RUN]
    if not ran:
        return "skipped" if telling or (leading and all(node.status in _NOT_RUN for node in leading)) else None, 0
    if all(map(_stopped_midway, ran)):
        return None, 0
    times = sum(len(n.tally.members) - sum(n.tally.counts[s] for s in _NOT_RUN) for n in ran[:1] if n.tally)
    told = (node.status for node in ran if node.outlined.task.kind != "block")
    return next((status for status in told if status in (*TROUBLES, PARTLY_FAILED, "compensated")), "succeeded"), times


def _stopped_midway(node: Node) -> bool:
    """A compute that failed stopped at one of its lines, and only the run's fault tells which."""
    return node.status == "failed" and len(set(_lines_of(node))) > 1


def _statement_starts(source: str) -> dict[int, int]:
    """For each later line of a statement that holds no other, its first."""
    simple = (n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.stmt) and "body" not in n._fields)
    spans = ((node.lineno, node.end_lineno or 0) for node in simple if not isinstance(node, ast.Match))
    return {line: first for first, last in spans for line in range(first + 1, last + 1)}


def _colourings(source: str) -> Mapping[int, list[_Colouring]]:
    found: defaultdict[int, list[_Colouring]] = defaultdict(list)
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        kind = tokenize.tok_name[token.type]
        style = "string" if "STRING" in kind else "comment" if kind == "COMMENT" else None
        if style := "keyword" if kind == "NAME" and keyword.iskeyword(token.string) else style:
            (first, start), (last, end) = token.start, token.end
            for line in range(first, last + 1):
                found[line].append((start if line == first else 0, end if line == last else len(source), style))
    return found


def _coloured(text: str, column: int, colourings: Sequence[_Colouring]) -> Iterator[Content]:
    for start, end, style in colourings:
        yield text[column:start], tag(f"span.{style}", text[max(column, start) : end])
        column = max(column, end)
    yield text[column:]
