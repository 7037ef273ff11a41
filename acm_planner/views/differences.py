"""`diff`: what changed between two plan files, contexts or runs, by name and not by line."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Literal

import acm_runtime
from acm_planner.solving.scripts import compiled
from acm_planner.views.sheet import Sheet
from acm_planner.views.subjects import FilePath, Source, find_run
from acm_planner.views.words import clip, compact, count
from acm_runtime.results import RunRecord
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import UsageError, child_path
from acm_schemas.documents import Catalogue, Document, Plan, PlanSet, Task
from acm_schemas.reading import ContextSource, as_plan_set, load

if TYPE_CHECKING:
    from acm_runtime.tools import ToolSource

_ABSENT: Any = object()
_VALUE_WIDTH = 200
_LEAD = 40


@dataclass(frozen=True, slots=True)
class Change:
    kind: Literal["added", "removed", "changed"]
    path: str
    before: Any = None
    after: Any = None

    def to_dict(self) -> dict[str, Any]:
        before = {} if self.kind == "added" else {"before": self.before}
        after = {} if self.kind == "removed" else {"after": self.after}
        return {"kind": self.kind, "path": self.path, **before, **after}


@dataclass(frozen=True, slots=True)
class Diff:
    changes: list[Change]

    def to_dict(self) -> dict[str, Any]:
        return {"same": not self.changes, "changes": [change.to_dict() for change in self.changes]}

    def __str__(self) -> str:
        return diff_sheet(self).render()


def diff(
    a: Source | Document,
    b: Source | Document,
    *,
    store: FilePath = ".acm",
    tools: "ToolSource | None" = None,
    capabilities: Any = None,
    context: ContextSource = None,
) -> Diff:
    """Compare two plans, two contexts, two catalogues or two runs. A run is a bundle, or an id in `store`.

    A script counts as the plan that it compiles to, with `tools` or `capabilities`, and `context`.
    """
    old, new = (_read(compiled(source, tools, capabilities, context), store) for source in (a, b))
    if type(old) is not type(new):
        message = f"A {_kind(old)} cannot be compared with a {_kind(new)}."
        raise UsageError.of("unlike-documents", message, "Give two plans, two contexts or two runs.")
    return Diff(list(_compare(_comparable(old, old), _comparable(new, old), "")))


def diff_sheet(found: Diff) -> Sheet:
    sheet = Sheet()
    for change in found.changes:
        mark, tone = {"added": ("+", "added"), "removed": ("-", "removed"), "changed": ("~", "warn")}[change.kind]
        sheet.line((mark, tone), " ", (change.path, "strong"))
        before, after = _excerpts(change)
        if change.kind != "added":
            sheet.field(("    - ", "removed"), (before, "removed"))
        if change.kind != "removed":
            sheet.field(("    + ", "added"), (after, "added"))
    return sheet.gap().line(count(len(found.changes), "difference") + "." if found.changes else "No differences.")


def _excerpts(change: Change) -> tuple[str, str]:
    """Both values. Long ones are cut so that the first difference is in view."""
    before, after = compact(change.before), compact(change.after)
    if change.kind != "changed":
        return before, after
    shared = next((n for n, (x, y) in enumerate(zip_longest(before, after)) if x != y), 0)
    if shared > _VALUE_WIDTH - _LEAD:
        before, after = "..." + before[shared - _LEAD :], "..." + after[shared - _LEAD :]
    return clip(before, _VALUE_WIDTH), clip(after, _VALUE_WIDTH)


def _read(source: Source | Document, store: FilePath) -> Document | RunRecord:
    found: FilePath | dict[str, Any] | Document | RunRecord = find_run(source, acm_runtime.Runtime(store=store))
    document = found if isinstance(found, Document | RunRecord) else load(found)
    return as_plan_set(document) if isinstance(document, Plan) else document


def _kind(document: Document | RunRecord) -> str:
    return {PlanSet: "plan", RunRecord: "run"}.get(type(document), type(document).__name__.lower())


def _comparable(document: Document | RunRecord, old: Document | RunRecord) -> dict[str, Any]:
    """The document with its lists keyed by name, so that a change of order is no change."""
    if isinstance(document, RunRecord):
        return _run(document, old.plans if isinstance(old, RunRecord) else document.plans)
    if isinstance(document, PlanSet):
        return _plan_set(document, old if isinstance(old, PlanSet) else document)
    data = document.to_dict()
    if isinstance(document, Catalogue):
        data["capabilities"] = {contract.name: contract.to_dict() for contract in document.capabilities}
    return data


def _run(record: RunRecord, old: PlanSet) -> dict[str, Any]:
    result = record.result.to_dict()
    outcome = {key: result[key] for key in ("status", "planId", "goalMet", "cost", "outputs", "tasks")}
    return {"params": record.params, "context": record.context, **outcome, "planFile": _plan_set(record.plans, old)}


def _plan_set(plans: PlanSet, old: PlanSet) -> dict[str, Any]:
    earlier = {plan.id: plan for plan in old.plans}
    if len(plans.plans) == len(old.plans) == 1:
        keyed = {old.plans[0].id: _plan(plans.plans[0], old.plans[0])}
    else:
        keyed = {plan.id: _plan(plan, earlier.get(plan.id, plan)) for plan in plans.plans}
    # The search tree and the model's replies would bury the rest, so only the fact that they differ is told.
    bulky = {key: digest(plans.planner[key]) for key in ("search", "modelCalls") if key in plans.planner}
    return plans.to_dict() | {
        "capabilities": {contract.name: contract.to_dict() for contract in plans.capabilities},
        "plans": keyed,
        "planner": plans.planner | bulky,
    }


def _plan(plan: Plan, old: Plan) -> dict[str, Any]:
    names = _earlier_names(plan.tasks, old.tasks)
    tasks = _keyed((names[task.id], task.to_dict()) for task in plan.tasks)
    edges = _keyed(
        (
            f"{names.get(edge.source, edge.source)} -> {names.get(edge.target, edge.target)}",
            {key: value for key, value in edge.to_dict().items() if key not in ("from", "to")},
        )
        for edge in plan.edges
    )
    return plan.to_dict() | {"tasks": tasks, "edges": edges}


def _keyed(pairs: Iterator[tuple[str, Any]]) -> dict[str, Any]:
    keyed: dict[str, Any] = {}
    for key, value in pairs:
        while key in keyed:
            key += "'"
        keyed[key] = value
    return keyed


def _earlier_names(tasks: list[Task], old: list[Task]) -> dict[str, str]:
    """Each task's id in the old plan. The planner numbers tasks, so one insertion renames all that follow."""
    names: dict[str, str] = {}
    likenesses: list[Callable[[Task], Hashable]] = [
        lambda task: (task.id, task.capability),
        lambda task: task.capability,
        lambda task: task.id,
    ]
    for likeness in likenesses:
        claimed = set(names.values())
        free: defaultdict[Hashable, deque[str]] = defaultdict(deque)
        for task in old:
            if task.id not in claimed:
                free[likeness(task)].append(task.id)
        for task in tasks:
            if task.id not in names and free[likeness(task)]:
                names[task.id] = free[likeness(task)].popleft()
    taken = {task.id for task in old}
    return {task.id: names.get(task.id, f"new {task.id}" if task.id in taken else task.id) for task in tasks}


def _compare(before: Any, after: Any, path: str) -> Iterator[Change]:
    if before is _ABSENT:
        yield Change("added", path, after=after)
    elif after is _ABSENT:
        yield Change("removed", path, before=before)
    elif isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in {**before, **after}:
            yield from _compare(before.get(key, _ABSENT), after.get(key, _ABSENT), child_path(path, key))
    elif isinstance(before, list) and isinstance(after, list):
        for index, pair in enumerate(zip_longest(before, after, fillvalue=_ABSENT)):
            yield from _compare(*pair, child_path(path, index))
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield Change("changed", path, before, after)
