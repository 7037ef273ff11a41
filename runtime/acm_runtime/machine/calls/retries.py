"""What follows an attempt that failed or was lost in a crash: another, a wait before it, or none."""

from acm_runtime.machine.calls import attempts, limits, outcomes
from acm_runtime.machine.commands import (
    Invoke,
    Sleep,
)
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import FailureKind, Raised, Woke
from acm_runtime.machine.messages import Text, say
from acm_runtime.machine.phases import move
from acm_runtime.machine.state import Doubt, Job
from acm_schemas.documents import ErrorKind, Retry

LONGEST_BACKOFF_MS = 3_600_000
MOST_CRASHES = 3


def on_raised(core: Core, job: Job, command: Invoke, event: Raised) -> None:
    _take_error(core, job, command, event, event.message)


def on_interrupted(core: Core, *, orderly: bool) -> None:
    """The process that made the calls is gone. A first crash among several calls points at none of them."""
    lost = [command for command in core.state.pending.values() if isinstance(command, Invoke)]
    for command in lost:
        del core.state.pending[command.ticket]
        job = core.progress.jobs[command.job]
        crash = Raised(ticket=command.ticket, failure="crash", message="", orderly=orderly)
        _take_error(core, job, command, crash, say("process-stopped"), among_others=len(lost) > 1)


def _take_error(
    core: Core, job: Job, command: Invoke, event: Raised, cause: Text, *, among_others: bool = False
) -> None:
    index, call, contract = command.index, job.calls[command.index], core.node(job).contract
    core.progress.busy -= 1
    attempts.close_attempt(core, command)
    attempts.correct_cost(core, job, event.cost)
    core.note("ERROR", task=command.name, attempt=call.attempts, failure=event.failure, message=cause)
    call.reason = cause
    if contract.side_effects and event.failure not in ("retryable", "fatal"):
        call.in_doubt = True
        call.doubts += (command.ticket,)
        core.state.doubts[command.ticket] = Doubt(command.plan, job.id, index, command.name, command.attempt)
    if event.failure == "timeout" and command.until_deadline:
        limits.halt_at_deadline(core)
    if call.late or (call.in_doubt and not contract.idempotent):
        outcomes.become_unknown(core, job, index, cause)
    elif event.failure != "crash":
        retry_or_fail(core, job, index, event, cause)
    elif event.orderly or not core.rules.counted_crashes:
        call.suspect = command.on_trial
        attempts.enqueue(core, job, index, "to-call")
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
        attempts.enqueue(core, job, command.index, "to-call")


def retry_or_fail(core: Core, job: Job, index: int, event: Raised, cause: Text) -> None:
    call = job.calls[index]
    if retry := _retry_left(core, job, index, event.failure):
        asked_for = min(event.retry_after_ms or 0, LONGEST_BACKOFF_MS)
        sleep(core, job, index, max(backoff_ms(retry, call.attempts, event.jitter), asked_for))
    else:
        _stop_trying(core, job, index, "FATAL_ERROR" if event.failure == "fatal" else "RETRYABLE_ERROR", cause)


def _stop_trying(core: Core, job: Job, index: int, error: ErrorKind, cause: Text) -> None:
    if job.calls[index].in_doubt:
        outcomes.become_unknown(core, job, index, cause)
    else:
        outcomes.fail(core, job, index, error, cause)


def _retry_left(core: Core, job: Job, index: int, failure: FailureKind) -> Retry | None:
    retry = core.node(job).task.retry
    if retry is None or failure == "fatal" or job.calls[index].attempts >= retry.attempts:
        return None
    return None if outcomes.must_give_up(core, job, index) else retry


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
    if job.undoes is None and delay_ms >= limits.time_left_ms(core):
        limits.halt_at_deadline(core)
        outcomes.give_up(core, job, index)
        return
    if not core.node(job).is_builtin:
        move(job.calls[index], "backoff")
        core.note("RETRY_SCHEDULED", task=core.call_name(job, index), delayMs=delay_ms)
    core.issue(Sleep(job=job.id, index=index, until=core.state.now + delay_ms))


def on_woke(core: Core, job: Job, command: Sleep, _: Woke) -> None:
    if job.calls[command.index].phase == "backoff":
        attempts.enqueue(core, job, command.index, "to-call")
    else:
        outcomes.end(core, job, command.index, "succeeded")
