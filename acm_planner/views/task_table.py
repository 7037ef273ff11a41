"""A run's tasks as a table. A batch takes a few lines however many items it has, and its failed items are named."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from acm_planner.views.sheet import Sheet, Span, status_tone
from acm_planner.views.tallies import Instance, Tally, tallies_of
from acm_planner.views.words import at_line, clip, compact, count, prose
from acm_runtime.results import TaskResult

VALUE_WIDTH = 160
_ITEMS_NAMED = 5
_BLOCK_FAILED = re.compile(r"(\S+) failed: ")

Explain = Callable[[str], list[str]]
"""The values that decided that the task at a path was skipped."""


def task_table(tasks: Mapping[str, TaskResult], explain: Explain | None = None) -> Sheet:
    """With `explain`, the table is the full one: it has every task, their inputs, and every failed item."""
    tallies = tallies_of(tasks)
    rows = list(_rows(tallies, "", explain))
    has_lines = any(row[1] for row in rows)
    sheet = Sheet().table((row if has_lines else [row[0], *row[2:]] for row in rows), indent="  ")
    for batch in _outer_batches(tallies):
        _name_failures(sheet, batch, tasks, most=None if explain else _ITEMS_NAMED)
    return sheet


def cause_of(member: Instance, tasks: Mapping[str, TaskResult]) -> str:
    """Why an item failed. A round's reason names a task by its path, which is told by its tool and line here."""
    reason, place = prose(member.result.reason or member.result.error or member.result.status), ""
    while (found := _BLOCK_FAILED.match(reason)) and (task := tasks.get(found[1])):
        place = ", ".join(filter(None, (task.capability, at_line(task.line)))) or found[1]
        reason = reason[found.end() :]
    return f"{place}: {reason}" if place else reason


def _rows(tallies: Sequence[Tally], indent: str, explain: Explain | None) -> Iterator[list[Span]]:
    for tally in tallies:
        task, inner = tally.first, list(_rows(tally.inner, indent + "  ", explain))
        if not (explain or inner or _is_worth_a_row(tally)):
            continue
        kind = "loop" if task.kind == "block" and tally.is_batch else task.kind
        name: Span = (task.capability, "strong") if task.capability else (kind, "quiet")
        line: Span = (f"line {task.line}", "quiet") if task.line else ""
        yield [indent + tally.task_id, line, name, (tally.status, status_tone(tally.status)), "  ".join(_notes(tally))]
        if len(tally.instances) == 1:
            for label, text in _details(tally.instances[0], explain):
                yield ["", "", "", (label, "quiet"), (clip(text, VALUE_WIDTH), "quiet")]
        yield from inner


def _is_worth_a_row(tally: Tally) -> bool:
    """What the compiler put between a script's calls is told only when it goes wrong."""
    task = tally.first
    return task.kind == "call" or task.line is None or tally.is_batch or bool(tally.counts["failed"])


def _notes(tally: Tally) -> Iterator[str]:
    task = tally.first
    if tally.summary and (tally.members or task.status == "succeeded"):
        yield tally.summary
    if len(tally.instances) > 1:
        return
    if task.attempts > 1 and not tally.is_batch:
        yield f"{task.attempts} attempts"
    reason = None if task.status in ("waiting", "unknown") else task.reason  # A wait is explained below the table.
    yield from (prose(text) for text in (task.error, reason) if text)
    is_blank = (
        task.output is None or (tally.is_batch and not any(task.output)) or (task.kind != "call" and not task.output)
    )
    if not is_blank:
        yield clip(compact(task.output), VALUE_WIDTH)


def _details(instance: Instance, explain: Explain | None) -> Iterator[tuple[str, str]]:
    task = instance.result
    if explain and task.input is not None:
        yield "input", compact(task.input)
    if explain and task.status == "skipped":
        yield from (("since", value) for value in explain(instance.path))
    if explain and (undo := task.undo):
        answer = f" gave {compact(undo.output)}" if undo.status == "succeeded" else f" is {undo.status}"
        yield "undo", f"{undo.capability}({compact(undo.input)}){answer}"


def _outer_batches(tallies: Sequence[Tally]) -> Iterator[Tally]:
    """A batch inside a failed item would tell that failure again."""
    for tally in tallies:
        if tally.is_batch and tally.counts["failed"]:
            yield tally
        else:
            yield from _outer_batches(tally.inner)


def _name_failures(sheet: Sheet, batch: Tally, tasks: Mapping[str, TaskResult], most: int | None) -> None:
    failed = [member for member in batch.troubled() if member.result.status == "failed"]
    sheet.gap().line((f"{len(failed):,} of {count(len(batch.members), batch.noun)} of {batch.task_id} failed", "warn"))
    rows: list[list[Span]] = []
    for member in failed[:most]:
        given = "" if member.result.input is None else clip(compact(member.result.input), VALUE_WIDTH // 2) + "  "
        rows.append([(member.path, "quiet"), given + clip(cause_of(member, tasks), VALUE_WIDTH)])
    sheet.table(rows, indent="  ")
    if len(rows) < len(failed):
        sheet.line((f"  and {len(failed) - len(rows):,} more; `acm show` lists each", "quiet"))
    sheet.gap()
