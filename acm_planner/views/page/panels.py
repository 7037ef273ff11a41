"""What the inspector shows of one task. Of many instances it lists a few, with those that went wrong on top."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from acm_planner.views.graph import Graph, Node
from acm_planner.views.ledger.history import Period
from acm_planner.views.outline import Fact
from acm_planner.views.page.markup import Content, Html, json_block, pill, tag, text_block
from acm_planner.views.skips import deciding_values
from acm_planner.views.tallies import TROUBLES, Instance, Tally, round_around
from acm_planner.views.task_table import cause_of
from acm_planner.views.words import clip, compact, duration, prose
from acm_runtime.results import RunRecord, TaskResult

_CODE_FACTS = {"input", "output", "for each", "undo", "key", "policy", "after", "parameter", "gives", "call", "takes"}
_TROUBLES_LISTED, _OTHERS_LISTED, _ATTEMPTS_LISTED = 20, 5, 12
_LONGEST_OF_MANY = 1_500


def task_panel(node: Node, key: str, graph: Graph, record: RunRecord | None, periods: Sequence[Period]) -> Html:
    outlined, task = node.outlined, node.outlined.task
    about = outlined.contract.description if outlined.contract else ""
    outcome = _Outcome(graph, record, periods).of(node.tally) if record and node.tally else None
    return tag(
        "article.panel",
        tag("p.eyebrow", f"{graph.plan.id} · {task.id}", f" · line {task.line}" if task.line else None),
        tag("h3", "compute" if task.compute else outlined.name),
        tag(
            "p.pills",
            pill(node.status, node.status) if node.status else None,
            (pill(word, "write" if word in ("write", "may write", "approval") else "plain") for word in outlined.tags),
        ),
        tag("p.about", prose(about)) if about else None,
        [tag("h4", "Code"), text_block(task.compute.code)] if task.compute else None,
        list(outcome) if outcome else None,
        tag("h4", "As planned") if outcome else None,
        fact_list(fact for fact in outlined.facts() if fact.label != "code"),
        id=key,
    )


def fact_list(facts: Iterable[Fact]) -> Html:
    return tag("dl.facts", map(_fact, facts))


def _fact(fact: Fact) -> Content:
    text = tag("code", fact.text) if fact.label in _CODE_FACTS else fact.text
    condition: Content = [" ", tag("code.condition", fact.condition)] if fact.condition else None
    return tag("div", tag("dt", fact.label), tag("dd", text, condition), data_fact=fact.label)


@dataclass(frozen=True, slots=True)
class _Outcome:
    graph: Graph
    record: RunRecord
    periods: Sequence[Period]

    def of(self, tally: Tally) -> Iterator[Content]:
        if not tally.is_batch and len(tally.instances) == 1:
            yield from self._instance(tally.instances[0], longest=None)
            return
        yield tag("p.callout.count", tag("strong", tally.trouble or tally.summary), data_tone=tally.status)
        if tally.trouble and len(tally.counts) > 1:
            yield tag("p.about", tally.summary)
        if len(tally.instances) == 1:
            yield from self._why(tally.instances[0])
        troubled = tally.troubled()[:_TROUBLES_LISTED]
        others = list(islice(_one_of_each_first(tally), _OTHERS_LISTED))
        yield tag("div.members", [self._member(member) for member in (*troubled, *others)])
        if left_out := len(tally.members) - len(troubled) - len(others):
            yield tag("p.about", f"And {left_out:,} more. `acm show` lists each failure, and the bundle has them all.")

    def _member(self, member: Instance) -> Html:
        path, result = member
        results = self.graph.results or {}
        around = round_around(results, path)
        given = result.input if result.kind in ("call", "round") or around is None else around.input
        cause = cause_of(member, results) if result.status in TROUBLES else ""
        summary = tag(
            "summary",
            tag("code", path),
            " ",
            pill(result.status, result.status),
            tag("span.label", clip(compact(given), 120)) if given is not None else None,
            tag("span.cause", clip(cause, 200)) if cause else None,
        )
        return tag("details", summary, self._instance(member, _LONGEST_OF_MANY))

    def _instance(self, instance: Instance, longest: int | None) -> Iterator[Content]:
        path, result = instance
        yield from self._why(instance)
        if result.undo:
            yield _undo(result.undo, longest)
        if result.input is not None:
            title = "Item" if result.kind == "round" else "Input of the write" if result.undo else "Input"
            yield tag("h4", title), json_block(result.input, longest)
        if result.output is not None or (result.status == "succeeded" and result.kind == "call"):
            yield tag("h4", "Output"), json_block(result.output, longest)
        if periods := [period for period in self.periods if period.task == path]:
            yield tag("h4", "Attempts"), tag("ol.attempts", map(_attempt, periods[-_ATTEMPTS_LISTED:]))

    def _why(self, instance: Instance) -> Iterator[Content]:
        path, result = instance
        if why := ": ".join(prose(text) for text in (result.error, result.reason) if text):
            yield tag("p.callout", clip(why, _LONGEST_OF_MANY), data_tone=result.status)
        if result.status == "skipped" and (values := deciding_values(self.graph, self.record, path)):
            yield tag("h4", "Decided by"), text_block("\n".join(values))


def _one_of_each_first(tally: Tally) -> Iterator[Instance]:
    """The members that did not go wrong, beginning with one of each status."""
    fine = [member for member in tally.members if member.result.status not in TROUBLES]
    firsts = {member.result.status: member for member in reversed(fine)}.values()
    yield from (member for member in fine if member in firsts)
    yield from (member for member in fine if member not in firsts)


def _undo(undo: TaskResult, longest: int | None) -> Html:
    return tag(
        "div.undo",
        tag("p.pills", "Undo: ", tag("code", undo.capability), pill(undo.status, undo.status)),
        tag("p.about", prose(undo.reason)) if undo.reason else None,
        [tag("h4", "Input of the undo"), json_block(undo.input, longest)] if undo.input is not None else None,
        [tag("h4", "Its result"), json_block(undo.output, longest)] if undo.status == "succeeded" else None,
    )


def period_name(period: Period) -> str:
    return f"attempt {period.attempt}" if period.kind == "call" else period.kind


def _attempt(period: Period) -> Html:
    return tag(
        "li",
        tag("span", period_name(period)),
        pill(period.outcome, period.outcome),
        tag("span.quiet", duration(period.end - period.start)),
        tag("p", clip(prose(period.message), _LONGEST_OF_MANY)) if period.message else None,
    )
