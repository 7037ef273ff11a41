"""The page as a whole. Its security policy admits only its own style sheet and script, by hash."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib import resources

from acm_planner.views.graph import Graph, graph_of
from acm_planner.views.history import History, Period, read_history
from acm_planner.views.outline import Fact, method_of, plan_facts, size_of
from acm_planner.views.page import plan_parts, run_parts
from acm_planner.views.page.drawing import draw, task_key
from acm_planner.views.page.markup import Content, Html, json_block, pill, tag
from acm_planner.views.page.panels import fact_list, task_panel
from acm_planner.views.reports import outcome_remarks
from acm_planner.views.subjects import Subject
from acm_planner.views.tallies import task_id_of
from acm_planner.views.words import clip, compact, duration, prose
from acm_schemas.canonical import digest

Section = tuple[str, str, Content]  # Its id, title and content.


def page(subject: Subject) -> str:
    style, script = _asset("page.css"), _asset("page.js")
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; base-uri 'none'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", clip(_title(subject), 100)),
        tag("style", Html(style)),
    )
    body = tag("body", _body(subject), tag("script", Html(script)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en').source}\n"


def _asset(name: str) -> str:
    return (resources.files("acm_planner.views.page") / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _title(subject: Subject) -> str:
    return prose(subject.plans.goal.intent) if subject.plans.goal else subject.plan.id


def _body(subject: Subject) -> Content:
    graphs = [graph_of(subject, plan) for plan in subject.plans.plans]
    history = read_history(subject.record.ledger if subject.record else [], subject.plan.id)
    sections = [section for section in _sections(subject, graphs, history) if section[2] is not None]
    return [
        tag(
            "nav",
            tag("span.brand", "acm"),
            (tag("a", title, href=f"#{name}") for name, title, _ in sections),
            tag("button", "Dark", id="theme", aria_pressed="false"),
        ),
        _heading(subject, history),
        tag(
            "div.columns",
            tag("main", (tag("section", tag("h2", title), content, id=name) for name, title, content in sections)),
            _inspector(subject, graphs, history),
        ),
    ]


def _sections(subject: Subject, graphs: Sequence[Graph], history: History) -> Iterator[Section]:
    record, drawings = subject.record, [draw(graph, number) for number, graph in enumerate(graphs)]
    focus = next(number for number, graph in enumerate(graphs) if graph.plan is subject.plan)
    yield "graph", "Path taken" if record else "Plan", _main_graph(graphs[focus], drawings[focus], ran=bool(record))
    if record:
        keys = {
            (graph.plan.id, node.step.task.id): (task_key(number, place), node.step.task.capability)
            for number, graph in enumerate(graphs)
            for place, node in enumerate(graph.nodes)
        }
        yield "timeline", "Timeline", run_parts.timeline(history, keys)
        yield "verdict", "Replay", run_parts.verdict_card(subject.verdict)
        yield "ledger", "Ledger", run_parts.ledger(record.ledger, history)
    if len(graphs) > 1 or subject.plans.planner:
        yield "plans", "Plans compared", plan_parts.comparison(subject.plans, graphs, drawings)
    yield "search", "Search tree", plan_parts.search_tree(subject.plans)


def _heading(subject: Subject, history: History) -> Html:
    record, verdict = subject.record, subject.verdict
    pills, faults = [], list(subject.warnings)
    if record:
        result = record.result
        totals = Counter(task.status for task in result.tasks.values())
        pills.append(pill(result.status, result.status))
        if verdict:
            pills.append(run_parts.verdict_pill(verdict))
        remarks = [", ".join(f"{n} {status}" for status, n in totals.items()), duration(history.seconds)]
        remarks += (f"{name} = {clip(compact(value), 40)}" for name, value in record.params.items())
        remarks += outcome_remarks(result)
        faults += result.diagnostics
    else:
        pills += [pill("covers only part of the goal", "waiting")] if subject.plan.degraded else []
        remarks = [method_of(subject.plans) if subject.plans.planner else ""]
    return tag(
        "header.top",
        tag("p.eyebrow", f"{record.result.run_id} · " if record else "Plan file · ", subject.plan.id),
        tag("h1", _title(subject), dir="auto"),
        tag("p.pills", pills, (tag("span.remark", remark) for remark in remarks if remark)),
        map(run_parts.fault_callout, faults),
        run_parts.waiting_callouts(record.result) if record else None,
    )


def _main_graph(graph: Graph, drawing: Html, *, ran: bool) -> Html:
    keys = {"read": "read", "write": "write", "guard": "guard"} | (
        {"taken": "taken", "untaken": "not taken"} if ran else {}
    )
    zooms = {"out": ("−", "Zoom out"), "in": ("+", "Zoom in"), "fit": ("Fit", "Show the whole graph")}
    return tag(
        "div.card",
        tag(
            "div.tools",
            tag("input", type="search", id="find", placeholder="Find a task  /", aria_label="Find a task"),
            tag("output", size_of(node.step for node in graph.top.nodes), id="found"),
            tag("span.legend", (tag(f"span.key.{name}", words) for name, words in keys.items())),
            (tag("button", sign, data_zoom=name, aria_label=label) for name, (sign, label) in zooms.items()),
        ),
        tag("div.canvas", drawing if graph.nodes else tag("p.quiet", "This plan has no tasks."), id="canvas"),
    )


def _inspector(subject: Subject, graphs: Sequence[Graph], history: History) -> Html:
    periods: defaultdict[tuple[str, str], list[Period]] = defaultdict(list)
    for period in history.periods:
        periods[period.plan_id, task_id_of(period.task, ())].append(period)
    panels = (
        task_panel(node, task_key(number, place), graph.plan.id, periods[graph.plan.id, node.step.task.id])
        for number, graph in enumerate(graphs)
        for place, node in enumerate(graph.nodes)
    )
    close = tag("button", "×", id="close", aria_label="Back to the overview")
    return tag(
        "aside.card", close, _overview(subject), panels, id="inspector", aria_label="Details", aria_live="polite"
    )


def _overview(subject: Subject) -> Html:
    plans, record = subject.plans, subject.record
    values = (
        {"Parameters": record.params, "Outputs": record.result.outputs, "Context": record.context} if record else {}
    )
    ref = subject.plan.context_ref or plans.context_ref
    identity = [Fact("digest", digest(plans.to_dict())), *([Fact("context", ref)] if ref else [])]
    return tag(
        "article.panel.shown",
        tag("p.eyebrow", "Overview"),
        tag("h3", subject.plan.id),
        tag("p.about", "Select a task for its details. In a graph, the arrow keys move and Escape comes back here."),
        fact_list([*plan_facts(subject.plan), *identity]),
        ([tag("h4", title), json_block(value)] for title, value in values.items() if value),
        id="overview",
    )
