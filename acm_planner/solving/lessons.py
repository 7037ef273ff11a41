"""What a failed run taught, and the context version that carries it to the planner.

All of it is read from a run's record, in which sensitive values are already masked.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from acm_planner.planning.graphs import ancestors
from acm_runtime.results import RunRecord, RunResult, TaskResult
from acm_schemas.binding import context_ref
from acm_schemas.canonical import canonical_json, digest_bytes
from acm_schemas.documents import Context, Plan, Task

_LONGEST_VALUE = 2000


@dataclass(frozen=True, slots=True)
class Failure:
    """A task that failed with no edge to catch it. `version` is that of its capability."""

    plan: Plan
    task: Task
    version: str | None
    error: str
    message: str

    @property
    def may_pass(self) -> bool:
        return self.error == "RETRYABLE_ERROR"

    def __str__(self) -> str:
        return f"{self.task.capability} ({self.task.id}) failed with {self.error}: {self.message}"


def plan_of(record: RunRecord) -> Plan:
    return record.plans.get(record.result.plan_id)


def failures_of(record: RunRecord) -> list[Failure]:
    """They come from the ledger, since after a failover the result no longer shows Plan-A."""
    found: dict[tuple[str, str], Failure] = {}
    plan, tasks = plan_of(record), dict[str, Task]()
    versions = {contract.name: contract.version for contract in record.plans.capabilities}
    for entry in record.ledger:
        details = entry["details"]
        if entry["type"] == "PLAN_SELECTED":
            plan = record.plans.get(details["planId"])
            tasks = {task.id: task for task in plan.tasks}
        elif entry["type"] == "TASK_END" and details["status"] == "failed" and details["task"] in tasks:
            task = tasks[details["task"]]
            version = versions.get(task.capability)
            found[plan.id, task.id] = Failure(plan, task, version, details["error"], details.get("message", ""))
        elif entry["type"] == "BRANCH_TAKEN":
            found.pop((plan.id, details["from"]), None)
    return list(found.values())


def was_refused(record: RunRecord) -> bool:
    """Any refusal counts, even one that an edge caught: another plan would be a way round it."""
    denied = any(fault.code == "plan-refused" for fault in record.result.diagnostics)
    return denied or any(entry["details"].get("error") == "REFUSED" for entry in record.ledger)


def standing_capabilities(record: RunRecord) -> set[str]:
    """The capabilities with a write that the run made and did not undo."""
    return {task.capability for task in _writes(record) if any(map(_stands, task.items or [task]))}


def branches_not_taken(plan: Plan, result: RunResult) -> set[str]:
    """The tasks that guards skipped, as against those that a failure cut off."""
    stopped = {key for key, task in result.tasks.items() if task.error or task.status == "cancelled"}
    skipped = (key for key, task in result.tasks.items() if task.status == "skipped")
    return {key for key in skipped if stopped.isdisjoint(ancestors(plan.edges, key))}


def bypassed_capabilities(record: RunRecord) -> set[str]:
    """The capabilities that the run had only on branches that it did not take."""
    tasks, passed = record.result.tasks, branches_not_taken(plan_of(record), record.result)
    return {tasks[key].capability for key in passed} - {tasks[key].capability for key in tasks.keys() - passed}


def next_context(first: Context, attempts: Sequence[RunRecord]) -> Context:
    """The lessons go in `augmentations`. In `facts`, an old run's "id" or "message" could be bound to any input."""
    stated = first.to_dict()
    learnt = [lesson for record in attempts for lesson in _lessons(record)]
    earlier = stated.get("augmentations") or []
    version = {
        "type": "replan",
        "number": len(attempts),
        "previousContextRef": attempts[-1].plans.context_ref or context_ref(first),
    }
    kept = earlier if isinstance(earlier, list) else [earlier]
    return Context.model_validate({"facts": {}} | stated | {"augmentations": [*kept, *learnt, version]})


def _lessons(record: RunRecord) -> Iterator[dict[str, Any]]:
    result = record.result
    for task in _writes(record):
        returned = task.output if task.items is None else [item.output for item in task.items]
        yield {
            "type": "write",
            "runId": result.run_id,
            "capability": task.capability,
            "status": task.status,
            "input": _clipped(task.input),
            "output": _clipped(returned),
        }
    for failure in failures_of(record):
        is_shown = failure.plan.id == result.plan_id
        yield {
            "type": "failed-call",
            "runId": result.run_id,
            "capability": failure.task.capability,
            "input": _clipped(result.tasks[failure.task.id].input) if is_shown else None,
            "error": failure.error,
            "message": failure.message,
        }


def _writes(record: RunRecord) -> Iterator[TaskResult]:
    """The tasks that had an effect, whether or not it was undone."""
    reads = {contract.name for contract in record.contracts if not contract.side_effects}
    for task in record.result.tasks.values():
        calls = task.items or [task]
        if task.capability not in reads and any(_stands(call) or call.status == "compensated" for call in calls):
            yield task


def _stands(call: TaskResult) -> bool:
    returned = call.status == "succeeded" or call.error == "COMPENSATION_REQUIRED"
    return returned and call.status != "compensated" and call.items is None


def _clipped(value: Any) -> Any:
    """A context goes into prompts and bundles whole, so a large value is only named."""
    data = canonical_json(value)
    return value if len(data) <= _LONGEST_VALUE else {"digest": digest_bytes(data), "bytes": len(data)}
