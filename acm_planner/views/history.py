"""What a ledger tells: the edges taken, when each call ran, and each entry in words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from acm_planner.views.outline import section
from acm_planner.views.words import clip, compact, count, duration, prose
from acm_runtime.machine.program import UNDO
from acm_schemas.documents import Edge

Entry = Mapping[str, Any]

_OPENERS = {"TASK_START": "call", "APPROVAL_REQUESTED": "approval", "COMPENSATION_START": "undo"}
_CLOSERS = {
    "ERROR": "failed",
    "TASK_END": "succeeded",
    "APPROVAL_DECISION": "approved",
    "APPROVAL_EXPIRED": "expired",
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

    @property
    def whole_task(self) -> str:
        """`t1` for the item `t1[17]`."""
        return re.sub(r"\[\d+\]$", "", self.task)


@dataclass(slots=True)
class History:
    """`taken` holds the conditional edges of the last plan selected, which after a failover is not the first."""

    times: list[float] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    taken: set[tuple[str, ...]] = field(default_factory=set)

    @property
    def seconds(self) -> float:
        return max(self.times, default=0)

    def took(self, edge: Edge) -> bool:
        return _edge_key(edge.to_dict()) in self.taken


def read_history(ledger: Sequence[Entry], plan_id: str) -> History:
    history = History(_times(ledger))
    current: dict[str, Period] = {}
    for entry, now in zip(ledger, history.times, strict=True):
        kind, details = str(entry.get("type")), section(entry, "details")
        task = str(details.get("task"))
        if kind == "PLAN_SELECTED":
            plan_id = str(details.get("planId", plan_id))
            history.taken.clear()
        elif kind == "BRANCH_TAKEN" or (kind == "GUARD_EVAL" and details.get("result") is True):
            history.taken.add(_edge_key(details))
        elif kind in _OPENERS:
            state = "waiting" if kind == "APPROVAL_REQUESTED" else "running"
            current[task] = Period(plan_id, task, _OPENERS[kind], details.get("attempt", 1), now, now, state)
            history.periods.append(current[task])
        elif kind in _CLOSERS and (period := current.pop(task.removesuffix(UNDO), None)):
            period.end, period.message = now, str(details.get("message") or details.get("by") or "")
            period.outcome = "rejected" if details.get("approved") is False else details.get("status", _CLOSERS[kind])
        if kind == "TASK_UNKNOWN" and (last := next((p for p in reversed(history.periods) if p.task == task), None)):
            last.outcome = "unknown"
    return history


def describe(entry: Entry) -> tuple[str, str]:
    """A ledger entry or a planner's event in a few words, and their tone."""
    kind, details = entry.get("type"), section(entry, "details")
    reason = details.get("message") or details.get("reason")
    why = f": {prose(str(reason))}" if reason else ""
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
        case "RETRY_SCHEDULED", {"delayMs": int(delay) | float(delay)}:
            return f"next attempt in {duration(delay / 1000)}", "warn"
        case "VERIFICATION", {"passed": passed}:
            return (f"checks passed{why}", "quiet") if passed else (f"a check failed{why}", "bad")
        case "APPROVAL_DECISION", {"approved": approved}:
            by = f" by {details['by']}" if details.get("by") else ""
            return (f"approved{by}{why}", "good") if approved else (f"rejected{by}{why}", "bad")
        case "PLANNING_STARTED", {"strategy": strategy, "capabilities": int(known)}:
            return f"planning by {strategy}, with {count(known, 'capability', 'capabilities')}", ""
        case "PLANNING_COMPLETE", {"planId": plan_id, "candidates": int(candidates)}:
            return f"chose {plan_id} from {count(candidates, 'candidate')}", ""
        case "REPLAN_TRIGGERED", {"cause": cause}:
            return f"planned again: {prose(str(cause))}", "warn"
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
        return phrase + (f" by {details['by']}" if details.get("by") else "") + why, tone
    rest = ", ".join(f"{key} {compact(value)}" for key, value in details.items() if key != "task")
    return str(kind).lower().replace("_", " ") + (f": {clip(rest, 160)}" if rest else ""), "quiet"


_PHRASES = {
    "MCTS_SEARCH_STARTED": ("searching", ""),
    "TOT_SEARCH_STARTED": ("searching", ""),
    "MODEL_CALL_FAILED": ("the model failed", "warn"),
    "RUN_WAITING": ("run waits for a person", "quiet"),
    "RUN_HALTED": ("nothing new will start", "warn"),
    "RUN_CANCELLED": ("cancelled", "warn"),
    "APPROVAL_EXPIRED": ("the approval expired", "bad"),
    "COMPENSATION_ABANDONED": ("left as it is", "bad"),
    "TASK_SKIPPED": ("skipped", "quiet"),
    "ERROR": ("attempt failed", "bad"),
    "APPROVAL_REQUESTED": ("waits for approval", "warn"),
    "TASK_UNKNOWN": ("outcome unknown", "bad"),
    "TASK_SETTLED": ("settled", "warn"),
    "COMPENSATION_START": ("undoing", "warn"),
    "COMPENSATION_APPLIED": ("undone", "warn"),
    "COMPENSATION_FAILED": ("could not be undone", "bad"),
}


def _edge_key(edge: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(str(edge.get(key)) for key in ("from", "to", "guard", "onError"))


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
