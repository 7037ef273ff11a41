"""The parts of the page that tell what a run did."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from acm_planner.views.commands import report_of
from acm_planner.views.history import Entry, History, Period, describe
from acm_planner.views.outline import section
from acm_planner.views.page.markup import Content, Html, json_block, pill, segment, tag
from acm_planner.views.page.panels import period_name
from acm_planner.views.reports import replay_summary
from acm_planner.views.tallies import task_id_of
from acm_planner.views.words import duration, prose
from acm_runtime.results import ReplayResult, RunResult
from acm_schemas.diagnostics import Diagnostic

TaskKeys = Mapping[tuple[str, str], tuple[str, str]]
"""The panel's key and the capability, by plan id and task id."""

_THINNEST_BAR = 0.006
_LONGEST_PAUSE = 0.25  # As a share of the time spent in calls.


def verdict_card(verdict: ReplayResult | None) -> Html:
    if verdict is None:
        return tag("div.card.verdict", pill("not replayed", "plain"), tag("p", "This run has no bundle to replay yet."))
    return tag(
        "div.card.verdict",
        verdict_pill(verdict),
        tag("p", "Replayed when this page was made: ", replay_summary(verdict), "."),
        map(fault_callout, verdict.diagnostics),
        tag("h4", "What the replay could not prove") if verdict.unverified else None,
        tag("ul", (tag("li", limit) for limit in verdict.unverified)),
    )


def verdict_pill(verdict: ReplayResult) -> Html:
    return pill("replay verified", "succeeded") if verdict.verified else pill("replay NOT verified", "failed")


def fault_callout(fault: Diagnostic) -> Html:
    tone = {"error": "failed", "warning": "waiting", "info": "plain"}[fault.severity]
    hint = tag("span.hint", prose(fault.hint)) if fault.hint else None
    return tag("p.callout", tag("code", fault.code), " ", prose(fault.message), " ", hint, data_tone=tone)


def waiting_callouts(result: RunResult) -> Iterator[Html]:
    for wait in result.waiting:
        state = report_of(wait, result).headline + ". "
        yield tag("p.callout", tag("strong", state), prose(wait.message), data_tone="waiting")


def timeline(history: History, keys: TaskKeys) -> Content:
    if not history.periods:
        return tag("p.lead", "No tool was called.")
    rows: defaultdict[tuple[str, str], list[Period]] = defaultdict(list)
    for period in history.periods:
        rows[period.plan_id, period.task].append(period)
    scale, shortened = _time_scale(history.periods)
    several_plans = len({plan_id for plan_id, _ in rows}) > 1
    heads = tag("div.lane.heads", tag("span", "task"), tag("span"), tag("span", "start"), tag("span", "took"))
    return [
        tag("p.lead", "Long pauses are drawn shorter than they were.") if shortened else None,
        tag("div.card.lanes.roving", heads, (_lane(each, scale, keys, several_plans) for each in rows.values())),
    ]


def ledger(entries: Sequence[Entry], history: History) -> Content:
    rows = (_entry(number, *each) for number, each in enumerate(zip(entries, history.times, strict=True), start=1))
    search = tag("input", type="search", id="ledger-filter", placeholder="Filter", aria_label="Filter the ledger")
    return tag("div.card", tag("div.tools", search, tag("output", id="ledger-count")), tag("div.ledger.roving", rows))


def _time_scale(periods: Sequence[Period]) -> tuple[dict[float, float], bool]:
    """Each moment's place from 0 to 1. A night's wait for approval would otherwise crush every call to a hair."""
    steps: defaultdict[float, int] = defaultdict(int)
    for period in periods:
        steps[period.start] += period.kind != "approval"
        steps[period.end] -= period.kind != "approval"
    moments, calls, stretches = sorted(steps), 0, []
    for earlier, later in pairwise(moments):
        calls += steps[earlier]
        stretches.append((later - earlier, calls > 0))
    longest_pause = max(sum(length for length, busy in stretches if busy) * _LONGEST_PAUSE, 0.005)
    places = [0.0]
    for length, busy in stretches:
        places.append(places[-1] + (length if busy else min(length, longest_pause)))
    room = (1 - _THINNEST_BAR) / (places[-1] or 1)
    shortened = any(not busy and length > longest_pause for length, busy in stretches)
    return {moment: place * room for moment, place in zip(moments, places, strict=True)}, shortened


def _lane(periods: list[Period], scale: Mapping[float, float], keys: TaskKeys, several_plans: bool) -> Html:
    first = periods[0]
    key, capability = keys.get((first.plan_id, task_id_of(first.task, [task for _, task in keys])), (None, ""))
    bars = (
        segment(
            scale[period.start],
            max(scale[period.end] - scale[period.start], _THINNEST_BAR),
            "waiting" if period.kind == "approval" else period.outcome,
            f"{period_name(period)}: {period.outcome}, {duration(period.end - period.start)}",
        )
        for period in periods
    )
    return tag(
        "button.lane",
        tag("span.label", tag("span.quiet", f"{first.plan_id} " if several_plans else "", first.task), " ", capability),
        tag("svg.track", bars, role="img", aria_label=", ".join(period.outcome for period in periods)),
        tag("span.number", "+" + duration(first.start)),
        tag("span.number", duration(sum(period.end - period.start for period in periods))),
        data_task=key,
    )


def _entry(number: int, entry: Entry, seconds: float) -> Html:
    words, tone = describe(entry)
    cells = [
        tag("span.number", str(number)),
        tag("span.number", "+" + duration(seconds)),
        tag("span.type", str(entry.get("type"))),
        tag("span.label", str(section(entry, "details").get("task") or "")),
        tag("span.words", words, data_words=tone or None),
    ]
    return tag("details", tag("summary", cells), json_block(entry))
