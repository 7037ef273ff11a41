"""Starting a call: its place in the queue, its policy verdicts and each attempt.

A call holds one of the run's slots from when it leaves the queue until it ends, waits or backs off.
"""

import math
from collections.abc import Callable
from typing import Any

from acm_runtime.machine import lanes
from acm_runtime.machine.calls import counting, limits, outcomes
from acm_runtime.machine.commands import (
    AskPolicy,
    Invoke,
    ReadClock,
)
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Returned, Settled
from acm_runtime.machine.messages import Message, say
from acm_runtime.machine.phases import CallPhase, move
from acm_runtime.machine.program import UNDO
from acm_runtime.machine.state import Fault, Job, Line

UNDO_TIMEOUT_SEC = 300


def enqueue(core: Core, job: Job, index: int, phase: CallPhase) -> None:
    call = job.calls[index]
    if call.phase != phase:
        move(call, phase)
    if call.is_aside:
        job.calls_returning = job.calls_returning or []
        job.calls_returning.append(index)
        core.changed.append(job)
    # A call that policy has just cleared goes first, so that the verdict is fresh when it is made.
    # So does a suspect, which is then the only call under way.
    elif phase == "to-call" and ((job.verdict is not None and len(job.calls) == 1) or call.suspect):
        core.progress.queue.appendleft((job.id, index))
    else:
        core.progress.queue.append((job.id, index))


def has_free_slot(core: Core) -> bool:
    return not core.progress.has_trial and core.progress.busy < core.program.spec.concurrency


def dispatch_next(core: Core, serve_builtin: Callable[[Core, Job, int], None]) -> None:
    job_id, index = core.progress.queue.popleft()
    dispatch(core, core.progress.jobs[job_id], index, serve_builtin)


def dispatch(
    core: Core, job: Job, index: int, serve_builtin: Callable[[Core, Job, int], None], line: Line | None = None
) -> None:
    """`line` is the one that the call has stood in, and has a permit for it."""
    call, name = job.calls[index], core.node(job).contract.name
    if core.program.is_limited and job.undoes is None and call.earlier_write is None:
        limits.enforce_limits(core, job)
    if call.late or outcomes.must_give_up(core, job, index):
        outcomes.give_up(core, job, index)
        return
    if job.frame is not None and job.undoes is None and lanes.hold_for_lane(core, job, index):
        counting.judge_next(core, job, index)
        return
    if call.phase == "to-ask" and counting.must_wait_to_be_judged(core, job, index):
        return
    if call.phase == "to-call" and call.earlier_write is None and line is None and name in core.paced:
        core.progress.lines.setdefault(name, Line()).calls.append((job.id, index))
        return
    _take_slot(core, job, index, serve_builtin, line)


def _take_slot(
    core: Core, job: Job, index: int, serve_builtin: Callable[[Core, Job, int], None], line: Line | None
) -> None:
    call = job.calls[index]
    core.progress.busy += 1
    if call.phase == "to-ask":
        move(call, "asking")
        ask = AskPolicy(job=job.id, index=index, action="task.pre", input=call.input, policy_input=call.policy_input)
        ask.tally = counting.tally_with(core, job, index)
        core.issue(ask)
    elif call.earlier_write is not None:
        _reuse(core, job, index, core.program.inherited[call.earlier_write])
    elif core.node(job).is_builtin:
        serve_builtin(core, job, index)
    else:
        _invoke(core, job, index, line.permit if line else None)
        if line:
            line.permit = None


def _reuse(core: Core, job: Job, index: int, earlier: dict[str, Any]) -> None:
    call = job.calls[index]
    core.note("TASK_REUSED", task=core.call_name(job, index), fromRun=earlier["runId"], input=call.input)
    if "error" in earlier:
        call.timed_out = earlier["timedOut"]
        outcomes.finish(core, job, index, earlier["fault"] or earlier["error"], earlier["error"])
    else:
        call.is_counted = True  # It has been since the run began.
        outcomes.take_result(core, job, index, earlier["output"], earlier["fault"])


def begin_attempt(core: Core, job: Job, index: int) -> None:
    contract, call = core.node(job).contract, job.calls[index]
    move(call, "calling")
    call.attempts += 1
    core.state.cost += contract.cost or 0
    core.note(
        "TASK_START" if job.undoes is None else "COMPENSATION_START",
        task=core.call_name(job, index).removesuffix(UNDO),
        capability=contract.name,
        attempt=call.attempts,
        idempotencyKey=call.key,
        input=call.input,
    )


def _invoke(core: Core, job: Job, index: int, permit: int | None) -> None:
    node, call, name = core.node(job), job.calls[index], core.call_name(job, index)
    assert call.input is not None
    begin_attempt(core, job, index)
    own_limit = UNDO_TIMEOUT_SEC if job.undoes is not None else node.task.timeout_sec or math.inf
    time_left = limits.time_left_ms(core) / 1000 if core.program.is_limited and job.undoes is None else math.inf
    timeout = min(own_limit, time_left)
    core.issue(
        Invoke(
            job=job.id,
            index=index,
            name=name,
            capability=node.contract.name,
            input=call.input,
            stated=call.stated,
            key=call.key,
            attempt=call.attempts,
            timeout_sec=None if timeout == math.inf else timeout,
            until_deadline=time_left < own_limit,
            on_trial=call.suspect,
            forced=call.forced,
            permit=permit,
        )
    )
    core.progress.has_trial, call.suspect, call.forced = call.suspect, False, False


def close_attempt(core: Core, command: Invoke) -> None:
    core.progress.has_trial &= not command.on_trial


def is_cancelled_read(core: Core, job: Job) -> bool:
    is_read = job.undoes is None and not core.node(job).contract.side_effects
    return is_read and core.progress.halt == "cancel" and core.rules.cancel_stops_reads


def abandon(core: Core, job: Job, command: Invoke) -> None:
    """The engine stops the call once it is no longer pending."""
    del core.state.pending[command.ticket]
    core.progress.busy -= 1
    close_attempt(core, command)
    outcomes.end(core, job, command.index, "cancelled")


def on_verdict(core: Core, job: Job, command: AskPolicy, verdict: dict[str, Any]) -> None:
    index, effect = command.index, verdict["effect"]
    if command.action == "task.post":
        denial = None if effect == "allow" else describe_verdict("policy-denied-output", verdict)
        outcomes.finish(core, job, index, denial, "REFUSED")
        return
    core.progress.busy -= 1
    counting.judge_next(core, job, index)
    if job.verdict is None or (job.verdict["effect"] != "deny" and effect != "allow"):
        job.verdict = verdict
    if effect == "deny" and job.edit:
        job.edit.fault = describe_verdict("policy-denied-call", verdict)
    elif effect == "deny":
        outcomes.fail(core, job, index, "REFUSED", describe_verdict("policy-denied-call", verdict))
        return
    if effect == "require-approval":
        job.approval = describe_verdict("policy-requires-approval", verdict)
    move(job.calls[index], "cleared")
    job.open_calls -= 1
    core.changed.append(job)


def describe_verdict(decision: str, verdict: dict[str, Any]) -> Message:
    grounds = {key: str(verdict[key]) for key in ("rule", "reason") if verdict.get(key)}
    code = "verdict" + "-by-rule" * ("rule" in grounds) + "-because" * ("reason" in grounds)
    return say(code, decision=say(decision), **grounds)


def on_returned(core: Core, job: Job, command: Invoke | ReadClock, event: Returned) -> None:
    correct_cost(core, job, event.cost)
    if isinstance(command, Invoke):
        close_attempt(core, command)
        if event.overran_ms:
            _warn_of_overrun(core, command, event.overran_ms)
    outcomes.take_result(core, job, command.index, event.output, event.fault, checked=bool(event.checked))


def _warn_of_overrun(core: Core, command: Invoke, took_ms: int) -> None:
    message = say("call-overran", task=command.name, seconds=took_ms / 1000, limit=command.timeout_sec or 0)
    core.note("TASK_OVERRAN", task=command.name, attempt=command.attempt, message=message)
    core.state.warnings.append(Fault("call-overran", message, command.job))


def correct_cost(core: Core, job: Job, reported: float | None) -> None:
    if reported is not None:
        core.state.cost += reported - (core.node(job).contract.cost or 0)


def on_settled(core: Core, job: Job, index: int, event: Settled) -> None:
    job.calls[index].in_doubt = False
    if event.outcome == "done":
        core.progress.busy += 1
        outcomes.take_result(core, job, index, event.output, None)
    elif event.outcome == "retry":
        job.calls[index].forced = bool(event.forced)
        enqueue(core, job, index, "to-call")
    else:
        outcomes.fail(core, job, index, "FATAL_ERROR", say("settled-as-failed", by=event.by))
