"""Milestones as an ordinary plan, so that the runtime supplies order, concurrency, retries and validation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from acm_planner.planning.graphs import ancestors
from acm_planner.planning.strategies.hiplan.milestones import Limits, Milestone, in_order, require_steps
from acm_planner.planning.strategies.steps import Step, connect
from acm_schemas.diagnostics import AcmError
from acm_schemas.documents import Capability, Edge, Plan, Retry, Task


def compile_milestones(
    milestones: Sequence[Milestone],
    *,
    capabilities: Mapping[str, Capability] | None = None,
    limits: Limits | None = None,
    adaptive: bool = False,
) -> Plan:
    """Raises `AcmError` for a limit passed, an empty milestone or a faulty dependency. The plan is not yet checked.

    A step with neither `after` nor `edges` follows the one before it. With `adaptive`, a failure stops only what
    depends on it.
    """
    limits = limits or Limits()
    ordered = in_order(milestones, limits)
    steps = [step for milestone in ordered for step in _completed(milestone, limits)]
    if repeated := [step_id for step_id, count in Counter(step.id for step in steps).items() if count > 1]:
        hint = "Step ids are shared by all milestones: give each step its own."
        raise AcmError.of("duplicate-step", f"The step id {repeated[0]!r} is used twice.", hint)
    plan = connect(steps, capabilities or {})
    edges = list(plan.edges)
    needs = {milestone.id: milestone.after for milestone in ordered}
    tasks = [
        _waiting(task, needs[task.milestone or ""], plan.tasks, edges, adaptive) if step.edges is None else task
        for task, step in zip(plan.tasks, steps, strict=True)
    ]
    outline = [{"id": one.id, "description": one.description, "after": one.after} for one in ordered]
    plan = Plan(tasks=tasks, edges=edges, metadata={"milestones": outline})
    return plan.model_copy(update={"on_failure": "continue"}) if adaptive else plan


def _completed(milestone: Milestone, limits: Limits) -> list[Step]:
    require_steps(milestone, limits)
    steps: list[Step] = []
    for step in milestone.steps:
        filled: dict[str, Any] = {
            "milestone": milestone.id,
            "after": [earlier.id for earlier in steps[-1:]] if (step.after, step.edges) == (None, None) else step.after,
            "timeout_sec": step.timeout_sec or limits.step_timeout_sec,
            "retry": step.retry or (Retry(attempts=limits.retries + 1) if limits.retries else None),
        }
        steps.append(step.model_copy(update=filled))
    return steps


def _waiting(task: Task, needs: Sequence[str], tasks: Sequence[Task], edges: list[Edge], adaptive: bool) -> Task:
    """Add to `edges` what makes a milestone's first steps wait for the last steps of the milestones that it needs."""
    behind = ancestors(edges, task.id)
    if task.join == "any" or any(other.id in behind and other.milestone == task.milestone for other in tasks):
        return task
    branches = _branches(tasks, edges)
    needed = [other.id for other in tasks if other.milestone in needs]
    sure = _last([one for one in needed if one not in branches], edges)
    unsure = [one for one in _last(needed, edges) if one in branches and one not in behind]
    edges += [Edge(source=source, target=task.id) for source in sure if source not in behind]
    # Waiting for a branch that may be skipped takes `join: any`, under which a guard or a failure would not hold it.
    if not unsure or task.id in branches or (adaptive and (sure or behind)):
        return task
    edges += [Edge(source=source, target=task.id) for source in unsure]
    return task.model_copy(update={"join": "any"})


def _branches(tasks: Sequence[Task], edges: Sequence[Edge]) -> set[str]:
    """The tasks that a guard may skip."""
    branches: set[str] = set()
    while True:
        found = set()
        for task in tasks:
            doubts = [bool(one.guard) or one.source in branches for one in edges if one.target == task.id]
            if doubts and (all(doubts) if task.join == "any" else any(doubts)):
                found.add(task.id)
        if found == branches:
            return branches
        branches = found


def _last(task_ids: Sequence[str], edges: Sequence[Edge]) -> list[str]:
    followed = {one for task_id in task_ids for one in ancestors(edges, task_id)}
    return [task_id for task_id in task_ids if task_id not in followed]
