"""The result of a write that the run had stopped waiting for.

Where nobody has settled the write, the result ends the doubt. Where somebody has, and was wrong, the run says so.
"""

from acm_runtime.machine.calls import attempts, counting, outcomes, retries
from acm_runtime.machine.commands import Invoke
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import EndedLate, Raised, Returned, Settled
from acm_runtime.machine.messages import Message, say
from acm_runtime.machine.state import Doubt, Fault, Job, LateOutput, State


def is_awaited(state: State, event: EndedLate) -> bool:
    doubt = state.doubts.get(event.call)
    return not doubt.ended if doubt else isinstance(state.pending.get(event.call), Invoke)


def note_settlement(core: Core, job: Job, index: int, event: Settled) -> None:
    """It covers all the attempts of the call. A compensation that could not be bound has no call."""
    for call in job.calls[index : index + 1]:
        for doubt in (core.state.doubts[ticket] for ticket in call.doubts):
            doubt.settled, doubt.by, doubt.output = event.outcome, event.by, event.output
        call.doubts = ()


def on_ended_late(core: Core, event: EndedLate) -> None:
    if isinstance(command := core.state.pending.pop(event.call, None), Invoke):
        _answer_in_time(core, command, event)
        return
    doubt = core.state.doubts[event.call]
    doubt.ended = True
    contradiction = _contradiction(doubt, event)
    core.note(
        "LATE_RESULT",
        task=doubt.name,
        attempt=doubt.attempt,
        output=event.output,
        failure=event.failure,
        reason=event.message,
        contradicts=contradiction and doubt.settled,
        message=contradiction,
    )
    if contradiction:
        core.state.warnings.append(Fault("settlement-contradicted", contradiction))
    job = core.progress.jobs.get(doubt.job) if doubt.plan == core.progress.plan else None
    if job is None or doubt.index >= len(job.calls):
        return
    if event.call in job.calls[doubt.index].doubts:
        _end_doubt(core, job, doubt.index, event)
    elif contradiction and event.failure is None and job.undoes is None:
        _own_up(core, job, doubt, event)


def _answer_in_time(core: Core, command: Invoke, event: EndedLate) -> None:
    """It has overtaken the news of its time-out."""
    job = core.progress.jobs[command.job]
    if event.failure is None:
        attempts.on_returned(core, job, command, Returned(ticket=event.call, output=event.output, fault=event.message))
    else:
        retries.on_raised(core, job, command, _as_error(event))


def _as_error(event: EndedLate) -> Raised:
    return Raised(ticket=event.call, failure=event.failure or "exception", message=event.message or "")


def _contradiction(doubt: Doubt, event: EndedLate) -> Message | None:
    about = {"task": doubt.name, "by": doubt.by}
    if event.failure is not None:
        return say("settled-done-but-failed", **about) if doubt.settled == "done" and event.changed_nothing else None
    if doubt.settled == "done":
        return None if doubt.output == event.output else say("settled-with-other-output", **about)
    return say("settled-undone-but-happened", **about) if doubt.settled else None


def _end_doubt(core: Core, job: Job, index: int, event: EndedLate) -> None:
    """An idempotent write may be between attempts, or in another. Its late output then serves if it needs one."""
    call = job.calls[index]
    if event.failure is None:
        call.late = LateOutput(event.output, event.message)
    elif event.changed_nothing:
        call.doubts = tuple(ticket for ticket in call.doubts if ticket != event.call)
        call.in_doubt = bool(call.doubts)
    if call.phase != "unknown" or (call.in_doubt and not call.late):
        return
    waiting = core.state.waiting
    own = (wait for wait in waiting.values() if (wait.job, wait.index) == (job.id, index))
    del waiting[next(wait.ticket for wait in own if wait.reason != "approval")]
    if call.late:
        outcomes.take_late_output(core, job, index)
    else:
        retries.retry_or_fail(core, job, index, _as_error(event), event.message or "")


def _own_up(core: Core, job: Job, doubt: Doubt, event: EndedLate) -> None:
    """A write that was thought not to have happened is not made again, and is undone if the run unwinds."""
    call = job.calls[doubt.index]
    if call.attempts != doubt.attempt or call.effect:
        return
    if call.phase == "to-call":
        call.late = LateOutput(event.output, event.message)
    elif call.phase == "ended":
        call.output, call.effect, call.output_fault = event.output, "standing", event.message
        counting.count(core, job, call)
        if core.node(job).undo and not core.state.ended:
            core.progress.to_undo.append((job.id, doubt.index))
