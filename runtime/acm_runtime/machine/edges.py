"""Which task is next: edges, guards and joins."""

from acm_runtime.machine import jobs
from acm_runtime.machine.commands import EvaluateGuards
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Guarded
from acm_runtime.machine.program import Node
from acm_runtime.machine.state import Job
from acm_schemas.documents import Edge
from acm_schemas.expressions import parse

_ENDINGS = {"succeeded": "succeeded", "failed": "failed", "skipped": "was skipped", "cancelled": "was cancelled"}


def open_roots(core: Core) -> None:
    for job in list(core.progress.jobs.values()):
        if not core.node(job).incoming:
            _decide(core, job)


def on_task_ended(core: Core, job: Job) -> None:
    node = core.node(job)
    if job.outcome == "failed" and not job.unhandled:
        job.open_handlers = len(node.error_edges(job.error))
    for edge in node.outgoing:
        target = core.progress.jobs[edge.target]
        target.open_sources -= 1
        if target.open_sources == 0:
            _decide(core, target)


def _decide(core: Core, job: Job) -> None:
    """Guards are evaluated only if the task could still run: those of a doomed one may read a skipped task."""
    node = core.node(job)
    live = _live_edges(core, node)
    guards = {position: guard for position in live if (guard := node.incoming[position].guard)}
    if guards and core.progress.halt is None and _blocking_edge(node, live) is None:
        reads = core.reads(map(parse, guards.values()))
        core.issue(EvaluateGuards(job=job.id, edges=list(guards), reads=reads))
    else:
        _follow(core, job, live, live)


def on_guarded(core: Core, job: Job, command: EvaluateGuards, event: Guarded) -> None:
    node = core.node(job)
    closed = set()
    for position, result in zip(command.edges, event.results, strict=False):
        edge = node.incoming[position]
        core.note("GUARD_EVAL", **_describe(edge), result=result)
        if not result:
            closed.add(position)
    live = _live_edges(core, node)
    if event.fault is None:
        _follow(core, job, live, [position for position in live if position not in closed])
        return
    edge = node.incoming[command.edges[len(event.results)]]
    core.note("GUARD_EVAL", **_describe(edge), error=event.fault)
    job.error, job.reason = "FATAL_ERROR", f"The guard on {edge.source} -> {edge.target} is broken: {event.fault}"
    core.leave_unhandled(job)
    _account_for_failures(core, node, live, [])
    jobs.end(core, job, "failed")


def _follow(core: Core, job: Job, live: list[int], taken: list[int]) -> None:
    node = core.node(job)
    blocker = _blocking_edge(node, taken)
    runs = blocker is None and core.progress.halt is None
    _account_for_failures(core, node, live, taken if runs else [])
    if runs:
        for edge in (node.incoming[position] for position in taken):
            if edge.guard or edge.on_error:
                core.note("BRANCH_TAKEN", **_describe(edge))
        core.changed.append(job)
    elif blocker is None or core.progress.jobs[node.incoming[blocker].source].outcome == "cancelled":
        jobs.cancel(core, job)
    else:
        edge = node.incoming[blocker]
        ending = _ENDINGS[str(core.progress.jobs[edge.source].outcome)]
        false_guard = f"The guard on {edge.source} -> {edge.target} is false: {edge.guard}"
        job.reason = false_guard if blocker in live else f"{edge.source} {ending}."
        jobs.end(core, job, "skipped")


def _live_edges(core: Core, node: Node) -> list[int]:
    """The incoming edges whose source ended the way that they need."""
    return [position for position, edge in enumerate(node.incoming) if _is_live(core, edge)]


def _is_live(core: Core, edge: Edge) -> bool:
    source = core.progress.jobs[edge.source]
    if edge.on_error is None:
        return source.outcome == "succeeded"
    if source.outcome != "failed" or source.unhandled:
        return False
    return edge.on_error == source.error or edge in core.node(source).error_edges(source.error)


def _blocking_edge(node: Node, taken: list[int]) -> int | None:
    """An edge whose absence keeps the task from running, or None when its join is met."""
    if len(taken) == len(node.incoming):
        return None
    ordinary = [position for position, edge in enumerate(node.incoming) if edge.on_error is None]
    if node.task.join == "any" or not ordinary:
        return None if taken else 0
    arrived = {node.incoming[position].source for position in taken}
    return next((position for position in ordinary if node.incoming[position].source not in arrived), None)


def _account_for_failures(core: Core, node: Node, live: list[int], followed: list[int]) -> None:
    """A failure is handled only if a task really starts because of it."""
    for position in live:
        edge = node.incoming[position]
        if edge.on_error is None:
            continue
        source = core.progress.jobs[edge.source]
        if position in followed:
            core.state.recovered = True
        else:
            source.open_handlers -= 1
            if source.open_handlers == 0:
                core.leave_unhandled(source)


def _describe(edge: Edge) -> dict[str, str | None]:
    return {"from": edge.source, "to": edge.target, "guard": edge.guard, "onError": edge.on_error}
