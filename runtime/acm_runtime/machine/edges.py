"""Which task is next: edges, guards and joins."""

from acm_runtime.machine import failures, jobs
from acm_runtime.machine.commands import EvaluateGuards
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Guarded
from acm_runtime.machine.messages import Message, say
from acm_runtime.machine.program import Node
from acm_runtime.machine.state import Job, Jump
from acm_schemas.documents import Edge, Task
from acm_schemas.expressions import parse


def add_jobs(core: Core, tasks: list[Task], frame_id: str | None) -> list[Job]:
    added = []
    for task in tasks:
        path = task.id if frame_id is None else f"{frame_id}.{task.id}"
        job = Job(path, path, frame=frame_id, open_sources=len(core.graph.nodes[task.id].incoming))
        core.progress.jobs[path] = job
        added.append(job)
    return added


def open_body(core: Core, tasks: list[Task], frame_id: str) -> None:
    open_roots(core, add_jobs(core, tasks, frame_id))


def open_roots(core: Core, body: list[Job]) -> None:
    for job in body:
        if job.open_sources == 0:
            _decide(core, job)


def on_task_ended(core: Core, job: Job) -> None:
    node = core.node(job)
    if job.outcome == "failed" and not job.unhandled:
        job.open_handlers = len(node.error_edges(job.error))
    for edge in node.outgoing:
        target = core.sibling(job, edge.target)
        target.open_sources -= 1
        if target.open_sources == 0:
            _decide(core, target)
    if job.frame is not None:
        frame = core.progress.frames[job.frame]
        frame.open_jobs -= 1
        if frame.open_jobs == 0:
            core.idle_frames.append(frame)


def _jump_past(core: Core, job: Job) -> Jump | None:
    exit_ = core.progress.frames[job.frame].exit if job.frame else None
    return exit_ if isinstance(exit_, Jump) else None


def _may_start(core: Core, job: Job) -> bool:
    return not core.stops(job) and _jump_past(core, job) is None


def _decide(core: Core, job: Job) -> None:
    """Guards are evaluated only if the task could still run: those of a doomed one may read a skipped task."""
    node = core.node(job)
    live = _live_edges(core, job, node) if node.incoming else []
    if node.is_plainly_reached and len(live) == len(node.incoming) and _may_start(core, job):
        core.changed.append(job)
        return
    guards = {position: guard for position in live if (guard := node.incoming[position].guard)}
    if guards and _may_start(core, job) and _blocking_edge(node, live) is None:
        reads = core.reads(map(parse, guards.values()), job.frame)
        core.issue(EvaluateGuards(job=job.id, edges=list(guards), reads=reads))
    else:
        _follow(core, job, live, live)


def on_guarded(core: Core, job: Job, command: EvaluateGuards, event: Guarded) -> None:
    node = core.node(job)
    closed = set()
    for position, result in zip(command.edges, event.results, strict=False):
        edge = node.incoming[position]
        core.note("GUARD_EVAL", **_describe(job, edge), result=result)
        if not result:
            closed.add(position)
    live = _live_edges(core, job, node)
    if event.fault is None:
        _follow(core, job, live, [position for position in live if position not in closed])
        return
    edge = node.incoming[command.edges[len(event.results)]]
    core.note("GUARD_EVAL", **_describe(job, edge), error=event.fault)
    job.error = "FATAL_ERROR"
    job.reason = say("guard-broken", source=edge.source, target=edge.target, cause=event.fault)
    failures.leave_unhandled(core, job)
    _account_for_failures(core, job, live, [])
    jobs.end(core, job, "failed")


def _follow(core: Core, job: Job, live: list[int], taken: list[int]) -> None:
    node = core.node(job)
    blocker = _blocking_edge(node, taken)
    runs = blocker is None and _may_start(core, job)
    _account_for_failures(core, job, live, taken if runs else [])
    if runs:
        for edge in (node.incoming[position] for position in taken):
            if edge.guard or edge.on_error:
                core.note("BRANCH_TAKEN", **_describe(job, edge))
        core.changed.append(job)
    elif jump := _jump_past(core, job):
        job.reason = say("body-left", jump=jump.by)
        jobs.end(core, job, "skipped")
    elif blocker is None or core.sibling(job, node.incoming[blocker].source).outcome == "cancelled":
        jobs.cancel(core, job)
    else:
        job.reason = _why_not_taken(core, job, node.incoming[blocker], is_live=blocker in live)
        jobs.end(core, job, "skipped")


def _why_not_taken(core: Core, job: Job, edge: Edge, *, is_live: bool) -> Message:
    if is_live:
        return say("guard-false", source=edge.source, target=edge.target, guard=edge.guard or "")
    return say(f"source-{core.sibling(job, edge.source).outcome}", source=edge.source)


def _live_edges(core: Core, job: Job, node: Node) -> list[int]:
    """The incoming edges whose source ended the way that they need."""
    return [position for position, edge in enumerate(node.incoming) if _is_live(core, job, edge)]


def _is_live(core: Core, job: Job, edge: Edge) -> bool:
    source = core.sibling(job, edge.source)
    if edge.on_error is None:
        return source.outcome == "succeeded" and source.jump is None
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


def _account_for_failures(core: Core, job: Job, live: list[int], followed: list[int]) -> None:
    """A failure is handled only if a task really starts because of it."""
    for position in live:
        edge = core.node(job).incoming[position]
        if edge.on_error is None:
            continue
        source = core.sibling(job, edge.source)
        if position in followed:
            core.state.recovered = True
        else:
            source.open_handlers -= 1
            if source.open_handlers == 0:
                failures.leave_unhandled(core, source)


def _describe(job: Job, edge: Edge) -> dict[str, str | None]:
    source = edge.source if job.frame is None else f"{job.frame}.{edge.source}"
    return {"from": source, "to": job.id, "guard": edge.guard, "onError": edge.on_error}
