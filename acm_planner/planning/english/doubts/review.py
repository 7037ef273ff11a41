"""The last look at each write of a candidate. One that the goal's words do not plainly call for waits for a person."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import product

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.doubts.accounting import Accounts
from acm_planner.planning.english.doubts.coverage import align, uncovered, wanted
from acm_planner.planning.english.doubts.guard_validation import condition_doubts
from acm_planner.planning.english.lowering.acceptance import template_for
from acm_planner.planning.english.parsing.logic import atoms_of, constant
from acm_planner.planning.english.parsing.requests import ALWAYS, Request
from acm_planner.planning.english.parsing.tokens import has_any
from acm_planner.planning.english.parsing.verbs import is_approval, is_drastic, senses, tells, undoes
from acm_planner.planning.english.parsing.words import pieces, stem_set
from acm_planner.planning.english.selection.applicability import Level
from acm_planner.planning.english.selection.matching import Match
from acm_planner.planning.proposals import Doubt, DoubtKind, Proposal, Review
from acm_schemas.checks.supply import capabilities_read
from acm_schemas.documents import Plan, Task

_WORST_FIT = -3.0
_MOST_QUOTED = 4
_OF_DEGREE = stem_set("increase decrease increment decrement raise lower reduce extend shorten prolong add subtract")
_DIFFERENCES = stem_set("extra additional delta increment decrement difference change adjustment offset")
_LEVELS = stem_set("new target total id")


def review(proposal: Proposal, analysis: Analysis) -> Review:
    plan, profiles = proposal.plan, analysis.index.profiles
    matches = align(proposal, analysis)
    accounts = Accounts(plan, matches, analysis)
    writes = [task for task in plan.tasks if task.capability in profiles and profiles[task.capability].writes]
    results = {result: template_for(result, plan, analysis) for result in analysis.goal.acceptance.must_include}
    unmet = [f"acceptance: {result}" for result, template in results.items() if template is None]
    return Review(
        doubts={task.id: list(_doubts(task, proposal, matches, accounts, analysis)) for task in writes},
        uncovered=[*uncovered(plan, matches, analysis), *unmet],
        outputs={result: template for result, template in results.items() if template},
        dropped=accounts.dropped_values() if proposal.origins else [],
        evidence=_evidence(list(matches.values()), analysis),
        parts=len(wanted(analysis)) + len(results),
        unasked=sum(task.id not in matches and not profiles[task.capability].seems_to_read for task in writes),
    )


def _evidence(matches: list[Match], analysis: Analysis) -> float:
    """The search's own measure. Calls that repeat a step for other values count once."""
    steps = tuple(sorted(dict.fromkeys(matches), key=lambda match: match.request.index))
    return sum(max(_WORST_FIT, analysis.evidence.worth(match, steps[:at])) for at, match in enumerate(steps))


def _doubts(
    task: Task, proposal: Proposal, matches: Mapping[str, Match], accounts: Accounts, analysis: Analysis
) -> Iterator[Doubt]:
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
            yield from _awaited(task, plan, matches)
            yield from _overruled(match, matches, analysis)
            yield from _misread_amounts(task, match, analysis)
            yield from _shared_condition(match, analysis)
            if proposal.origin(task).request is not None and (words := accounts.unaccounted(match.request)):
                quoted = ", ".join(f'"{text}"' for text in words[:_MOST_QUOTED])
                yield Doubt(DoubtKind.UNACCOUNTED, f"the plan makes nothing of {quoted}")
    if (guessed := proposal.origin(task).guessed) and not profile.seems_to_read:
        yield Doubt(DoubtKind.GUESSED, f"its {' and '.join(guessed)} had to be guessed")


def _awaited(task: Task, plan: Plan, matches: Mapping[str, Match]) -> Iterator[Doubt]:
    """What follows "ask for sign-off" or "verify the vendor" is meant to heed the answer, which takes a guard."""
    request = matches[task.id].request
    read = " ".join(str(part) for part in (*(edge.guard for edge in plan.edges), *(one.input for one in plan.tasks)))
    for task_id, earlier in matches.items():
        verb, profile = earlier.request.verb, earlier.profile
        asks = "ask" in senses(profile.verb) and any(map(is_approval, pieces(profile.name)))
        verifies = profile.seems_to_read and "verify" in senses(verb) and "look" not in senses(verb)
        gives_a_verdict = verifies and any(field.type == "boolean" or field.choices for field in profile.outputs)
        forwards = request.after and "forward" in senses(profile.verb) and "review" in profile.summary
        asks |= forwards and not tells(matches[task.id].profile.verb)
        is_before = earlier.request.index < request.index and earlier.request.premise in (ALWAYS, request.premise)
        if (asks or gives_a_verdict) and is_before and not re.search(rf"outputs\.{re.escape(task_id)}\b", read):
            yield Doubt(DoubtKind.UNGUARDED, f'nothing heeds the answer to "{earlier.request.text}"')


def _overruled(match: Match, matches: Mapping[str, Match], analysis: Analysis) -> Iterator[Doubt]:
    """In "approve it; if it is a duplicate, reject it", the second request may be an exception to the first."""
    first, own = match.request, match.profile.verb
    if analysis.guard(first, match.profile) != constant(True) or tells(own):
        return
    for later in (one for one in matches.values() if one.request.index > first.index and not one.profile.seems_to_read):
        request, verb = later.request, later.profile.verb
        between = (t.low for t in analysis.parsed.tokens if first.tokens[-1].end <= t.start < request.tokens[0].start)
        operators = [atom.operator for atom in atoms_of(analysis.guard(request, later.profile))]
        is_outcome = "failed" in operators or any(one.is_of_a_change for one in atoms_of(request.premise))
        is_added = request.adds or request.after or "and" in list(between)[:2] or is_outcome or "revert" in senses(verb)
        may_clash = is_drastic(own) or "forward" in senses(verb) or verb == own
        opposes = undoes(verb) or (may_clash and (not tells(verb) or verb == "send"))
        if operators and opposes and not is_added:
            yield Doubt(DoubtKind.UNGUARDED, f'"{request.text}" may be meant in its place')


def _shared_condition(match: Match, analysis: Analysis) -> Iterator[Doubt]:
    """Brackets show where a condition ends, and so does a condition of the request's own."""
    request = match.request
    before = [token.text for token in analysis.parsed.tokens if token.start < request.tokens[0].start]
    if request.may_share and ")" not in before[-3:] and analysis.guard(request, match.profile) == constant(True):
        yield Doubt(DoubtKind.UNGUARDED, "the condition before it may be meant for it too")


def _misread_amounts(task: Task, match: Match, analysis: Analysis) -> Iterator[Doubt]:
    """ "To 5" gives a new level and "by 5" a difference, and an input takes only one of them."""
    parsed, request, profile = analysis.parsed, match.request, match.profile
    for mention, field in product(parsed.mentions_in(request), profile.inputs):
        amount = mention.quantity and mention.quantity.expressed_in(field.unit, as_fraction=field.is_fraction)
        if amount is None or amount != task.input.get(field.name):
            continue
        shifts = not _OF_DEGREE.isdisjoint(profile.verbs) and _LEVELS.isdisjoint(field.stems)
        is_difference = shifts or not _DIFFERENCES.isdisjoint(field.stems) or "by" in pieces(field.name)
        changes = request.verb in _OF_DEGREE | stem_set("scale resize") or "change" in senses(request.verb)
        word = parsed.beside(parsed.tokens[mention.first], -1)
        if word == ("to" if is_difference else "by") and (is_difference or changes):
            meant = "a difference" if is_difference else "the new value"
            yield Doubt(
                DoubtKind.UNACCOUNTED, f'the goal says "{word} {mention.text}", and {field.name} may be {meant}'
            )


def _is_required(profile: Profile, plan: Plan, analysis: Analysis) -> bool:
    contracts = (analysis.contracts[task.capability] for task in plan.tasks if task.capability in analysis.contracts)
    return any(profile.name in capabilities_read(contract) for contract in contracts)


def _is_needless_repeat(task: Task, plan: Plan, matches: Mapping[str, Match]) -> bool:
    request = matches[task.id].request
    for other in plan.tasks[: plan.tasks.index(task)]:
        if other.capability == task.capability and other.input == task.input and other.id in matches:
            first = matches[other.id].request
            again = first is not request and has_any(request.tokens, {"again"})
            is_alike = not again and first.premise == request.premise
            if is_alike and (first is request or not matches[task.id].profile.seems_to_read):
                return True
    return False


def _is_about_others(ban: Request, task: Task, analysis: Analysis) -> bool:
    """Whether a negation names other values than the task has, as in "refund A but do not refund B"."""
    named = [m.text.lower() for m in analysis.parsed.mentions_in(ban) if m.is_distinct]
    bound = json.dumps(task.input, ensure_ascii=False).lower()
    if "${context" in bound:
        bound += json.dumps(analysis.context.facts, ensure_ascii=False).lower()
    return bool(named) and not any(text in bound for text in ("${outputs", "${params", *named))
