"""One tool call: its policy verdicts, attempts, checks and end.

A call holds one of the run's slots from when it leaves the queue until it ends, waits or backs off.
"""

import math
from collections.abc import Callable
from typing import Any

from acm_runtime.machine import failures, lanes
from acm_runtime.machine.batches import counting
from acm_runtime.machine.commands import (
    AskPolicy,
    AwaitPerson,
    CheckOutput,
    Exchange,
    Invoke,
    ReadClock,
    Sleep,
    WaitReason,
)
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Checked, FailureKind, Raised, Returned, Settled, Woke
from acm_runtime.machine.messages import Message, Text, say
from acm_runtime.machine.phases import CallPhase, move
from acm_runtime.machine.program import UNDO
from acm_runtime.machine.state import Call, Doubt, Fault, Job, Line, Outcome
from acm_schemas.documents import ErrorKind, Retry
from acm_schemas.expressions import parse

UNDO_TIMEOUT_SEC = 300
LONGEST_BACKOFF_MS = 3_600_000
MOST_CRASHES = 3


def enqueue(core: Core, job: Job, index: int, phase: CallPhase) -> None:
    if job.calls[index].phase != phase:
        move(job.calls[index], phase)
    if job.calls[index].is_aside:
        job.calls_returning.append(index)
        core.changed.append(job)
    # A call that policy has just cleared goes first, so that the verdict is fresh when it is made.
    # So does a suspect, which is then the only call under way.
    elif phase == "to-call" and ((job.verdict is not None and len(job.calls) == 1) or job.calls[index].suspect):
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
        _enforce_limits(core, job)
    if call.late or must_give_up(core, job, index):
        give_up(core, job, index)
        return
    if job.frame is not None and job.undoes is None and lanes.hold_for_lane(core, job, index):
        counting.judge_next(core, job, index)
        return
    if call.phase == "to-ask" and counting.must_wait_to_be_judged(core, job, index):
        return
    if call.phase == "to-call" and call.earlier_write is None and line is None and name in core.paced:
        core.progress.lines.setdefault(name, Line()).calls.append((job.id, index))
        return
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
        finish(core, job, index, earlier["fault"] or earlier["error"], earlier["error"])
    else:
        call.is_counted = True  # It has been since the run began.
        take_result(core, job, index, earlier["output"], earlier["fault"])


def _may_undo(core: Core, job: Job, call: Call) -> bool:
    """A retry that fails takes back only its own work."""
    return core.node(job).undo is not None and (call.earlier_write is None or core.program.spec.retry is None)


def is_under_policy(core: Core, job: Job) -> bool:
    return core.program.spec.policy is not None and not core.node(job).is_builtin


def exchange(core: Core, job: Job, index: int) -> Exchange:
    call = job.calls[index]
    return Exchange(call.input, call.output, call.item, index if core.node(job).task.for_each else None, call.stated)


def as_supply(call: Call) -> Exchange:
    return Exchange(call.input, call.output if call.outcome == "succeeded" else None, stated=call.stated)


def must_give_up(core: Core, job: Job, index: int) -> bool:
    """A write in doubt keeps its retries after another task fails, since they can end the doubt."""
    return core.stops(job) and not (job.calls[index].in_doubt and core.progress.halt in (None, "failure"))


def give_up(core: Core, job: Job, index: int) -> None:
    """Make no further attempt."""
    if job.calls[index].in_doubt or job.calls[index].late:
        _become_unknown(core, job, index, job.calls[index].reason or "")
    else:
        end(core, job, index, "cancelled")


def _enforce_limits(core: Core, job: Job) -> None:
    if core.progress.halt not in (None, "failure"):
        return
    budget = core.program.limits.max_cost
    cost = core.program.spent_cost + core.state.cost + (core.node(job).contract.cost or 0)
    if time_left_ms(core) <= 0:
        halt_at_deadline(core)
    elif budget is not None and round(cost, 9) > budget:
        message = say("budget-exceeded", task=job.id, cost=cost, budget=budget)
        core.halt("budget", Fault("budget-exceeded", message, job.id))


def time_left_ms(core: Core) -> float:
    limit = core.program.limits.max_time_seconds
    return math.inf if limit is None else limit * 1000 - core.program.spent_ms - core.state.elapsed_ms


def halt_at_deadline(core: Core) -> None:
    message = say("deadline-exceeded", seconds=core.program.limits.max_time_seconds or 0)
    core.halt("deadline", Fault("deadline-exceeded", message))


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
    time_left = math.inf if job.undoes is not None else time_left_ms(core) / 1000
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


def _close_attempt(core: Core, command: Invoke) -> None:
    core.progress.has_trial &= not command.on_trial


def is_cancelled_read(core: Core, job: Job) -> bool:
    is_read = job.undoes is None and not core.node(job).contract.side_effects
    return is_read and core.progress.halt == "cancel" and core.rules.cancel_stops_reads


def abandon(core: Core, job: Job, command: Invoke) -> None:
    """The engine stops the call once it is no longer pending."""
    del core.state.pending[command.ticket]
    core.progress.busy -= 1
    _close_attempt(core, command)
    end(core, job, command.index, "cancelled")


def on_verdict(core: Core, job: Job, command: AskPolicy, verdict: dict[str, Any]) -> None:
    index, effect = command.index, verdict["effect"]
    if command.action == "task.post":
        denial = None if effect == "allow" else describe_verdict("policy-denied-output", verdict)
        finish(core, job, index, denial, "REFUSED")
        return
    core.progress.busy -= 1
    counting.judge_next(core, job, index)
    if job.verdict is None or (job.verdict["effect"] != "deny" and effect != "allow"):
        job.verdict = verdict
    if effect == "deny" and job.edit:
        job.edit.fault = describe_verdict("policy-denied-call", verdict)
    elif effect == "deny":
        fail(core, job, index, "REFUSED", describe_verdict("policy-denied-call", verdict))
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
    _correct_cost(core, job, event.cost)
    if isinstance(command, Invoke):
        _close_attempt(core, command)
        if event.overran_ms:
            _warn_of_overrun(core, command, event.overran_ms)
    take_result(core, job, command.index, event.output, event.fault, checked=bool(event.checked))


def _warn_of_overrun(core: Core, command: Invoke, took_ms: int) -> None:
    message = say("call-overran", task=command.name, seconds=took_ms / 1000, limit=command.timeout_sec or 0)
    core.note("TASK_OVERRAN", task=command.name, attempt=command.attempt, message=message)
    core.state.warnings.append(Fault("call-overran", message, command.job))


def take_late_output(core: Core, job: Job, index: int) -> None:
    late = job.calls[index].late
    assert late is not None
    core.progress.busy += 1
    take_result(core, job, index, late.output, late.fault)


def take_result(
    core: Core, job: Job, index: int, output: str | None, fault: str | None, *, checked: bool = False
) -> None:
    node, call = core.node(job), job.calls[index]
    move(call, "calling")
    call.output, call.in_doubt, call.reason, call.late = output, False, None, None
    call.doubts.clear()
    if node.contract.side_effects and job.undoes is None:
        call.effect, call.output_fault = "standing", fault
        if _may_undo(core, job, call):
            core.progress.to_undo.append((job.id, index))
            if isolated := next(lanes.isolated_rounds(core, job.frame), None):
                isolated.to_undo.append((job.id, index))
    if fault or checked or not node.checks_output:
        _after_checks(core, job, index, fault)
    else:
        reads = core.reads(map(parse, node.task.verification), job.frame)
        core.issue(CheckOutput(job=job.id, index=index, call=exchange(core, job, index), reads=reads))


def on_checked(core: Core, job: Job, command: CheckOutput, event: Checked) -> None:
    node, index, fault = core.node(job), command.index, event.fault
    if fault or node.task.verification or node.contract.invariants:
        core.note("VERIFICATION", task=core.call_name(job, index), passed=fault is None, message=fault)
    _after_checks(core, job, index, fault)


def _after_checks(core: Core, job: Job, index: int, fault: str | None) -> None:
    call = job.calls[index]
    if fault or not is_under_policy(core, job):
        finish(core, job, index, fault, "COMPENSATION_REQUIRED" if call.effect else "FATAL_ERROR")
    else:
        ask = AskPolicy(job=job.id, index=index, action="task.post", input=call.input, output=call.output)
        ask.policy_input, ask.tally = call.policy_input, counting.tally(core)
        core.issue(ask)


def finish(core: Core, job: Job, index: int, fault: Text | None, error: ErrorKind) -> None:
    core.progress.busy -= 1
    if fault:
        fail(core, job, index, error, fault)
    else:
        end(core, job, index, "succeeded")


def on_interrupted(core: Core, *, orderly: bool) -> None:
    """The process that made the calls is gone. A first crash among several calls points at none of them."""
    lost = [command for command in core.state.pending.values() if isinstance(command, Invoke)]
    for command in lost:
        del core.state.pending[command.ticket]
        job = core.progress.jobs[command.job]
        crash = Raised(ticket=command.ticket, failure="crash", message="", orderly=orderly)
        _take_error(core, job, command, crash, say("process-stopped"), among_others=len(lost) > 1)


def on_raised(core: Core, job: Job, command: Invoke, event: Raised) -> None:
    _take_error(core, job, command, event, event.message)


def _take_error(
    core: Core, job: Job, command: Invoke, event: Raised, cause: Text, *, among_others: bool = False
) -> None:
    index, call, contract = command.index, job.calls[command.index], core.node(job).contract
    core.progress.busy -= 1
    _close_attempt(core, command)
    _correct_cost(core, job, event.cost)
    core.note("ERROR", task=command.name, attempt=call.attempts, failure=event.failure, message=cause)
    call.reason = cause
    if contract.side_effects and event.failure not in ("retryable", "fatal"):
        call.in_doubt = True
        call.doubts.append(command.ticket)
        core.state.doubts[command.ticket] = Doubt(command.plan, job.id, index, command.name, command.attempt)
    if event.failure == "timeout" and command.until_deadline:
        halt_at_deadline(core)
    if call.late or (call.in_doubt and not contract.idempotent):
        _become_unknown(core, job, index, cause)
    elif event.failure != "crash":
        retry_or_fail(core, job, index, event, cause)
    elif event.orderly or not core.rules.counted_crashes:
        call.suspect = command.on_trial
        enqueue(core, job, index, "to-call")
    else:
        _count_crash(core, job, command, among_others)


def _count_crash(core: Core, job: Job, command: Invoke, among_others: bool) -> None:
    """Only a crash on trial can end a call, so neither does one alone, nor one that another call has caused."""
    call, retry = job.calls[command.index], core.node(job).task.retry
    call.crashes += 1
    if command.on_trial and (call.crashes >= MOST_CRASHES or call.attempts >= (retry.attempts if retry else 1)):
        _stop_trying(core, job, command.index, "RETRYABLE_ERROR", say("call-kills-process", crashes=call.crashes))
    else:
        call.suspect = call.crashes > 1 or not among_others
        enqueue(core, job, command.index, "to-call")


def retry_or_fail(core: Core, job: Job, index: int, event: Raised, cause: Text) -> None:
    call = job.calls[index]
    if retry := _retry_left(core, job, index, event.failure):
        asked_for = min(event.retry_after_ms or 0, LONGEST_BACKOFF_MS)
        sleep(core, job, index, max(backoff_ms(retry, call.attempts, event.jitter), asked_for))
    else:
        _stop_trying(core, job, index, "FATAL_ERROR" if event.failure == "fatal" else "RETRYABLE_ERROR", cause)


def _stop_trying(core: Core, job: Job, index: int, error: ErrorKind, cause: Text) -> None:
    if job.calls[index].in_doubt:
        _become_unknown(core, job, index, cause)
    else:
        fail(core, job, index, error, cause)


def _retry_left(core: Core, job: Job, index: int, failure: FailureKind) -> Retry | None:
    retry = core.node(job).task.retry
    if retry is None or failure == "fatal" or job.calls[index].attempts >= retry.attempts:
        return None
    return None if must_give_up(core, job, index) else retry


def backoff_ms(retry: Retry, attempts: int, jitter: float) -> int:
    if retry.backoff_seconds:
        wait = retry.backoff_seconds[min(attempts, len(retry.backoff_seconds)) - 1] * 1000
    elif retry.backoff == "exp":
        wait = min(retry.base_ms * 2 ** min(attempts - 1, 40), max(LONGEST_BACKOFF_MS, retry.base_ms))
    else:
        wait = retry.base_ms
    return round(wait * (0.5 + jitter / 2) if retry.jitter else wait)


def sleep(core: Core, job: Job, index: int, delay_ms: int) -> None:
    """Wait for the next attempt, or as the built-in `sleep`."""
    if job.undoes is None and delay_ms >= time_left_ms(core):
        halt_at_deadline(core)
        give_up(core, job, index)
        return
    if not core.node(job).is_builtin:
        move(job.calls[index], "backoff")
        core.note("RETRY_SCHEDULED", task=core.call_name(job, index), delayMs=delay_ms)
    core.issue(Sleep(job=job.id, index=index, until=core.state.now + delay_ms))


def on_woke(core: Core, job: Job, command: Sleep, _: Woke) -> None:
    if job.calls[command.index].phase == "backoff":
        enqueue(core, job, command.index, "to-call")
    else:
        end(core, job, command.index, "succeeded")


def _correct_cost(core: Core, job: Job, reported: float | None) -> None:
    if reported is not None:
        core.state.cost += reported - (core.node(job).contract.cost or 0)


def _become_unknown(core: Core, job: Job, index: int, cause: Text) -> None:
    """Unless an earlier attempt has returned after all."""
    call = job.calls[index]
    if call.late:
        take_late_output(core, job, index)
        return
    move(call, "unknown")
    call.reason = cause
    core.note("TASK_UNKNOWN", task=core.call_name(job, index), message=cause)
    reason: WaitReason = "unknown" if job.undoes is None else "compensation"
    message = say("call-unknown", capability=core.node(job).contract.name, cause=cause)
    lanes.wait(core, job, AwaitPerson(job=job.id, index=index, reason=reason, message=message, input=call.input))


def on_settled(core: Core, job: Job, index: int, event: Settled) -> None:
    job.calls[index].in_doubt = False
    if event.outcome == "done":
        core.progress.busy += 1
        take_result(core, job, index, event.output, None)
    elif event.outcome == "retry":
        job.calls[index].forced = bool(event.forced)
        enqueue(core, job, index, "to-call")
    else:
        fail(core, job, index, "FATAL_ERROR", say("settled-as-failed", by=event.by))


def fail(core: Core, job: Job, index: int, error: ErrorKind, reason: Text) -> None:
    node, call = core.node(job), job.calls[index]
    call.error, call.reason = error, reason
    if not node.task.for_each:
        failures.blame(core, job, error, reason)
    elif node.task.on_item_error == "fail":
        failures.blame(core, job, error, say("item-failed", index=index, cause=reason))
    else:
        core.state.recovered = True
    # A halted run undoes this write later, in its place among the others.
    if call.effect and _may_undo(core, job, call) and core.progress.halt is None:
        move(call, "undoing")
        begin_undo(core, job, index)
    else:
        end(core, job, index, "failed")


def begin_undo(core: Core, job: Job, index: int) -> bool:
    """False if the write's compensation has been begun before."""
    undo = Job(core.call_name(job, index) + UNDO, job.id, undoes=index, frame=job.frame)
    if undo.id in core.progress.jobs:
        return False
    core.progress.jobs[undo.id] = undo
    core.changed.append(undo)
    return True


def on_undo_ended(core: Core, undo: Job) -> None:
    assert undo.undoes is not None
    job = core.progress.jobs[undo.task]
    call = job.calls[undo.undoes]
    name = core.call_name(job, undo.undoes)
    if undo.outcome == "succeeded":
        call.effect = "undone"
        counting.discount(core, job, call)
        core.note("COMPENSATION_APPLIED", task=name, capability=core.node(undo).contract.name, output=undo.output)
    else:
        core.note("COMPENSATION_ABANDONED", task=name, message=undo.reason)
    if call.phase == "undoing":
        end(core, job, undo.undoes, "failed")
    elif frame := next((frame for frame in core.frames_around(job.frame) if frame.phase == "undoing"), None):
        core.idle_frames.append(frame)


def end(core: Core, job: Job, index: int, outcome: Outcome) -> None:
    node, call = core.node(job), job.calls[index]
    move(call, "ended")
    call.outcome = outcome
    lanes.take_item_back(job, index)
    counting.judge_next(core, job, index)
    if outcome != "succeeded" and call.effect != "standing":
        counting.discount(core, job, call)
    job.open_calls -= 1
    core.changed.append(job)
    if node.supplies and node.loop:
        core.progress.supplied.setdefault(node.task.id, []).append(as_supply(call))
    if node.task.for_each and (call.attempts or outcome != "cancelled"):
        core.note(
            "TASK_END",
            task=core.call_name(job, index),
            attempt=call.attempts,
            status=outcome,
            output=call.output,
            error=call.error,
            message=call.reason,
        )
