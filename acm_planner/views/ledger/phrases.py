"""Each ledger entry, and each event of a planner, in a few words."""

from collections.abc import Mapping
from typing import Any

from acm_planner.views.outline import section
from acm_planner.views.words import clip, compact, count, duration, prose

Details = Mapping[str, Any]
Told = tuple[str, str]  # The words and their tone.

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


def describe(entry: Mapping[str, Any]) -> Told:
    kind, details = entry.get("type"), section(entry, "details")
    for tell in (_of_call, _of_control_flow, _of_decision, _of_run, _of_planning):
        if told := tell(kind, details):
            return told
    if kind in _PHRASES:
        phrase, tone = _PHRASES[kind]
        return phrase + _by(details) + _why(details), tone
    rest = ", ".join(f"{key} {compact(value)}" for key, value in details.items() if key != "task")
    return str(kind).lower().replace("_", " ") + (f": {clip(rest, 160)}" if rest else ""), "quiet"


def _of_run(kind: object, details: Details) -> Told | None:
    match kind, details:
        case "RUN_STARTED", {"runId": run_id}:
            return f"{run_id} started", ""
        case "FAILOVER", {"from": source, "to": target}:
            return f"{source} failed, so {target} takes over", "warn"
        case "PLAN_SELECTED", {"planId": plan_id}:
            return f"selected {plan_id}{_why(details)}", ""
        case "CONTRACT_CHANGED", {"capability": capability, "paths": list(paths)}:
            return f"the contract of {capability} has changed: {', '.join(map(str, paths))}", "warn"
        case "CLOCK_STEPPED", {"byMs": int(milliseconds)}:
            return f"the clock stepped back by {duration(abs(milliseconds) / 1000)}", "warn"
        case "REPLAN_TRIGGERED", {"cause": cause}:
            return f"planned again: {prose(str(cause))}", "warn"
        case "RETRY_STARTED", {"previousRunId": run_id}:
            return f"retries {run_id}{_by(details)}", "warn"
        case "WORKER_READY", {"address": address, "namespace": namespace, "queue": queue}:
            return f"serving the queue {queue} in {namespace} at {address}", "good"
    return None


def _of_control_flow(kind: object, details: Details) -> Told | None:
    match kind, details:
        case "GUARD_EVAL", {"error": error}:
            return f"a guard is broken: {error}", "bad"
        case "GUARD_EVAL", {"from": source, "to": target, "guard": guard, "result": result}:
            return f"{source} -> {target}: {guard} is {compact(result)}", "guard"
        case "BRANCH_TAKEN", {"from": source, "to": target}:
            return f"{source} -> {target}", "quiet"
        case "ROUND_END", {"status": status}:
            return f"round {status}{_why(details)}", {"succeeded": "quiet", "failed": "bad"}.get(status, "warn")
        case "LOOP_TEST", {"error": error}:
            return f"the loop's condition is broken: {error}", "bad"
        case "LOOP_TEST", {"guard": guard, "result": result}:
            return f"while {guard}: {compact(result)}", "guard"
        case "ERROR_CAUGHT", {"source": source, "type": caught}:
            return f"caught {caught} from {source}", "warn"
    return None


def _of_call(kind: object, details: Details) -> Told | None:
    match kind, details:
        case "TASK_START", {"capability": capability}:
            attempt = details.get("attempt", 1)
            return f"started {capability}" + (f", attempt {attempt}" if attempt != 1 else ""), ""
        case "TASK_END" | "RUN_END", {"status": status}:
            tone = {"succeeded": "good", "failed": "bad"}.get(status, "warn")
            return f"{'run ' if kind == 'RUN_END' else ''}{status}{_why(details)}", tone
        case "LATE_RESULT", {"attempt": attempt}:
            tone = "bad" if details.get("contradicts") else "warn"
            return f"attempt {attempt} ended after it was given up{_why(details)}", tone
        case "RETRY_SCHEDULED", {"delayMs": int(delay) | float(delay)}:
            return f"next attempt in {duration(delay / 1000)}", "warn"
        case "VERIFICATION", {"passed": passed}:
            return (f"checks passed{_why(details)}", "quiet") if passed else (f"a check failed{_why(details)}", "bad")
        case "TASK_REUSED", {"fromRun": run_id}:
            return f"reused from {run_id}", "good"
    return None


def _of_decision(kind: object, details: Details) -> Told | None:
    match kind, details:
        case "POLICY_DECISION", {"effect": effect, "action": action}:
            rule = f" by rule {details['rule']}" if details.get("rule") else ""
            return f"policy at {action}: {effect}{rule}{_why(details)}", {"allow": "quiet", "deny": "bad"}.get(
                effect, "warn"
            )
        case "WAIT_STARTED", {"reason": str(awaited)}:
            return f"waits for {_AWAITED.get(awaited, awaited)}", "warn"
        case "EVENT_RECEIVED" | "EVENT_TAKEN", {"name": name}:
            return f"the event {name} was {'sent' if kind == 'EVENT_RECEIVED' else 'taken'}{_by(details)}", "good"
        case "PREVIEW_MATCHED", {"entry": int(position)}:
            return f"is write {position + 1:,} of the approved preview", "quiet"
        case "PREVIEW_DECISION", {"approved": approved}:
            return _verdict("preview ", approved, details)
        case "APPROVAL_DECISION", {"approved": approved}:
            return _verdict("", approved, details)
    return None


def _of_planning(kind: object, details: Details) -> Told | None:
    match kind, details:
        case "PLANNING_STARTED", {"strategy": strategy, "capabilities": int(known)}:
            return f"planning by {strategy}, with {count(known, 'capability', 'capabilities')}", ""
        case "PLANNING_COMPLETE", {"planId": plan_id, "candidates": int(candidates)}:
            return f"chose {plan_id} from {count(candidates, 'candidate')}", ""
        case "MODEL_CALL_STARTED", {"model": model, "purpose": purpose}:
            return f"asking {model}: {purpose}", ""
        case "MODEL_CALL_COMPLETE", {"model": model, "seconds": seconds, "cached": cached}:
            return f"{model} answered " + ("from the record" if cached else f"in {duration(seconds or 0)}"), ""
        case "MCTS_SEARCH_COMPLETE" | "TOT_SEARCH_COMPLETE", {"iterations": int(iterations)}:
            return f"searched for {count(iterations, 'iteration')}", ""
    return None


def _verdict(subject: str, approved: object, details: Details) -> Told:
    word, tone = ("approved", "good") if approved else ("rejected", "bad")
    return subject + word + _by(details) + _why(details), tone


def _why(details: Details) -> str:
    reason = details.get("message") or details.get("reason")
    return f": {prose(str(reason))}" if reason else ""


def _by(details: Details) -> str:
    if not details.get("by"):
        return ""
    roles = details.get("roles")
    return f" by {details['by']}" + (f" ({', '.join(map(str, roles))})" if roles and isinstance(roles, list) else "")
