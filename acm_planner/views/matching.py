"""Which task of a new plan is which of an old one. Ids are numbers, so one insertion renames all that follow."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from difflib import SequenceMatcher
from typing import Any

from acm_planner.views.outline import OutlinedTask, outline_of
from acm_planner.views.words import compact
from acm_schemas.documents import Plan, Task, all_tasks

_REFERENCE = re.compile(r"\b((?:outputs|outcomes|loops|policy)\??\.)(\w+)")
_TEMPLATE = re.compile(r"\$\{[^}]*\}")
_BODIES = {"tasks", "edges", "test", "handlers", "else", "finally"}

Rename = Callable[[str], str]


def earlier_names(plan: Plan, old_plan: Plan) -> dict[str, str]:
    """Each task's id in the old plan, or else a name that no task had there."""
    tasks, old = list(all_tasks(plan.tasks)), list(all_tasks(old_plan.tasks))
    likenesses: list[Callable[[Task], Hashable]] = [
        lambda task: (task.id, task.capability),
        lambda task: task.capability,
        lambda task: task.id,
    ]
    names: dict[str, str] = {}
    if is_compiled(plan) and is_compiled(old_plan):  # Then an id tells nothing.
        names = _aligned(tasks, old)
        likenesses = [_content, _purpose, lambda task: (task.kind, task.capability, task.is_loop)]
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


def is_compiled(plan: Plan) -> bool:
    return isinstance(plan.metadata.get("source"), str)


def renaming(names: Mapping[str, str]) -> Rename:
    return lambda task_id: names.get(task_id, task_id)


def flattened(plan: Plan, names: Mapping[str, str]) -> Iterator[tuple[Task, dict[str, Any]]]:
    """Each task with its own fields, the body that it lies in and what it comes after, all in the terms of `names`."""

    rename = renaming(names)

    def walk(outlines: list[OutlinedTask], body: str | None) -> Iterator[tuple[Task, dict[str, Any]]]:
        for outlined in outlines:
            after = [
                rename(edge.source)
                + (f" on {edge.on_error}" if edge.on_error else "")
                + (f" if {in_expression(edge.guard, rename)}" if edge.guard else "")
                for edge in outlined.incoming
            ]
            place = {"in": body, "after": "; ".join(sorted(after))}
            yield outlined.task, _own_fields(outlined.task, rename) | {key: text for key, text in place.items() if text}
            for inner in outlined.bodies:
                yield from walk(inner.outlines, " ".join(map(str, (rename(outlined.task.id), *inner.path))))

    return walk(outline_of(plan, ()), None)


def in_expression(text: str, rename: Rename) -> str:
    return _REFERENCE.sub(lambda found: found[1] + rename(found[2]), text)


def in_templates(value: Any, rename: Rename) -> Any:
    if isinstance(value, dict):
        return {key: in_templates(inner, rename) for key, inner in value.items()}
    if isinstance(value, list):
        return [in_templates(inner, rename) for inner in value]
    return _TEMPLATE.sub(lambda found: in_expression(found[0], rename), value) if isinstance(value, str) else value


def _own_fields(task: Task, rename: Rename) -> dict[str, Any]:
    """Without what only moves when other lines do: its id and its line."""
    fields: dict[str, Any] = {
        key: value for key, value in task.to_dict().items() if key not in ("id", "compute", "metadata")
    }
    if task.block:
        fields["block"] = {key: value for key, value in fields["block"].items() if key not in _BODIES}
        fields["block"] |= {"while": in_expression(task.block.while_, rename)} if task.block.while_ else {}
        fields["block"] |= {"catch": [each.catch for each in task.block.handlers]} if task.block.handlers else {}
    fields = dict(in_templates(fields, rename))
    fields |= {key: rename(target) for key, target in (("break", task.break_), ("continue", task.continue_)) if target}
    metadata = {key: value for key, value in task.metadata.items() if key not in ("line", "lines")}
    fields |= {"compute": task.compute.to_dict()} if task.compute else {}
    fields |= {"metadata": metadata} if metadata else {}
    return fields


def _content(task: Task) -> str:
    return compact(_own_fields(task, lambda _: ""))


def _purpose(task: Task) -> Hashable:
    return task.kind, task.capability, task.title, task.compute and tuple(task.compute.gives or task.compute.sets)


def _aligned(tasks: list[Task], old: list[Task]) -> dict[str, str]:
    """The runs of tasks that are the same in both. Of two equal calls, this tells which one is new."""
    matcher = SequenceMatcher(None, list(map(_content, tasks)), list(map(_content, old)), autojunk=False)
    return {tasks[a + n].id: old[b + n].id for a, b, size in matcher.get_matching_blocks() for n in range(size)}
