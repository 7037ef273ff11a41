"""What a run inherits from the failed one that it replaces."""

from dataclasses import dataclass, field
from typing import Any

from acm_runtime.history import History
from acm_runtime.values.shelf import Values


@dataclass(frozen=True, slots=True)
class Replan:
    """The run that failed, why, and how the new plan differs. It is recorded as `REPLAN_TRIGGERED`."""

    run_id: str
    cause: str
    difference: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {"previousRunId": self.run_id, "cause": self.cause, "difference": self.difference}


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
        }
        for job, call in calls
        if call.effect == "standing" and call.earlier_write is None
    ]
    return [write for position, write in enumerate(inherited) if position not in undone] + own


def copy_values(writes: list[dict[str, Any]], source: Values, target: Values) -> None:
    for digest in filter(None, (write[part] for write in writes for part in ("input", "output"))):
        target.put(source.real(digest), source.shown(digest))
