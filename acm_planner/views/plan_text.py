"""A plan file in the terminal. Writes, guards and parameters stand out."""

import re
from collections.abc import Iterable

from acm_planner.views.outline import (
    Fact,
    Step,
    method_of,
    notes_of,
    plan_facts,
    scores_of,
    size_of,
    steps_of,
)
from acm_planner.views.sheet import Sheet, Span, pad, width_of
from acm_planner.views.subjects import Subject
from acm_planner.views.words import figure, prose
from acm_schemas.canonical import digest
from acm_schemas.documents import FALLBACK_PLAN_ID, Plan, PlanSet

_PARAMETER = re.compile(r"(\$\{params\b[^}]*\})")
_FACT_TONES = {"parameter": "param", "not covered": "warn", "approval": "warn"}
_WIDEST_ID = 16


def plan_sheet(subject: Subject) -> Sheet:
    plans = subject.plans
    sheet = _heading(subject).gap()
    _plan(sheet, plans, subject.plan, whole=True)
    for other in plans.plans:
        if other is not subject.plan:
            _plan(sheet.gap(), plans, other, whole=False)
    return _ranking(sheet, plans)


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
    steps = steps_of(plan, plans.capabilities)
    chosen = " (chosen)" if plan.id == plans.selection.chosen_plan_id and len(plans.plans) > 1 else ""
    sheet.line((plan.id, "strong"), (chosen, "good"), (f"  {size_of(steps)}", "quiet"))
    is_rival = plan.id != FALLBACK_PLAN_ID  # That the fallback covers little goes without saying.
    facts = (fact for fact in plan_facts(plan) if whole or (is_rival and fact.label == "not covered"))
    _facts(sheet, facts, indent=2, width=13)
    id_width = min(max((width_of(step.task.id) for step in steps), default=0), _WIDEST_ID)
    for step in steps:
        title = ["  ", pad((step.task.id, "quiet"), id_width), "  ", (step.task.capability, "strong"), *_tags(step)]
        if whole:
            _facts(sheet.gap().line(*title), step.facts(), indent=id_width + 4, width=11)
        else:
            after = [span for fact in step.facts() if fact.label == "after" for span in ("  after ", *_spans(fact))]
            sheet.field(title, *after)


def _tags(step: Step) -> list[Span]:
    loud = {"write": "WRITE", "may write": "MAY WRITE", "approval": "APPROVAL"}
    return [(f"  {loud[tag]}", "write") if tag in loud else (f"  {tag}", "quiet") for tag in step.tags]


def _facts(sheet: Sheet, facts: Iterable[Fact], *, indent: int, width: int) -> None:
    for fact in facts:
        sheet.field([" " * indent, pad((fact.label, "quiet"), width)], *_spans(fact))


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
