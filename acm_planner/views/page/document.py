"""The page of a plan or a run, as a whole."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from acm_planner.solving.task_paths import task_id_of
from acm_planner.views.graph import Graph, graph_of
from acm_planner.views.ledger.history import History, Period, preview_decision, read_history
from acm_planner.views.outline import Fact, method_of, plan_facts, size_of
from acm_planner.views.page import plan_parts, run_parts
from acm_planner.views.page.drawing import draw, task_key
from acm_planner.views.page.ledger_parts import ledger
from acm_planner.views.page.markup import Content, Html, json_block, pill, tag
from acm_planner.views.page.panels import fact_list, task_panel
from acm_planner.views.page.preview_parts import preview_body
from acm_planner.views.page.script_parts import doubted_script, script_listing
from acm_planner.views.page.shell import Extra, html_page
from acm_planner.views.page.timeline import timeline
from acm_planner.views.page.wait_parts import wait_cards
from acm_planner.views.reports import outcome_remarks
from acm_planner.views.subjects import Subject
from acm_planner.views.tallies import counted
from acm_planner.views.words import clip, compact, duration, prose
from acm_runtime.spec import PREVIEW
from acm_schemas.canonical import digest

Section = tuple[str, str, Content]  # Its id, title and content.


def page(subject: Subject, extra: Extra | None = None) -> str:
    history = read_history(subject.record.ledger if subject.record else [], subject.plan.id)
    graphs = [graph_of(subject, plan, history) for plan in subject.plans.plans]
    focus = next(number for number, graph in enumerate(graphs) if graph.plan is subject.plan)
    sections = [section for section in _sections(subject, graphs, focus, history) if section[2] is not None]
    body = [
        tag(
            "nav.parts",
            None if extra and extra.header else tag("span.brand", "acm"),
            (tag("a", title, href=f"#{name}") for name, title, _ in sections),
            tag("button", "Dark", id="theme", aria_pressed="false"),
        ),
        _heading(subject, graphs[focus], focus, history, extra.forms if extra else None),
        tag(
            "div.columns",
            tag("main", (tag("section", tag("h2", title), content, id=name) for name, title, content in sections)),
            _inspector(subject, graphs, history),
        ),
    ]
    return html_page(_title(subject), body, extra)


def _title(subject: Subject) -> str:
    return prose(subject.plans.goal.intent) if subject.plans.goal else subject.plan.id


def _sections(subject: Subject, graphs: Sequence[Graph], focus: int, history: History) -> Iterator[Section]:
    record, drawings = subject.record, [draw(graph, number) for number, graph in enumerate(graphs)]
    yield "graph", "Path taken" if record else "Plan", _main_graph(subject, graphs[focus], focus, drawings[focus])
    if record and record.preview and not any(wait.task == PREVIEW for wait in record.result.waiting):
        decision = preview_decision(record.ledger)
        lead = tag("p.lead", f"This preview was {decision}") if decision else None
        yield "preview", "Preview", [lead, tag("div.card.padded", preview_body(record.preview))]
    if record:
        yield "timeline", "Timeline", timeline(history, graphs)
        yield "verdict", "Replay", run_parts.verdict_card(subject.verdict, has_bundle=record.result.bundle is not None)
        yield "ledger", "Ledger", ledger(record.ledger, history)
    has_rivals = subject.plans.selection.method != "script" and (len(graphs) > 1 or bool(subject.plans.planner))
    if has_rivals or len(history.plans) > 1:
        yield "plans", "Plans compared", plan_parts.comparison(subject, graphs, drawings)
    yield "search", "Search tree", plan_parts.search_tree(subject.plans)


def _heading(subject: Subject, graph: Graph, number: int, history: History, forms: Content) -> Html:
    record, verdict = subject.record, subject.verdict
    pills, faults = [], list(subject.warnings)
    if record:
        result = record.result
        pills = [pill(result.status, result.status), *_troubled_batches(graph, number)]
        if verdict:
            pills.append(run_parts.verdict_pill(verdict))
        remarks = [_totals(graph), duration(history.seconds)]
        remarks += (f"{name} = {clip(compact(value), 40)}" for name, value in record.params.items())
        remarks += outcome_remarks(result)
        remarks += [f"preview {decision}"] if (decision := preview_decision(record.ledger)) else []
        faults += result.diagnostics
    else:
        pills += [pill("covers only part of the goal", "waiting")] if subject.plan.degraded else []
        pills += [pill("its writes need review", "waiting")] if subject.plan.needs_review else []
        remarks = [method_of(subject.plans) if subject.plans.planner else ""]
    return tag(
        "header.top",
        tag("p.eyebrow", f"{record.result.run_id} · " if record else "Plan file · ", subject.plan.id),
        tag("h1", _title(subject), dir="auto"),
        tag("p.pills", pills, (tag("span.remark", remark) for remark in remarks if remark)),
        map(run_parts.fault_callout, faults),
        wait_cards(record.result, subject.flags, with_commands=forms is None) if record else None,
        forms,
    )


def _troubled_batches(graph: Graph, number: int) -> Iterator[Html]:
    for node in graph.nodes:
        if node.tally and node.tally.is_batch and node.tally.trouble:
            words = f"{node.outlined.task.id}: {node.tally.trouble}"
            yield tag("button.pill", words, data_tone=node.status, data_task=task_key(number, node.place))


def _totals(graph: Graph) -> str:
    """Of the calls, since what lies between them says little of how a run went."""
    totals: Counter[str] = Counter()
    for node in graph.nodes:
        if node.tally and node.outlined.task.capability:
            totals += node.tally.counts or Counter([node.tally.status])
    return f"calls: {counted(totals)}" if totals else ""


def _main_graph(subject: Subject, graph: Graph, number: int, drawing: Html) -> Content:
    script = subject.script
    listing = script_listing(script, graph, number, subject.record) if script and not script.doubt else None
    zooms = {"out": ("−", "Zoom out"), "in": ("+", "Zoom in"), "fit": ("Fit", "Show the whole graph")}
    has_blocks = any(node.clusters for node in graph.nodes)
    canvas = tag("div.canvas", drawing if graph.nodes else tag("p.quiet", "This plan has no tasks."), id="canvas")
    card = tag(
        "div.card",
        tag(
            "div.tools",
            tag("input", type="search", id="find", placeholder="Find a task  /", aria_label="Find a task"),
            tag("output", size_of(node.outlined for node in graph.top.nodes), id="found"),
            tag("button", "Fold all", id="fold", aria_pressed="false") if has_blocks else None,
            (tag("button", sign, data_zoom=name, aria_label=label) for name, (sign, label) in zooms.items()),
        ),
        tag("div.beside", listing, canvas) if listing else canvas,
        _legend(graph, has_script=listing is not None),
    )
    return [doubted_script(script) if script and script.doubt else None, card]


def _legend(graph: Graph, *, has_script: bool) -> Html:
    keys = {"read": "read", "write": "write", "guard": "guard"}
    keys |= {"compute": "compute"} if any(node.outlined.task.compute for node in graph.nodes) else {}
    keys |= {"error": "on an error"} if any(edge.on_error for n in graph.nodes for edge in n.outlined.incoming) else {}
    if graph.results is not None:
        keys |= {"taken": "taken", "untaken": "not taken"} | ({"ran": "line that ran"} if has_script else {})
    statuses = dict.fromkeys(node.status for node in graph.nodes if node.status)
    return tag(
        "p.legend",
        (tag(f"span.key.{name}", words) for name, words in keys.items()),
        (tag("span.key", status, data_tone=status) for status in statuses),
    )


def _inspector(subject: Subject, graphs: Sequence[Graph], history: History) -> Html:
    periods: defaultdict[tuple[str, str], list[Period]] = defaultdict(list)
    ids = {graph.plan.id: graph.by_id for graph in graphs}
    for period in history.periods:
        periods[period.plan_id, task_id_of(period.task, ids.get(period.plan_id, ()))].append(period)
    panels = (
        task_panel(
            node, task_key(number, node.place), graph, subject.record, periods[graph.plan.id, node.outlined.task.id]
        )
        for number, graph in enumerate(graphs)
        for node in graph.nodes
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
    keys = "In a graph, the arrow keys move, Space folds a block and Escape comes back here."
    return tag(
        "article.panel.shown",
        tag("p.eyebrow", "Overview"),
        tag("h3", subject.plan.id),
        tag("p.about", f"Select a task for its details. {keys}"),
        fact_list([*plan_facts(subject.plan), *identity]),
        ([tag("h4", title), json_block(value)] for title, value in values.items() if value),
        id="overview",
    )
