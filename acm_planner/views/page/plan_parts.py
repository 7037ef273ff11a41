"""The parts of the page that tell how the plan was chosen."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from acm_planner.views.graph import Graph
from acm_planner.views.outline import notes_of, plan_facts, scores_of, section, size_of
from acm_planner.views.page.markup import Content, Html, bar, pill, tag
from acm_planner.views.page.panels import fact_list
from acm_planner.views.subjects import Subject
from acm_planner.views.words import count, figure, is_number, prose
from acm_schemas.documents import FALLBACK_PLAN_ID, PlanSet

_DEEPEST_TREE = 40
_SCORES = {
    "total": "the others weighed together; higher is better",
    "coverage": "the share of the goal that the plan serves",
    "evidence": "how well its tasks fit the goal's words",
    "cost": "the sum of its tools' stated costs",
    "latency": "seconds along its slowest path",
    "risk": "grows with each write, most with one that the goal did not ask for",
    "openInputs": "parameters that are still to be given",
    "exceeds": "the goal's limits that it would pass",
}


def comparison(subject: Subject, graphs: Sequence[Graph], drawings: Sequence[Html]) -> Content:
    plans, scores = subject.plans, scores_of(subject.plans)
    reasons = filter(None, [prose(plans.selection.rationale), *notes_of(plans)])
    cards = [_card(subject, graph, drawing, scores) for graph, drawing in zip(graphs, drawings, strict=True)]
    return [
        tag("ul.reasons", (tag("li", reason) for reason in reasons)),
        tag("div.plans", cards),
        _score_legend(scores),
    ]


def _score_legend(scores: Mapping[str, Mapping[str, Any]]) -> Html | None:
    names = dict.fromkeys(name for score in scores.values() for name in score)
    meanings = (tag("span", tag("strong", name), f": {_SCORES[name]}.") for name in names if name in _SCORES)
    bars = tag("span", "A bar compares one score across the plans, and is red where the score is below zero.")
    return tag("p.legend.scoring", meanings, bars) if names else None


def search_tree(plans: PlanSet) -> Content:
    search = section(plans.planner, "search")
    if not (root := section(search, "tree")):
        return None
    stop = f" Why the search ended: {search['stopReason']}." if search.get("stopReason") else ""
    key = "Visits count how often the search tried a choice, and its value is the score of what followed."
    heads = tag("div.branch.heads", tag("span", "choice"), tag("span", "visits"), tag("span"), tag("span", "value"))
    return [
        tag("p.lead", "The choices that the planner weighed. The best path is open, with blue bars. ", key, stop),
        tag("div.card.tree", heads, _branch(root, max(_visits(root), 1), leading=True, depth=0)),
    ]


def _card(subject: Subject, graph: Graph, drawing: Html, scores: Mapping[str, Mapping[str, Any]]) -> Html:
    plan, record = graph.plan, subject.record
    ran = None
    if record and graph.results is not None:
        status = record.result.status if plan is subject.plan else "failed"
        ran = pill(f"ran: {status}", status)
    chosen = plan.id == subject.plans.selection.chosen_plan_id
    return tag(
        f"article.card.plan.{'chosen' if chosen else 'fallback' if plan.id == FALLBACK_PLAN_ID else ''}",
        tag(
            "header",
            tag("h3", plan.id),
            pill("chosen", "accent") if chosen else None,
            ran,
            tag("span.quiet", size_of(node.outlined for node in graph.top.nodes)),
        ),
        tag("dl.scores", (_score(name, value, scores) for name, value in scores.get(plan.id, {}).items())),
        tag("div.canvas.small", drawing) if graph.nodes else None,
        fact_list(fact for fact in plan_facts(plan) if fact.label in ("why", "not covered")),
    )


def _score(name: str, value: Any, scores: Mapping[str, Mapping[str, Any]]) -> Html:
    """Scores have no common unit, so a bar compares one score across the plans."""
    largest = max([1, *(abs(score[name]) for score in scores.values() if is_number(score.get(name)))])
    track = bar(0, abs(value) / largest, "failed" if value < 0 else "") if is_number(value) else None
    return tag("div.total" if name == "total" else "div", tag("dt", name), tag("dd", track), tag("dd", figure(value)))


def _visits(node: Mapping[str, Any]) -> int:
    return int(node["visits"]) if is_number(node.get("visits")) else 0


def _merit(node: Mapping[str, Any]) -> tuple[float, int]:
    return node["value"] if is_number(node.get("value")) else -math.inf, _visits(node)


def _branch(node: Mapping[str, Any], total: int, *, leading: bool, depth: int) -> Html:
    listed = node.get("children") if depth < _DEEPEST_TREE else None
    children = [child for child in listed if isinstance(child, Mapping)] if isinstance(listed, list) else []
    cells = [
        tag("span.label", str(node.get("label") or "start")),
        bar(0, _visits(node) / total, "" if leading else "skipped"),
        tag("span.number", f"{_visits(node):,}", title=count(_visits(node), "visit")),
        tag("span.number", figure(node.get("value"))),
    ]
    if not children:
        return tag("div.branch", cells)
    best = max(children, key=_merit)
    below = (_branch(child, total, leading=leading and child is best, depth=depth + 1) for child in children)
    return tag("details", tag("summary.branch", cells), tag("div.children", below), open=leading)
