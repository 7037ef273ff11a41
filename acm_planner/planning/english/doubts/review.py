"""The last look at each write of a candidate. One that the goal's words do not plainly call for waits for a person."""

import json
from collections.abc import Iterator, Mapping

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.doubts.accounting import unheeded
from acm_planner.planning.english.doubts.coverage import align, uncovered, wanted
from acm_planner.planning.english.doubts.guard_validation import condition_doubts
from acm_planner.planning.english.lowering.acceptance import template_for
from acm_planner.planning.english.reading.requests import ALWAYS, Request
from acm_planner.planning.english.selection.applicability import Level
from acm_planner.planning.english.selection.matching import Match
from acm_planner.planning.proposals import Doubt, DoubtKind, Proposal, Review
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.documents import Plan, Task

_WORST_FIT = -3.0


def review(proposal: Proposal, analysis: Analysis) -> Review:
    plan, profiles = proposal.plan, analysis.index.profiles
    matches = align(proposal, analysis)
    writes = [task for task in plan.tasks if task.capability in profiles and profiles[task.capability].writes]
    results = {result: template_for(result, plan, analysis) for result in analysis.goal.acceptance.must_include}
    unmet = [f"acceptance: {result}" for result, template in results.items() if template is None]
    return Review(
        doubts={task.id: list(_doubts(task, proposal, matches, analysis)) for task in writes},
        served={task_id: match.request.index for task_id, match in matches.items()},
        uncovered=[*uncovered(plan, matches, analysis), *unmet],
        outputs={result: template for result, template in results.items() if template},
        evidence=_evidence(list(matches.values()), analysis),
        parts=len(wanted(analysis)) + len(results),
        unasked=sum(task.id not in matches and not profiles[task.capability].seems_to_read for task in writes),
    )


def _evidence(matches: list[Match], analysis: Analysis) -> float:
    """The search's own measure. Calls that repeat a step for other values count once."""
    steps = tuple(sorted(dict.fromkeys(matches), key=lambda match: match.request.index))
    return sum(max(_WORST_FIT, analysis.evidence.worth(match, steps[:at])) for at, match in enumerate(steps))


def _doubts(task: Task, proposal: Proposal, matches: Mapping[str, Match], analysis: Analysis) -> Iterator[Doubt]:
    plan, profile, match = proposal.plan, analysis.index.profiles[task.capability], matches.get(task.id)
    bans = [ban for ban in analysis.conditions.bans(profile) if ban.premise == ALWAYS]
    if forbidding := [ban for ban in bans if not _is_about_others(ban, task, analysis)]:
        yield Doubt(DoubtKind.FORBIDDEN, f'the goal says "{forbidding[0].text}"')
    elif match is None or match.applicability.level is Level.REFUSED:
        if not (profile.seems_to_read and _is_required(profile, plan, analysis)):
            silent = "" if profile.surely_writes else ", and it is not declared read-only"
            yield Doubt(DoubtKind.UNASKED, f"the goal does not ask for it{silent}")
    else:
        if match.applicability.doubt:
            yield Doubt(DoubtKind.LOOSE_MATCH, match.applicability.doubt)
        if _is_needless_repeat(task, plan, matches):
            yield Doubt(DoubtKind.REPEATED, "the goal asks for it only once")
        yield from condition_doubts(task, plan, analysis.guard(match.request, profile), analysis)
        if not profile.seems_to_read:
            yield from (Doubt(DoubtKind.UNACCOUNTED, text) for text in unheeded(task, plan, matches, analysis))
    if (guessed := proposal.origin(task).guessed) and not profile.seems_to_read:
        yield Doubt(DoubtKind.GUESSED, f"its {' and '.join(guessed)} had to be guessed")


def _is_required(profile: Profile, plan: Plan, analysis: Analysis) -> bool:
    contracts = (analysis.contracts[task.capability] for task in plan.tasks if task.capability in analysis.contracts)
    return any(profile.name in capabilities_read(contract) for contract in contracts)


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


def _is_about_others(ban: Request, task: Task, analysis: Analysis) -> bool:
    """Whether a negation names other values than the task has, as in "refund A but do not refund B"."""
    named = [m.text.lower() for m in analysis.reading.mentions_in(ban) if m.is_distinct]
    bound = json.dumps(task.input, ensure_ascii=False).lower()
    if "${context" in bound:
        bound += json.dumps(analysis.context.facts, ensure_ascii=False).lower()
    return (
        bool(named)
        and "${outputs" not in bound
        and "${params" not in bound
        and not any(text in bound for text in named)
    )
