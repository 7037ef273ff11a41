"""What a retry takes over from the run before it. It runs the same plan, and these calls are not made again.

- Every write that stands.
- Every read, but for those of an item that failed, and those made after a write that the run has since undone.
- A failure that the plan caught and then wrote on from, since a second try might do the job twice.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from acm_runtime.api.admission import Request
from acm_runtime.api.inheriting import as_inherited
from acm_runtime.engines.base import policy_of
from acm_runtime.journal.history import History
from acm_runtime.journal.reporting import listed, waiting_name
from acm_runtime.machine.commands import Bind
from acm_runtime.machine.events import EndedLate
from acm_runtime.machine.messages import frozen_sentence
from acm_runtime.machine.places import Places, is_write
from acm_runtime.machine.state import Call, Failure, Frame, Job
from acm_runtime.policy import Policy
from acm_runtime.stores import RunEntry, Store
from acm_schemas import builtin_calls
from acm_schemas.binding import context_ref
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Context
from acm_schemas.documents.previews import Preview

_ANEW = "Start a new run with --again."


def ended_history(store: Store, entry: RunEntry) -> tuple[History, str | None]:
    """The run with all that is known of its writes, and its salt. Raises AcmError if it cannot be retried."""
    run_id, history, salt = entry.run_id, store.load(entry.run_id)[0], store.salt(entry.run_id)
    state = history.state
    if unsettled := [wait for wait in state.waiting.values() if wait.reason in ("unknown", "compensation")]:
        names = [waiting_name(history, wait) for wait in unsettled]
        hint = f"Say what became of each, as in `acm settle {run_id} '{names[0]}' --failed`, and resume the run."
        raise AcmError.of("unsettled-write", f"Run {run_id} has writes whose fate is not known: {listed(names)}.", hint)
    if not state.ended:
        raise AcmError.of("run-not-ended", f"Run {run_id} has not ended.", "Resume it to its end, and then retry it.")
    if state.status == "cancelled":
        raise AcmError.of("nothing-to-retry", f"Run {run_id} was cancelled.", _ANEW)
    if history.data.sensitivity.any and salt is None:
        raise AcmError.of("run-purged", f"The sensitive values of run {run_id} were purged.", _ANEW)
    if live := store.live_calls(run_id):
        message = f"Run {run_id} has writes that are still running: {listed([call.task for call in live])}."
        raise AcmError.of("unsettled-write", message, "Retry it once they have ended.")
    for signal in store.signals(run_id):
        if isinstance(signal.event, EndedLate) and history.machine.accepts(signal.event):
            history.add_values(signal.values)
            history.apply(signal.event)
    return history, salt


def retry_request(earlier: History, salt: str | None, policy: Policy | None, by: str) -> Request:
    """Without a `policy`, the retry keeps that of the earlier run."""
    spec, state, program = earlier.spec, earlier.state, earlier.data.program
    review = _Review(earlier)
    if state.status == "succeeded" or not (state.progress.faults or review.has_failures()):
        hint = "A failure is not tried again if the plan caught it and went on to write."
        message = f"Run {earlier.run_id} has nothing that failed and can be tried again."
        raise AcmError.of("nothing-to-retry", message, hint if state.status == "recovered" else _ANEW)
    unused = [call for at, call in enumerate(program.inherited) if at not in state.claimed_writes]
    was_masked = any(link and link["masked"] for link in (spec.replan, spec.retry))
    return Request(
        plans=program.plans,
        context=None if spec.context_ref == context_ref(None) else Context.model_validate(spec.context),
        params=spec.params,
        plan_id=state.progress.plan,
        policy=policy or policy_of(spec, None),
        retry={
            "runId": earlier.run_id,
            "by": by,
            "spentCost": round(program.spent_cost + state.cost, 9),
            "masked": was_masked,
            "calls": [call for call in unused if "place" in call] + list(review.kept()),
        },
        earlier_writes=[call for call in unused if "place" not in call and is_write(call)],
        secrets=earlier.data.secrets if was_masked else [],
        salt=salt,
        preview=Preview.model_validate(spec.preview) if spec.preview else None,
        approver=_preview_approver(earlier),
        unattended=spec.unattended,
        requester=spec.requester,
    )


def _preview_approver(earlier: History) -> dict[str, Any] | None:
    """With the time of their decision, from which an approval expires."""
    if earlier.state.preview_approver is None:
        return None
    by, roles = earlier.state.preview_approver
    return {"by": by, "at": earlier.state.preview_approved_at} | ({} if roles is None else {"roles": roles})


@dataclass(frozen=True, slots=True)
class _Made:
    """`order` tells which of two calls was bound first. `round` is the innermost, and empty outside any loop."""

    job: Job
    index: int
    call: Call
    order: int
    round: str


class _Review:
    def __init__(self, history: History) -> None:
        self._history, self._progress = history, history.state.progress
        self._graph = history.data.program.graphs[self._progress.plan]
        binds = (command for command, _ in history.answered if isinstance(command, Bind))
        order = {command.job: command.ticket for command in binds if command.plan == self._progress.plan}
        self._made = [
            _Made(job, index, call, order[job.id], self._round_of(job))
            for job in self._progress.jobs.values()
            for index, call in enumerate(job.calls if job.undoes is None else ())
        ]
        frames = self._progress.frames.values()
        self._afresh = {frame.id for frame in frames if self._failed_within(frame)}
        self._caught = {frame.caught.task for frame in frames if frame.caught and not self._raises_anew(frame)}
        self._last_write: dict[str, int] = {}
        self._undone: set[str] = set()
        self._first_unwound = math.inf
        for made in self._made:
            self._note_effect(made)

    def kept(self) -> Iterator[dict[str, Any]]:
        places = Places(self._progress)
        for made in self._made:
            call, kind = made.call, dict[str, Any]()
            if self._was_dealt_with(made):
                kind = {"kind": "failure", "error": call.error, "fault": frozen_sentence(call.reason or "")}
                kind |= {"output": None, "timedOut": call.timed_out}
            elif self._is_good_read(made):
                kind = {"kind": "read"}
            elif call.effect != "standing":
                continue
            place = places.of_call(made.job, made.index, self._graph.node(made.job.id).task.for_each is not None)
            yield as_inherited(self._history, made.job, call) | {"place": place, "planned": call.planned} | kind

    def has_failures(self) -> bool:
        failed = (made for made in self._made if made.call.outcome == "failed")
        return bool(self._afresh) or not all(map(self._was_dealt_with, failed))

    def _rounds_around(self, job: Job) -> Iterator[Frame]:
        while job.frame is not None:
            frame = self._progress.frames[job.frame]
            if frame.index is not None:
                yield frame
            job = self._progress.jobs[frame.block]

    def _round_of(self, job: Job) -> str:
        return next((frame.id for frame in self._rounds_around(job)), "")

    def _failed_within(self, frame: Frame) -> bool:
        """A round that only passed on the failure of an inner one keeps its reads, which listed that one."""
        if frame.index is None or not isinstance(frame.exit, Failure):
            return False
        return frame.exit.task == frame.block or self._round_of(self._progress.jobs[frame.exit.task]) == frame.id

    def _raises_anew(self, frame: Frame) -> bool:
        return isinstance(frame.exit, Failure) and self._graph.node(frame.exit.task).kind == "compute"

    def _note_effect(self, made: _Made) -> None:
        rounds = list(self._rounds_around(made.job)) if made.call.effect else []
        if made.call.effect == "standing":
            for name in ("", *(frame.id for frame in rounds)):
                self._last_write[name] = max(made.order, self._last_write.get(name, 0))
        elif made.call.effect == "undone":
            self._undone.add(made.round)
            if made.call.error is None and not any(map(self._failed_alone, rounds)):
                self._first_unwound = min(self._first_unwound, made.order)

    def _failed_alone(self, frame: Frame) -> bool:
        return frame.outcome == "failed" and self._graph.node(frame.block).task.on_item_error == "continue"

    def _led_to_a_write(self, made: _Made) -> bool:
        return self._last_write.get(made.round, 0) > made.order

    def _was_dealt_with(self, made: _Made) -> bool:
        """Never a refusal, which is asked again."""
        job, call = made.job, made.call
        if call.effect or call.input is None or call.error in (None, "REFUSED") or job.outcome != "failed":
            return False
        return (job.id in self._caught or not job.unhandled) and self._led_to_a_write(made)

    def _is_good_read(self, made: _Made) -> bool:
        node = self._graph.node(made.job.id)
        name = node.contract.name
        if made.call.outcome != "succeeded" or node.contract.side_effects or name == builtin_calls.CANNOT:
            return False
        if node.is_builtin and self._led_to_a_write(made):  # The time, or an answer, is part of what was written.
            return True
        if made.order > self._first_unwound:
            return False
        if name == builtin_calls.WAIT_FOR and made.round not in self._undone:  # The event will not come again.
            return made.round not in self._afresh or made.round in self._last_write
        return not any(frame.id in self._afresh for frame in self._rounds_around(made.job))
