"""A run told by milestone, and the library fed with the milestones that worked."""

from dataclasses import dataclass
from typing import Any

from acm_planner.planning.strategies.hiplan import MilestoneLibrary
from acm_planner.solving.lessons import branches_not_taken, plan_of
from acm_planner.solving.task_paths import task_id_of
from acm_runtime.results import RunRecord, RunResult, TaskResult, TaskStatus
from acm_schemas.diagnostics import Diagnostic, UsageError
from acm_schemas.documents import Plan
from acm_schemas.documents.plans import all_tasks

# A milestone has the first of these that any of its steps has.
_TELLING: tuple[TaskStatus, ...] = (
    "unknown",
    "waiting",
    "running",
    "failed",
    "compensated",
    "cancelled",
    "pending",
    "skipped",
)


@dataclass(frozen=True, slots=True)
class MilestoneResult:
    description: str
    status: TaskStatus
    steps: dict[str, TaskResult]
    reason: str | None = None

    def to_dict(self) -> dict[str, Any]:
        reason = {} if self.reason is None else {"reason": self.reason}
        return {"description": self.description, "status": self.status, "steps": list(self.steps), **reason}


@dataclass(frozen=True, kw_only=True)
class MilestoneReport(RunResult):
    """A run's result, with the outcome of each milestone by its id."""

    milestones: dict[str, MilestoneResult]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"milestones": {key: one.to_dict() for key, one in self.milestones.items()}}


def by_milestone(plan: Plan, result: RunResult) -> dict[str, MilestoneResult]:
    report: dict[str, MilestoneResult] = {}
    not_taken = branches_not_taken(plan, result)
    for milestone in plan.metadata.get("milestones", ()):
        steps = {task.id: result.tasks[task.id] for task in plan.tasks if task.milestone == milestone["id"]}
        status, telling = _standing(steps, not_taken)
        if caught := _caught(plan, milestone["id"], result):
            is_held_up = any(
                report[need].status != "succeeded" for need in milestone.get("after", ()) if need in report
            )
            status, telling = ("skipped", None) if is_held_up else ("failed", caught)
            steps[caught] = result.tasks[caught]
        reason = f"{telling}: {steps[telling].reason}" if telling and steps[telling].reason else None
        report[milestone["id"]] = MilestoneResult(milestone["description"], status, steps, reason)
    return report


def _caught(plan: Plan, milestone: str, result: RunResult) -> str | None:
    """In an adaptive script, each part has a handler that lets the others go on. The task whose failure it took."""
    for task in plan.tasks if plan.on_failure == "continue" else ():
        handling = [one.id for handler in task.block.handlers for one in handler.tasks] if task.block else []
        outcomes = (result.tasks.get(f"{task.id}.{one}") for one in handling)
        if task.milestone == milestone and any(one and one.status == "succeeded" for one in outcomes):
            inside = (key for key, one in result.tasks.items() if key.startswith(f"{task.id}.") and one.error)
            return max(inside, key=lambda key: key.count("."), default=None)
    return None


def _standing(steps: dict[str, TaskResult], not_taken: set[str]) -> tuple[TaskStatus, str | None]:
    """The milestone's status, and the step that decides it. A branch not taken is no fault, if another was."""
    counted = {key: step for key, step in steps.items() if key not in not_taken} or steps
    found = ((status, key) for status in _TELLING for key, step in counted.items() if step.status == status)
    return next(found, ("succeeded", None) if steps else ("skipped", None))


def keep_what_worked(library: MilestoneLibrary | None, record: RunRecord) -> list[Diagnostic]:
    """The run is over by now, so a library that cannot be written is only a warning."""
    if library is None:
        return []
    plan = plan_of(record)
    ids = {task.id for task in all_tasks(plan.tasks)}
    ended = [(task_id_of(key, ids), task.status) for key, task in record.result.tasks.items()]
    faulty = {task_id for task_id, status in ended if status not in ("succeeded", "skipped")}
    try:
        library.learn(plan, {task_id for task_id, status in ended if status == "succeeded"} - faulty)
    except UsageError as error:
        return [Diagnostic(one.code, one.message, one.hint, severity="warning") for one in error.diagnostics]
    return []
