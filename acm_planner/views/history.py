"""What a ledger tells: the edges taken, when each call ran, and each entry in words."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from acm_planner.views.outline import section
from acm_planner.views.tallies import task_id_of
from acm_planner.views.words import clip, compact, count, duration, moment, prose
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


def describe(entry: Entry) -> tuple[str, str]:
    """A ledger entry or a planner's event in a few words, and their tone."""
    kind, details = entry.get("type"), section(entry, "details")
    reason = details.get("message") or details.get("reason")
    why = f": {prose(str(reason))}" if reason else ""
    roles = details.get("roles")
    by = f" by {details['by']}" if details.get("by") else ""
    by += f" ({', '.join(map(str, roles))})" if by and roles and isinstance(roles, list) else ""
    match kind, details:
        case "RUN_STARTED", {"runId": run_id}:
            return f"{run_id} started", ""
        case "FAILOVER", {"from": source, "to": target}:
            return f"{source} failed, so {target} takes over", "warn"
        case "GUARD_EVAL", {"error": error}:
            return f"a guard is broken: {error}", "bad"
        case "PLAN_SELECTED", {"planId": plan_id}:
            return f"selected {plan_id}{why}", ""
        case "POLICY_DECISION", {"effect": effect, "action": action}:
            rule = f" by rule {details['rule']}" if details.get("rule") else ""
            return f"policy at {action}: {effect}{rule}{why}", {"allow": "quiet", "deny": "bad"}.get(effect, "warn")
        case "GUARD_EVAL", {"from": source, "to": target, "guard": guard, "result": result}:
            return f"{source} -> {target}: {guard} is {compact(result)}", "guard"
        case "BRANCH_TAKEN", {"from": source, "to": target}:
            return f"{source} -> {target}", "quiet"
        case "TASK_START", {"capability": capability}:
            attempt = details.get("attempt", 1)
            return f"started {capability}" + (f", attempt {attempt}" if attempt != 1 else ""), ""
        case "TASK_END" | "RUN_END", {"status": status}:
            tone = {"succeeded": "good", "failed": "bad"}.get(status, "warn")
            return f"{'run ' if kind == 'RUN_END' else ''}{status}{why}", tone
        case "ROUND_END", {"status": status}:
            return f"round {status}{why}", {"succeeded": "quiet", "failed": "bad"}.get(status, "warn")
        case "LOOP_TEST", {"error": error}:
            return f"the loop's condition is broken: {error}", "bad"
        case "LOOP_TEST", {"guard": guard, "result": result}:
            return f"while {guard}: {compact(result)}", "guard"
        case "ERROR_CAUGHT", {"source": source, "type": caught}:
            return f"caught {caught} from {source}", "warn"
        case "WAIT_STARTED", {"reason": str(awaited)}:
            return f"waits for {_AWAITED.get(awaited, awaited)}", "warn"
        case "EVENT_RECEIVED" | "EVENT_TAKEN", {"name": name}:
            return f"the event {name} was {'sent' if kind == 'EVENT_RECEIVED' else 'taken'}{by}", "good"
        case "LATE_RESULT", {"attempt": attempt}:
            return f"attempt {attempt} ended after it was given up{why}", "bad" if details.get(
                "contradicts"
            ) else "warn"
        case "CONTRACT_CHANGED", {"capability": capability, "paths": list(paths)}:
            return f"the contract of {capability} has changed: {', '.join(map(str, paths))}", "warn"
        case "CLOCK_STEPPED", {"byMs": int(step)}:
            return f"the clock stepped back by {duration(abs(step) / 1000)}", "warn"
        case "PREVIEW_MATCHED", {"entry": int(position)}:
            return f"is write {position + 1:,} of the approved preview", "quiet"
        case "PREVIEW_DECISION", {"approved": approved}:
            return (f"preview approved{by}{why}", "good") if approved else (f"preview rejected{by}{why}", "bad")
        case "RETRY_SCHEDULED", {"delayMs": int(delay) | float(delay)}:
            return f"next attempt in {duration(delay / 1000)}", "warn"
        case "VERIFICATION", {"passed": passed}:
            return (f"checks passed{why}", "quiet") if passed else (f"a check failed{why}", "bad")
        case "APPROVAL_DECISION", {"approved": approved}:
            return (f"approved{by}{why}", "good") if approved else (f"rejected{by}{why}", "bad")
        case "PLANNING_STARTED", {"strategy": strategy, "capabilities": int(known)}:
            return f"planning by {strategy}, with {count(known, 'capability', 'capabilities')}", ""
        case "PLANNING_COMPLETE", {"planId": plan_id, "candidates": int(candidates)}:
            return f"chose {plan_id} from {count(candidates, 'candidate')}", ""
        case "REPLAN_TRIGGERED", {"cause": cause}:
            return f"planned again: {prose(str(cause))}", "warn"
        case "RETRY_STARTED", {"previousRunId": run_id}:
            return f"retries {run_id}{by}", "warn"
        case "TASK_REUSED", {"fromRun": run_id}:
            return f"reused from {run_id}", "good"
        case "WORKER_READY", {"address": address, "namespace": namespace, "queue": queue}:
            return f"serving the queue {queue} in {namespace} at {address}", "good"
        case "MODEL_CALL_STARTED", {"model": model, "purpose": purpose}:
            return f"asking {model}: {purpose}", ""
        case "MODEL_CALL_COMPLETE", {"model": model, "seconds": seconds, "cached": cached}:
            return f"{model} answered " + ("from the record" if cached else f"in {duration(seconds or 0)}"), ""
        case "MCTS_SEARCH_COMPLETE" | "TOT_SEARCH_COMPLETE", {"iterations": int(iterations)}:
            return f"searched for {count(iterations, 'iteration')}", ""
    if kind in _PHRASES:
        phrase, tone = _PHRASES[kind]
        return phrase + by + why, tone
    rest = ", ".join(f"{key} {compact(value)}" for key, value in details.items() if key != "task")
    return str(kind).lower().replace("_", " ") + (f": {clip(rest, 160)}" if rest else ""), "quiet"


_AWAITED = {"timer": "its time", "event": "an event", "question": "an answer"}
_PHRASES = {
    "TASK_OVERRAN": ("ran past its time", "warn"),
    "WAIT_TIMED_OUT": ("the wait timed out", "bad"),
    "DATA_REFUSED": ("the data does not fit", "bad"),
    "QUESTION_ANSWERED": ("answered", "good"),
    "INPUT_EDITED": ("the input was edited", "warn"),
    "EDIT_REFUSED": ("the edited input was refused", "bad"),
    "MCTS_SEARCH_STARTED": ("searching", ""),
    "TOT_SEARCH_STARTED": ("searching", ""),
    "MODEL_CALL_FAILED": ("the model failed", "warn"),
    "RUN_WAITING": ("run waits", "quiet"),
    "RUN_HALTED": ("nothing new will start", "warn"),
    "RUN_CANCELLED": ("cancelled", "warn"),
    "APPROVAL_EXPIRED": ("the approval expired", "bad"),
    "COMPENSATION_ABANDONED": ("left as it is", "bad"),
    "TASK_SKIPPED": ("skipped", "quiet"),
    "ERROR": ("attempt failed", "bad"),
    "APPROVAL_REQUESTED": ("waits for approval", "warn"),
    "PREVIEW_REQUESTED": ("the preview waits for approval", "warn"),
    "TASK_UNKNOWN": ("outcome unknown", "bad"),
    "TASK_SETTLED": ("settled", "warn"),
    "COMPENSATION_START": ("undoing", "warn"),
    "COMPENSATION_APPLIED": ("undone", "warn"),
    "COMPENSATION_FAILED": ("could not be undone", "bad"),
}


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
