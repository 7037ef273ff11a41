"""The calls that the runtime serves itself, and the long waits among them: timers, events and questions.

A long wait holds no slot and is no pending command, so a run with nothing else to do comes to rest. Every event goes
into the run's inbox, whenever it comes. A wait takes the oldest of its name that was sent in time, and only once.
"""

from bisect import insort

from acm_runtime.machine import lanes
from acm_runtime.machine.calls import attempts, limits, outcomes, retries
from acm_runtime.machine.commands import AwaitPerson, KeptEvent, ReadClock, Receive, WaitReason
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Answered, Received, Signalled
from acm_runtime.machine.messages import say
from acm_runtime.machine.phases import move
from acm_runtime.machine.state import Job
from acm_schemas import builtin_calls

LONGEST_SLEEP_IN_PROCESS_MS = 60_000
LONG_WAITS: dict[str, WaitReason] = {
    builtin_calls.SLEEP: "timer",
    builtin_calls.WAIT_FOR: "event",
    builtin_calls.ASK: "question",
}


def serve(core: Core, job: Job, index: int) -> None:
    name, call = core.node(job).contract.name, job.calls[index]
    attempts.begin_attempt(core, job, index)
    if name == builtin_calls.NOW:
        core.issue(ReadClock(job=job.id, index=index, now=core.state.now))
        return
    if name == builtin_calls.CANNOT:
        core.progress.uncovered.append(call.input or "")
        outcomes.finish(core, job, index, None, "FATAL_ERROR")
        return
    core.progress.busy -= 1
    reason, length = LONG_WAITS[name], call.wait_ms or 0
    if reason == "timer" and not LONGEST_SLEEP_IN_PROCESS_MS < length < limits.time_left_ms(core):
        retries.sleep(core, job, index, length)
        return
    until = None if call.wait_ms is None else core.state.now + call.wait_ms
    core.note("WAIT_STARTED", task=core.call_name(job, index), reason=reason, untilMs=until)
    _open(core, job, index, until)


def is_long_wait(wait: AwaitPerson) -> bool:
    return wait.reason in LONG_WAITS.values()


def _open(core: Core, job: Job, index: int, until: int | None) -> None:
    call, reason = job.calls[index], LONG_WAITS[core.node(job).contract.name]
    move(call, "waiting")
    message = say(f"{reason}-waits")
    wait = AwaitPerson(
        job=job.id, index=index, reason=reason, message=message, input=call.input, expires_at=until, event=call.event
    )
    if kept := next((kept for kept in core.state.inbox.get(call.event or "", ()) if _takes(core, wait, kept)), None):
        _hand_over(core, wait, kept)
        return
    lanes.wait(core, job, wait)
    if wait.event:
        core.state.listeners.setdefault(wait.event, []).append(wait.ticket)


def _takes(core: Core, wait: AwaitPerson, kept: KeptEvent) -> bool:
    in_time = wait.expires_at is None or kept.sent <= wait.expires_at
    return in_time and core.graph.node(wait.job).task.id not in kept.refused_by


def on_signalled(core: Core, event: Signalled) -> None:
    core.note("EVENT_RECEIVED", "human", name=event.name, id=event.id, data=event.data, by=event.by, sentMs=event.sent)
    if event.id is not None:
        core.state.event_ids.setdefault(event.name, set()).add(event.id)
    _keep(core, KeptEvent(event.name, event.data, event.sent))


def _keep(core: Core, kept: KeptEvent) -> None:
    state = core.state
    insort(state.inbox.setdefault(kept.name, []), kept, key=lambda each: each.sent)
    waits = (state.waiting[ticket] for ticket in state.listeners.get(kept.name, ()))
    if wait := next((wait for wait in waits if _takes(core, wait, kept)), None):
        close(core, wait)
        _hand_over(core, wait, kept)


def close(core: Core, wait: AwaitPerson) -> None:
    """Take a wait of any kind out of the state."""
    del core.state.waiting[wait.ticket]
    if wait.event:
        core.state.listeners[wait.event].remove(wait.ticket)


def _hand_over(core: Core, wait: AwaitPerson, kept: KeptEvent) -> None:
    core.state.inbox[kept.name].remove(kept)
    core.issue(Receive(job=wait.job, index=wait.index, data=kept.data, until=wait.expires_at, event=kept))


def on_answered(core: Core, job: Job, wait: AwaitPerson, event: Answered) -> None:
    task = core.call_name(job, wait.index)
    core.note("QUESTION_ANSWERED", "human", task=task, answer=event.value, by=event.by, decidedMs=event.decided)
    core.issue(Receive(job=job.id, index=wait.index, data=event.value, until=wait.expires_at))


def on_received(core: Core, job: Job, command: Receive, event: Received) -> None:
    """Data that does not fit the type leaves the wait open, and an event stays for another task that it may fit."""
    index, kept = command.index, command.event
    if event.fault is None:
        if kept:
            core.note("EVENT_TAKEN", task=core.call_name(job, index), name=kept.name, data=kept.data)
        give_output(core, job, index, event.output)
        return
    core.note("DATA_REFUSED", task=core.call_name(job, index), data=command.data, message=event.fault)
    if kept:
        refused_by = {**kept.refused_by, core.node(job).task.id: event.fault}
        _keep(core, KeptEvent(kept.name, kept.data, kept.sent, refused_by))
    if core.stops(job):
        outcomes.give_up(core, job, index)
    else:
        _open(core, job, index, command.until)


def give_output(core: Core, job: Job, index: int, output: str | None) -> None:
    core.progress.busy += 1
    outcomes.take_result(core, job, index, output, None, checked=not core.node(job).task.verification)


def on_time_up(core: Core, job: Job, wait: AwaitPerson) -> None:
    call = job.calls[wait.index]
    if wait.reason == "timer":
        outcomes.end(core, job, wait.index, "succeeded")
        return
    core.note("WAIT_TIMED_OUT", task=core.call_name(job, wait.index))
    call.timed_out = True
    reason = say(f"{wait.reason}-timed-out", seconds=(call.wait_ms or 0) / 1000)
    outcomes.fail(core, job, wait.index, "FATAL_ERROR", reason)
