"""Whether a person must agree to a call, and what becomes of their answer.

A call needs a person when its task, its contract or policy says so. So does every write of a plan that is marked for
review, or of a run that has a preview, unless it uses up an entry of that preview. An entry in which every value was
known also stands in for the call's own approval, if whoever approved the preview could have given that.
"""

from acm_runtime.machine import failures, lanes
from acm_runtime.machine.approvers import Approvers
from acm_runtime.machine.calls import reuse
from acm_runtime.machine.commands import AwaitPerson
from acm_runtime.machine.core import Core
from acm_runtime.machine.events import Reviewed
from acm_runtime.machine.messages import Message, Text, say
from acm_runtime.machine.phases import move
from acm_runtime.machine.places import is_write
from acm_runtime.machine.state import Call, Edit, Fault, Job


def use_entry(core: Core, job: Job, index: int, groups: list[int]) -> None:
    """Give the call an unused entry of the preview, if one of these groups has one left."""
    previewed, used = core.program.previewed, core.state.entries_used
    for group in groups:
        if (count := used.get(group, 0)) < len(previewed.groups[group]):
            used[group] = count + 1
            job.calls[index].entry = previewed.groups[group][count]
            core.note("PREVIEW_MATCHED", task=core.call_name(job, index), entry=job.calls[index].entry)
            return


def spend_inherited_entries(core: Core) -> None:
    """An entry whose write stands is used up. That of one which failed or was undone serves the retry."""
    used = core.state.entries_used
    group_of = {entry: group for group, entries in core.program.previewed.groups.items() for entry in entries}
    for call in core.program.inherited:
        if is_write(call) and (group := group_of.get(call.get("entry", -1))) is not None:
            used[group] = used.get(group, 0) + 1


def first_to_approve(core: Core, job: Job) -> int | None:
    """The position of the job's first call that needs a person. The calls before it go ahead."""
    if not (job.approval or core.program.spec.retry or _holds_writes(core, job)) or core.stops(job):
        return None
    new = (index for index, call in enumerate(job.calls) if call.phase != "ended" and call.earlier_write is None)
    return next((index for index in new if _reason(core, job, job.calls[index])), None)


def _holds_writes(core: Core, job: Job) -> bool:
    spec = core.program.spec
    is_reviewed = spec.preview is not None or (core.graph.plan.needs_review and not spec.unattended)
    return is_reviewed and job.undoes is None and core.node(job).contract.side_effects


def _reason(core: Core, job: Job, call: Call) -> Text | None:
    if call.repeats is not None:
        earlier = core.program.inherited[call.repeats]
        return say(
            "repeats-write" if call.may_keep else "further-call", run=earlier["runId"], capability=earlier["capability"]
        )
    if job.approval and not _preview_stands_in(core, job, call):
        return job.approval
    if call.entry is not None or not _holds_writes(core, job):
        return None
    return say("needs-review" if core.program.spec.preview is None else "not-previewed")


def _preview_stands_in(core: Core, job: Job, call: Call) -> bool:
    if call.entry is None or core.program.previewed.entries[call.entry]["knownLater"]:
        return False
    if isinstance(job.approval, Message) and job.approval.code == "further-call":  # No preview knows of earlier runs.
        return False
    if core.state.preview_approver is None or approvers(core, job).objection(*core.state.preview_approver):
        return False
    expires_at = _expiry(core, job, core.state.preview_approved_at or 0)
    return expires_at is None or core.state.now <= expires_at


def _expiry(core: Core, job: Job, asked_at: int) -> int | None:
    limits = [rule.expires_sec for rule in core.node(job).approvals if rule.expires_sec]
    return asked_at + round(min(limits) * 1000) if limits else None


def approvers(core: Core, job: Job | None) -> Approvers:
    """Those who may approve the job, or with no job the run's preview."""
    if job is None:
        return Approvers(goal_roles=core.program.goal_roles)
    node = core.node(job)
    roles = [
        rule.roles for at, rule in enumerate(node.approvals) if rule.roles and (not rule.when or at in job.rules_met)
    ]
    return Approvers(roles, core.program.spec.requester, core.program.goal_roles if node.contract.side_effects else [])


def may_decide(wait: AwaitPerson, event: Reviewed) -> bool:
    if event.input != wait.input or (event.edited and not wait.job):
        return False
    return not (event.approved and wait.approvers and wait.approvers.objection(event.by, event.roles))


def ask(core: Core, job: Job, index: int) -> None:
    """One answer covers call `index` and all that follow it."""
    message = _reason(core, job, job.calls[index]) or job.approval or ""
    job.ask_at = None
    open_request(core, job, message, _expiry(core, job, core.state.now))


def open_request(core: Core, job: Job, message: Text, expires_at: int | None) -> None:
    move(job, "approval")
    capability, who = core.node(job).contract.name, approvers(core, job)
    core.note(
        "APPROVAL_REQUESTED",
        task=job.id,
        capability=capability,
        input=job.input,
        message=message,
        roles=who.named or None,
    )
    wait = AwaitPerson(
        job=job.id, reason="approval", message=message, input=job.input, expires_at=expires_at, approvers=who
    )
    lanes.wait(core, job, wait)


def on_reviewed(core: Core, job: Job, wait: AwaitPerson, event: Reviewed) -> None:
    core.note(
        "APPROVAL_DECISION",
        "human",
        task=job.id,
        approved=event.approved,
        by=event.by,
        reason=event.reason,
        input=event.input,
        decidedMs=event.decided,
        roles=event.roles,
        edited=event.edited,
    )
    if not event.approved:
        if not reuse.keep_earlier(core, job):
            failures.blame(core, job, "REFUSED", _rejection(event))
    elif has_expired(wait, core.state.now):
        expire(core, job)
    elif event.edited:
        before = (job.input, job.verdict, job.approval, job.rules_met)
        job.edit = Edit(event.edited, event.by, event.roles, wait.expires_at, *before)
        move(job, "edited")
        core.changed.append(job)
        return
    stop_waiting(core, job)


def _rejection(event: Reviewed) -> Message:
    return say("rejected-because", by=event.by, reason=event.reason) if event.reason else say("rejected", by=event.by)


def has_expired(wait: AwaitPerson, now: int) -> bool:
    return wait.expires_at is not None and now > wait.expires_at


def expire(core: Core, job: Job) -> None:
    core.note("APPROVAL_EXPIRED", task=job.id)
    failures.blame(core, job, "REFUSED", say("approval-expired"))


def stop_waiting(core: Core, job: Job) -> None:
    move(job, "calling")
    core.changed.append(job)


def waits_for_preview(core: Core) -> bool:
    """Before the first task: record who approved the run's preview, or else ask for someone. That wait has no job."""
    spec, writes = core.program.spec, len(core.program.previewed.entries)
    if spec.preview is None or core.state.preview_approved_at is not None or core.progress.halt:
        return False
    if spec.approver is not None:
        by, roles = spec.approver["by"], spec.approver.get("roles")
        fits = approvers(core, None).objection(by, roles) is None
        decided = spec.approver.get("at", core.state.now)
        on_preview_reviewed(core, Reviewed(ticket=0, by=by, decided=decided, approved=fits, roles=roles))
    elif writes:
        message = say("preview-waits", writes=writes)
        core.note("PREVIEW_REQUESTED", preview=spec.preview["digest"], message=message)
        core.issue(AwaitPerson(reason="approval", message=message, input=None, approvers=approvers(core, None)))
    return spec.approver is None and writes > 0


def on_preview_reviewed(core: Core, event: Reviewed) -> None:
    assert core.program.spec.preview is not None
    core.note(
        "PREVIEW_DECISION",
        "human",
        preview=core.program.spec.preview["digest"],
        approved=event.approved,
        by=event.by,
        reason=event.reason,
        decidedMs=event.decided,
        roles=event.roles,
    )
    if event.approved:
        core.state.preview_approved_at, core.state.preview_approver = event.decided, (event.by, event.roles)
    else:
        core.halt("failure", Fault("task-refused", _rejection(event)))
