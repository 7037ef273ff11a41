"""Turning what a person says into a signal for the run, or into the reason why it does not fit."""

from dataclasses import replace
from types import EllipsisType
from typing import Any, Literal

from acm_runtime.engines.clock import keep_time
from acm_runtime.evaluation.checks import schema_fault
from acm_runtime.evaluation.receiving import data_fault
from acm_runtime.journal.history import Commit
from acm_runtime.machine.calls.approvals import has_expired
from acm_runtime.machine.commands import AwaitPerson
from acm_runtime.machine.events import Answered, Reviewed, Settled
from acm_runtime.machine.program import UNDO
from acm_runtime.machine.state import command_from_json
from acm_runtime.redaction.envelopes import seal
from acm_runtime.redaction.masks import Masker, hides
from acm_runtime.redaction.sensitivity import compiled
from acm_runtime.stores import RunEntry, Signal, Store, Wait, now_ms
from acm_runtime.timestamps import timestamp
from acm_runtime.values.blobs import Values
from acm_runtime.values.given import plain_json
from acm_runtime.wording import sentence
from acm_schemas.diagnostics import AcmError, path_segments

NOTHING_RECORDED = "Nothing was recorded, and the run still waits."

_MOST_NAMED = 20
_NEEDS = {
    "approval": ("for approval", "Use approve or reject."),
    "unknown": ("to be settled", "Use settle."),
    "compensation": ("to be settled", "Use settle."),
    "question": ("for an answer", "Use answer."),
    "event": ("for an event", "Use signal."),
    "timer": ("for its time", "Resume the run once that has come, or cancel it."),
}
_REMEDIES = {
    "own-request": "Ask someone else who has the role.",
    "role-required": "Give the approver's role with --role, or role=.",
    "role-contradicts-goal": "Ask someone who has a role that the goal's approvalsRequired names.",
}


def review(
    store: Store,
    entry: RunEntry,
    task: str,
    approved: bool,
    by: str,
    reason: str | None,
    roles: list[str] | None,
    edited: Any | EllipsisType = ...,
) -> Signal:
    wait = _by_the_present_clock(store, entry, _find_wait(store, entry, task, "approval")[1])
    if approved and has_expired(wait, now_ms()):
        message = f"The request to approve {task} expired at {timestamp(wait.expires_at or 0)}."
        raise AcmError.of("approval-expired", message, "Resume the run to close it, and start a new one with --again.")
    if approved and wait.approvers and (objection := wait.approvers.objection(by, roles)):
        raise AcmError.of(objection.code, sentence(objection), f"{_REMEDIES[objection.code]} {NOTHING_RECORDED}")
    masker = masker_of(store, entry)
    said = plain_json(str(reason), "reason") if reason else None
    if said and masker:  # Only the history knows every secret that a reason might quote.
        said = store.load(entry.run_id)[0].data.scrub(said, wait.input)
    event = Reviewed(
        ticket=wait.ticket, by=by, decided=now_ms(), reason=said, approved=approved, input=wait.input, roles=roles
    )
    if edited is ...:
        return Signal.once(event)
    edited = plain_json(edited, "input")
    if fault := _fault_in_edit(store, entry, wait, edited):
        raise AcmError.of("bad-input", fault, NOTHING_RECORDED)
    event.edited, values = sealed(edited, masker)
    return Signal.once(event, values)


def _by_the_present_clock(store: Store, entry: RunEntry, wait: AwaitPerson) -> AwaitPerson:
    """Its deadline moves with a clock that is set back. A large run is not loaded, and finds out when it goes on."""
    if wait.expires_at is None or not store.is_small(entry):
        return wait
    history, _ = store.load(entry.run_id)
    keep_time(history)
    moved = history.state.waiting.get(wait.ticket)
    return replace(wait, expires_at=moved.expires_at) if moved else wait


def _fault_in_edit(store: Store, entry: RunEntry, wait: AwaitPerson, edited: Any) -> str | None:
    """Only its schema is at hand here. Validators, `requires` and policy judge it when the run goes on."""
    data = store.load(entry.run_id, events=False)[0].data
    if not wait.job:
        return "A preview cannot be edited. Approve it as it is, or reject it."
    if not data.program.rules.strict_approvals:
        return "This run began under an earlier release, whose approvals cannot change an input."
    node = data.program.node(wait.plan, wait.job)
    if node.task.for_each and not isinstance(edited, list):
        return f"{wait.job} calls {node.contract.name} for each of several items, so give a list with all their inputs."
    validator = data.validators[node.contract.name].input
    for index, given in enumerate(edited if node.task.for_each else [edited]):
        if node.task.for_each and given is None:  # As an item that could not be bound is shown.
            continue
        if not isinstance(given, dict):
            return "An input is an object, with the tool's arguments by name."
        for path, message in validator.faults(validator.with_defaults(given)):
            if not (path and data.sensitivity.any and hides(given, path_segments(path))):
                where = f"input of item {index}" if node.task.for_each else "input"
                return f"The {where} does not fit its schema. {f'{path}: ' if path else ''}{message}"
    return None


def answer(store: Store, entry: RunEntry, task: str, value: Any, by: str) -> Signal:
    row, wait = _find_wait(store, entry, task, "question")
    if has_expired(wait, now := now_ms()):
        message = f"The time to answer {task} ended at {timestamp(wait.expires_at or 0)}."
        raise AcmError.of("question-expired", message, "Resume the run, which goes on without the answer.")
    value = plain_json(value, "value")
    if fault := data_fault("answer", compiled(row.shown["schema"]), value):
        raise AcmError.of("bad-answer", fault, NOTHING_RECORDED)
    envelope, values = sealed(value, masker_of(store, entry))
    return Signal.once(Answered(ticket=wait.ticket, by=by, decided=now, value=envelope), values)


def settlement(
    store: Store,
    entry: RunEntry,
    task: str,
    outcome: Literal["done", "failed", "retry"],
    output: Any,
    by: str,
    reason: str | None,
    forced: bool,
) -> Signal:
    _, wait = _find_wait(store, entry, task, "unknown", "compensation")
    history, _ = store.load(entry.run_id, events=masker_of(store, entry) is not None)
    data = history.data
    said = data.scrub(plain_json(str(reason), "reason"), wait.input) if reason else None
    event = Settled(ticket=wait.ticket, by=by, decided=now_ms(), reason=said, outcome=outcome, forced=forced or None)
    if outcome == "done":
        output, node = plain_json(output, "output"), data.program.node(wait.plan, wait.job)
        if fault := schema_fault("output", data.output_validator(node), output):
            hint = f"Give what {node.contract.name} would have returned. Nothing was recorded."
            raise AcmError.of("bad-output", fault, hint)
        event.output = data.keep_output(wait.plan, wait.job, wait.input, output)
    return Signal.once(event, history.take_commit())


def masker_of(store: Store, entry: RunEntry) -> Masker | None:
    """None for a run with nothing sensitive."""
    return Masker(salt) if (salt := store.salt(entry.run_id)) else None


def sealed(value: Any, masker: Masker | None) -> tuple[str, Commit]:
    values = Values()
    values.keep_order()
    envelope = seal(values, value, masker)
    return envelope, Commit(public=values.public.take_fresh(), private=values.private.take_fresh())


def _find_wait(store: Store, entry: RunEntry, task: str, *reasons: str) -> tuple[Wait, AwaitPerson]:
    name = str(task).removesuffix(UNDO)
    found = store.waits(entry.run_id, task=name) if name.isprintable() else []
    if not found:
        names = [wait.task for wait in store.waits(entry.run_id, limit=_MOST_NAMED)]
        more = f" and {count} more" if (count := sum(entry.waiting.values()) - len(names)) > 0 else ""
        hint = f"Waiting: {', '.join(names)}{more}." if names else f"The run's status is {entry.status}."
        if entry.status == "running" and "unknown" in reasons:
            hint += " If its process died, resume it first, to find which calls were cut off."
        raise AcmError.of("not-waiting", f"{task} is not waiting for a person in run {entry.run_id}.", hint)
    row = found[-1]
    if row.reason not in reasons:
        needs, hint = _NEEDS[row.reason]
        raise AcmError.of("not-waiting", f"{task} waits {needs}.", hint)
    wait = command_from_json(row.command)
    assert isinstance(wait, AwaitPerson)
    return row, wait
