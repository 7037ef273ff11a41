"""How well a capability serves a request, alone and after other steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from acm_planner.planning.fields import Field, affinity
from acm_planner.planning.index import Index, Profile
from acm_planner.planning.language.mentions import Mention
from acm_planner.planning.language.reading import Reading
from acm_planner.planning.language.requests import Request
from acm_planner.planning.language.tokens import stems_of
from acm_planner.planning.language.verbs import are_synonyms, senses
from acm_planner.planning.language.words import Bag
from acm_planner.planning.permission import Level, Permission, permission
from acm_planner.planning.strategy import Advice
from acm_planner.planning.weights import Features, weigh
from acm_schemas.documents import Capability

_CONSIDERED = 14
_KEPT = 5
_PLAINLY_ASKED = 2.0
"""The least that a write is worth when the rules find it asked for, however short the request."""
_CLOSE_CALL = 0.35


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    request: Request
    profile: Profile
    features: Features
    score: float
    """Log-odds, from words alone."""
    permission: Permission
    explained: frozenset[str]
    """The request's words that the capability's name or description has."""
    unstated: tuple[Field, ...]
    """Its required inputs for which the request shows no value."""

    @property
    def capability(self) -> Capability:
        return self.profile.contract

    @property
    def sure(self) -> bool:
        return self.permission.level is Level.SURE


class Evidence:
    def __init__(self, reading: Reading, index: Index, known: Sequence[Field]) -> None:
        self._reading, self._index, self._known = reading, index, known
        self.goal = Bag(stems_of(reading.tokens))
        self._advice: Advice = {}
        self._options: dict[Request, list[Match]] = {}
        self._matches: dict[tuple[Request, Profile], Match] = {}
        self._supplies: dict[tuple[Profile, Profile], dict[Field, float]] = {}
        self._worths: dict[tuple[Match, tuple[Match, ...]], float] = {}
        self._said: dict[Request, Bag] = {}

    @property
    def is_advised(self) -> bool:
        return bool(self._advice)

    def take_advice(self, advice: Advice) -> None:
        self._advice = advice
        for cache in (self._options, self._matches, self._worths):
            cache.clear()

    def said(self, request: Request) -> Bag:
        if request not in self._said:
            stems = (*stems_of(request.tokens), *filter(None, [request.verb]))
            aliases = self._index.aliases if len(self._index.profiles) <= 100 else {}
            self._said[request] = Bag((*stems, *(alias for word in stems for alias in aliases.get(word, ()))))
        return self._said[request]

    def options(self, request: Request) -> list[Match]:
        """The capabilities that could serve it, best first. For a negated request, those that it would rule out."""
        if request not in self._options:
            advised = [name for at, name in self._advice if at == request.index and name in self._index.profiles]
            near = self._index.nearest(sorted(self.said(request).stems), _CONSIDERED)
            profiles = dict.fromkeys([*near, *(self._index.profiles[name] for name in advised)])
            related = (profile for profile in profiles if profile.name in advised or self._is_related(request, profile))
            found = [match for profile in related if (match := self.match(request, profile)).permission.level]
            if any(match.sure and match.profile.surely_writes for match in found):
                found = [match for match in found if match.profile.writes or _is_named_besides(match)]
            self._options[request] = _with_rivalry(sorted(found, key=lambda match: -match.score)[:_KEPT])
            self._matches |= {(request, match.profile): match for match in self._options[request]}
        return self._options[request]

    def _is_related(self, request: Request, profile: Profile) -> bool:
        said = self.said(request)
        fields = (word for field in (*profile.inputs, *profile.outputs) for word in field.qualifiers)
        shares = any(map(said.match, (*profile.nouns, *profile.marks, *profile.told, *fields)))
        return (
            shares
            or (request.question and bool(said.stems & profile.output_bag.stems))
            or (profile.writes and any(are_synonyms(request.verb, verb) for verb in profile.verbs))
        )

    def match(self, request: Request, profile: Profile) -> Match:
        if (request, profile) not in self._matches:
            said = self.said(request)
            allowed = permission(request, said, profile, self._index)
            unstated = tuple(f for f in profile.inputs if f.is_needed and not self._seems_stated(f, request))
            features = self._features(request, profile, unstated)
            score = weigh("steps", features)
            if profile.surely_writes and allowed.level:
                score = _PLAINLY_ASKED * allowed.level + max(score / 2, -_PLAINLY_ASKED / 2)
            score += self._advice.get((request.index, profile.name), 0.0)
            explained = frozenset(word for word in said.stems if profile.purpose_bag.match(word))
            self._matches[request, profile] = Match(request, profile, features, score, allowed, explained, unstated)
        return self._matches[request, profile]

    def _features(self, request: Request, profile: Profile, unstated: Sequence[Field]) -> Features:
        said, rarity = self.said(request), self._index.rarity
        plain = [t for t in request.tokens if t.kind == "word" and (t.text.islower() or t is request.tokens[0])]
        words = tuple(word for word in stems_of(plain) if word != request.verb)
        head = stems_of(request.object) or words[:2]
        around = Bag(stems_of(self._reading.scope(request)))

        def share(stems: Sequence[str], bag: Bag) -> float:
            total = sum(map(rarity, stems))
            return sum(rarity(word) * bag.match(word) for word in stems) / total if total else 0.0

        def mentioned(fields: Sequence[Field], bag: Bag) -> float:
            return sum(bag.share(field.qualifiers or field.stems) for field in fields) / (len(fields) + 0.5)

        same = request.verb in profile.verbs
        similar = not same and any(are_synonyms(request.verb, verb) for verb in profile.verbs)
        nouns = profile.nouns or profile.stems
        needed = sum(field.is_needed for field in profile.inputs)
        numbers = sum(mention.shape == "number" for mention in self._reading.mentions_in(request))
        return {
            "step": 1,
            request.mood: 1,
            "name": share(nouns, said),
            "whole name": all(map(said.match, nouns)),
            "name words": min(3.0, sum(rarity(word) * said.match(word) for word in nouns)),
            "name in goal": share(nouns, self.goal),
            "description": share(profile.told, said),
            "description in goal": share(profile.told, self.goal),
            "explained": share(words, profile.bag),
            "explained words": min(6.0, sum(rarity(word) * profile.bag.match(word) for word in words)) / 3,
            "object in name": profile.name_bag.share(head),
            "object in description": profile.purpose_bag.share(head),
            "object in outputs": profile.output_bag.share(head),
            "inputs": mentioned(profile.inputs, around),
            "inputs in goal": mentioned(profile.inputs, self.goal),
            "outputs": mentioned(profile.outputs[:8], said),
            "verb same": same,
            "verb similar": similar,
            "verb in name": not same and bool(profile.name_bag.match(request.verb or "")),
            "verb as noun": not same and any(map(said.match, profile.verbs)),
            "verb differs": not (same or similar) and bool(senses(request.verb)) and bool(senses(profile.verb)),
            "asks a read": request.question and profile.seems_to_read,
            "inputs stated": (needed - len(unstated)) / (needed + 0.5),
            "numbers unused": min(
                3, max(0, numbers - sum(f.type not in ("string", "boolean") for f in profile.inputs))
            ),
        }

    def _seems_stated(self, field: Field, request: Request) -> bool:
        if any(affinity(field, known) >= 0.7 for known in self._known):
            return True
        return any(_suits(mention, field) for mention in self._reading.mentions_in(request))

    def step_features(self, match: Match, earlier: Sequence[Match]) -> Features:
        """What the steps before it add to a match, or take from it."""
        siblings = [other for other in earlier if other.request is match.request]
        twins = [other for other in earlier if other.profile is match.profile]
        supplied: dict[Field, float] = {}
        for other in earlier:
            for field, strength in self._supply(match.profile, other.profile).items():
                supplied[field] = max(strength, supplied.get(field, 0.0))
        taken = frozenset().union(*(other.explained for other in siblings))
        new = sum(
            self._index.rarity(word) for word in sorted(match.explained - taken) if word in match.profile.name_bag
        )
        has_values = any(mention.is_distinct for mention in self._reading.mentions_in(match.request))
        return {
            "link": max(supplied.values(), default=0.0),
            "links": min(3, sum(strength >= 0.6 for strength in supplied.values())),
            "missing inputs": min(3, sum(supplied.get(field, 0.0) < 0.5 for field in match.unstated)),
            "extra": len(siblings),
            "extra adds words": min(2.0, new) if siblings else 0,
            "extra adds nothing": bool(siblings) and not new,
            "extra is fed": any(
                max(self._supply(match.profile, o.profile).values(), default=0) >= 0.6 for o in siblings
            ),
            "repeat": bool(twins),
            "repeat with values": bool(twins) and has_values and match.request.verb == twins[-1].request.verb,
            "lookalike": any(_look_alike(match.profile, other.profile) for other in earlier),
        }

    def worth(self, match: Match, earlier: tuple[Match, ...]) -> float:
        """The log-odds that this step belongs in a plan that has the `earlier` ones."""
        if (match, earlier) not in self._worths:
            features = self.step_features(match, earlier)
            if features["repeat"] and _is_asked_again(match, earlier):
                features["repeat"] = features["repeat with values"] = 0
            context = weigh("steps", features)
            if match.profile.surely_writes:
                plain = not features["repeat"] and (not features["extra"] or _adds_a_write(match, earlier))
                context = max(-0.5, min(0.5, context / 4)) if plain else -100.0
            self._worths[match, earlier] = match.score + context
        return self._worths[match, earlier]

    def _supply(self, consumer: Profile, producer: Profile) -> dict[Field, float]:
        if (consumer, producer) not in self._supplies:
            echoed = {field.stems for field in producer.inputs}
            offered = [
                field for field in producer.outputs[:40] if field.stems not in echoed or consumer is not producer
            ]
            self._supplies[consumer, producer] = {
                field: strength
                for field in consumer.inputs
                if (strength := max((affinity(field, o) for o in offered if _may_feed(o, field)), default=0.0)) > 0.2
            }
        return self._supplies[consumer, producer]


def _may_feed(offered: Field, wanted: Field) -> bool:
    return (
        offered.type == wanted.type
        or "any" in (offered.type, wanted.type)
        or offered.is_numeric == wanted.is_numeric is True
    )


def _suits(mention: Mention, field: Field) -> bool:
    if field.is_numeric:
        return mention.shape == "number"
    if field.type in ("array", "object"):
        return mention.shape in ("list", "data")
    if field.sort in ("email", "url", "phone", "date", "time"):
        return mention.shape == field.sort
    return mention.shape in ("code", "quote") or (field.sort != "id" and mention.shape == "name")


def _look_alike(one: Profile, other: Profile) -> bool:
    alike = bool(one.nouns) and min(one.purpose_bag.share(other.nouns), other.purpose_bag.share(one.nouns)) > 0.6
    return one is not other and alike and are_synonyms(one.verb, other.verb)


def _is_asked_again(match: Match, earlier: Sequence[Match]) -> bool:
    """Whether a repeat is meant: the goal names the same action for other values, or in another case."""
    request = match.request

    def values(of: Request) -> list[str]:
        named = (t for t in of.tokens[1:] if t.kind != "word" or not t.text.islower())
        return [token.low for token in named if token.is_content]

    def differs(other: Request) -> bool:
        again = any(token.low == "again" for token in request.tokens)
        if match.profile.surely_writes:
            reworded = bool(request.object) and stems_of(request.object) != stems_of(other.object)
            return (
                again or other.premise != request.premise or bool(set(values(request)) - set(values(other))) or reworded
            )
        alike = request.verb in (other.verb, None) and stems_of(request.object)[-1:] == stems_of(other.object)[-1:]
        return other.premise != request.premise or again or (alike and bool(set(values(request)) - set(values(other))))

    return all(
        other.request is not request and differs(other.request) for other in earlier if other.profile is match.profile
    )


def _is_named_besides(read: Match) -> bool:
    """Whether a request for a write also names this read. What the write needs is added later in any case."""
    own = [word for word in read.profile.nouns if word not in read.profile.subjects]
    return bool(own) and all(word in read.explained for word in own) and read.profile.verb in read.explained


def _adds_a_write(match: Match, earlier: Sequence[Match]) -> bool:
    """A request is a second write only when it lists one, as in "deploy to staging and production"."""
    writes = [other for other in earlier if other.request is match.request and other.profile.writes]
    if not writes:
        return True
    lows = [token.low for token in match.request.tokens]
    joint = next((at for at in reversed(range(len(lows))) if lows[at] in ("and", "&", ",", "plus")), None)
    listed = set(stems_of(match.request.tokens[joint:])) if joint is not None else set()
    taken = frozenset().union(*(other.profile.name_bag.stems for other in writes))
    return match.sure and bool((match.profile.name_bag.stems - taken) & listed)


def _with_rivalry(matches: list[Match]) -> list[Match]:
    """A write is unsure when another fits the same words as well or better."""
    writes = [match for match in matches if match.profile.writes and not match.profile.seems_to_read]

    def judged(match: Match) -> Match:
        own = {word for word in match.explained if match.profile.name_bag.match(word)}
        for rival in writes if match.sure and match in writes else ():
            covers = all(map(rival.profile.name_bag.match, own))
            theirs = {word for word in rival.explained if rival.profile.name_bag.match(word)}
            if (
                rival is not match
                and covers
                and (rival.score > match.score + _CLOSE_CALL or _ties(match, rival, theirs - own))
            ):
                doubt = Permission(Level.UNSURE, f"the words fit {rival.profile.name} as well")
                return replace(match, permission=doubt)
        return match

    return list(map(judged, matches))


def _ties(match: Match, rival: Match, only_theirs: set[str]) -> bool:
    return rival.sure and (bool(only_theirs) or match.explained <= rival.explained) and rival.score > match.score - 1
