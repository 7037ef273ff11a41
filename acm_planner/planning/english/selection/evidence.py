"""Which capabilities could serve each request, and what each is worth after the steps before it."""

from collections.abc import Sequence
from dataclasses import replace

from acm_planner.planning.english.catalogue.environment import Environment
from acm_planner.planning.english.catalogue.index import Index
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.parser import ParsedGoal
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import has_any, stems_of
from acm_planner.planning.english.parsing.verbs import LIGHT_VERBS, are_synonyms, senses
from acm_planner.planning.english.parsing.words import Bag
from acm_planner.planning.english.selection.applicability import Applicability, Level, applicability
from acm_planner.planning.english.selection.matching import Match, Pairing, RequestWords, pair, step_features
from acm_planner.planning.english.selection.weights import Features, weigh
from acm_planner.planning.proposals import Advice

_CONSIDERED = 14
_KEPT = 6
_PLAINLY_ASKED = 2.0
"""What each level of applicability is worth to a declared write, for which the rules count more than the weights."""
_WANTS_MORE = 5
"""A listed read whose inputs the goal does not give is probably not the one meant."""
_ANSWERS = 1.5
_BENEFIT_OF_DOUBT = 0.7
"""A step that is left out costs more than one too many, which is a read or else waits for approval."""
_NEVER = -100.0


class Evidence:
    def __init__(self, parsed: ParsedGoal, index: Index, known: Environment, advice: Advice) -> None:
        self._index, self._known = index, [source.field for source in known.sources]
        self.goal = Bag(stems_of(parsed.tokens))
        self._wordings = {request: RequestWords(request, parsed, index, known) for request in parsed.requests}
        self._advice = advice
        self._options: dict[Request, list[Match]] = {}
        self._matches: dict[tuple[Request, Profile], Match] = {}
        self._pairings: dict[tuple[Profile, Profile], Pairing] = {}
        self._worths: dict[tuple[Match, tuple[Match, ...]], float] = {}

    def options(self, request: Request) -> list[Match]:
        """The capabilities that could serve it, best first. For a negated request, those that it would rule out."""
        if request not in self._options:
            said, profiles = self._wordings[request].said, self._index.profiles
            near = self._index.nearest(sorted(said.stems), _CONSIDERED)
            related = [profile for profile in near if _is_related(request, said, profile)]
            advised = [profiles[name] for at, name in self._advice if at == request.index and name in profiles]
            matches = (self.match(request, profile) for profile in dict.fromkeys([*related, *advised]))
            found = [match for match in matches if match.applicability.level]
            if any(match.sure and match.profile.surely_writes for match in found):
                found = [match for match in found if match.profile.writes or _is_named_besides(match)]
            found = sorted(found, key=lambda match: -match.score)[:_KEPT]
            self._options[request] = [_beside_rivals(match, found) for match in found]
            self._matches |= {(request, match.profile): match for match in self._options[request]}
        return self._options[request]

    def match(self, request: Request, profile: Profile) -> Match:
        if (request, profile) not in self._matches:
            wording = self._wordings[request]
            allowed = applicability(request, wording.said, profile, self._index, wording.senses_of)
            unstated = wording.unstated(profile, self._known)
            features = wording.features(profile)
            score = weigh("steps", features)
            if profile.surely_writes and allowed.level:
                score = _PLAINLY_ASKED * allowed.level + max(score / 4, -_PLAINLY_ASKED / 2)
            elif request.question and not profile.writes and features["words in outputs"]:
                score += _ANSWERS
            score += self._advice.get((request.index, profile.name), 0.0)
            explained = frozenset(word for word in wording.said.stems if profile.purpose_bag.match(word))
            self._matches[request, profile] = Match(request, profile, features, score, allowed, explained, unstated)
        return self._matches[request, profile]

    def step_features(self, match: Match, earlier: Sequence[Match]) -> Features:
        for other in earlier:
            if (match.profile, other.profile) not in self._pairings:
                self._pairings[match.profile, other.profile] = pair(match.profile, other.profile)
        features = step_features(match, [(other, self._pairings[match.profile, other.profile]) for other in earlier])
        if features["repeat"] and all(_is_asked_anew(match, o) for o in earlier if o.profile is match.profile):
            features["repeat"] = 0
        if features["extra"] and not match.profile.writes and _is_listed(match, earlier):
            features["extra"] = features["extra lookalike"] = features["lookalike"] = 0
            features["missing inputs"] *= _WANTS_MORE
        used = {other.profile for other in earlier if other.request is not match.request}
        best = self.options(match.request)[:1]
        features["more of an earlier step"] = any(b.profile in used and b.score > match.score for b in best)
        return features

    def worth(self, match: Match, earlier: tuple[Match, ...]) -> float:
        """The log-odds that this step belongs in a plan that has the `earlier` ones."""
        if (match, earlier) not in self._worths:
            features = self.step_features(match, earlier)
            context = weigh("steps", features)
            is_own = match.request.mood != "statement" and not match.request.loose
            context += _BENEFIT_OF_DOUBT * (is_own and not (features["extra"] or features["more of an earlier step"]))
            if features["extra lookalike"] and not features["extra is fed"]:
                context = _NEVER  # It is another way to serve the request, not a second step of it.
            if match.profile.surely_writes:
                plain = not features["repeat"] and _is_one_more_write(match, earlier)
                context = max(-0.2, min(0.2, context / 8)) if plain else _NEVER
            self._worths[match, earlier] = match.score + context
        return self._worths[match, earlier]


def _is_related(request: Request, said: Bag, profile: Profile) -> bool:
    is_common = request.verb in LIGHT_VERBS or "look" in senses(request.verb)
    is_common = is_common and any(token.kind == "word" for token in request.object)
    shares = any(profile.bag.match(word) for word in said.stems if word != request.verb or not is_common)
    return shares or (profile.writes and any(are_synonyms(request.verb, verb) for verb in profile.verbs))


def _is_named_besides(read: Match) -> bool:
    """Whether a request for a write also names this read. What the write needs is added later in any case."""
    own = [word for word in read.profile.nouns if word not in read.profile.subjects]
    return bool(own) and all(word in read.explained for word in own) and read.profile.verb in read.explained


def _is_asked_anew(match: Match, first: Match) -> bool:
    """Whether a repeat is meant: the goal names the same action for other values, or in another case."""
    request, other = match.request, first.request
    if request is other or "statement" in (request.mood, other.mood):
        return False
    if has_any(request.tokens, {"again"}):
        return True
    if request.premise != other.premise and request.condition and other.condition:
        return True
    choices = {str(choice).lower() for field in match.profile.inputs for choice in field.choices}
    picked, first_picked = ({token.low for token in one.tokens} & choices for one in (request, other))
    new_values = bool(request.values - other.values) or (match.profile.is_declared and bool(picked - first_picked))
    things, first_things = stems_of(request.object), stems_of(other.object)
    if match.profile.surely_writes:
        takes_words = any(f.type == "string" and f.sort in ("other", "name", "kind") for f in match.profile.inputs)
        return new_values or (takes_words and match.sure and bool(things and first_things) and things != first_things)
    return new_values and bool(other.values) and request.verb == other.verb and things[-1:] == first_things[-1:]


def _is_one_more_write(match: Match, earlier: Sequence[Match]) -> bool:
    """A request is two writes only when it lists them, as in "deploy to staging and production"."""
    writes = [other for other in earlier if other.profile.writes]
    return not any(other.request is match.request for other in writes) or (match.sure and _is_listed(match, writes))


def _is_listed(match: Match, earlier: Sequence[Match]) -> bool:
    """Whether it answers to the words after the request's last "and", and no step so far does."""
    tokens = match.request.tokens
    joint = max((at for at, token in enumerate(tokens) if token.low in ("and", "&", ",", "plus")), default=len(tokens))
    siblings = [other.profile for other in earlier if other.request is match.request]
    own = match.profile.name_bag if match.profile.writes else match.profile.purpose_bag
    known = [other.name_bag if other.writes else other.bag for other in siblings]
    return any(word in own and not any(word in bag for bag in known) for word in stems_of(tokens[joint:]))


def _beside_rivals(match: Match, others: Sequence[Match]) -> Match:
    """A write is unsure when another accounts for the same words as well or better."""
    if not match.sure or match.profile.seems_to_read:
        return match
    for rival in others:
        if rival is match or not rival.sure or rival.profile.seems_to_read or _exactness(match) > _exactness(rival):
            continue
        nouns = match.explained - {match.request.verb}
        if nouns <= rival.explained or (
            rival.score > match.score and not nouns - rival.explained - set(match.profile.subjects)
        ):
            doubt = Applicability(Level.UNSURE, f"the words fit {rival.profile.name} as well")
            outdone = _exactness(rival) > _exactness(match) or nouns < rival.explained - {match.request.verb}
            return replace(
                match, applicability=doubt, score=match.score - outdone * _PLAINLY_ASKED * match.profile.surely_writes
            )
    return match


def _exactness(match: Match) -> tuple[int, bool]:
    """How many of the words that set it apart the request uses, and whether it uses them all."""
    used = [mark in match.explained for mark in match.profile.marks]
    return sum(used), bool(used) and all(used)
