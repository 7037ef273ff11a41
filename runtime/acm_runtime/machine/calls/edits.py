"""An approval that changes the input. The new input is bound and cleared with policy as the plan's own was.

One that is refused costs nothing: the calls go back to what they were, and a person is asked again.
"""

from acm_runtime.machine.calls import approvals, attempts, counting, outcomes
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Bound, BoundCall
from acm_runtime.machine.messages import Text, say
from acm_runtime.machine.phases import move
from acm_runtime.machine.state import Call, Job


def on_bound(core: Core, job: Job, event: Bound) -> None:
    edit = job.edit
    assert edit is not None
    move(job, "clearing")
    core.changed.append(job)
    pairs = enumerate(zip(job.calls, event.calls, strict=False))
    changed = {index: bound for index, (call, bound) in pairs if bound.input != call.input or bound.error}
    faults = (_fault_in(core, job, index, bound) for index, bound in changed.items())
    edit.fault = event.fault or next(filter(None, faults), None)
    if edit.fault:
        return
    job.input, job.rules_met = event.input, tuple(sorted({*job.rules_met, *(event.rules_met or ())}))
    if changed and len(job.calls) == 1:
        job.verdict = None
    for index, bound in changed.items():
        old = edit.replaced[index] = job.calls[index]
        job.calls[index] = Call.of(bound, bound.key or old.key)
        job.calls[index].planned = old.planned
        if outcomes.is_under_policy(core, job):
            job.open_calls += 1
            attempts.enqueue(core, job, index, "to-ask")


def _fault_in(core: Core, job: Job, index: int, bound: BoundCall) -> Text | None:
    call, fault = job.calls[index], bound.fault
    if call.phase != "cleared" or call.earlier_write is not None:
        return say("item-is-over", index=index)
    return say("item-failed", index=index, cause=fault) if fault and core.node(job).task.for_each else fault


def conclude(core: Core, job: Job) -> None:
    """Policy has had its say. Its wish for an approval is met by the one that brought this very input."""
    edit, job.edit = job.edit, None
    assert edit is not None
    move(job, "calling")
    for index, old in edit.replaced.items():
        counting.discount(core, job, job.calls[index] if edit.fault else old)
    if core.stops(job):
        for old in edit.replaced.values():
            counting.discount(core, job, old)
        return
    if edit.fault:
        job.input, job.verdict, job.approval, job.rules_met = edit.input, edit.verdict, edit.approval, edit.rules_met
        for index, call in edit.replaced.items():
            job.calls[index] = call
        core.note("EDIT_REFUSED", task=job.id, message=edit.fault)
        approvals.open_request(core, job, say("edit-refused", by=edit.by, cause=edit.fault), edit.expires_at)
        return
    core.note("INPUT_EDITED", "human", task=job.id, input=job.input, by=edit.by)
    if objection := approvals.approvers(core, job).objection(edit.by, edit.roles):
        approvals.open_request(core, job, say("edit-needs-another", by=edit.by, cause=objection), edit.expires_at)
