"""What a run inherits from the failed one that it replaces."""

from dataclasses import dataclass, field, replace
from typing import Any

from acm_runtime.admission import Request, plain_json
from acm_runtime.history import History
from acm_runtime.values.blobs import Values
from acm_schemas.diagnostics import AcmError


@dataclass(frozen=True, slots=True)
class Replan:
    """The run that failed, why, and how the new plan differs. It is recorded as `REPLAN_TRIGGERED`."""

    run_id: str
    cause: str
    difference: dict[str, Any] = field(default_factory=dict)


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
    """The writes that a run made or inherited, and did not undo."""
    progress, inherited = history.state.progress, history.spec.earlier_writes
    calls = [(job, call) for job in progress.jobs.values() for call in job.calls if call.effect]
    undone = {call.earlier_write for _, call in calls if call.effect == "undone"}
    own = [
        {
            "runId": history.run_id,
            "capability": history.data.program.node(progress.plan, job.id).contract.name,
            "input": call.input,
            "output": call.output,
            "fault": call.output_fault,
        }
        | ({"stated": call.stated} if call.stated else {})
        for job, call in calls
        if call.effect == "standing" and call.earlier_write is None
    ]
    return [write for position, write in enumerate(inherited) if position not in undone] + own


def copy_values(writes: list[dict[str, Any]], source: Values, target: Values) -> None:
    for digest in filter(None, (write.get(part) for write in writes for part in ("input", "stated", "output"))):
        target.put(source.real(digest), source.shown(digest))
