"""The last look at each write of a candidate. One that the goal's words do not plainly call for waits for a person."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from acm_planner.planning.checks import to_expression
from acm_planner.planning.guarding import condition_doubts
from acm_planner.planning.language.logic import leaves, negate
from acm_planner.planning.language.requests import ALWAYS, Request
from acm_planner.planning.leftovers import unheeded
from acm_planner.planning.matching import Match
from acm_planner.planning.permission import Level
from acm_planner.planning.problem import Problem
from acm_planner.planning.profiles import Profile
from acm_planner.planning.steps import GUESSED
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.documents import Approval, Plan, Task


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
        yield from condition_doubts(task, plan, problem.guard(match.request, profile), problem)
        if not profile.seems_to_read:
            yield from unheeded(task, plan, matches, problem)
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
