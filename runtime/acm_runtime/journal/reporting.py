"""A run's state in the terms that users see. Only shown forms of values appear here."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from acm_runtime.journal.history import History
from acm_runtime.machine.blocks import round_failure, rounds_of
from acm_runtime.machine.commands import AwaitPerson
from acm_runtime.machine.program import UNDO
from acm_runtime.machine.state import Call, Fault, Frame, Job
from acm_runtime.results import RunRecord, RunResult, TaskResult, TaskStatus, Waiting
from acm_runtime.spec import PREVIEW
from acm_runtime.timestamps import timestamp
from acm_runtime.values.blobs import Values, Viewer
from acm_runtime.wording import sentence
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import PlanSet
from acm_schemas.documents.previews import Preview
from acm_schemas.system.collector import collector_paused

_MOST_NAMED = 20
_LAST_MILLISECOND = 253_402_300_799_999  # Of the year 9999.
_REMEDIES = {
    "task-failed": "Mend the cause, then go on with `acm retry`, or start a new run with --again.",
    "task-refused": "A refusal is final for this run. Once its cause is gone, use `acm retry`, or run with --again.",
    "plan-refused": "Change the plan or the policy, then start a new run with --again.",
    "deadline-exceeded": "Raise the goal's maxTimeSeconds, or plan less work.",
    "budget-exceeded": "Raise the goal's maxCost, or plan cheaper work.",
    "loop-bound": "If so many are meant, raise it: `with options(rounds=N)` in a script, `rounds` in a block.",
    "sandbox-limit": "Look for a loop that does not end, or let a tool do the heavy work.",
    "call-overran": "An async tool must not block. Make it an ordinary `def`, or use asyncio.to_thread.",
    "settlement-contradicted": "See LATE_RESULT in the ledger, and check what stands: it may have happened twice.",
    "outputs-failed": "Give a default, with ?? or ?., to what may be absent.",
}


@collector_paused()
def result_of(history: History, bundle: Path | None = None) -> RunResult:
    state, shown = history.state, history.data.values.viewer()
    graph = history.data.program.graphs[state.progress.plan]
    waiting = [waiting_of(history, wait, shown) for wait in state.waiting.values()]
    reasons = {state.progress.jobs[wait.job].task: _waits_for(history, wait) for wait in _waits_of_tasks(history)}
    fell_short = state.status == "recovered" or state.goal_met is False or bool(state.progress.uncovered)
    statuses = task_status(history).items()
    return RunResult(
        run_id=history.run_id,
        plan_id=graph.plan.id,
        status=state.status,
        tasks={name: _task(history, shown, name, status, reasons.get(name)) for name, status in statuses},
        outputs=shown(state.outputs) or {},
        goal_met=state.goal_met,
        waiting=waiting,
        bundle=bundle,
        cost=round(state.cost, 9),
        degraded=graph.plan.degraded or fell_short,
        diagnostics=_diagnostics(history),
        retry_of=(history.spec.retry or {}).get("runId"),
    )


def record_of(history: History, result: RunResult) -> RunRecord:
    spec, contracts = history.data.shown_spec, list(history.data.program.contracts.values())
    plans, preview = PlanSet.model_validate(spec.plans), Preview.model_validate(spec.preview) if spec.preview else None
    shown = Values(history.data.values.public).shown  # A record holds no sensitive value.
    return RunRecord(result, plans, spec.context, spec.params, history.entries(), contracts, preview, shown)


def task_status(history: History) -> dict[str, TaskStatus]:
    """Of each task of the plan, and then of each instance of a task in a block."""
    progress = history.state.progress
    statuses: dict[str, TaskStatus] = {
        task.id: "pending" for task in history.data.program.plans.get(progress.plan).tasks
    }
    statuses |= {job.id: _job_status(job) for job in progress.jobs.values() if job.undoes is None}
    for wait in _waits_of_tasks(history):
        job = progress.jobs[progress.jobs[wait.job].task]
        statuses[job.id] = "unknown" if wait.reason == "unknown" else "waiting"
        while job.frame is not None:
            job = progress.jobs[progress.frames[job.frame].block]
            statuses[job.id] = statuses[job.id] if job.outcome else "waiting"
    return statuses


def _waits_of_tasks(history: History) -> list[AwaitPerson]:
    return [wait for wait in history.state.waiting.values() if wait.job]


def waiting_name(history: History, wait: AwaitPerson) -> str:
    """How a person names this wait: the task, or its item. A compensation goes by the name of its write."""
    if not wait.job:
        return PREVIEW
    if wait.job.endswith(UNDO):
        return wait.job.removesuffix(UNDO)
    is_item = wait.reason != "approval" and history.data.program.node(wait.plan, wait.job).task.for_each
    return f"{wait.job}[{wait.index}]" if is_item else wait.job


def listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else "")


def waiting_of(history: History, wait: AwaitPerson, viewer: Viewer | None = None) -> Waiting:
    """What is to be approved before the first task is the run's preview."""
    shown = (viewer or history.data.values.shown)(wait.input) if wait.job else history.spec.preview
    node = history.data.program.node(wait.plan, wait.job) if wait.reason in ("event", "question") else None
    return Waiting(
        waiting_name(history, wait),
        wait.reason,
        shown,
        _waits_for(history, wait),
        until=None if wait.expires_at is None else timestamp(min(wait.expires_at, _LAST_MILLISECOND)),
        roles=(wait.approvers and wait.approvers.named) or None,
        name=history.data.values.shown(wait.input)["name"] if wait.reason == "event" else None,
        schema=node.contract.output_schema if node else None,
    )


def _waits_for(history: History, wait: AwaitPerson) -> str:
    is_question = wait.reason == "question"
    return history.data.values.shown(wait.input)["question"] if is_question else sentence(wait.message)


def _unused_events(history: History) -> Iterator[Diagnostic]:
    kept = [event for events in history.state.inbox.values() for event in events]
    for event in kept:
        for task, fault in event.refused_by.items():
            message = f"{task} did not take an event {event.name!r}. {fault}"
            yield Diagnostic("event-refused", message, "The ledger has it. Send one that fits.", severity="warning")
    if kept and history.state.ended:
        message = f"No task took these events: {listed([repr(event.name) for event in kept])}."
        yield Diagnostic("event-unused", message, "They changed nothing. The ledger has them.", severity="warning")


def _task(history: History, shown: Viewer, task_id: str, status: TaskStatus, waits_for: str | None) -> TaskResult:
    progress = history.state.progress
    node = history.data.program.node(progress.plan, task_id)
    job, name = progress.jobs.get(task_id) or Job(task_id, task_id), node.contract.name
    items = None
    if node.task.is_loop:
        items = [_round(history, shown, job, frame) for frame in rounds_of(progress.frames, job)]
    elif node.task.for_each:
        items = [_item(history, shown, name, call, f"{task_id}[{index}]") for index, call in enumerate(job.calls)]
    # A write that failed a later check still has the output that it returned.
    output = job.output or (job.calls[0].output if job.calls and items is None else None)
    return TaskResult(
        capability=name,
        status=status,
        attempts=sum(map(attrgetter("attempts"), job.calls)),
        input=shown(job.input),
        output=shown(output),
        error=job.error,
        reason=waits_for or sentence(job.reason),
        items=items,
        kind=node.kind,
        line=node.task.line,
        undo=_undo(history, shown, task_id) if node.undo else None,
    )


def _item(history: History, shown: Viewer, capability: str, call: Call, path: str) -> TaskResult:
    given, output = map(shown, (call.input, call.output))
    status, reason = _call_status(call), sentence(call.reason)
    return TaskResult(
        capability, status, call.attempts, given, output, call.error, reason, undo=_undo(history, shown, path)
    )


def _undo(history: History, shown: Viewer, write: str) -> TaskResult | None:
    progress = history.state.progress
    if (job := progress.jobs.get(write + UNDO)) is None:
        return None
    waits = job.phase in ("approval", "stuck") or any(call.phase == "unknown" for call in job.calls)
    given, output = map(shown, (job.input, job.output))
    name, attempts = history.data.program.node(progress.plan, job.id).contract.name, sum(c.attempts for c in job.calls)
    status = "waiting" if waits else _job_status(job)
    return TaskResult(name, status, attempts, given, output, job.error, sentence(job.reason))


def _round(history: History, shown: Viewer, loop: Job, frame: Frame) -> TaskResult:
    """A round's `input` is its item."""
    item, output = map(shown, (frame.item, frame.output))
    error, reason = round_failure(frame, loop)
    status: TaskStatus = frame.outcome or ("waiting" if history.state.status == "waiting" else "running")
    return TaskResult("", status, 0, item, output, error, sentence(reason), kind="round")


def _job_status(job: Job) -> TaskStatus:
    if job.outcome is None:
        return "running" if job.phase == "open" or any(call.attempts for call in job.calls) else "pending"
    effects = set(map(attrgetter("effect"), job.calls))
    return "compensated" if "undone" in effects and "standing" not in effects else job.outcome


def _call_status(call: Call) -> TaskStatus:
    if call.effect == "undone":
        return "compensated"
    return call.outcome or ("unknown" if call.phase == "unknown" else "running" if call.attempts else "pending")


def _explain(history: History, fault: Fault) -> Diagnostic:
    graph = history.data.program.graphs[history.state.progress.plan]
    line = fault.line or (graph.node(fault.task).task.line if fault.task else None)
    message = sentence(fault.message)
    return Diagnostic(fault.code, f"Line {line}, {message}" if line else message, _REMEDIES[fault.code], line=line)


def _diagnostics(history: History) -> list[Diagnostic]:
    state, progress = history.state, history.state.progress
    failed_over = f"{history.spec.plan_id} failed, so {progress.plan} ran."
    found = [
        Diagnostic("failed-over", f"{failed_over} {sentence(fault.message)}", severity="warning")
        for fault in state.earlier_faults
    ]
    found += [_explain(history, fault) for fault in progress.faults]
    found += [replace(_explain(history, warning), severity="warning") for warning in state.warnings]
    found += _unused_events(history)
    for said in dict.fromkeys(progress.uncovered):
        message = f"No tool serves a part of the goal: {history.data.values.shown(said)['reason']}"
        found.append(Diagnostic("uncovered", message, "Do that part by other means.", severity="warning"))
    stopped = progress.jobs.values() if state.status in ("failed", "cancelled") else ()
    if standing := [job.id for job in stopped if any(call.effect == "standing" for call in job.calls)]:
        hint = "A new run would make them again. Undo them by hand, or give them a compensation."
        message = f"These writes were not undone: {listed(standing)}."
        found.append(Diagnostic("writes-stand", message, hint, severity="warning"))
    return found
