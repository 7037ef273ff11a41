"""Turning what a person says into a signal for the run, or into the reason why it does not fit."""

import getpass
from typing import Any, Literal

from acm_runtime.admission import plain_json
from acm_runtime.answers.evaluation import schema_fault
from acm_runtime.history import History
from acm_runtime.ledger import timestamp
from acm_runtime.machine.approvals import has_expired
from acm_runtime.machine.commands import AwaitPerson
from acm_runtime.machine.events import Cancelled, Reviewed, Settled
from acm_runtime.machine.program import UNDO
from acm_runtime.reporting import listed, waiting_name
from acm_runtime.stores import Signal, now_ms
from acm_schemas.diagnostics import AcmError, Diagnostic


def review(history: History, task: str, approved: bool, by: str | None, reason: str | None) -> Signal:
    wait = _find_wait(history, task, approval=True)
    if approved and has_expired(wait, now_ms()):
        message = f"The request to approve {task} expired at {timestamp(wait.expires_at or 0)}."
        raise AcmError.of("approval-expired", message, "Resume the run to close it, and start a new one with --again.")
    said = _text(history, wait, reason)
    event = Reviewed(ticket=wait.ticket, by=who(by), decided=now_ms(), reason=said, approved=approved, input=wait.input)
    return Signal.once(event)


def settlement(
    history: History,
    task: str,
    outcome: Literal["done", "failed", "retry"],
    output: Any,
    by: str | None,
    reason: str | None,
) -> Signal:
    wait, data = _find_wait(history, task, approval=False), history.data
    event = Settled(
        ticket=wait.ticket, by=who(by), decided=now_ms(), reason=_text(history, wait, reason), outcome=outcome
    )
    if outcome == "done":
        output, node = plain_json(output, "output"), data.program.node(wait.plan, wait.job)
        name = node.contract.name
        if fault := schema_fault("output", data.output_validator(node), output):
            raise AcmError.of("bad-output", fault, f"Give what {name} would have returned. Nothing was recorded.")
        event.output = data.keep_output(wait.plan, wait.job, wait.input, output)
    return Signal.once(event, history.take_commit())


def cancellation(by: str | None) -> Signal:
    return Signal.once(Cancelled(by=who(by)))


def describe_unread(history: History, signals: list[Signal]) -> list[Diagnostic]:
    """Notes on the decisions that are recorded and not yet acted on."""
    notes = []
    for event in (signal.event for signal in signals if history.machine.accepts(signal.event)):
        if isinstance(event, Cancelled):
            notes.append(f"{event.by} cancelled the run.")
        elif isinstance(event, Reviewed | Settled):
            verb = "settled" if isinstance(event, Settled) else "approved" if event.approved else "rejected"
            notes.append(f"{event.by} {verb} {waiting_name(history, history.state.waiting[event.ticket])}.")
    hint = f"Resume {history.run_id}, with its tools, to act on it."
    return [Diagnostic("decision-recorded", note, hint, severity="info") for note in notes]


def _find_wait(history: History, task: str, *, approval: bool) -> AwaitPerson:
    waits = {waiting_name(history, wait): wait for wait in history.state.waiting.values()}
    wait = waits.get(str(task).removesuffix(UNDO))
    if wait is None:
        hint = f"Waiting: {listed(list(waits))}." if waits else f"The run's status is {history.state.status}."
        if history.state.status == "running" and not approval:
            hint += " If its process died, resume it first, to find which calls were cut off."
        raise AcmError.of("not-waiting", f"{task} is not waiting for a person in run {history.run_id}.", hint)
    if (wait.reason == "approval") != approval:
        needs, hint = ("to be settled", "Use settle.") if approval else ("for approval", "Use approve or reject.")
        raise AcmError.of("not-waiting", f"{task} waits {needs}.", hint)
    return wait


def _text(history: History, wait: AwaitPerson, reason: str | None) -> str | None:
    return history.data.scrub(plain_json(str(reason), "reason"), wait.input) if reason else None


def who(by: str | None) -> str:
    try:
        return str(plain_json(str(by or getpass.getuser()), "by"))
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
