"""What a ledger tells: the edges taken, and when each call ran."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from acm_planner.solving.task_paths import task_id_of
from acm_planner.views.outline import section
from acm_planner.views.words import moment, prose
from acm_runtime.machine.program import UNDO
from acm_runtime.results import RunRecord, TaskResult
from acm_schemas.documents import Plan, all_tasks

Entry = Mapping[str, Any]
EdgeKey = tuple[str, str, str | None, str | None]  # From, to, guard and onError.

PAUSES = ("approval", "wait")

_OPENERS = {
    "TASK_START": "call",
    "WAIT_STARTED": "wait",
    "APPROVAL_REQUESTED": "approval",
    "COMPENSATION_START": "undo",
}
_CLOSERS = {
    "ERROR": "failed",
    "TASK_END": "succeeded",
    "APPROVAL_DECISION": "approved",
    "APPROVAL_EXPIRED": "expired",
    "WAIT_TIMED_OUT": "expired",
    "COMPENSATION_APPLIED": "compensated",
    "COMPENSATION_FAILED": "failed",
}


@dataclass(slots=True)
class Period:
    """A call, a wait for approval or a compensation. Times are seconds since the first entry."""

    plan_id: str
    task: str
    kind: str
    attempt: int
    start: float
    end: float
    outcome: str
    message: str = ""


@dataclass(slots=True)
class History:
    """`plans` are those that ran. `taken` and `succeeded` have each one's conditional edges and tasks, by path."""

    times: list[float] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    plans: list[str] = field(default_factory=list)
    taken: defaultdict[str, list[EdgeKey]] = field(default_factory=lambda: defaultdict(list))
    succeeded: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def seconds(self) -> float:
        return self.times[-1] if self.times else 0

    def path_of(self, plan: Plan) -> tuple[set[EdgeKey], set[str]]:
        """The conditional edges that were taken and the tasks that succeeded, in any round, by task id."""
        ids = {task.id for task in all_tasks(plan.tasks)}
        edges = {(task_id_of(a, ids), task_id_of(b, ids), guard, error) for a, b, guard, error in self.taken[plan.id]}
        return edges, {task_id_of(path, ids) for path in self.succeeded[plan.id] if path in ids or path[-1] != "]"}


def read_history(ledger: Sequence[Entry], plan_id: str) -> History:
    history = History(_times(ledger))
    current: dict[str, Period] = {}
    latest: dict[str, Period] = {}
    for entry, now in zip(ledger, history.times, strict=True):
        kind, details = str(entry.get("type")), section(entry, "details")
        task = str(details.get("task"))
        if kind == "PLAN_SELECTED":
            plan_id = str(details.get("planId", plan_id))
            history.plans.append(plan_id)
        elif kind == "BRANCH_TAKEN" or (kind == "GUARD_EVAL" and details.get("result") is True):
            edge = str(details.get("from")), str(details.get("to")), details.get("guard"), details.get("onError")
            history.taken[plan_id].append(edge)
        elif kind in _OPENERS:
            state = "waiting" if _OPENERS[kind] in PAUSES else "running"
            period = Period(
                plan_id, task.removesuffix(UNDO), _OPENERS[kind], details.get("attempt", 1), now, now, state
            )
            if kind == "WAIT_STARTED" and task in current:  # The wait is all that its call does.
                current[task].kind, current[task].outcome = period.kind, state
                continue
            current[period.task] = latest[period.task] = period
            history.periods.append(period)
        elif kind in _CLOSERS and (ended := current.pop(task.removesuffix(UNDO), None)):
            ended.end, ended.message = now, str(details.get("message") or details.get("by") or "")
            ended.outcome = "rejected" if details.get("approved") is False else details.get("status", _CLOSERS[kind])
        if kind == "TASK_UNKNOWN" and task in latest:
            latest[task].outcome = "unknown"
        elif kind == "TASK_END" and details.get("status") == "succeeded":
            history.succeeded[plan_id].append(task)
    return history


def results_in_ledger(record: RunRecord, plan: Plan) -> dict[str, TaskResult]:
    """What became of the tasks of a plan that was failed over from. A run's result has only those of its last plan."""
    tasks = {task.id: task for task in all_tasks(plan.tasks)}
    results: dict[str, TaskResult] = {}
    plan_id = None
    for entry in record.ledger:
        kind, details = entry.get("type"), section(entry, "details")
        plan_id = details.get("planId") if kind == "PLAN_SELECTED" else plan_id
        path = str(details.get("task"))
        if plan_id == plan.id and (task := tasks.get(task_id_of(path, tasks))) and not path.endswith(UNDO):
            blank = TaskResult(task.capability, "pending", kind=task.kind, line=task.line)
            results[path] = _updated(results.get(path, blank), entry, record)
    for path in sorted((path for path in results if path not in tasks and path[-1] == "]"), key=_index):
        item, whole = results.pop(path), path.rpartition("[")[0]
        results[whole] = replace(results[whole], items=[*(results[whole].items or ()), item])
    return dict(sorted(results.items(), key=lambda pair: pair[0].count(".")))


def _index(path: str) -> int:
    return int(path.rpartition("[")[2][:-1])


def _updated(result: TaskResult, entry: Entry, record: RunRecord) -> TaskResult:
    details = section(entry, "details")
    given, output = record.value(details.get("input") or details.get("item")), record.value(details.get("output"))
    match entry.get("type"):
        case "TASK_START":
            return replace(result, input=given, attempts=details.get("attempt", 1))
        case "TASK_END" | "ROUND_END":
            fields = {"status": details["status"], "error": details.get("error"), "reason": details.get("message")}
            return replace(result, input=result.input or given, output=output, **fields)
        case "TASK_SKIPPED":
            return replace(result, status="skipped", reason=details.get("reason"))
        case "COMPENSATION_START":
            return replace(result, undo=TaskResult(details["capability"], "failed", details["attempt"], given))
        case "COMPENSATION_APPLIED":
            undo = result.undo and replace(result.undo, status="succeeded", output=output)
            return replace(result, status="compensated" if result.error is None else result.status, undo=undo)
    return result


def task_of(entry: Entry) -> str:
    """The path of the task that an entry is about, or that its edge leads to. A failover leads to a plan."""
    details = section(entry, "details")
    return str(details.get("task") or (entry.get("type") != "FAILOVER" and details.get("to")) or "")


def preview_decision(ledger: Sequence[Entry]) -> str:
    """`approved by NAME at ...`, or nothing while nobody has decided."""
    entry = next((entry for entry in ledger if entry.get("type") == "PREVIEW_DECISION"), None)
    if entry is None:
        return ""
    details = section(entry, "details")
    why = f": {prose(details['reason'])}" if details.get("reason") else ""
    return (
        f"{'approved' if details['approved'] else 'rejected'} by {details['by']} at {moment(entry['timestamp'])}{why}"
    )


def _times(ledger: Sequence[Entry]) -> list[float]:
    """Never backwards, whatever the clocks did. An entry with no readable time takes the one before."""
    times: list[float] = []
    origin = None
    for entry in ledger:
        latest = times[-1] if times else 0.0
        try:
            moment = datetime.fromisoformat(str(entry.get("timestamp"))).timestamp()
        except ValueError:
            times.append(latest)
            continue
        origin = moment if origin is None else origin
        times.append(max(latest, moment - origin))
    return times
