"""One tool call: its policy verdicts, attempts, checks and end.

A call holds one of the run's slots from when it leaves the queue until it ends, waits or backs off.
"""

import math
from typing import Any

from acm_runtime.machine.commands import AskPolicy, AwaitPerson, CheckOutput, Exchange, Invoke, Sleep, WaitReason
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Checked, Failure, Raised, Returned, Settled, Woke
from acm_runtime.machine.program import UNDO
from acm_runtime.machine.state import CallPhase, Fault, Job, Outcome
from acm_schemas.documents import ErrorKind, Retry
from acm_schemas.expressions import parse

UNDO_TIMEOUT_SEC = 300
LONGEST_BACKOFF_MS = 3_600_000


def enqueue(core: Core, job: Job, index: int, phase: CallPhase) -> None:
    job.calls[index].phase = phase
    # A call that policy has just cleared goes first, so that the verdict is fresh when it is made.
    if phase == "to-call" and job.verdict is not None and len(job.calls) == 1:
        core.progress.queue.appendleft((job.id, index))
    else:
        core.progress.queue.append((job.id, index))


def dispatch_next(core: Core) -> None:
    job_id, index = core.progress.queue.popleft()
    job = core.progress.jobs[job_id]
    call = job.calls[index]
    if core.program.is_limited and job.undoes is None and call.earlier_write is None:
        _enforce_limits(core, job)
    if must_give_up(core, job, index):
        give_up(core, job, index)
        return
    core.progress.busy += 1
    if call.phase == "to-ask":
        call.phase = "asking"
        core.issue(
            AskPolicy(job=job.id, index=index, action="task.pre", input=call.input, policy_input=call.policy_input)
        )
    elif call.earlier_write is not None:
        earlier = core.program.spec.earlier_writes[call.earlier_write]
        core.note("TASK_REUSED", task=core.call_name(job, index), fromRun=earlier["runId"], input=call.input)
        _take_result(core, job, index, earlier["output"], earlier["fault"])
    else:
        _invoke(core, job, index)


def must_give_up(core: Core, job: Job, index: int) -> bool:
    """A write in doubt keeps its retries after another task fails, since they can end the doubt."""
    return core.stops(job) and not (job.calls[index].in_doubt and core.progress.halt in (None, "failure"))


def give_up(core: Core, job: Job, index: int) -> None:
    if job.calls[index].in_doubt:
        _become_unknown(core, job, index, job.calls[index].reason or "")
    else:
        _end(core, job, index, "cancelled")


def _enforce_limits(core: Core, job: Job) -> None:
    if core.progress.halt not in (None, "failure"):
        return
    budget = core.program.limits.max_cost
    cost = core.program.spent_cost + core.state.cost + (core.node(job).contract.cost or 0)
    if _time_left_ms(core) <= 0:
        _halt_at_deadline(core)
    elif budget is not None and round(cost, 9) > budget:
        message = f"{job.id} would bring the cost to {cost:g}, past the goal's budget of {budget:g}."
        core.halt("budget", Fault("budget-exceeded", message, job.id))


def _time_left_ms(core: Core) -> float:
    limit = core.program.limits.max_time_seconds
    return math.inf if limit is None else limit * 1000 - core.program.spent_ms - core.state.elapsed_ms


def _halt_at_deadline(core: Core) -> None:
    message = f"The run cannot finish within the goal's {core.program.limits.max_time_seconds:g} s."
    core.halt("deadline", Fault("deadline-exceeded", message))


def _invoke(core: Core, job: Job, index: int) -> None:
    node, call, name = core.node(job), job.calls[index], core.call_name(job, index)
    assert call.input is not None
    call.phase = "calling"
    call.attempts += 1
    core.state.cost += node.contract.cost or 0
    own_limit = UNDO_TIMEOUT_SEC if job.undoes is not None else node.task.timeout_sec or math.inf
    time_left = math.inf if job.undoes is not None else _time_left_ms(core) / 1000
    timeout = min(own_limit, time_left)
    core.note(
        "TASK_START" if job.undoes is None else "COMPENSATION_START",
        task=name.removesuffix(UNDO),
        capability=node.contract.name,
        attempt=call.attempts,
        idempotencyKey=call.key,
        input=call.input,
    )
    core.issue(
        Invoke(
            job=job.id,
            index=index,
            name=name,
            capability=node.contract.name,
            input=call.input,
            key=call.key,
            attempt=call.attempts,
            timeout_sec=None if timeout == math.inf else timeout,
            until_deadline=time_left < own_limit,
        )
    )


def on_verdict(core: Core, job: Job, command: AskPolicy, verdict: dict[str, Any]) -> None:
    index, effect = command.index, verdict["effect"]
    grounds = describe_verdict(verdict)
    if command.action == "task.post":
        _finish(core, job, index, None if effect == "allow" else f"Policy denied its output{grounds}", "REFUSED")
        return
    core.progress.busy -= 1
    if job.verdict is None or (job.verdict["effect"] != "deny" and effect != "allow"):
        job.verdict = verdict
    if effect == "deny":
        fail(core, job, index, "REFUSED", f"Policy denied it{grounds}")
        return
    if effect == "require-approval":
        job.approval = f"Policy requires approval{grounds}"
    job.calls[index].phase = "cleared"
    job.open_calls -= 1
    core.changed.append(job)


def describe_verdict(verdict: dict[str, Any]) -> str:
    rule = f" (rule {verdict['rule']})" if verdict.get("rule") else ""
    return f"{rule}: {verdict['reason']}" if verdict.get("reason") else f"{rule}."


def on_returned(core: Core, job: Job, command: Invoke, event: Returned) -> None:
    _correct_cost(core, job, event.cost)
    _take_result(core, job, command.index, event.output, event.fault, checked=bool(event.checked))


def _take_result(
    core: Core, job: Job, index: int, output: str | None, fault: str | None, *, checked: bool = False
) -> None:
    node, call = core.node(job), job.calls[index]
    call.phase, call.output, call.in_doubt, call.reason = "calling", output, False, None
    if node.contract.side_effects and job.undoes is None:
        call.effect, call.output_fault = "standing", fault
        if node.undo:
            core.progress.to_undo.append((job.id, index))
    if fault or checked or not node.checks_output:
        _after_checks(core, job, index, fault)
    else:
        exchange = Exchange(call.input, output, call.item, index)
        reads = core.reads(map(parse, node.task.verification))
        core.issue(CheckOutput(job=job.id, index=index, call=exchange, reads=reads))


def on_checked(core: Core, job: Job, command: CheckOutput, event: Checked) -> None:
    node, index, fault = core.node(job), command.index, event.fault
    if fault or node.task.verification or node.contract.invariants:
        core.note("VERIFICATION", task=core.call_name(job, index), passed=fault is None, message=fault)
    _after_checks(core, job, index, fault)


def _after_checks(core: Core, job: Job, index: int, fault: str | None) -> None:
    call = job.calls[index]
    if fault or core.program.spec.policy is None:
        _finish(core, job, index, fault, "COMPENSATION_REQUIRED" if call.effect else "FATAL_ERROR")
    else:
        ask = AskPolicy(job=job.id, index=index, action="task.post", input=call.input, output=call.output)
        ask.policy_input = call.policy_input
        core.issue(ask)


def _finish(core: Core, job: Job, index: int, fault: str | None, error: ErrorKind) -> None:
    core.progress.busy -= 1
    if fault:
        fail(core, job, index, error, fault)
    else:
        _end(core, job, index, "succeeded")


def on_raised(core: Core, job: Job, command: Invoke, event: Raised) -> None:
    index, call, contract = command.index, job.calls[command.index], core.node(job).contract
    core.progress.busy -= 1
    _correct_cost(core, job, event.cost)
    core.note("ERROR", task=command.name, attempt=call.attempts, failure=event.failure, message=event.message)
    call.reason = event.message
    call.in_doubt |= contract.side_effects and event.failure not in ("retryable", "fatal")
    if event.failure == "timeout" and command.until_deadline:
        _halt_at_deadline(core)
    if call.in_doubt and not contract.idempotent:
        _become_unknown(core, job, index, event.message)
    elif event.failure == "crash":
        enqueue(core, job, index, "to-call")
    elif retry := _retry_left(core, job, index, event.failure):
        _back_off(core, job, index, backoff_ms(retry, call.attempts, event.jitter))
    elif call.in_doubt:
        _become_unknown(core, job, index, event.message)
    else:
        fail(core, job, index, "FATAL_ERROR" if event.failure == "fatal" else "RETRYABLE_ERROR", event.message)


def _retry_left(core: Core, job: Job, index: int, failure: Failure) -> Retry | None:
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


def _back_off(core: Core, job: Job, index: int, delay_ms: int) -> None:
    if job.undoes is None and delay_ms >= _time_left_ms(core):
        _halt_at_deadline(core)
        give_up(core, job, index)
        return
    job.calls[index].phase = "backoff"
    core.note("RETRY_SCHEDULED", task=core.call_name(job, index), delayMs=delay_ms)
    core.issue(Sleep(job=job.id, index=index, until=core.state.now + delay_ms))


def on_woke(core: Core, job: Job, command: Sleep, _: Woke) -> None:
    enqueue(core, job, command.index, "to-call")


def _correct_cost(core: Core, job: Job, reported: float | None) -> None:
    if reported is not None:
        core.state.cost += reported - (core.node(job).contract.cost or 0)


def _become_unknown(core: Core, job: Job, index: int, cause: str) -> None:
    call = job.calls[index]
    call.phase, call.reason = "unknown", cause
    core.note("TASK_UNKNOWN", task=core.call_name(job, index), message=cause)
    reason: WaitReason = "unknown" if job.undoes is None else "compensation"
    message = f"{core.node(job).contract.name} may or may not have taken effect: {cause}"
    core.issue(AwaitPerson(job=job.id, index=index, reason=reason, message=message, input=call.input))


def on_settled(core: Core, job: Job, index: int, event: Settled) -> None:
    job.calls[index].in_doubt = False
    if event.outcome == "done":
        core.progress.busy += 1
        _take_result(core, job, index, event.output, None)
    elif event.outcome == "retry":
        enqueue(core, job, index, "to-call")
    else:
        fail(core, job, index, "FATAL_ERROR", f"Settled as failed by {event.by}.")


def fail(core: Core, job: Job, index: int, error: ErrorKind, reason: str) -> None:
    node, call = core.node(job), job.calls[index]
    call.error, call.reason = error, reason
    if not node.task.for_each:
        core.blame(job, error, reason)
    elif node.task.on_item_error == "fail":
        core.blame(job, error, f"item {index}: {reason}")
    else:
        core.state.recovered = True
    # A halted run undoes this write later, in its place among the others.
    if call.effect and node.undo and core.progress.halt is None:
        call.phase = "undoing"
        begin_undo(core, job, index)
    else:
        _end(core, job, index, "failed")


def begin_undo(core: Core, job: Job, index: int) -> None:
    undo = Job(core.call_name(job, index) + UNDO, job.id, undoes=index)
    core.progress.jobs[undo.id] = undo
    core.changed.append(undo)


def on_undo_ended(core: Core, undo: Job) -> None:
    assert undo.undoes is not None
    job = core.progress.jobs[undo.task]
    call = job.calls[undo.undoes]
    name = core.call_name(job, undo.undoes)
    if undo.outcome == "succeeded":
        call.effect = "undone"
        core.note("COMPENSATION_APPLIED", task=name, capability=core.node(undo).contract.name, output=undo.output)
    else:
        core.note("COMPENSATION_ABANDONED", task=name, message=undo.reason)
    if call.phase == "undoing":
        _end(core, job, undo.undoes, "failed")


def _end(core: Core, job: Job, index: int, outcome: Outcome) -> None:
    call = job.calls[index]
    call.phase, call.outcome = "ended", outcome
    job.open_calls -= 1
    core.changed.append(job)
    if core.node(job).task.for_each and (call.attempts or outcome != "cancelled"):
        core.note(
            "TASK_END",
            task=core.call_name(job, index),
            attempt=call.attempts,
            status=outcome,
            output=call.output,
            error=call.error,
            message=call.reason,
        )
