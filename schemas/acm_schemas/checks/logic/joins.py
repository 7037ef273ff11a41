"""The join that skips a task which was meant to run either way: "if X, cancel; then always post"."""

from collections.abc import Iterator
from contextlib import suppress

from acm_schemas.checks.findings import Findings
from acm_schemas.checks.logic.diagrams import FALSE, Condition
from acm_schemas.checks.logic.paths import Paths
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.documents import Capability, Task, all_tasks
from acm_schemas.expressions import ExpressionError, template_expressions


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
    early = min((link.source for link in links), key=graph.rank.__getitem__)
    passed = paths.succeeded[early]
    for link in links:
        if paths.ran[link.source] == passed or not graph.precedes(early, link.source):
            continue
        skipped = paths.diagrams.without(passed, paths.arrived(link.source))
        if not paths.depends_on_values(paths.diagrams.without(skipped, paths.cut(task))):
            continue
        if not any(_is_conditional(source, passed, paths) for source in _needs(stated, contract, task, paths)):
            branch, name, before = link.edge.source, stated.id, graph.tasks[early].id
            message = f"{name} is skipped whenever {branch} is, though an edge from {before} leads past it."
            hint = f"To run {name} either way, set join: any on it. To run it only after {branch}, state join: all."
            findings.warn("skipped-join", ("tasks", task), message, hint)
        return


def _is_conditional(source: int, passed: Condition, paths: Paths) -> bool:
    return paths.diagrams.without(passed, paths.ran[source]) != FALSE


def _needs(stated: Task, contract: Capability | None, task: int, paths: Paths) -> Iterator[int]:
    """The tasks without which this one could not run."""
    graph = paths.graph
    required = capabilities_read(contract) if contract else []
    yield from (link.source for link in graph.incoming[task] if graph.tasks[link.source].capability in required)
    for inner in all_tasks([stated]):
        with suppress(ExpressionError):
            for expression in template_expressions([inner.input, inner.for_each, inner.idem_key]):
                for ref in expression.references:
                    source = graph.index.get(str(ref.path[0])) if ref.root == "outputs" and ref.path else None
                    if source is not None and not ref.first_optional and graph.precedes(source, task):
                        yield source
