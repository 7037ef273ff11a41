"""One task or one compensation: bind, clear with policy, get approval, call, end.

Every call of a job is bound and cleared before the first is made, so that one approval can cover them all.
"""

import hashlib
from operator import attrgetter

from acm_runtime.machine import failures, lanes
from acm_runtime.machine.calls import approvals, attempts, edits, outcomes, reuse
from acm_runtime.machine.commands import AwaitPerson, Bind, Collect, EditedInput, ItemOutcome, Supplied
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Bound, Settled
from acm_runtime.machine.messages import say
from acm_runtime.machine.phases import move
from acm_runtime.machine.state import Call, Job, Outcome

_outcome_of, _attempts_of = attrgetter("outcome"), attrgetter("attempts")


def advance(core: Core, job: Job) -> None:
    if job.phase in ("blocked", "edited"):
        _bind(core, job)
        return
    if job.edit and job.phase == "clearing" and _under_way(job) == 0:
        edits.conclude(core, job)
    if job.phase == "clearing" and job.open_calls == 0:
        job.ask_at = approvals.first_to_approve(core, job)
        move(job, "calling")
    if job.phase == "calling":
        _make_calls(core, job)


def _bind(core: Core, job: Job) -> None:
    node = core.node(job)
    move(job, "binding")
    undoes = None if job.undoes is None else outcomes.exchange(core, core.progress.jobs[job.task], job.undoes)
    command = Bind(job=job.id, reads=core.reads(node.expressions, job.frame), suppliers={}, undoes=undoes)
    for name, task_ids in node.suppliers.items():
        _add_suppliers(core, job, command, name, task_ids)
    if job.edit:
        command.edit = EditedInput(job.edit.envelope, [call.input for call in job.calls])
    core.issue(command)


def _add_suppliers(core: Core, job: Job, command: Bind, name: str, task_ids: list[str]) -> None:
    """A supplier's instance in this round stands for it. Where it has made no call, those of other rounds do."""
    command.suppliers[name] = []
    for task_id in task_ids:
        supplier = core.instance(task_id, job.frame)
        if supplier and supplier.calls:
            command.suppliers[name] += map(outcomes.as_supply, supplier.calls)
        elif calls := core.progress.supplied.get(task_id):
            command.supplied_in_loops = command.supplied_in_loops or {}
            command.supplied_in_loops.setdefault(name, []).append(Supplied(task_id, calls, len(calls)))


def on_bound(core: Core, job: Job, _: Bind, event: Bound) -> None:
    if job.edit:
        edits.on_bound(core, job, event)
        return
    move(job, "clearing")
    job.input, job.approval, job.rules_met = event.input, event.approval, tuple(event.rules_met or ())
    core.changed.append(job)
    if event.fault:
        failures.blame(core, job, "FATAL_ERROR", event.fault)
    job.calls += [Call.of(bound, bound.key or _default_key(core, job, at)) for at, bound in enumerate(event.calls)]
    if core.program.spec.retry and job.undoes is None:
        reuse.claim_retried(core, job)
    is_judged = outcomes.is_under_policy(core, job)
    for index, (call, bound) in enumerate(zip(job.calls, event.calls, strict=True)):
        if bound.same_as_earlier is not None and call.earlier_write is None:
            reuse.claim_replanned(core, job, call, bound.same_as_earlier)
        if bound.previewed and call.earlier_write is None:
            approvals.use_entry(core, job, index, bound.previewed)
        if bound.error and call.earlier_write is None:
            job.open_calls += 1
            outcomes.fail(core, job, index, bound.error, bound.fault or "")
        elif is_judged and call.earlier_write is None:
            job.open_calls += 1
            attempts.enqueue(core, job, index, "to-ask")


def _default_key(core: Core, job: Job, index: int) -> str:
    parts = (core.program.spec.run_id, core.progress.plan, core.call_name(job, index))
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def _under_way(job: Job) -> int:
    return job.open_calls - job.calls_aside


def _make_calls(core: Core, job: Job) -> None:
    """Unless it is set aside, an `unknown` item keeps its place, so a sequence does not run past it."""
    if job.open_calls == 0 and job.next_call == len(job.calls) and job.ask_at is None:
        _conclude(core, job)
        return
    most_at_once = core.node(job).task.concurrency or core.program.spec.concurrency
    held_from = len(job.calls) if job.ask_at is None or core.stops(job) else job.ask_at
    while job.calls_returning and _under_way(job) < most_at_once:
        index = job.calls_returning.pop(0)
        lanes.take_item_back(job, index)
        attempts.enqueue(core, job, index, "to-call")
    while job.next_call < held_from and _under_way(job) < most_at_once:
        index = job.next_call
        job.next_call += 1
        if job.calls[index].phase != "cleared":
            continue
        job.open_calls += 1
        if core.stops(job):
            outcomes.give_up(core, job, index)
        else:
            attempts.enqueue(core, job, index, "to-call")
    if held_from < len(job.calls) and _under_way(job) == 0:
        approvals.ask(core, job, held_from)
    elif job.open_calls == 0:
        _conclude(core, job)


def _conclude(core: Core, job: Job) -> None:
    if job.error and job.undoes is not None:
        move(job, "stuck")
        message = say("undo-failed", capability=core.node(job).contract.name, cause=job.reason or "")
        core.note("COMPENSATION_FAILED", task=job.id, error=job.error, message=job.reason)
        lanes.wait(core, job, AwaitPerson(job=job.id, reason="compensation", message=message, input=job.input))
    elif job.error:
        end(core, job, "failed")
    elif "cancelled" in map(_outcome_of, job.calls):
        cancel(core, job)
    elif core.node(job).task.for_each:
        _collect(core, job)
    else:
        succeed(core, job, job.calls[0].output)


def _collect(core: Core, job: Job) -> None:
    move(job, "collecting")
    outputs, outcomes = [call.output if call.outcome == "succeeded" else None for call in job.calls], None
    if core.node(job).task.id in core.graph.outcomes_read:
        outcomes = [ItemOutcome(str(call.outcome), call.error, call.reason) for call in job.calls]
    core.issue(Collect(job=job.id, outputs=outputs, outcomes=outcomes))


def on_undo_settled(core: Core, job: Job, event: Settled) -> None:
    """A person undid the write by other means, wants it tried again, or lets it stand."""
    if event.outcome == "done":
        succeed(core, job, event.output)
    elif event.outcome == "failed":
        job.reason = say("write-stands", by=event.by)
        end(core, job, "failed")
    else:
        fresh = core.progress.jobs[job.id] = Job(job.id, job.task, job.undoes, job.frame)
        core.changed.append(fresh)


def succeed(core: Core, job: Job, output: str | None) -> None:
    job.output = output
    end(core, job, "succeeded")


def cancel(core: Core, job: Job) -> None:
    if core.progress.halt is None and (failure := core.failure_around(job.frame)):
        job.reason = say("body-failed", task=failure.task)
    else:
        job.reason = say("run-cancelled" if core.progress.halt == "cancel" else "run-stopped")
    end(core, job, "cancelled")


def end(core: Core, job: Job, outcome: Outcome) -> None:
    move(job, "ended")
    job.outcome = outcome
    if job.undoes is not None:
        outcomes.on_undo_ended(core, job)
        return
    core.ended.append(job)
    if outcome == "skipped":
        core.note("TASK_SKIPPED", task=job.id, reason=job.reason)
    else:
        tries = sum(map(_attempts_of, job.calls))
        core.note(
            "TASK_END",
            task=job.id,
            attempt=tries,
            status=outcome,
            output=job.output,
            error=job.error,
            message=job.reason,
        )
