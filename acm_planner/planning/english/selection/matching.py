"""What speaks for and against a capability serving a request. `weights` says how much each sign counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from acm_planner.planning.english.catalogue.conversions import fits_plainly
from acm_planner.planning.english.catalogue.environment import Environment
from acm_planner.planning.english.catalogue.fields import Field, affinity
from acm_planner.planning.english.catalogue.index import Index
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.parser import ParsedGoal
from acm_planner.planning.english.parsing.requests import Request
from acm_planner.planning.english.parsing.tokens import stems_of
from acm_planner.planning.english.parsing.verbs import are_synonyms, only_reads, senses
from acm_planner.planning.english.parsing.words import Bag
from acm_planner.planning.english.selection.applicability import Applicability, Level
from acm_planner.planning.english.selection.weights import Features
from acm_schemas.documents import Capability

_LINKED = 0.6
_TYPED = ("email", "url", "phone", "date", "time")


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    request: Request
    profile: Profile
    features: Features
    score: float
    """Log-odds, before the other steps of a plan are taken into account."""
    applicability: Applicability
    explained: frozenset[str]
    """The request's words that the capability's name or description has."""
    unstated: tuple[Field, ...]
    """Its required inputs for which the request shows no value."""

    @property
    def capability(self) -> Capability:
        return self.profile.contract

    @property
    def sure(self) -> bool:
        return self.applicability.level is Level.SURE


class RequestWords:
    """One request's words, sorted by the part that they play."""

    def __init__(self, request: Request, parsed: ParsedGoal, index: Index, known: Environment) -> None:
        self._request, self._rarity = request, index.rarity
        self._index, self._meanings = index, known.meanings
        unquoted = [token for token in request.tokens if token.kind != "quote"]
        stems = (*stems_of(unquoted), *filter(None, [request.verb]))
        self.said = Bag(alias for word in stems for alias in self.senses_of(word))
        plain = [t for t in unquoted if t.kind == "word" and (t.text.islower() or t is request.tokens[0])]
        self.words = tuple(word for word in stems_of(plain) if word != request.verb)
        self._head = stems_of([token for token in request.object if token.kind != "quote"]) or self.words[:2]
        self._opening = Bag((*self._head, *stems[:3]))
        self._senses = frozenset().union(*map(senses, stems))
        self._around = Bag(stems_of(parsed.scope(request)))
        self._values = [mention for mention in parsed.mentions_in(request) if mention.is_distinct or mention.items]
        self._has_a_name = any(mention.shape == "name" for mention in self._values)

    def senses_of(self, word: str) -> tuple[str, ...]:
        """A stem, with those that the catalogue or the facts show to mean the same."""
        return (word, *self._index.aliases_of(word), *self._meanings.get(word, ()))

    def unstated(self, profile: Profile, known: Sequence[Field]) -> tuple[Field, ...]:
        return tuple(
            field
            for field in profile.inputs
            if field.is_needed and not any(_suits(mention, field) for mention in self._values)
            if not any(affinity(field, other) >= 0.7 for other in known)
            if not (self._has_a_name and self._index.lookups.of(field, "name"))
        )

    def features(self, profile: Profile) -> Features:
        request, said, share = self._request, self.said, self._share
        nouns = profile.nouns or profile.stems
        shapes = [mention.shape for mention in self._values]
        numeric = sum(field.type not in ("string", "boolean") for field in profile.inputs)
        sorts = {field.sort for field in profile.inputs}
        return self._verb_features(profile) | {
            "step": 1,
            request.mood: 1,
            "loosely cut": request.loose,
            "name": share(nouns, said),
            "name up front": share(nouns, self._opening),
            "name by synonym": sum(not said.match(w) and not self._senses.isdisjoint(senses(w)) for w in nouns)
            / len(nouns or [0]),
            "whole name": all(map(said.match, nouns)),
            "name words": min(3.0, self._count(nouns, said)),
            "description": share(profile.told, said),
            "explained": share(self.words, profile.bag),
            "words in description": min(4.0, self._count(self.words, profile.purpose_bag)) / 2,
            "words in inputs": min(6.0, self._count(tuple(self._around.stems), profile.input_bag)) / 3,
            "words in outputs": min(4.0, self._count(self.words, profile.output_bag)) / 2,
            "object in name": profile.name_bag.share(self._head),
            "object in description": profile.purpose_bag.share(self._head),
            "typed values taken": sum(shape in sorts for shape in _TYPED if shape in shapes),
            "typed values unused": sum(shape not in sorts for shape in _TYPED if shape in shapes),
            "numbers unused": min(3, max(0, shapes.count("number") - numeric)),
            "asks a read": request.question and profile.seems_to_read,
        }

    def _verb_features(self, profile: Profile) -> Features:
        verb = self._request.verb
        same = verb in profile.verbs
        similar = not same and any(are_synonyms(verb, own) for own in profile.verbs)
        known = not (same or similar) and bool(senses(verb)) and bool(senses(profile.verb))
        return {
            "verb same": same,
            "rare verb same": same * self._rarity(verb or ""),
            "verb similar": similar,
            "verb by synonym": not (same or similar) and not self._senses.isdisjoint(senses(profile.verb)),
            "verb differs": known,
            "verb of another kind": known and only_reads(verb) != only_reads(profile.verb),
        }

    def _count(self, stems: Sequence[str], bag: Bag) -> float:
        return math.fsum(self._rarity(word) * found for word in stems if (found := bag.match(word)))

    def _share(self, stems: Sequence[str], bag: Bag) -> float:
        found = self._count(stems, bag)
        return found and found / sum(map(self._rarity, stems))


def _suits(mention: Mention, field: Field) -> bool:
    if field.is_numeric:
        return mention.shape == "number"
    if field.type in ("array", "object"):
        return mention.shape in ("list", "data")
    if field.sort in _TYPED:
        return mention.shape == field.sort
    return mention.shape in ("code", "quote") or (field.sort != "id" and mention.shape == "name")


@dataclass(frozen=True, slots=True)
class Pairing:
    """How a capability stands to one that comes before it."""

    supplied: dict[Field, float]
    alike: bool
    kinship: float


def pair(later: Profile, earlier: Profile) -> Pairing:
    offered = [field for field in earlier.outputs[:40] if later is not earlier]
    strengths = {
        field: max((affinity(field, o) for o in offered if fits_plainly(o, field)), default=0.0)
        for field in later.inputs
    }
    overlap = min(later.purpose_bag.share(earlier.nouns), earlier.purpose_bag.share(later.nouns))
    own = {field.stems for field in earlier.inputs}
    shared = sum(field.stems in own for field in later.inputs) / (len(later.inputs) + 1)
    alike = later is not earlier and overlap >= 0.5 and are_synonyms(later.verb, earlier.verb)
    return Pairing({field: s for field, s in strengths.items() if s > 0.2}, alike, shared * (later is not earlier))


def step_features(match: Match, earlier: Sequence[tuple[Match, Pairing]]) -> Features:
    """What the steps before a match add to it, or take from it."""
    profile = match.profile
    siblings = [(other, pairing) for other, pairing in earlier if other.request is match.request]
    supplied: dict[Field, float] = {}
    for _, pairing in earlier:
        supplied |= {field: s for field, s in pairing.supplied.items() if s > supplied.get(field, 0.0)}
    named = [word for word in match.explained if profile.name_bag.match(word)]
    stale = [
        w for w in named if any(w in other.profile.name_bag and other.profile is not profile for other, _ in earlier)
    ]
    return {
        "link": max(supplied.values(), default=0.0),
        "links": min(3, sum(strength >= _LINKED for strength in supplied.values())),
        "plain link": max(supplied.values(), default=0.0) >= 0.85,
        "link to the last": max(earlier[-1][1].supplied.values(), default=0.0) if earlier else 0,
        "missing inputs": min(3, sum(supplied.get(field, 0.0) < 0.5 for field in match.unstated)),
        "missing id": any(f.sort == "id" and supplied.get(f, 0.0) < 0.5 for f in match.unstated),
        "shares inputs": max((pairing.kinship for _, pairing in earlier), default=0.0),
        "extra": len(siblings),
        "extra is fed": any(max(pairing.supplied.values(), default=0) >= _LINKED for _, pairing in siblings),
        "extra lookalike": any(pairing.alike for _, pairing in siblings),
        "repeat": any(other.profile is profile for other, _ in earlier),
        "lookalike": any(pairing.alike for _, pairing in earlier),
        "names an earlier step": bool(named) and len(stale) == len(named),
    }
