"""What a run, and the audit of one, report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from acm_schemas.diagnostics import Diagnostic
from acm_schemas.documents import Capability, PlanSet
from acm_schemas.documents.previews import Preview

TaskStatus = Literal[
    "pending", "running", "succeeded", "failed", "skipped", "waiting", "unknown", "compensated", "cancelled"
]
RunStatus = Literal["running", "succeeded", "recovered", "failed", "waiting", "cancelled"]


@dataclass(frozen=True, slots=True)
class TaskResult:
    """`reason` says why a task failed, waits or was skipped. `items` has those of a `forEach`, or a loop's rounds.

    Only a task whose `kind` is `call` has a `capability`. `line` is its place in the script that it was compiled from.
    `undo` is the call that compensates a write, once that has begun.
    """

    capability: str
    status: TaskStatus
    attempts: int = 0
    input: Any = None
    output: Any = None
    error: str | None = None
    reason: str | None = None
    items: list["TaskResult"] | None = None
    kind: str = "call"
    line: int | None = None
    undo: "TaskResult | None" = None

    def to_dict(self) -> dict[str, Any]:
        items = None if self.items is None else [item.to_dict() for item in self.items]
        optional = {"input": self.input, "error": self.error, "reason": self.reason, "items": items}
        optional |= {"kind": None if self.kind == "call" else self.kind, "line": self.line}
        optional["undo"] = self.undo and self.undo.to_dict()
        return {
            "capability": self.capability,
            "status": self.status,
            "attempts": self.attempts,
            "output": self.output,
            **{key: value for key, value in optional.items() if value is not None},
        }


@dataclass(frozen=True, slots=True)
class Waiting:
    """A task that waits. `reason` is `approval`, `unknown`, `compensation`, `timer`, `event` or `question`.

    `until` is its deadline, or a timer's end. `roles` are those that may approve. `name` is the event's, and `schema`
    that of its data or of the answer. A question's `message` is the question.
    """

    task: str
    reason: str
    input: Any
    message: str = ""
    until: str | None = None
    roles: list[str] | None = None
    name: str | None = None
    schema: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        optional = {"until": self.until, "roles": self.roles, "name": self.name, "schema": self.schema}
        stated = {key: value for key, value in optional.items() if value is not None}
        return {"task": self.task, "reason": self.reason, "input": self.input, "message": self.message, **stated}


@dataclass(frozen=True, slots=True)
class RunResult:
    """`retry_of` is the run that this one retries, and `retried_by` the run that retries this one.

    `bundle` is None where the store is no folder and no path was given. `Runtime.export` then writes it.
    """

    run_id: str
    plan_id: str
    status: RunStatus
    tasks: dict[str, TaskResult]
    outputs: dict[str, Any] = field(default_factory=dict)
    goal_met: bool | None = None
    waiting: list[Waiting] = field(default_factory=list)
    reused: bool = False
    bundle: Path | None = None
    cost: float = 0
    degraded: bool = False
    diagnostics: list[Diagnostic] = field(default_factory=list)
    retry_of: str | None = None
    retried_by: str | None = None

    def to_dict(self) -> dict[str, Any]:
        links = {"retryOf": self.retry_of, "retriedBy": self.retried_by}
        return {
            "runId": self.run_id,
            "planId": self.plan_id,
            "status": self.status,
            "reused": self.reused,
            "bundle": None if self.bundle is None else str(self.bundle),
            "outputs": self.outputs,
            "goalMet": self.goal_met,
            "cost": self.cost,
            "degraded": self.degraded,
            "waiting": [entry.to_dict() for entry in self.waiting],
            "tasks": {task_id: task.to_dict() for task_id, task in self.tasks.items()},
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
            **{key: run_id for key, run_id in links.items() if run_id},
        }


@dataclass(frozen=True, slots=True)
class RunSummary:
    """`due` is when the run next has something to do. `waiting` counts its open waits by reason."""

    run_id: str
    plan_id: str
    status: RunStatus
    key: str | None
    intent: str
    engine: str
    started: str
    due: str | None = None
    waiting: dict[str, int] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return {
            "runId": self.run_id,
            "planId": self.plan_id,
            "status": self.status,
            "key": self.key,
            "intent": self.intent,
            "engine": self.engine,
            "started": self.started,
            "due": self.due,
            "waiting": self.waiting,
        }


@dataclass(frozen=True, slots=True)
class RunRecord:
    """Everything that a view needs of one run, with sensitive values masked.

    `value` gives the input or output that a ledger entry names by its digest.
    """

    result: RunResult
    plans: PlanSet
    context: dict[str, Any]
    params: dict[str, Any]
    ledger: list[dict[str, Any]]
    contracts: list[Capability] = field(default_factory=list)
    preview: Preview | None = None
    value: Callable[[str | None], Any] = field(default=lambda _: None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class ReplayResult:
    """`unverified` lists what the audit could not prove. `stopped` lists the calls another policy would stop."""

    verified: bool
    run_id: str | None = None
    entries: int = 0
    signed: bool = False
    unverified: list[str] = field(default_factory=list)
    stopped: list[dict[str, Any]] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {
            "verified": self.verified,
            "runId": self.run_id,
            "entries": self.entries,
            "signed": self.signed,
            "unverified": self.unverified,
            "stopped": self.stopped,
            "diagnostics": [diagnostic.to_dict() for diagnostic in self.diagnostics],
        }
