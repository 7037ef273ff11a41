"""What a failed run taught, and the context version that carries it to the planner.

All of it is read from a run's record, in which sensitive values are already masked.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from acm_planner.solving.task_paths import task_id_of
from acm_runtime.results import RunRecord, RunResult, TaskResult
from acm_schemas.binding import context_ref
from acm_schemas.canonical import canonical_json, digest_bytes
from acm_schemas.documents import BUILTIN_PREFIX, Context, Plan, Task, all_tasks

_LONGEST_VALUE = 2000
_LONGEST_CODE = 200
_MOST_WRITES = 50


@dataclass(frozen=True, slots=True)
class Failure:
    """A task that failed with nothing to catch it. `version` is that of its capability, and `path` its instance's."""

    plan: Plan
    task: Task
    version: str | None
    error: str
    message: str
    path: str

    @property
    def may_pass(self) -> bool:
        return self.error == "RETRYABLE_ERROR"

    def __str__(self) -> str:
        if not self.task.capability:
            return f"{f'Line {self.task.line}' if self.task.line else self.path} failed: {self.message}"
        return f"{self.task.capability} ({self.path}) failed with {self.error}: {self.message}"


def plan_of(record: RunRecord) -> Plan:
    return record.plans.get(record.result.plan_id)


def failures_of(record: RunRecord) -> list[Failure]:
    """They come from the ledger, since after a failover the result no longer shows Plan-A.

    A block that fails is told by the task inside it that did. One that succeeds has dealt with what failed in it.
    """
    found: dict[tuple[str, str], Failure] = {}
    plan, tasks = plan_of(record), dict[str, Task]()
    versions = {contract.name: contract.version for contract in record.plans.capabilities}
    for entry in record.ledger:
        details = entry["details"]
        if entry["type"] == "PLAN_SELECTED":
            plan = record.plans.get(details["planId"])
            tasks = {task.id: task for task in all_tasks(plan.tasks)}
        elif entry["type"] == "BRANCH_TAKEN":
            found.pop((plan.id, details["from"]), None)
        elif entry["type"] == "TASK_END" and (task := tasks.get(task_id_of(path := details["task"], tasks))):
            inside = [key for key in found if key[0] == plan.id and key[1].startswith((f"{path}.", f"{path}["))]
            if details["status"] == "failed" and not inside and not path.endswith("]"):
                error, message = details.get("error") or "FATAL_ERROR", _message(details, path, plan, record)
                found[plan.id, path] = Failure(plan, task, versions.get(task.capability), error, message, path)
            elif details["status"] == "succeeded":
                found = {key: failure for key, failure in found.items() if key not in inside} if inside else found
    return list(found.values())


def _message(details: dict[str, Any], path: str, plan: Plan, record: RunRecord) -> str:
    shown = record.result.tasks.get(path) if plan.id == record.result.plan_id else None
    return details.get("message") or (shown and shown.reason) or ""


def was_refused(record: RunRecord) -> bool:
    """Any refusal counts, even one that an edge caught: another plan would be a way round it."""
    denied = any(fault.code == "plan-refused" for fault in record.result.diagnostics)
    denied |= any(entry["type"] == "PREVIEW_DECISION" and not entry["details"]["approved"] for entry in record.ledger)
    return denied or any(entry["details"].get("error") == "REFUSED" for entry in record.ledger)


def standing_capabilities(record: RunRecord) -> set[str]:
    """The capabilities with a write that the run made and did not undo."""
    return {task.capability for task in _writes(record) if any(map(_stands, task.items or [task]))}


def branches_not_taken(plan: Plan, result: RunResult) -> set[str]:
    """The tasks that guards skipped, as against those that a failure cut off."""
    ids = {task.id for task in all_tasks(plan.tasks)}
    stopped = {task_id_of(key, ids) for key, task in result.tasks.items() if task.error or task.status == "cancelled"}
    skipped = {key for key, task in result.tasks.items() if task.status == "skipped"}
    cut_off = _tasks_after(stopped, plan) if stopped and skipped else set()
    return {key for key in skipped if task_id_of(key, ids) not in cut_off}


def _tasks_after(task_ids: set[str], plan: Plan) -> set[str]:
    import networkx  # Only a run with a failure pays for loading it.

    inner = (body for task in all_tasks(plan.tasks) if task.block for _, body in task.block.bodies())
    edges = [*plan.edges, *(edge for body in inner for edge in body.edges)]
    graph = networkx.DiGraph((edge.source, edge.target) for edge in edges)
    following = {edge.target for edge in edges if edge.source in task_ids}
    return {task_id for layer in networkx.bfs_layers(graph, following) for task_id in layer}


def bypassed_capabilities(record: RunRecord) -> set[str]:
    """The capabilities that the run had only on branches that it did not take."""
    plan, tasks = plan_of(record), record.result.tasks
    passed = branches_not_taken(plan, record.result)
    by_id = {task.id: task for task in all_tasks(plan.tasks)}
    held = all_tasks(by_id[task_id] for task_id in {task_id_of(key, by_id) for key in passed} & by_id.keys())
    return {task.capability for task in held} - {"", *(tasks[key].capability for key in tasks.keys() - passed)}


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
    for task in list(_writes(record))[-_MOST_WRITES:]:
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
        shown = result.tasks.get(failure.path) if failure.plan.id == result.plan_id else None
        yield {
            "type": "failed-call" if failure.task.capability else "failed-code",
            "runId": result.run_id,
            "capability": failure.task.capability,
            "input": _clipped(shown.input) if shown and failure.task.capability else None,
            "error": failure.error,
            "message": failure.message,
        } | ({} if failure.task.compute is None else {"code": failure.task.compute.code[-_LONGEST_CODE:]})


def _writes(record: RunRecord) -> Iterator[TaskResult]:
    """The tasks that had an effect, whether or not it was undone."""
    reads = {contract.name for contract in record.contracts if not contract.side_effects}
    for task in record.result.tasks.values():
        calls = task.items or [task]
        is_write = (
            task.kind == "call" and task.capability not in reads and not task.capability.startswith(BUILTIN_PREFIX)
        )
        if is_write and any(_stands(call) or call.status == "compensated" for call in calls):
            yield task


def _stands(call: TaskResult) -> bool:
    returned = call.status == "succeeded" or call.error == "COMPENSATION_REQUIRED"
    return returned and call.status != "compensated" and call.items is None


def _clipped(value: Any) -> Any:
    """A context goes into prompts and bundles whole, so a large value is only named."""
    data = canonical_json(value)
    return value if len(data) <= _LONGEST_VALUE else {"digest": digest_bytes(data), "bytes": len(data)}
