"""What a run waits for: the exact call, who may decide, until when, and how."""

from collections.abc import Iterator, Sequence

from acm_planner.views.commands import command_line, commands_for, first_waits, report_of
from acm_planner.views.page.markup import Content, Html, json_block, tag, value_list
from acm_planner.views.page.panels import fact_list
from acm_planner.views.page.preview_parts import preview_body
from acm_planner.views.words import count
from acm_runtime.results import RunResult, Waiting

_MOST_CARDS = 5
_MOST_INPUTS = 100


def wait_cards(result: RunResult, flags: Sequence[str], *, with_commands: bool) -> Iterator[Html]:
    told = first_waits(result.waiting, _MOST_CARDS)
    for wait in told:
        commands = _commands(wait, result.run_id, flags) if with_commands else None
        yield tag("section.card.wait", _facts(wait, result), commands)
    if left_out := len(result.waiting) - len(told):
        more = f"And {count(left_out, 'more wait')}. `acm show {result.run_id}` lists each."
        yield tag("p.callout", more, data_tone="waiting")


def _facts(wait: Waiting, result: RunResult) -> Html:
    report = report_of(wait, result)
    return tag(
        "div.wait-facts",
        tag("h2", report.headline),
        fact_list(report.facts),
        preview_body(report.preview) if report.preview else _input(report.input),
    )


def _input(given: object) -> Content:
    if isinstance(given, dict):
        return [tag("h4", "With this input"), value_list(given)] if given else None
    if not isinstance(given, list):
        return None if given is None else json_block(given)
    calls = (tag("li", value_list(one) if isinstance(one, dict) else json_block(one)) for one in given[:_MOST_INPUTS])
    more = f"And {len(given) - _MOST_INPUTS:,} more, which the decision covers too. `acm show` lists each."
    return [
        tag("h4", f"With these {len(given):,} inputs"),
        tag("ol.calls", calls, tabindex=0),
        tag("p.callout", more, data_tone="waiting") if len(given) > _MOST_INPUTS else None,
    ]


def _commands(wait: Waiting, run_id: str, flags: Sequence[str]) -> Html:
    commands = list(commands_for(wait, run_id, flags))
    if wait.reason != "timer":
        commands.append(("Then, with the run's tools as FILE:", ["acm", "resume", run_id, "--tools", "FILE", *flags]))
    return tag(
        "div.commands",
        ([tag("h4", remark) if remark else None, tag("pre", command_line(words))] for remark, words in commands),
    )
