"""Diagnostics, results and audits in the terminal."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TextIO

from acm_planner.views.history import read_history
from acm_planner.views.sheet import Sheet, Span, status_tone, width_of
from acm_planner.views.subjects import Subject
from acm_planner.views.words import clip, compact, count, duration, figure, prose
from acm_runtime.results import ReplayResult, RunRecord, RunResult, RunSummary, TaskResult
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.reading import source_line

_SEVERITY_TONES = {"error": "bad", "warning": "warn", "info": "active"}
WAITS = {
    "approval": "waits for approval",
    "unknown": "may or may not have taken effect",
    "compensation": "could not be undone",
}
_EXCERPT_WIDTH = 110
_VALUE_WIDTH = 160


def print_diagnostics(diagnostics: Iterable[Diagnostic], *, file: TextIO | None = None) -> None:
    """Each fault with its place, source line and remedy, on standard error unless `file` is given."""
    sheet, faults = Sheet(), list(diagnostics)
    for fault in faults:
        _diagnostic(sheet.gap(), fault)
    if len(faults) > 1:
        totals = Counter("note" if fault.severity == "info" else fault.severity for fault in faults)
        sheet.gap().line((", ".join(count(number, noun) for noun, number in totals.items()), "strong"))
    sheet.print(file or sys.stderr)


def print_result(result: RunResult, *, file: TextIO | None = None) -> None:
    result_sheet(result).print(file)


def runs_sheet(runs: Sequence[RunSummary]) -> Sheet:
    titles = ("RUN", "KEY", "STATUS", "PLAN", "STARTED (UTC)", "GOAL")
    rows: list[list[Span]] = [[(title, "quiet") for title in titles]]
    for run in runs:
        key = run.key if run.key and not run.key.startswith("sha256-") else "-"  # A default key tells people nothing.
        started = run.started[:19].replace("T", " ")
        status = (run.status, status_tone(run.status))
        rows.append([run.run_id, key, status, run.plan_id, started, clip(prose(run.intent), 60)])
    return Sheet().table(rows) if runs else Sheet().line("No runs.")


def run_sheet(subject: Subject, record: RunRecord) -> Sheet:
    sheet = Sheet()
    if goal := subject.plans.goal:
        sheet.field(("Goal    ", "quiet"), (prose(goal.intent), "strong"))
    for name, value in record.params.items():
        sheet.field(("Param   ", "quiet"), (f"{name} = {compact(value)}", "param"))
    took = duration(read_history(record.ledger, subject.plan.id).seconds)
    sheet.field(("Ledger  ", "quiet"), f"{count(len(record.ledger), 'entry', 'entries')} over {took}")
    sheet.gap().extend(result_sheet(record.result, inputs=True))
    if subject.verdict:
        sheet.gap().extend(replay_sheet(subject.verdict))
        for fault in subject.verdict.diagnostics:
            _diagnostic(sheet.gap(), fault)
    return sheet


def result_sheet(result: RunResult, *, inputs: bool = False) -> Sheet:
    remarks = [result.plan_id, *outcome_remarks(result)]
    sheet = Sheet().line(
        (f"{result.run_id}  ", "strong"),
        (result.status, status_tone(result.status)),
        (f"  {', '.join(remarks)}", "quiet"),
    )
    sheet.table((row for name, task in result.tasks.items() for row in _task_rows(name, task, inputs)), indent="  ")
    for name, value in result.outputs.items():
        sheet.field(("Output  ", "quiet"), f"{name} = {clip(compact(value), _VALUE_WIDTH)}")
    if result.bundle:
        sheet.line(("Bundle  ", "quiet"), str(result.bundle))
    for wait in result.waiting:
        sheet.gap().field("", (f"{wait.task} {WAITS.get(wait.reason, wait.reason)}", "warn"))
        if wait.message:
            sheet.field(("  why    ", "quiet"), prose(wait.message))
        sheet.field(("  input  ", "quiet"), compact(wait.input))  # Whole: this is what a person decides on.
    return sheet


def outcome_remarks(result: RunResult) -> list[str]:
    partial = result.degraded and result.status != "recovered" and result.goal_met is not False
    remarks = {
        "goal met": result.goal_met is True,
        "goal not met": result.goal_met is False,
        "the plan covers only part of the goal": partial,
        "reused: this run had been started before": result.reused,
        f"cost {figure(result.cost)}": result.cost > 0,
    }
    return [remark for remark, holds in remarks.items() if holds]


def replay_sheet(verdict: ReplayResult) -> Sheet:
    title = ("Verified", "good") if verdict.verified else ("NOT verified", "bad")
    sheet = Sheet().field([title, "  "], replay_summary(verdict))
    for limit in verdict.unverified:
        sheet.field(("  not proved  ", "quiet"), limit)
    for call in verdict.stopped:
        what = " ".join(str(call[key]) for key in ("task", "capability") if call.get(key)) or "the plan"
        why = ", ".join(f"{key} {call[key]}" for key in ("action", "effect", "rule", "reason") if call.get(key))
        sheet.field(("  would stop  ", "warn"), (what, "strong"), f": {why}")
    return sheet


def replay_summary(verdict: ReplayResult) -> str:
    parts = [
        verdict.run_id,
        count(verdict.entries, "ledger entry", "ledger entries") if verdict.entries else "",
        "signed" if verdict.signed else "",
    ]
    return ", ".join(filter(None, parts))


def _task_rows(name: str, task: TaskResult, inputs: bool) -> list[list[Span]]:
    notes = [f"{task.attempts} attempts"] if task.attempts > 1 and task.items is None else []
    notes += [count(len(task.items), "item")] if task.items is not None else []
    reason = None if task.status in ("waiting", "unknown") else task.reason  # A wait is explained below the table.
    notes += [prose(text) for text in (task.error, reason) if text]
    notes += [clip(compact(task.output), _VALUE_WIDTH)] if task.output is not None else []
    rows: list[list[Span]] = [
        [name, (task.capability, "strong"), (task.status, status_tone(task.status)), "  ".join(notes)]
    ]
    if inputs and task.input is not None:
        rows.append(["", "", ("input", "quiet"), (clip(compact(task.input), _VALUE_WIDTH), "quiet")])
    for index, item in enumerate(task.items or ()):
        if item.status != task.status:
            rows += _task_rows(f"{name}[{index}]", item, inputs)
    return rows


def _diagnostic(sheet: Sheet, fault: Diagnostic) -> None:
    tone = _SEVERITY_TONES[fault.severity]
    first, *more = fault.message.strip().split("\n")
    sheet.field([(f"{fault.severity}[{fault.code}]", tone), ": "], (first, "strong"))
    margin = " " * len(str(fault.line or 0))
    for line in more:
        sheet.line((f"{margin} | ", "quiet"), line.rstrip("\r"))
    place = ":".join(str(part) for part in (fault.file, fault.line, fault.column) if part is not None)
    if place or fault.path:
        sheet.line((f"{margin}--> ", "quiet"), place, "  " if place else "", (fault.path, "quiet"))
    if (source := source_line(fault)) is not None:
        before, after = _excerpt(source, (fault.column or 1) - 1)
        sheet.line((f"{fault.line} | ", "quiet"), before, after)
        sheet.line((f"{margin} | ", "quiet"), " " * width_of(before), ("^", tone))
    if fault.hint:
        sheet.field((f"{margin} = ", "quiet"), ("help: ", "strong"), prose(fault.hint))


def _excerpt(line: str, place: int) -> tuple[str, str]:
    """The line on either side of `place`, cut down when long, as a minified file's is."""
    before, after = (part.replace("\t", "    ") for part in (line[:place], line[place:].rstrip()))
    if len(before) + len(after) > _EXCERPT_WIDTH and len(before) > _EXCERPT_WIDTH // 2:
        before = "..." + before[-_EXCERPT_WIDTH // 3 :]
    return before, clip(after, _EXCERPT_WIDTH - len(before) + 3)
