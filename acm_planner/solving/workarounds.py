"""Finding a plan worth running after a failure: one that does as much as the first, and will not fail the same way."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any

from acm_planner.planning.strategies.nesting import with_tasks_changed
from acm_planner.solving.lessons import (
    Failure,
    bypassed_capabilities,
    failures_of,
    next_context,
    plan_of,
    standing_capabilities,
)
from acm_runtime.redaction.masks import MARK
from acm_runtime.replanning import Replan
from acm_runtime.results import RunRecord
from acm_schemas.canonical import digest
from acm_schemas.checks.rewriting import follow, rewrite, template_tree
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.documents import (
    BUILTIN_PREFIX,
    FALLBACK_PLAN_ID,
    Catalogue,
    Context,
    Plan,
    PlanSet,
    Selection,
    Task,
    all_tasks,
)
from acm_schemas.expressions import nodes

Planner = Callable[[Context, Catalogue], Awaitable[PlanSet]]


@dataclass(frozen=True, slots=True)
class Workaround:
    plans: PlanSet
    context: Context
    follows: Replan


@dataclass(frozen=True, slots=True)
class DeadEnd:
    """Why each plan that was found would not do."""

    objections: list[str]


class Replanner:
    """`attempts` are the runs so far, all failed. `given` names the parameters that have values."""

    def __init__(self, attempts: Sequence[RunRecord], catalogue: Catalogue, given: Collection[str]) -> None:
        self._attempts, self._catalogue, self._given = attempts, catalogue, given
        versions = {contract.name: contract.version for contract in catalogue.capabilities}
        failures = (failure for record in attempts for failure in failures_of(record))
        # A tool with a new version has been mended, and starts with a clean record.
        self._failures = [one for one in failures if versions.get(one.task.capability, one.version) == one.version]
        self._reads = {contract.name for contract in catalogue.capabilities if not contract.side_effects}

    async def search(self, first_context: Context, planner: Planner) -> Workaround | DeadEnd:
        context = next_context(first_context, self._attempts)
        objections = []
        for avoided in self._choices_to_avoid():
            way = f"Without {', '.join(avoided)}" if avoided else "With every capability"
            usable = _without(self._catalogue, avoided)
            if not usable.capabilities:
                objections.append(f"{way}, no capability is left.")
                continue
            plans = await planner(context, usable)
            judged = [(plan, next(self._objections(plan, plans), None)) for plan in plans.plans]
            if fit := next((plan for plan, objection in judged if objection is None), None):
                return Workaround(self._choosing(fit, plans), context, self._replan(fit, avoided))
            objections.append(f"{way}, {judged[0][1]}")
        return DeadEnd(objections)

    def _choices_to_avoid(self) -> list[tuple[str, ...]]:
        """All that failed; then only what would fail again; then nothing, in case another input is the remedy."""
        lasting = [failure for failure in self._failures if not failure.may_pass]
        groups = (self._failures, lasting, list[Failure]())
        tools = {contract.name for contract in self._catalogue.capabilities}
        return list(dict.fromkeys(tuple(sorted({one.task.capability for one in group} & tools)) for group in groups))

    def _objections(self, plan: Plan, plans: PlanSet) -> Iterator[str]:
        first = plan_of(self._attempts[0])
        if plan.id == FALLBACK_PLAN_ID:
            yield f"only the fallback is left. {plans.selection.rationale}"
        if lost := [part for part in plan.uncovered if part not in first.uncovered]:
            yield f'no task serves "{lost[0]}".'
        # Coverage is judged by words, and a read can look like the write that it cannot replace.
        if self._writes(plan).total() < self._writes(first).total():
            yield "the plan leaves out a write."
        if unknown := [name for name, schema in plan.parameters.items() if not self._has_value(name, schema)]:
            yield f"the plan needs a value for {', '.join(unknown)}."
        for failure in self._failures:
            if not failure.may_pass and _repeats(plan, failure):
                name = failure.task.capability
                yield f"the plan makes the same call of {name}." if name else "the plan has the same failing code."

    def _has_value(self, name: str, schema: dict[str, Any]) -> bool:
        return name in self._given or "default" in schema

    def _writes(self, plan: Plan) -> Counter[str]:
        return Counter(task.capability for task in plan.calls if self._is_write(task))

    def _is_write(self, task: Task) -> bool:
        name = task.capability
        return bool(name) and name not in self._reads and not name.startswith(BUILTIN_PREFIX)

    def _choosing(self, plan: Plan, plans: PlanSet) -> PlanSet:
        guarded = with_tasks_changed(plan, lambda task: self._guarded(task, plan))
        changes: dict[str, Any] = {"plans": [guarded if other is plan else other for other in plans.plans]}
        if plan is not plans.chosen:
            rationale = f"In {plans.chosen.id}, {next(self._objections(plans.chosen, plans))}"
            changes["selection"] = Selection(chosen_plan_id=plan.id, method="replan", rationale=rationale)
        return plans.model_copy(update=changes)

    def _guarded(self, task: Task, plan: Plan) -> Task:
        doubt = next(self._doubts(task, plan), None) if self._is_write(task) else None
        if doubt is None:
            return task
        rationale = f"{task.rationale or ''} It needs approval: {doubt}.".strip()
        return task.model_copy(update={"approval": True, "rationale": rationale})

    def _doubts(self, write: Task, plan: Plan) -> Iterator[str]:
        """The runtime knows a repeated write by its capability. These are the clashes with one that it cannot see."""
        for record in self._attempts:
            before, now, standing = self._writes(plan_of(record)), self._writes(plan), standing_capabilities(record)
            replaced = sorted(standing & (before - now).keys())
            if replaced and write.capability in now - before:
                yield f"it may repeat what {replaced[0]} did in {record.result.run_id}"
            if standing and write.capability in bypassed_capabilities(record):
                yield f"{record.result.run_id} took another branch, and its writes may be why this one is taken now"

    def _replan(self, plan: Plan, avoided: Sequence[str]) -> Replan:
        last = self._attempts[-1]
        before, now = (Counter(task.capability for task in one.calls) for one in (plan_of(last), plan))
        failures = (failure for record in self._attempts for failure in failures_of(record))
        failed = {failure.task.capability: _repeats(plan, failure) for failure in failures if failure.task.capability}
        difference = {
            "avoided": list(avoided),
            "removed": sorted(before - now),
            "added": sorted(now - before),
            "retried": [name for name, same in failed.items() if same],
            "rebound": [name for name, same in failed.items() if name in now and not same],
        }
        return Replan(last.result.run_id, " ".join(map(str, failures_of(last))), difference)


def _without(catalogue: Catalogue, names: Collection[str]) -> Catalogue:
    """What requires one of these, or is undone by one, goes too."""
    if not names:
        return catalogue
    kept = [contract for contract in catalogue.capabilities if contract.name not in names]
    stranded = [
        contract.name
        for contract in kept
        if any(name in names for name in capabilities_read(contract))
        or (contract.compensation and contract.compensation.capability in names)
    ]
    return _without(catalogue.model_copy(update={"capabilities": kept}), stranded)


def _repeats(plan: Plan, failure: Failure) -> bool:
    twins = [task for task in all_tasks(plan.tasks) if task.capability == failure.task.capability]
    if MARK in json.dumps(
        [task.input for task in all_tasks(failure.plan.tasks)]
    ):  # A masked literal may equal any value.
        return bool(twins)
    failed_call, call_of = _call_names(failure.plan)(failure.task.id), _call_names(plan)
    return any(call_of(task.id) == failed_call for task in twins)


def _call_names(plan: Plan) -> Callable[[str], str]:
    """Names each task by its capability and where its input comes from, since ids change from plan to plan.

    Code is named by its text and all before it, whose variables it shares. In a loop, a guard chooses the items.
    """
    tasks = {task.id: task for task in all_tasks(plan.tasks)}
    computes = [task for task in tasks.values() if task.compute]
    code = dict(zip((t.id for t in computes), accumulate(t.compute.code for t in computes if t.compute), strict=True))
    lists: dict[str, list[str]] = {task_id: [] for task_id in tasks}
    for loop in tasks.values():
        for inner in all_tasks([loop]) if loop.for_each else ():
            lists[inner.id].append(loop.for_each or "")
    bodies = (body for task in tasks.values() if task.block for _, body in task.block.bodies())
    guards = [(edge.target, edge.guard) for body in bodies for edge in body.edges if edge.guard]

    def by_source(root: str, accessors: list[nodes.Accessor]) -> nodes.Node | None:
        if root == "outputs" and accessors and isinstance(accessors[0], nodes.Field) and accessors[0].key in tasks:
            return follow(nodes.Literal(name_of(str(accessors[0].key))), accessors[1:])
        return None

    @cache
    def name_of(task_id: str) -> str:
        task = tasks[task_id]
        chosen_by = [guard for target, guard in guards if target == task_id and lists[task_id]]
        sources = nodes.describe(rewrite(template_tree([task.input, lists[task_id]]), by_source))
        return digest([task.capability or code.get(task_id, task.kind), sources, chosen_by])

    return name_of
