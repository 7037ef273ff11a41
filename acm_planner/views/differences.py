"""`diff`: what changed between two plan files, contexts or runs, by name and not by line."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Literal

import acm_runtime
from acm_planner.solving.scripts import compiled
from acm_planner.views.matching import earlier_names, flattened, in_expression, in_templates, is_compiled, renaming
from acm_planner.views.sheet import Sheet
from acm_planner.views.subjects import FilePath, Source, find_run
from acm_planner.views.words import clip, compact, count
from acm_runtime.results import RunRecord
from acm_schemas.canonical import digest
from acm_schemas.diagnostics import UsageError, child_path
from acm_schemas.documents import Catalogue, Document, Plan, PlanSet, all_tasks
from acm_schemas.reading import ContextSource, as_plan_set, load

if TYPE_CHECKING:
    from acm_runtime.tools import ToolSource

_ABSENT: Any = object()
_VALUE_WIDTH = 200
_LEAD = 40
_SCRIPT_LINE = re.compile(r"plans\b.*\.script:(\d+)")


class _Script(str):
    """A plan's kept source, which is compared by lines."""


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
    nested = _may_nest(old) or _may_nest(new)
    return Diff(list(_compare(_comparable(old, old, nested=nested), _comparable(new, old, nested=nested), "")))


def diff_sheet(found: Diff) -> Sheet:
    sheet = Sheet()
    edits = [(change, at[1]) for change in found.changes if (at := _SCRIPT_LINE.search(change.path))]
    if edits:
        sheet.line(("The kept script", "strong"), ("  what runs is the tasks, below", "quiet"))
    for change, line in edits:
        for mark, tone, text in (("-", "removed", change.before), ("+", "added", change.after)):
            if text is not None:
                sheet.line((f"{mark} {line:>4}  {text}", tone))
    sheet.gap()
    for change in found.changes:
        if _SCRIPT_LINE.search(change.path):
            continue
        mark, tone = {"added": ("+", "added"), "removed": ("-", "removed"), "changed": ("~", "warn")}[change.kind]
        sheet.line((mark, tone), " ", (change.path, "strong"))
        if change.path.endswith(".compute.code") and change.kind == "changed":
            for edit in _line_edits(change.before, change.after, ""):
                _add_values(sheet, edit.kind, edit.before, edit.after)
        else:
            _add_values(sheet, change.kind, *_excerpts(change))
    return sheet.gap().line(count(len(found.changes), "difference") + "." if found.changes else "No differences.")


def _add_values(sheet: Sheet, kind: str, before: str, after: str) -> None:
    if kind != "added":
        sheet.field(("    - ", "removed"), (before, "removed"))
    if kind != "removed":
        sheet.field(("    + ", "added"), (after, "added"))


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


def _may_nest(document: Document | RunRecord) -> bool:
    plans = document.plans if isinstance(document, RunRecord) else document
    return isinstance(plans, PlanSet) and any(is_compiled(plan) or plan.format_needed > 1 for plan in plans.plans)


def _comparable(document: Document | RunRecord, old: Document | RunRecord, *, nested: bool) -> dict[str, Any]:
    """The document with its lists keyed by name, so that a change of order is no change."""
    if isinstance(document, RunRecord):
        return _run(document, old.plans if isinstance(old, RunRecord) else document.plans, nested=nested)
    if isinstance(document, PlanSet):
        return _plan_set(document, old if isinstance(old, PlanSet) else document, nested=nested)
    data = document.to_dict()
    if isinstance(document, Catalogue):
        data["capabilities"] = {contract.name: contract.to_dict() for contract in document.capabilities}
    return data


def _run(record: RunRecord, old: PlanSet, *, nested: bool) -> dict[str, Any]:
    result = record.result.to_dict()
    outcome = {key: result[key] for key in ("status", "planId", "goalMet", "cost", "outputs", "tasks")}
    plan = record.plans.get(record.result.plan_id)
    earlier = next((each for each in old.plans if each.id == plan.id), plan)
    if is_compiled(plan) and is_compiled(earlier):
        names = earlier_names(plan, earlier)
        outcome["tasks"] = {
            re.sub(r"[^.\[\]]+", lambda part: names.get(part[0], part[0]), path): {
                key: value for key, value in task.items() if key != "line"
            }
            for path, task in outcome["tasks"].items()
        }
    return {
        "params": record.params,
        "context": record.context,
        **outcome,
        "planFile": _plan_set(record.plans, old, nested=nested),
    }


def _plan_set(plans: PlanSet, old: PlanSet, *, nested: bool) -> dict[str, Any]:
    earlier = {plan.id: plan for plan in old.plans}
    if len(plans.plans) == len(old.plans) == 1:
        keyed = {old.plans[0].id: _plan(plans.plans[0], old.plans[0], nested=nested)}
    else:
        keyed = {plan.id: _plan(plan, earlier.get(plan.id, plan), nested=nested) for plan in plans.plans}
    # The search tree and the model's replies would bury the rest, so only the fact that they differ is told.
    bulky = {key: digest(plans.planner[key]) for key in ("search", "modelCalls") if key in plans.planner}
    return plans.to_dict() | {
        "capabilities": {contract.name: contract.to_dict() for contract in plans.capabilities},
        "plans": keyed,
        "planner": plans.planner | bulky,
    }


def _plan(plan: Plan, old: Plan, *, nested: bool) -> dict[str, Any]:
    names = earlier_names(plan, old)
    if nested:
        return _nested_plan(plan, old, names)
    tasks = _keyed((names[task.id], task.to_dict()) for task in plan.tasks)
    edges = _keyed(
        (
            f"{names.get(edge.source, edge.source)} -> {names.get(edge.target, edge.target)}",
            {key: value for key, value in edge.to_dict().items() if key not in ("from", "to")},
        )
        for edge in plan.edges
    )
    return plan.to_dict() | {"tasks": tasks, "edges": edges}


def _nested_plan(plan: Plan, old: Plan, names: Mapping[str, str]) -> dict[str, Any]:
    """The tasks of every depth side by side, each under its old id, with its tool and its line to know it by."""

    rename, earlier = renaming(names), {task.id: task for task in all_tasks(old.tasks)}
    tasks = []
    for task, fields in flattened(plan, names):
        known = earlier.get(names[task.id], task)
        title = f"{names[task.id]} {known.capability or known.kind}" + (f", line {known.line}" if known.line else "")
        tasks.append((title, fields))
    data = {key: value for key, value in plan.to_dict().items() if key != "edges"}
    data |= {"tasks": _keyed(tasks), "outputs": in_templates(plan.outputs, rename)}
    data |= {"successWhen": in_expression(plan.success_when, rename)} if plan.success_when else {}
    if is_compiled(plan):
        data["metadata"] = dict(plan.metadata)
        data["script"] = _Script(data["metadata"].pop("source"))
    return data


def _keyed(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    keyed: dict[str, Any] = {}
    for key, value in pairs:
        while key in keyed:
            key += "'"
        keyed[key] = value
    return keyed


def _compare(before: Any, after: Any, path: str) -> Iterator[Change]:
    if before is _ABSENT:
        yield Change("added", path, after=after)
    elif after is _ABSENT:
        yield Change("removed", path, before=before)
    elif isinstance(before, _Script) and isinstance(after, _Script):
        yield from _line_edits(before, after, path)
    elif isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in {**before, **after}:
            yield from _compare(before.get(key, _ABSENT), after.get(key, _ABSENT), child_path(path, key))
    elif isinstance(before, list) and isinstance(after, list):
        for index, pair in enumerate(zip_longest(before, after, fillvalue=_ABSENT)):
            yield from _compare(*pair, child_path(path, index))
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield Change("changed", path, before, after)


def _line_edits(before: str, after: str, path: str) -> Iterator[Change]:
    """A line goes by its new number, or by its old one if it was removed."""
    old, new = before.split("\n"), after.split("\n")
    for action, *bounds in SequenceMatcher(None, old, new).get_opcodes():
        for a, b in zip_longest(range(*bounds[:2]), range(*bounds[2:])) if action != "equal" else ():
            if b is None:
                yield Change("removed", f"{path}:{a + 1}", before=old[a])
            else:
                yield Change(
                    "added" if a is None else "changed", f"{path}:{b + 1}", None if a is None else old[a], new[b]
                )
