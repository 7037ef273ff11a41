"""When each call ran. A task with many instances takes one lane, in which bars that touch are one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from acm_planner.solving.task_paths import task_id_of
from acm_planner.views.graph import Graph
from acm_planner.views.ledger.history import PAUSES, History, Period
from acm_planner.views.page.drawing import task_key
from acm_planner.views.page.markup import Content, Html, segment, tag
from acm_planner.views.page.panels import period_name
from acm_planner.views.words import duration

_THINNEST_BAR = 0.006
_LONGEST_PAUSE = 0.25  # As a share of the time spent in calls.
_MOST_LANES_OF_A_TASK = 6

Scale = Mapping[float, float]


def timeline(history: History, graphs: Sequence[Graph]) -> Content:
    if not history.periods:
        return tag("p.lead", "No tool was called.")
    scale, shortened = _time_scale(history.periods)
    lanes = []
    for number, graph in enumerate(graphs):
        prefix = f"{graph.plan.id} " if len(history.plans) > 1 else ""
        for task_id, name, periods in _rows(graph, history):
            node = graph.by_id.get(task_id)
            key = task_key(number, node.place) if node else None
            label: Content = [tag("span.quiet", prefix, name), " ", node.outlined.name if node else None]
            lanes.append((periods[0].start, _lane(label, periods, scale, key)))
    heads = tag("div.lane.heads", tag("span", "task"), tag("span"), tag("span", "start"), tag("span", "took"))
    return [
        tag("p.lead", "Long pauses are drawn shorter than they were.") if shortened else None,
        tag("div.card.lanes.roving", heads, (lane for _, lane in sorted(lanes, key=lambda pair: pair[0]))),
        tag(
            "p.legend.bars",
            (tag("span.key", tone, data_tone=tone) for tone in dict.fromkeys(map(_tone, history.periods))),
        ),
    ]


def _rows(graph: Graph, history: History) -> Iterator[tuple[str, str, list[Period]]]:
    """Each lane's task, name and periods."""
    by_task: defaultdict[str, list[Period]] = defaultdict(list)
    for period in history.periods:
        if period.plan_id == graph.plan.id:
            by_task[task_id_of(period.task, graph.by_id)].append(period)
    for task_id, periods in by_task.items():
        paths = dict.fromkeys(period.task for period in periods)
        if len(paths) > _MOST_LANES_OF_A_TASK:
            yield task_id, f"{task_id} ×{len(paths):,}", periods
        else:
            yield from ((task_id, path, [period for period in periods if period.task == path]) for path in paths)


def _time_scale(periods: Sequence[Period]) -> tuple[dict[float, float], bool]:
    """Each moment's place from 0 to 1. A night's wait for approval would otherwise crush every call to a hair."""
    changes: defaultdict[float, int] = defaultdict(int)
    for period in periods:
        changes[period.start] += period.kind not in PAUSES
        changes[period.end] -= period.kind not in PAUSES
    moments, calls, stretches = sorted(changes), 0, []
    for earlier, later in pairwise(moments):
        calls += changes[earlier]
        stretches.append((later - earlier, calls > 0))
    longest_pause = max(sum(length for length, busy in stretches if busy) * _LONGEST_PAUSE, 0.005)
    places = [0.0]
    for length, busy in stretches:
        places.append(places[-1] + (length if busy else min(length, longest_pause)))
    room = (1 - _THINNEST_BAR) / (places[-1] or 1)
    shortened = any(not busy and length > longest_pause for length, busy in stretches)
    return {moment: place * room for moment, place in zip(moments, places, strict=True)}, shortened


def _lane(label: Content, periods: list[Period], scale: Scale, key: str | None) -> Html:
    is_one_instance = all(period.task == periods[0].task for period in periods)
    bars = [_bar(period, scale) for period in periods] if is_one_instance else _merged_bars(periods, scale)
    span = max(period.end for period in periods) - periods[0].start
    return tag(
        "button.lane",
        tag("span.label", label),
        tag("svg.track", bars, role="img", aria_label=", ".join(dict.fromkeys(period.outcome for period in periods))),
        tag("span.number", "+" + duration(periods[0].start)),
        tag("span.number", duration(sum(p.end - p.start for p in periods) if is_one_instance else span)),
        data_task=key,
    )


def _tone(period: Period) -> str:
    return "waiting" if period.kind in PAUSES else period.outcome


def _bar(period: Period, scale: Scale) -> Html:
    title = f"{period_name(period)}: {period.outcome}, {duration(period.end - period.start)}"
    length = max(scale[period.end] - scale[period.start], _THINNEST_BAR)
    return segment(scale[period.start], length, _tone(period), title)


def _merged_bars(periods: Sequence[Period], scale: Scale) -> list[Html]:
    """Successes are drawn first, so that they hide no failure."""
    by_tone: dict[str, list[list[float]]] = {"succeeded": []}
    for period in periods:
        start, bars = scale[period.start], by_tone.setdefault(_tone(period), [])
        end = max(scale[period.end], start + _THINNEST_BAR)
        if bars and start <= bars[-1][1]:
            bars[-1][1] = max(bars[-1][1], end)
        else:
            bars.append([start, end])
    return [segment(start, end - start, tone, tone) for tone, bars in by_tone.items() for start, end in bars]
