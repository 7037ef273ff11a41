"""What the inspector shows of one task."""

from collections.abc import Iterable, Iterator, Sequence

from acm_planner.views.graph import Node
from acm_planner.views.history import Period
from acm_planner.views.outline import Fact
from acm_planner.views.page.markup import Content, Html, json_block, pill, tag
from acm_planner.views.words import duration, prose
from acm_runtime.results import TaskResult

_CODE_FACTS = {"input", "output", "for each", "undo", "key", "policy", "after", "parameter"}


def task_panel(node: Node, key: str, plan_id: str, periods: Sequence[Period]) -> Html:
    step, result = node.step, node.tally.first if node.tally else None
    about = step.contract.description if step.contract else ""
    return tag(
        "article.panel",
        tag("p.eyebrow", f"{plan_id} · {step.task.id}"),
        tag("h3", step.task.capability),
        tag(
            "p.pills",
            pill(result.status, result.status) if result else None,
            (pill(word, "write" if word in ("write", "may write", "approval") else "plain") for word in step.tags),
        ),
        tag("p.about", prose(about)) if about else None,
        _outcome(result, periods) if result else None,
        tag("h4", "As planned") if result else None,
        fact_list(step.facts()),
        id=key,
    )


def fact_list(facts: Iterable[Fact]) -> Html:
    return tag("dl.facts", map(_fact, facts))


def _fact(fact: Fact) -> Content:
    text = tag("code", fact.text) if fact.label in _CODE_FACTS else fact.text
    condition: Content = [" ", tag("code.condition", fact.condition)] if fact.condition else None
    return tag("div", tag("dt", fact.label), tag("dd", text, condition), data_fact=fact.label)


def _outcome(result: TaskResult, periods: Sequence[Period]) -> Iterator[Content]:
    if why := ": ".join(prose(text) for text in (result.error, result.reason) if text):
        yield tag("p.callout", why, data_tone=result.status)
    if result.input is not None:
        yield tag("h4", "Input"), json_block(result.input)
    if result.output is not None or result.status == "succeeded":
        yield tag("h4", "Output"), json_block(result.output)
    if periods:
        yield tag("h4", "Attempts"), tag("ol.attempts", map(_attempt, periods))
    if result.items:
        yield tag("h4", "Items")
        for index, item in enumerate(result.items):
            yield tag("details", tag("summary", f"[{index}] ", pill(item.status, item.status)), _outcome(item, ()))


def period_name(period: Period) -> str:
    return f"attempt {period.attempt}" if period.kind == "call" else period.kind


def _attempt(period: Period) -> Html:
    return tag(
        "li",
        tag("span", period.task + " " if period.task.endswith("]") else "", period_name(period)),
        pill(period.outcome, period.outcome),
        tag("span.quiet", duration(period.end - period.start)),
        tag("p", prose(period.message)) if period.message else None,
    )
