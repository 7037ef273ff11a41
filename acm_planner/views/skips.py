"""The values that decided that a task was skipped."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from acm_planner.solving.task_paths import task_id_of
from acm_planner.views.graph import Graph
from acm_planner.views.tallies import result_at
from acm_planner.views.words import clip, compact
from acm_runtime.results import RunRecord
from acm_schemas.diagnostics import child_path
from acm_schemas.documents import Edge
from acm_schemas.expressions import ExpressionError, Reference, parse

_VALUE_WIDTH = 200


def deciding_values(graph: Graph, record: RunRecord, path: str) -> list[str]:
    """What the false guards read, as in `outputs.t1.tier = "LOW"`. They may lie before other skipped tasks."""
    results = graph.results or {}
    task_id = task_id_of(path, graph.by_id)
    body, told = path.removesuffix(task_id), list[str]()
    skipped, seen = [task_id], {task_id}
    while skipped and not told:
        node = graph.by_id.get(skipped.pop(0))
        for edge in node.outlined.incoming if node else ():
            status = source.status if (source := results.get(body + edge.source)) else None
            if status == "skipped" and edge.source not in seen:
                seen.add(edge.source)
                skipped.append(edge.source)
            elif status != "skipped" and source and (source.error is None) == (edge.on_error is None):
                told += _read_by(edge, body, graph, record)
    return list(dict.fromkeys(told))


def _read_by(edge: Edge, body: str, graph: Graph, record: RunRecord) -> Iterator[str]:
    try:
        references = parse(edge.guard).references if edge.guard else ()
    except ExpressionError:
        return
    for reference in references:
        with suppress(LookupError):
            value, depth = _follow(_root(reference, body, graph, record), reference.path)
            name = child_path(reference.root, *reference.path[:depth])
            yield f"{name} = {clip(compact(value), _VALUE_WIDTH)}{_code_behind(reference, graph)}"


def _root(reference: Reference, body: str, graph: Graph, record: RunRecord) -> Any:
    """Raises LookupError for what a record does not hold."""
    results = graph.results or {}
    rounds = [body[: end + 1] for end in reversed(range(len(body))) if body[end] == "]"]
    if reference.root == "outputs":
        node = graph.by_id[str(reference.path[0])]
        paths = dict(node.tally.instances if node.tally else ())
        nearest = next((path for scope in (*rounds, "") for path in paths if _lies_in(path, scope)), "")
        return {reference.path[0]: paths[nearest].output}
    if reference.root == "index":
        return int(rounds[0].rpartition("[")[2][:-1])
    if reference.root == "item" and (current := result_at(results, rounds[0])):
        return current.input
    return {"params": record.params, "context": record.context}[reference.root]


def _lies_in(path: str, round_path: str) -> bool:
    return path.startswith(round_path) and "[" not in path[len(round_path) :]


def _follow(value: Any, keys: tuple[str | int, ...]) -> tuple[Any, int]:
    """As far as the keys lead, and how many did."""
    for depth, key in enumerate(keys):
        try:
            value = len(value) if key == "length" and isinstance(value, list) else value[key]
        except (LookupError, TypeError):
            return value, depth
    return value, len(keys)


def _code_behind(reference: Reference, graph: Graph) -> str:
    """The statement that gave a compute's value, since its name alone tells little."""
    node = graph.by_id.get(str(reference.path[0])) if reference.root == "outputs" and reference.path[1:] else None
    code = node.outlined.task.compute.code.split("\n") if node and node.outlined.task.compute else []
    last = next((line for line in reversed(code) if line.startswith(f"{reference.path[-1]} = ")), "")
    return f", from {last.partition(' = ')[2]}" if last else ""
