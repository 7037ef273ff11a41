"""Which request each task of a candidate serves, and which requests none does."""

from acm_planner.planning.language.predicates import noun_phrase
from acm_planner.planning.language.requests import Request
from acm_planner.planning.language.tokens import stems_of, text_of, word_at
from acm_planner.planning.language.verbs import LIGHT_VERBS, are_synonyms, only_reads, senses
from acm_planner.planning.matching import Match
from acm_planner.planning.problem import Problem
from acm_planner.planning.profiles import Profile
from acm_schemas.documents import Plan


def align(plan: Plan, problem: Problem) -> dict[str, Match]:
    """By task id, in the plan's order. A title that repeats a request is believed; the rest goes by evidence."""
    asked = [request for request in problem.requests if not request.negated]
    found: dict[str, Match] = {}
    for titled in (True, False):
        for task in plan.tasks:
            profile = problem.index.profiles.get(task.capability)
            if profile is None or task.id in found:
                continue
            taken = [match.request for match in found.values() if match.profile is profile]
            if titled:
                named = [request for request in asked if request.text == task.title]
                request = next((request for request in named if request not in taken), named[-1] if named else None)
                if request:
                    problem.options(request)
                    found[task.id] = problem.evidence.match(request, profile)
                continue
            served = {match.request for match in found.values()}
            options = [m for r in asked if r not in taken for m in problem.options(r) if m.profile is profile]
            options = [m for m in options if m.score > (0 if m.request in served else -2)]
            if options and (profile.writes or any(m.request not in served and m.score > 0 for m in options)):
                found[task.id] = max(options, key=lambda match: (match.request not in served, match.score))
    return {task.id: found[task.id] for task in plan.tasks if task.id in found}


def wanted(problem: Problem) -> list[Request]:
    """The requests that call for a task, as against statements and asides."""
    return [request for request in problem.requests if not request.negated and _calls_for_a_task(request, problem)]


def _calls_for_a_task(request: Request, problem: Problem) -> bool:
    alone = all(other is request or other.mood in ("statement", "fragment") for other in problem.requests)
    if request.mood in ("statement", "fragment"):
        return alone or request.condition is not None
    if request.verb in LIGHT_VERBS and not alone:
        words = [word for word in stems_of(request.tokens) if word not in LIGHT_VERBS]
        return not set(words) <= problem.index.subjects
    return True


def uncovered(plan: Plan, matches: dict[str, Match], problem: Problem) -> list[str]:
    served = {match.request for match in matches.values() if match.permission.level}
    found = []
    for request in wanted(problem):
        if request in served:
            found += _other_objects(request, [m.profile for m in matches.values() if m.request is request])
        elif not _is_met(request, plan, problem):
            found.append(request.text)
    return found


def _other_objects(request: Request, profiles: list[Profile]) -> list[str]:
    """The half of "notify the customer and the warehouse" that its tasks know nothing of."""
    tokens = request.tokens
    if not request.object or request.borrows or not all(profile.surely_writes for profile in profiles):
        return []
    joint = tokens.index(request.object[-1]) + 1
    phrase = noun_phrase(tokens[joint + 1 :]) if word_at(tokens, joint) == "and" else ()
    head = stems_of(phrase[-1:]) if phrase and phrase[-1].kind == "word" and phrase[-1].text.islower() else ()
    if not head or any(profile.bag.share(head) for profile in profiles):
        return []
    return [f"{tokens[0].text} {text_of(tokens[joint + 1 : tokens.index(phrase[-1]) + 1])}"]


def _is_met(request: Request, plan: Plan, problem: Problem) -> bool:
    """Whether it needs no task of its own: the facts rule it out, or it only spells out what another task does."""
    if any(problem.conditions.is_ruled_out(problem.guard(request, m.profile)) for m in problem.options(request)[:1]):
        return True
    plain = [token for token in request.tokens[bool(request.verb) :] if token.kind == "word" and token.text.islower()]
    words = stems_of(plain)
    elaborates = request.question or request.verb is None or only_reads(request.verb) or request.verb in LIGHT_VERBS
    elaborates = elaborates or not senses(request.verb).isdisjoint({"add", "choose"})
    for task in plan.tasks:
        if profile := problem.index.profiles.get(task.capability):
            repeats = any(are_synonyms(request.verb, verb) for verb in profile.verbs)
            is_own = any(m.profile is profile and m.permission.level for m in problem.options(request))
            if repeats and is_own and (not words or profile.bag.share(words) >= 0.5):
                return True
            if (
                elaborates
                and words
                and profile.bag.share(words) > 0.5
                and (profile.seems_to_read or not request.question or profile.output_bag.share(words) > 0.5)
            ):
                return True
    return False
