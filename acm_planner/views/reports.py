"""Diagnostics, results and audits in the terminal."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TextIO

from acm_planner.views.commands import first_waits, report_of
from acm_planner.views.graph import graph_of
from acm_planner.views.ledger.history import preview_decision, read_history
from acm_planner.views.preview_text import preview_sheet
from acm_planner.views.sheet import Sheet, Span, status_tone, width_of
from acm_planner.views.skips import deciding_values
from acm_planner.views.subjects import Subject
from acm_planner.views.tallies import counted
from acm_planner.views.task_table import VALUE_WIDTH, Explain, task_table
from acm_planner.views.words import clip, compact, count, duration, figure, prose
from acm_runtime.results import ReplayResult, RunRecord, RunResult, RunSummary, Waiting
from acm_schemas.diagnostics import Diagnostic
from acm_schemas.reading import source_line

_SEVERITY_TONES = {"error": "bad", "warning": "warn", "info": "active"}
_EXCERPT_WIDTH = 110
_INPUTS_TOLD = 5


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
    history = read_history(record.ledger, subject.plan.id)
    took, graph = duration(history.seconds), graph_of(subject, history=history)
    sheet.field(("Ledger  ", "quiet"), f"{count(len(record.ledger), 'entry', 'entries')} over {took}")
    if record.preview and (decision := preview_decision(record.ledger)):
        sheet.field(("Preview ", "quiet"), f"{count(len(record.preview.writes), 'write')}, {decision}")
    if subject.script and subject.script.doubt:
        sheet.field(("Script  ", "quiet"), (subject.script.doubt, "warn"))
    for plan_id in history.plans[:-1]:
        earlier = graph_of(subject, subject.plans.get(plan_id), history)
        sheet.gap().line((plan_id, "strong"), "  ", ("failed", "bad"), ("  and was failed over from", "quiet"))
        sheet.extend(task_table(earlier.results or {}, partial(deciding_values, earlier, record)))
    sheet.gap().extend(result_sheet(record.result, explain=partial(deciding_values, graph, record)))
    if subject.verdict:
        sheet.gap().extend(replay_sheet(subject.verdict))
        for fault in subject.verdict.diagnostics:
            _diagnostic(sheet.gap(), fault)
    return sheet


def result_sheet(result: RunResult, *, explain: Explain | None = None) -> Sheet:
    """A screenful, however large the run. With `explain`, which is for `task_table`, nothing is left out."""
    remarks = [result.plan_id, *outcome_remarks(result)]
    sheet = Sheet().line(
        (f"{result.run_id}  ", "strong"),
        (result.status, status_tone(result.status)),
        (f"  {', '.join(remarks)}", "quiet"),
    )
    sheet.extend(task_table(result.tasks, explain))
    for name, value in result.outputs.items():
        sheet.field(("Output  ", "quiet"), f"{name} = {clip(compact(value), VALUE_WIDTH)}")
    if result.bundle:
        sheet.line(("Bundle  ", "quiet"), str(result.bundle))
    told = result.waiting if explain else first_waits(result.waiting)
    for wait in told:
        _add_wait(sheet.gap(), wait, result, in_full=explain is not None)
    if rest := Counter(wait.reason for wait in result.waiting) - Counter(wait.reason for wait in told):
        sheet.gap().field(
            "", (f"And {count(rest.total(), 'more wait')} ({counted(rest)}); `acm show` lists each", "warn")
        )
    return sheet


def _add_wait(sheet: Sheet, wait: Waiting, result: RunResult, *, in_full: bool) -> None:
    """An input is never cut, since it is what a person decides on. Of a batch's inputs, only the first are listed."""
    report = report_of(wait, result)
    rows: list[list[Span]] = [[(fact.label, "quiet"), fact.text] for fact in report.facts]
    if report.is_batch:
        inputs = report.input if in_full else report.input[:_INPUTS_TOLD]
        rows += ([("input", "quiet"), compact(one)] for one in inputs)
        if left_out := len(report.input) - len(inputs):
            rows.append(["", (f"and {left_out:,} more, which the decision covers too; `acm show` lists each", "warn")])
    elif report.input is not None:
        rows.append([("input", "quiet"), compact(report.input)])
    sheet.field("", (report.headline, "warn")).table(rows, indent="  ")
    if report.preview:
        sheet.gap().extend(preview_sheet(report.preview, in_full=in_full))


def outcome_remarks(result: RunResult) -> list[str]:
    is_partial = result.degraded and result.status != "recovered" and result.goal_met is not False
    remarks = {
        "goal met": result.goal_met is True,
        "goal not met": result.goal_met is False,
        "the plan covers only part of the goal": is_partial,
        "reused: this run had been started before": result.reused,
        f"a retry of {result.retry_of}": result.retry_of is not None,
        f"retried by {result.retried_by}": result.retried_by is not None,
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
