"""What a run inherits from the failed one that it replaces."""

from dataclasses import replace
from typing import Any

from acm_runtime.api.admission import Request
from acm_runtime.journal.history import History
from acm_runtime.machine.places import is_write
from acm_runtime.machine.state import Call, Job
from acm_runtime.replanning import Replan
from acm_runtime.values.blobs import Values
from acm_runtime.values.given import plain_json
from acm_schemas.diagnostics import AcmError

_OF_A_RETRY = ("place", "planned", "entry")


def inherit(request: Request, replan: Replan, earlier: History) -> Request:
    """The request with the earlier run's writes, what it spent of the goal's limits, and its secrets."""
    program, state = earlier.data.program, earlier.state
    if not state.ended:
        message = f"Run {earlier.run_id} has not ended, so its writes are not all known."
        raise AcmError.of("run-not-ended", message, "Resume it to its end, or cancel it.")
    record = {
        "previousRunId": earlier.run_id,
        "cause": replan.cause,
        "difference": plain_json(replan.difference, "difference"),
        "spentCost": round(program.spent_cost + state.cost, 9),
        "spentMs": program.spent_ms + state.elapsed_ms,
        "masked": earlier.data.sensitivity.any,
    }
    return replace(request, replan=record, earlier_writes=standing_writes(earlier), secrets=earlier.data.secrets)


def standing_writes(history: History) -> list[dict[str, Any]]:
    """The writes that a run made or inherited, and did not undo. Another plan has no use for their places."""
    calls = [(job, call) for job in history.state.progress.jobs.values() for call in job.calls if call.effect]
    undone = {call.earlier_write for _, call in calls if call.effect == "undone"}
    inherited = (call for at, call in enumerate(history.data.program.inherited) if is_write(call) and at not in undone)
    own = (
        as_inherited(history, job, call)
        for job, call in calls
        if call.effect == "standing" and call.earlier_write is None
    )
    return [{key: part for key, part in write.items() if key not in _OF_A_RETRY} for write in (*inherited, *own)]


def as_inherited(history: History, job: Job, call: Call) -> dict[str, Any]:
    """A call as the spec of a later run keeps it."""
    if call.earlier_write is not None:
        return history.data.program.inherited[call.earlier_write]
    optional = {"stated": call.stated, "entry": call.entry}
    return {
        "runId": history.run_id,
        "capability": history.data.program.node(history.state.progress.plan, job.id).contract.name,
        "input": call.input,
        "output": call.output,
        "fault": call.output_fault,
    } | {key: part for key, part in optional.items() if part is not None}


def copy_values(writes: list[dict[str, Any]], source: Values, target: Values) -> None:
    for digest in filter(None, (write.get(part) for write in writes for part in ("input", "stated", "output"))):
        target.put(source.real(digest), source.shown(digest))
