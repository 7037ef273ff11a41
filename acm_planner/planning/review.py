"""The last look at each write of a candidate. One that the goal's words do not plainly call for waits for a person."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import Any

from acm_planner.planning.checks import Check, Guard, Source, at_most, item_filter, to_expression
from acm_planner.planning.graphs import ancestors
from acm_planner.planning.grounding import unknown_parts
from acm_planner.planning.index import Profile
from acm_planner.planning.known import FACTS, PARAMS
from acm_planner.planning.language.logic import Is, leaves, negate
from acm_planner.planning.language.requests import ALWAYS, Request
from acm_planner.planning.language.tokens import Phrases, text_of
from acm_planner.planning.matching import Match
from acm_planner.planning.permission import Level
from acm_planner.planning.problem import Problem
from acm_planner.planning.steps import GUESSED
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.documents import Approval, Plan, Task
from acm_schemas.expressions import ExpressionError, escape, parse

_MOST_WORLDS = 512
_LATER = Phrases(
    "tomorrow|tonight|next week|next month|next year|later today|overnight|monday|tuesday|wednesday|thursday|friday|"
    "saturday|sunday|end of the day|end of the week|end of the month"
)
_MANY = Phrases("each|every|all|all the|both")


def review(plan: Plan, matches: Mapping[str, Match], problem: Problem) -> Plan:
    tasks = []
    for task in plan.tasks:
        changes: dict[str, Any] = {}
        profile = problem.index.profiles.get(task.capability)
        is_open = profile and profile.writes and task.approval is not True
        if profile and is_open and (doubts := list(_doubts(task, plan, profile, matches, problem))):
            reason = f"{task.rationale or ''} It needs approval: {'; '.join(doubts)}.".strip()
            approval = (
                _unless_met(matches.get(task.id), problem) if len(doubts) == 1 and "no guard" in doubts[0] else True
            )
            changes = {"approval": approval, "rationale": reason}
        fields = {name: getattr(task, name) for name in task.model_fields_set} | changes
        if GUESSED in task.metadata:
            rest = {key: value for key, value in fields.pop("metadata").items() if key != GUESSED}
            fields |= {"metadata": rest} if rest else {}
        tasks.append(Task(**fields) if changes or GUESSED in task.metadata else task)
    return plan.model_copy(update={"tasks": tasks})


def _unless_met(match: Match | None, problem: Problem) -> bool | Approval:
    """A condition on parameters alone has no edge to sit on when its task comes first, but it can spare the person."""
    guard = problem.guard(match.request, match.profile) if match else None
    if guard is None or not all(isinstance(s.owner, str) for part in leaves(guard) for s in part.leaf.sources):
        return True
    return Approval(when=to_expression(negate(guard), lambda source: str(source.owner)))


def _doubts(task: Task, plan: Plan, profile: Profile, matches: Mapping[str, Match], problem: Problem) -> Iterator[str]:
    match = matches.get(task.id)
    bans = [ban for ban in problem.conditions.bans(profile) if ban.premise == ALWAYS]
    if forbidding := [ban for ban in bans if not _is_about_others(ban, task, problem)]:
        yield f'the goal says "{forbidding[0].text}"'
    elif match is None or match.permission.level is Level.REFUSED:
        required = any(
            profile.name in capabilities_read(problem.contracts[t.capability])
            for t in plan.tasks
            if t.capability in problem.contracts
        )
        if not (profile.seems_to_read and required):
            yield "the goal does not ask for it" + (
                "" if profile.surely_writes else ", and it is not declared read-only"
            )
    else:
        if match.permission.doubt:
            yield match.permission.doubt
        if _is_needless_repeat(task, plan, matches):
            yield "the goal asks for it only once"
        yield from _condition_doubts(task, plan, problem.guard(match.request, profile), problem)
        if not profile.seems_to_read:
            yield from _unheeded(task, match, matches, problem)
        if profile.surely_writes:
            yield from _strangers(plan, match, problem)
    if task.metadata.get(GUESSED) and not profile.seems_to_read:
        yield f"its {' and '.join(task.metadata[GUESSED])} had to be guessed"


def _is_needless_repeat(task: Task, plan: Plan, matches: Mapping[str, Match]) -> bool:
    request = matches[task.id].request
    for other in plan.tasks[: plan.tasks.index(task)]:
        if other.capability == task.capability and other.input == task.input and other.id in matches:
            first = matches[other.id].request
            again = first is not request and any(token.low == "again" for token in request.tokens)
            if (
                not again
                and first.premise == request.premise
                and (first is request or not matches[task.id].profile.seems_to_read)
            ):
                return True
    return False


def _is_about_others(ban: Request, task: Task, problem: Problem) -> bool:
    """Whether a negation names other values than the task has, as in "refund A but do not refund B"."""
    named = [m.text.lower() for m in problem.reading.mentions_in(ban) if m.is_distinct]
    bound = json.dumps(task.input, ensure_ascii=False).lower()
    if "${context" in bound:
        bound += json.dumps(problem.context.facts, ensure_ascii=False).lower()
    return (
        bool(named)
        and "${outputs" not in bound
        and "${params" not in bound
        and not any(text in bound for text in named)
    )


def _unheeded(task: Task, match: Match, matches: Mapping[str, Match], problem: Problem) -> Iterator[str]:
    """What the request says of amounts, times and exceptions that the task takes no account of."""
    request, profile = match.request, match.profile
    following = problem.requests[request.index + 1 : request.index + 2]
    for other in following:
        is_exception = other.negated and other.verb is None and other.text.lower().startswith("not ")
        if is_exception and other.sentence == request.sentence and not problem.conditions.ruled_out(other):
            yield f'it cannot heed "{other.text}"'
    if not profile.surely_writes:
        return
    guarded = any(part.leaf.operator in (">", ">=") for part in leaves(problem.guard(request, profile)))
    takes = {"number" if field.is_numeric else field.sort for field in profile.inputs}
    takes_anything = "text" in takes or any(field.type in ("array", "object", "any") for field in profile.inputs)
    bound = json.dumps(task.input, ensure_ascii=False)
    for mention in problem.reading.mentions_in(request):
        if problem.reading.owner(mention) is not request or takes_anything or mention.text.lstrip("#") in bound:
            continue
        if (
            mention.shape == "number"
            and "number" not in takes
            and not guarded
            and not problem.known.holds(mention.text)
        ):
            if mention.text.lower() != "one" and "${params" not in bound:
                yield f'it has no input for "{text_of(problem.reading.tokens[mention.first : mention.last + 1])}"'
        elif mention.shape in ("date", "time") and takes.isdisjoint({"date", "time"}):
            yield f'it has no input for "{mention.text}"'
    amounts = [
        m
        for m in problem.reading.mentions_in(request)
        if m.shape == "number" and m.text.lower() not in ("a", "an", "one")
    ]
    room = sum(field.is_numeric for field in profile.inputs) * sum(other is match for other in matches.values())
    if room and len(amounts) > room and not guarded and not takes_anything:
        yield "the goal gives more amounts than it takes"
    if _LATER.within(request.tokens) and takes.isdisjoint({"date", "time"}) and not takes_anything:
        yield "the goal wants it at a later time"
    plural = (
        bool(request.object)
        and _MANY.within(request.tokens[:3])
        and request.object[-1].stems[-1:] != ()
        and request.object[-1].stems[-1] in profile.subjects
    )
    if plural and task.for_each is None and not takes_anything and "${context" in bound:
        yield "the goal speaks of several, and it acts on one"


def _strangers(plan: Plan, match: Match, problem: Problem) -> Iterator[str]:
    """A value that the request spells out, but that nothing in the plan uses: "page Maria"."""
    request, tokens = match.request, problem.reading.tokens
    used = " ".join(_texts([task.input for task in plan.tasks])).lower()
    for mention in problem.reading.mentions_in(request):
        if problem.reading.owner(mention) is not request or tokens[mention.first] not in request.tokens:
            continue
        aimed = tokens[mention.last] in request.object[-1:] or tokens[mention.first - 1].low in ("to", "$")
        is_value = mention.shape in ("code", "email", "phone", "path", "url") and tokens[mention.first].kind != "number"
        is_own = match.profile.bag.share(mention.stems) > 0 and mention.shape == "name"
        is_used = (
            escape(mention.text).lower() in used
            or problem.known.holds(mention.text)
            or problem.index.is_term(mention.text)
        )
        stands_for_parameter = mention.shape != "name" and any(
            f"params.{name.lower()}" in used for name in problem.params
        )
        is_listed = mention.shape == "data" and tokens[mention.first - 1].low != "$"
        if (is_value or (aimed and mention.shape in ("name", "data"))) and not (
            is_own or is_used or is_listed or stands_for_parameter
        ):
            yield f'it has no input for "{mention.text}"'


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    else:
        yield str(value)


def _condition_doubts(task: Task, plan: Plan, guard: Guard, problem: Problem) -> Iterator[str]:
    if words := unknown_parts(guard):
        yield "no data tells whether " + " or ".join(f'"{text}"' for text in dict.fromkeys(words))
        return
    if any(part.leaf.is_of_items for part in leaves(guard)):
        callers = {other.capability: f"outputs.{other.id}" for other in plan.tasks[: plan.tasks.index(task)]}
        expected = item_filter(guard, lambda s: s.owner if isinstance(s.owner, str) else callers.get(s.owner.name, ""))
        if expected is None or task.for_each != expected:
            yield "it would also act on the items that the goal leaves out"
    failures = [part for part in leaves(guard) if part.leaf.operator == "failed"]
    if not all(_follows_outcome(task, plan, part, guard) for part in failures) or _may_run_unless(
        task, plan, at_most(guard), problem
    ):
        yield "no guard holds it to the goal's condition"


def _follows_outcome(task: Task, plan: Plan, part: Is[Check], guard: Guard) -> bool:
    if not isinstance(guard, Is) and not (guard.every and part in guard.parts):
        return False
    owner = part.leaf.sources[0].owner
    callers = {other.id for other in plan.tasks if isinstance(owner, Profile) and other.capability == owner.name}
    incoming = [edge for edge in plan.edges if edge.target == task.id]
    if part.holds:
        return bool(incoming) and all(edge.on_error and edge.source in callers for edge in incoming)
    return task.join == "all" and any(edge.source in callers and not edge.on_error for edge in incoming)


def _may_run_unless(task: Task, plan: Plan, guard: Guard, problem: Problem) -> bool:
    """Try the plan's guards on values either side of each check: the task must not run where the goal's is false."""
    checks = [part.leaf for part in leaves(guard)]
    samples: dict[Source, list[Any]] = {}
    for check in checks:
        for source in check.sources:
            values = (
                [problem.known.values[source]] if source in problem.known.values else _samples(check, source, problem)
            )
            samples[source] = [*samples.get(source, []), *(v for v in values if v not in samples.get(source, []))]
    above = ancestors(plan.edges, task.id)
    stated = parse(
        to_expression(guard, lambda s: s.owner if isinstance(s.owner, str) else f"by[{json.dumps(s.owner.name)}]")
    )
    worlds = list(islice(product(*samples.values()), _MOST_WORLDS + 1))
    for world in worlds:
        scope: dict[str, Any] = {"by": {}, PARAMS: {}, "context": {"facts": problem.context.facts}}
        for source, value in zip(samples, world, strict=True):
            if source.owner != FACTS:
                root = ("by", source.owner.name) if isinstance(source.owner, Profile) else (PARAMS,)
                _put(scope, (*root, *source.field.path), value)
        scope["outputs"] = {
            t.id: scope["by"][t.capability] for t in plan.tasks if t.capability in scope["by"] and t.id in above
        }
        if not stated.test(scope) and _may_run(task.id, plan, scope, {}):
            return True
    return len(worlds) > _MOST_WORLDS


def _samples(check: Check, source: Source, problem: Problem) -> list[Any]:
    if check.operator == "any":
        return [[], [0]]
    if isinstance(check.value, bool):
        return [True, False]
    if isinstance(check.value, str):
        return list(source.field.choices) or [check.value, "", "~"]
    pivots = [problem.known.values[other] for other in check.sources if other in problem.known.values]
    pivot = check.value if check.other is None else pivots[0] if pivots else 0
    return [pivot - 1, pivot, pivot + 1]


def _put(scope: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    for key in path[:-1]:
        scope = scope.setdefault(key, {})
    scope[path[-1]] = value


def _may_run(task_id: str, plan: Plan, scope: Mapping[str, Any], known: dict[str, bool]) -> bool:
    if task_id not in known:
        known[task_id] = True
        incoming = [edge for edge in plan.edges if edge.target == task_id]
        taken = [
            edge for edge in incoming if _may_run(edge.source, plan, scope, known) and _may_hold(edge.guard, scope)
        ]
        needed = {edge.source for edge in incoming if edge.on_error is None}
        joins_all = needed and any(task.id == task_id and task.join == "all" for task in plan.tasks)
        known[task_id] = not incoming or (needed <= {edge.source for edge in taken} if joins_all else bool(taken))
    return known[task_id]


def _may_hold(guard: str | None, scope: Mapping[str, Any]) -> bool:
    try:
        return guard is None or parse(guard).test(scope)
    except ExpressionError:
        return True  # It reads something that the goal's condition does not.
