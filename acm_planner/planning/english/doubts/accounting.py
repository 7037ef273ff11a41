"""What the goal says near a write that the plan takes no account of. Any of it is a reason to ask a person."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.grounding import unknown_parts
from acm_planner.planning.english.reading.comparisons import compares
from acm_planner.planning.english.reading.logic import constant, leaves
from acm_planner.planning.english.reading.mentions import Mention
from acm_planner.planning.english.reading.quantities import unit_named
from acm_planner.planning.english.reading.tokens import Phrases, stems_of, text_of
from acm_planner.planning.english.reading.verbs import VERBS
from acm_planner.planning.english.selection.matching import Match
from acm_schemas.documents import Plan, Task
from acm_schemas.expressions import escape

_LATER = Phrases(
    "tomorrow|tonight|next week|next month|next year|later today|overnight|monday|tuesday|wednesday|thursday|friday|"
    "saturday|sunday|end of the day|end of the week|end of the month"
)
_MANY = Phrases("each|every|all|all the|both")
_CONDITIONAL = Phrases(
    "if|unless|until|provided|depending|assuming|except|only for|only when|only on|only in|only with"
)
_DEMANDING = Phrases("must|has to|have to|needs to be|only|required|requires|limit|limited|condition|depends")


def unheeded(task: Task, plan: Plan, matches: Mapping[str, Match], analysis: Analysis) -> Iterator[str]:
    match = matches[task.id]
    yield from _neighbours(match, matches, analysis)
    if match.profile.surely_writes:
        yield from _strangers(plan, match, analysis)
        yield from _unread(plan, match, analysis)
        sorts = {"number" if field.is_numeric else field.sort for field in match.profile.inputs}
        if "text" not in sorts and not any(field.type in ("array", "object", "any") for field in match.profile.inputs):
            yield from _amounts(task, match, sum(other is match for other in matches.values()), analysis)
            yield from _circumstances(task, match, sorts, analysis)


def _neighbours(match: Match, matches: Mapping[str, Match], analysis: Analysis) -> Iterator[str]:
    """A clause close by that asks for nothing, but sounds like a limit: "but not the postage", "the cap is $50"."""
    request = match.request
    served = {other.request for other in matches.values() if other.profile.writes}
    guarded = analysis.guard(request, match.profile) != constant(True)
    for other in analysis.requests[max(0, request.index - 2) : request.index + 3]:
        distance = other.sentence - request.sentence
        if other in served or other.question or other.verb in VERBS or abs(distance) > 1:
            continue
        if other.negated:
            is_exception = other.index == request.index + 1 and not distance and other.text.lower().startswith("not ")
            limits = is_exception and not analysis.conditions.ruled_out(other)
        else:
            asks = any(option.profile.writes and option.sure for option in analysis.options(other))
            sounds = _DEMANDING.within(other.tokens) or (distance >= 0 and compares(other.tokens))
            limits = (
                sounds and not asks and match.profile.surely_writes and not (guarded and other.index < request.index)
            )
        if limits:
            yield f'it cannot heed "{other.text}"'


def _amounts(task: Task, match: Match, calls: int, analysis: Analysis) -> Iterator[str]:
    request, reading = match.request, analysis.reading
    if request.borrows:  # In "approve and pay $50", the amount is the payment's alone.
        return
    checks = leaves(analysis.guard(request, match.profile))
    is_stated_apart = request.condition is not None and not request.condition.embedded and not compares(request.tokens)
    if not is_stated_apart and any(part.leaf.operator in (">", ">=") for part in checks):
        return
    bound = json.dumps(task.input, ensure_ascii=False)
    stated = [
        m for m in reading.mentions_in(request) if m.shape == "number" and reading.tokens[m.first] in request.tokens
    ]
    amounts = [m for m in stated if m.text.lower() != "one" and not analysis.known.holds(m.text)]
    room = calls * sum(field.is_numeric for field in match.profile.inputs)
    spare = [m for m in amounts if m.text.lstrip("#") not in bound]
    if spare and len(amounts) > room and "${params" not in bound:
        yield f'it has no input for "{text_of(reading.tokens[spare[-1].first : spare[-1].last + 1])}"'


def _circumstances(task: Task, match: Match, sorts: set[str], analysis: Analysis) -> Iterator[str]:
    request = match.request
    is_dated = _LATER.within(request.tokens) or any(token.kind in ("date", "time") for token in request.tokens)
    if is_dated and sorts.isdisjoint({"date", "time"}):
        yield "the goal wants it at another time"
    if _CONDITIONAL.within(request.tokens) and analysis.guard(request, match.profile) == constant(True):
        yield "the goal seems to set it a condition"
    is_many = _MANY.within(request.tokens[:3]) and not set(stems_of(request.object[-1:])).isdisjoint(
        match.profile.subjects
    )
    if is_many and task.for_each is None and "${context" in json.dumps(task.input):
        yield "the goal speaks of several, and it acts on one"


def _strangers(plan: Plan, match: Match, analysis: Analysis) -> Iterator[str]:
    """A value that the request spells out, but that nothing in the plan uses: "page Maria"."""
    request, tokens = match.request, analysis.reading.tokens
    used = " ".join(_texts([task.input for task in plan.tasks])).lower()
    for mention in analysis.reading.mentions_in(request):
        if analysis.reading.owner(mention) is not request or tokens[mention.first] not in request.tokens:
            continue
        lead = [token.low for token in tokens[max(0, mention.first - 2) : mention.first] if not token.is_content]
        aimed = tokens[mention.last] in request.object[-1:] or "to" in lead or lead[-1:] == ["$"]
        is_value = mention.shape in ("code", "email", "phone", "path", "url") and tokens[mention.first].kind != "number"
        is_own = match.profile.bag.share(mention.stems) > 0 and mention.shape == "name"
        is_used = _is_accounted_for(mention, used, analysis)
        stands_for_parameter = mention.shape != "name" and any(
            f"params.{name.lower()}" in used for name in analysis.params
        )
        is_own = is_own or (tokens[mention.first - 1].kind == "number" and unit_named(mention.text.lower()) is not None)
        is_listed = mention.shape == "data" and tokens[mention.first - 1].low != "$"
        if (is_value or (aimed and mention.shape in ("name", "data"))) and not (
            is_own or is_used or is_listed or stands_for_parameter
        ):
            yield f'it has no input for "{mention.text}"'


def _unread(plan: Plan, match: Match, analysis: Analysis) -> Iterator[str]:
    """A thing that the condition names, but that no task is called for and no guard compares with."""
    condition, tokens = match.request.condition, analysis.reading.tokens
    guard = analysis.guard(match.request, match.profile)
    readers = [s.owner for part in leaves(guard) for s in part.leaf.sources if isinstance(s.owner, Profile)]
    # What a read with a single key is called for is settled by the condition's topic.
    if condition is None or unknown_parts(guard) or all(reader.key or not reader.inputs for reader in readers):
        return
    used = " ".join(_texts([*(task.input for task in plan.tasks), *(edge.guard for edge in plan.edges)])).lower()
    for mention in analysis.reading.mentions:
        first = tokens[mention.first]
        if mention.shape in ("name", "code", "email") and first in condition.tokens and first.kind != "number":
            is_plain = first.kind == "word" and any(map(analysis.index.knows, mention.stems))
            if not (is_plain or _is_accounted_for(mention, used, analysis) or analysis.params or unit_named(first.low)):
                yield f'nothing is read of "{mention.text}"'


def _is_accounted_for(mention: Mention, used: str, analysis: Analysis) -> bool:
    """Whether the plan's text `used` or the facts have it, or it is one of the catalogue's own words."""
    text = mention.text
    return escape(text).lower().lstrip("#") in used or analysis.known.holds(text) or analysis.index.is_term(text)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    else:
        yield str(value)
