"""How a call ends: its output is checked, or it fails, is given up or stays unknown, and its write may be undone."""

from acm_runtime.machine import failures, lanes
from acm_runtime.machine.calls import counting
from acm_runtime.machine.commands import (
    AskPolicy,
    AwaitPerson,
    CheckOutput,
    Exchange,
    WaitReason,
)
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Checked
from acm_runtime.machine.messages import Text, say
from acm_runtime.machine.phases import move
from acm_runtime.machine.program import UNDO
from acm_runtime.machine.state import Call, Job, Outcome
from acm_schemas.documents import ErrorKind
from acm_schemas.expressions import parse


def take_result(
    core: Core, job: Job, index: int, output: str | None, fault: str | None, *, checked: bool = False
) -> None:
    node, call = core.node(job), job.calls[index]
    move(call, "calling")
    call.output, call.in_doubt, call.reason, call.late = output, False, None, None
    call.doubts = ()
    if node.contract.side_effects and job.undoes is None:
        call.effect, call.output_fault = "standing", fault
        if _may_undo(core, job, call):
            core.progress.to_undo.append((job.id, index))
            if isolated := next(lanes.isolated_rounds(core, job.frame), None):
                isolated.to_undo = isolated.to_undo or []
                isolated.to_undo.append((job.id, index))
    if fault or checked or not node.checks_output:
        _after_checks(core, job, index, fault)
    else:
        reads = core.reads(map(parse, node.task.verification), job.frame)
        core.issue(CheckOutput(job=job.id, index=index, call=exchange(core, job, index), reads=reads))


def take_late_output(core: Core, job: Job, index: int) -> None:
    late = job.calls[index].late
    assert late is not None
    core.progress.busy += 1
    take_result(core, job, index, late.output, late.fault)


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


def must_give_up(core: Core, job: Job, index: int) -> bool:
    """A write in doubt keeps its retries after another task fails, since they can end the doubt."""
    return core.stops(job) and not (job.calls[index].in_doubt and core.progress.halt in (None, "failure"))


def give_up(core: Core, job: Job, index: int) -> None:
    """Make no further attempt."""
    if job.calls[index].in_doubt or job.calls[index].late:
        become_unknown(core, job, index, job.calls[index].reason or "")
    else:
        end(core, job, index, "cancelled")


def become_unknown(core: Core, job: Job, index: int, cause: Text) -> None:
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


def _may_undo(core: Core, job: Job, call: Call) -> bool:
    """A retry that fails takes back only its own work."""
    return core.node(job).undo is not None and (call.earlier_write is None or core.program.spec.retry is None)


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


def is_under_policy(core: Core, job: Job) -> bool:
    return core.program.spec.policy is not None and not core.node(job).is_builtin


def exchange(core: Core, job: Job, index: int) -> Exchange:
    call = job.calls[index]
    return Exchange(call.input, call.output, call.item, index if core.node(job).task.for_each else None, call.stated)


def as_supply(call: Call) -> Exchange:
    return Exchange(call.input, call.output if call.outcome == "succeeded" else None, stated=call.stated)
