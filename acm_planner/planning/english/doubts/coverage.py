"""Which request each task of a candidate serves, and which requests none does."""

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.predicates import noun_phrase
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import stems_of, text_of, word_at
from acm_planner.planning.english.parsing.verbs import LIGHT_VERBS, are_synonyms, only_reads, senses
from acm_planner.planning.english.selection.matching import Match
from acm_planner.planning.proposals import Proposal
from acm_schemas.documents import Plan


def align(proposal: Proposal, analysis: Analysis) -> dict[str, Match]:
    """By task id, in the plan's order. A task whose origin names no request is matched to one by the evidence."""
    profiles = analysis.index.profiles
    tasks = [task for task in proposal.plan.tasks if task.capability in profiles]
    found: dict[str, Match] = {}
    for task in tasks:
        if (index := proposal.origin(task).request) is not None:
            analysis.options(analysis.requests[index])  # A match is judged beside its rivals.
            found[task.id] = analysis.evidence.match(analysis.requests[index], profiles[task.capability])
    for task in tasks:
        if task.id not in found and (match := _likeliest(profiles[task.capability], list(found.values()), analysis)):
            found[task.id] = match
    return {task.id: found[task.id] for task in tasks if task.id in found}


def _likeliest(profile: Profile, settled: list[Match], analysis: Analysis) -> Match | None:
    served = {match.request for match in settled}
    taken = {match.request for match in settled if match.profile is profile}
    asked = (request for request in analysis.requests if not request.negated and request not in taken)
    options = [match for request in asked for match in analysis.options(request) if match.profile is profile]
    options = [match for match in options if match.score > (0 if match.request in served else -2)]
    if options and (profile.writes or any(match.request not in served and match.score > 0 for match in options)):
        return max(options, key=lambda match: (match.request not in served, match.score))
    return None


def wanted(analysis: Analysis) -> list[Request]:
    """The requests that need a task, as against statements and asides."""
    return [request for request in analysis.requests if not request.negated and _needs_a_task(request, analysis)]


def _needs_a_task(request: Request, analysis: Analysis) -> bool:
    alone = all(other is request or other.mood in ("statement", "fragment") for other in analysis.requests)
    if request.mood in ("statement", "fragment"):
        return alone or request.condition is not None
    if request.verb in LIGHT_VERBS and not alone:
        words = [word for word in stems_of(request.tokens) if word not in LIGHT_VERBS]
        return not set(words) <= analysis.index.subjects
    return True


def uncovered(plan: Plan, matches: dict[str, Match], analysis: Analysis) -> list[str]:
    served = {match.request for match in matches.values() if match.applicability.level}
    found = []
    for request in wanted(analysis):
        if request in served:
            found += _other_objects(request, [m.profile for m in matches.values() if m.request is request])
        elif not _is_met(request, plan, analysis):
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


def _is_met(request: Request, plan: Plan, analysis: Analysis) -> bool:
    """Whether it needs no task of its own: the facts rule it out, or it only spells out what another task does."""
    if any(analysis.conditions.is_ruled_out(analysis.guard(request, m.profile)) for m in analysis.options(request)[:1]):
        return True
    plain = [token for token in request.tokens[bool(request.verb) :] if token.kind == "word" and token.text.islower()]
    words = stems_of(plain)
    elaborates = request.question or request.verb is None or only_reads(request.verb) or request.verb in LIGHT_VERBS
    elaborates = elaborates or not senses(request.verb).isdisjoint({"add", "choose"})
    for task in plan.tasks:
        if profile := analysis.index.profiles.get(task.capability):
            repeats = any(are_synonyms(request.verb, verb) for verb in profile.verbs)
            is_own = any(m.profile is profile and m.applicability.level for m in analysis.options(request))
            if repeats and is_own and (not words or profile.bag.share(words) >= 0.5):
                return True
            answers = profile.seems_to_read or not request.question or profile.output_bag.share(words) > 0.5
            if elaborates and words and profile.bag.share(words) > 0.5 and answers:
                return True
    return False
