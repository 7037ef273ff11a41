"""The join that skips a task which was meant to run either way: "if X, cancel; then always post"."""

from collections.abc import Iterator
from contextlib import suppress
from heapq import nsmallest

from acm_schemas.checks.findings import Findings
from acm_schemas.checks.logic.diagrams import FALSE, Condition
from acm_schemas.checks.logic.paths import Paths
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.documents import Capability, Task, all_tasks
from acm_schemas.expressions import ExpressionError, template_references

_SOURCES_TRIED = 4


def check_join(task: int, contract: Capability | None, paths: Paths, findings: Findings) -> None:
    """Warn where an edge leads past a conditional task, which `join: all` waits for all the same.

    A task clearly means that if it states its join, has a guard of its own, or needs a result of the branch.
    """
    graph, stated = paths.graph, paths.graph.tasks[task]
    links = graph.incoming[task]
    if "join" in stated.model_fields_set or paths.ran[task] == FALSE:
        return
    if any(link.edge.guard is not None or link.edge.on_error for link in links):
        return
    for early in nsmallest(_SOURCES_TRIED, {link.source for link in links}, key=graph.rank.__getitem__):
        branch = next((link.source for link in links if _is_passed(link.source, early, task, paths)), None)
        if branch is None:
            continue
        needed = _needs(stated, contract, task, paths)
        if not any(_is_conditional(source, paths.succeeded[early], paths) for source in needed):
            name, skipped, before = stated.id, graph.tasks[branch].id, graph.tasks[early].id
            message = f"{name} is skipped whenever {skipped} is, though an edge from {before} leads past it."
            hint = f"To run {name} either way, set join: any on it. To run it only after {skipped}, state join: all."
            findings.warn("skipped-join", ("tasks", task), message, hint)
        return


def _is_passed(branch: int, early: int, task: int, paths: Paths) -> bool:
    """Whether a guard can skip the branch, which comes after `early`, and leave the way to the task open."""
    if paths.ran[branch] == paths.succeeded[early] or not paths.graph.precedes(early, branch):
        return False
    skipped = paths.diagrams.without(paths.succeeded[early], paths.arrived(branch))
    return paths.depends_on_values(paths.diagrams.without(skipped, paths.cut(task)))


def _is_conditional(source: int, passed: Condition, paths: Paths) -> bool:
    return paths.diagrams.without(passed, paths.ran[source]) != FALSE


def _needs(stated: Task, contract: Capability | None, task: int, paths: Paths) -> Iterator[int]:
    """The tasks without which this one could not run."""
    graph = paths.graph
    required = capabilities_read(contract) if contract else []
    yield from (link.source for link in graph.incoming[task] if graph.tasks[link.source].capability in required)
    for inner in all_tasks([stated]):
        with suppress(ExpressionError):
            for ref in template_references([inner.input, inner.for_each, inner.idem_key]):
                source = graph.index.get(str(ref.path[0])) if ref.root == "outputs" and ref.path else None
                if source is not None and not ref.first_optional and graph.precedes(source, task):
                    yield source
