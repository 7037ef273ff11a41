"""A plan file in the terminal. Writes, guards and parameters stand out."""

import re
from collections.abc import Iterable

from acm_planner.views.outline import (
    Fact,
    OutlinedTask,
    method_of,
    notes_of,
    outline_of,
    plan_facts,
    scores_of,
    size_of,
)
from acm_planner.views.sheet import Sheet, Span, pad, width_of
from acm_planner.views.subjects import KeptSource, Subject
from acm_planner.views.words import figure, prose
from acm_schemas.canonical import digest
from acm_schemas.documents import FALLBACK_PLAN_ID, Plan, PlanSet

_PARAMETER = re.compile(r"(\$\{params\b[^}]*\})")
_FACT_TONES = {"parameter": "param", "not covered": "warn", "approval": "warn"}
_WIDEST_ID = 16


def plan_sheet(subject: Subject) -> Sheet:
    plans = subject.plans
    sheet = _heading(subject).gap()
    _plan(sheet.extend(_script_sheet(subject.script)).gap(), plans, subject.plan, whole=True)
    for other in plans.plans:
        if other is not subject.plan:
            _plan(sheet.gap(), plans, other, whole=False)
    return _ranking(sheet, plans)


def _script_sheet(script: KeptSource | None) -> Sheet:
    sheet = Sheet()
    if script and script.doubt:
        sheet.field(("Script   ", "quiet"), (script.doubt, "warn"))
    elif script:
        sheet.line(("Script", "strong"), ("  compiles to the tasks below", "quiet"))
        width = len(str(len(script.lines))) + 2
        for number, line in enumerate(script.lines, start=1):
            sheet.line((f"{number:>{width}}  ", "quiet"), line.expandtabs(4))
    return sheet


def _heading(subject: Subject) -> Sheet:
    plans, sheet = subject.plans, Sheet()
    if plans.goal:
        sheet.field(("Goal     ", "quiet"), (prose(plans.goal.intent), "strong"))
    if ref := subject.plan.context_ref or plans.context_ref:
        changed = "  (the context has changed since planning)" if subject.stale else ""
        sheet.line(("Context  ", "quiet"), ref, (changed, "warn"))
    sheet.line(("Digest   ", "quiet"), digest(plans.to_dict()))
    if plans.planner:
        sheet.field(("Planner  ", "quiet"), method_of(plans))
    return sheet


def _plan(sheet: Sheet, plans: PlanSet, plan: Plan, *, whole: bool) -> None:
    outlines = outline_of(plan, plans.capabilities)
    chosen = " (chosen)" if plan.id == plans.selection.chosen_plan_id and len(plans.plans) > 1 else ""
    sheet.line((plan.id, "strong"), (chosen, "good"), (f"  {size_of(outlines)}", "quiet"))
    is_rival = plan.id != FALLBACK_PLAN_ID  # That the fallback covers little goes without saying.
    facts = (fact for fact in plan_facts(plan) if whole or (is_rival and fact.label == "not covered"))
    _facts(sheet, facts, ["  "], width=13)
    _add_tasks(sheet, outlines, [" " * 2], whole=whole)


def _add_tasks(sheet: Sheet, outlines: list[OutlinedTask], margin: list[Span], *, whole: bool) -> None:
    id_width = min(max((width_of(outlined.task.id) for outlined in outlines), default=0), _WIDEST_ID)
    for outlined in outlines:
        name = "compute" if whole and outlined.task.compute else outlined.name
        title = [*margin, pad((outlined.task.id, "quiet"), id_width), "  ", (name, "strong"), *_tags(outlined, name)]
        if whole:
            if len(margin) == 1:
                sheet.gap()
            _facts(sheet.line(*title), outlined.facts(), [*margin, " " * (id_width + 2)], width=11)
        else:
            after = [span for fact in outlined.facts() if fact.label == "after" for span in ("  after ", *_spans(fact))]
            sheet.field(title, *after)
        for body in outlined.bodies:
            if body.title:
                sheet.line(*margin, (body.title + ":", "guard"))
            _add_tasks(sheet, body.outlines, [*margin, ("|   ", "quiet")], whole=whole)


def _tags(outlined: OutlinedTask, name: str) -> list[Span]:
    loud = {"write": "WRITE", "may write": "MAY WRITE", "approval": "APPROVAL"}
    tags = [tag for tag in outlined.tags if outlined.task.capability or tag != name.split(" ")[0]]
    tags += [f"line {outlined.task.line}"] if outlined.task.line else []
    return [(f"  {loud[tag]}", "write") if tag in loud else (f"  {tag}", "quiet") for tag in tags]


def _facts(sheet: Sheet, facts: Iterable[Fact], margin: list[Span], *, width: int) -> None:
    last = ""
    for fact in facts:
        label = "" if fact.label == last == "code" else fact.label
        sheet.field([*margin, pad((label, "quiet"), width)], *_spans(fact))
        last = fact.label


def _spans(fact: Fact) -> list[Span]:
    tone = _FACT_TONES.get(fact.label, "")
    parts = _PARAMETER.split(fact.text)
    spans: list[Span] = [(part, "param" if index % 2 else tone) for index, part in enumerate(parts)]
    return [*spans, " " if fact.text and fact.condition else "", (fact.condition, "guard")]


def _ranking(sheet: Sheet, plans: PlanSet) -> Sheet:
    if scores := scores_of(plans):
        names = list(dict.fromkeys(name for score in scores.values() for name in score))
        rows: list[list[Span]] = [[("Ranking", "strong"), *((name, "quiet") for name in names)]]
        for plan_id, score in scores.items():
            rows.append([f"  {plan_id}", *(figure(score[name]) if name in score else "-" for name in names)])
        sheet.gap().table(rows)
    if plans.selection.rationale:
        sheet.gap().line((f"Why {plans.selection.chosen_plan_id}", "strong"))
        sheet.field("  ", prose(plans.selection.rationale))
    if notes := notes_of(plans):
        sheet.gap().line(("Notes", "strong"))
        for note in notes:
            sheet.field("  - ", note)
    return sheet
