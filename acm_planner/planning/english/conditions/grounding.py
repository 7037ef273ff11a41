"""Tying a condition's words to data. What cannot be tied beyond doubt stays unknown, and so goes to a person."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from acm_planner.planning.english.catalogue.environment import Environment, Source
from acm_planner.planning.english.catalogue.index import Index
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.guards import Atom, Guard, unknown
from acm_planner.planning.english.conditions.resolution import Resolution, resolve_claim
from acm_planner.planning.english.parsing.comparisons import BAD, Claim, claims
from acm_planner.planning.english.parsing.logic import Is, all_of, atoms_of, combine, negate
from acm_planner.planning.english.parsing.predicates import has_finite_verb
from acm_planner.planning.english.parsing.quantities import unit_named
from acm_planner.planning.english.parsing.tokens import Token, Tokens, stems_of, word_at
from acm_planner.planning.english.parsing.verbs import LIGHT_VERBS, are_synonyms
from acm_planner.planning.english.parsing.words import Bag, content_stems, stem_set, without_denial

_NEUTRAL = LIGHT_VERBS - stem_set("need want require try") | stem_set(
    "come show say turn find return report consider look seem appear stay remain fall drop rise climb stand sit "
    "worth value level result status state number count amount total current actual rate classify class list check "
    "thing one true yes case many much left cost indeed really fully properly"
)
_QUOTED_VALUE = re.compile(r"['\"`]([\w -]{1,30})['\"`]|\b([A-Z][A-Z_]{2,})\b")
_CLEAR_LEAD = 0.25
_SOURCES = 12


class Grounder:
    """`recent` are the capabilities that the goal has asked for so far."""

    def __init__(self, index: Index, known: Environment, recent: Sequence[Profile], *, of_items: bool) -> None:
        self._index, self._recent, self._named = index, recent, known.meanings
        self._known = [source for source in known.sources if of_items or source.field.within is None]
        self._of_items = of_items

    def ground(self, tokens: Tokens, carried: Source | None) -> Guard:
        """`carried` is what the goal's last condition was about, which "above 30" leaves unsaid."""
        alternatives: list[list[Guard]] = [[]]
        previous: tuple[Claim, Resolution] | None = None
        for claim in claims(tokens):
            resolution = self._best(claim, previous[1].source if previous else carried)
            # "If that fails" means the last call, not a like word in the output of a read that nobody asked for.
            points_back = word_at(claim.tokens, 0) == "that"
            is_far_fetched = resolution and points_back and resolution.source.owner not in self._recent
            outcome = self._outcome(claim) if resolution is None or is_far_fetched else None
            resolution = None if outcome else resolution
            guard = resolution.guard if resolution else outcome or unknown(claim.text)
            is_alternative = claim.joint == "or" and claim.is_bare
            if resolution and previous and is_alternative and resolution.source == previous[1].source:
                # "is not a or b" denies both.
                spread = previous[0].denied and not claim.denied
                alternatives[-1][-1] = combine(spread, [alternatives[-1][-1], negate(guard) if spread else guard])
                claim = replace(claim, denied=previous[0].denied)
            elif claim.joint == "or":
                unclear = previous is not None and previous[0].denied and claim.is_bare
                alternatives.append([unknown(claim.text) if unclear else guard])
            else:
                alternatives[-1].append(guard)
            previous = (claim, resolution) if resolution else None
        return combine(False, (all_of(*parts) for parts in alternatives)) if alternatives[0] else unknown("")

    def ground_within(self, tokens: Tokens, ignored: Bag, carried: Source | None) -> Guard | None:
        """The condition in an action's own words, as in "escalate flagged orders". None if there seems to be none."""
        kept = tuple(t for t in tokens if t.kind == "number" or not t.stems or not all(w in ignored for w in t.stems))
        found = (claim if claim.comparison else replace(claim, amounts=()) for claim in claims(kept))
        resolved = [resolution for claim in found if (resolution := self._best(claim, carried, loosely=True))]
        of_several_fields = len({resolution.source for resolution in resolved}) > 1
        return combine(of_several_fields, (resolution.guard for resolution in resolved)) if resolved else None

    def _outcome(self, claim: Claim) -> Guard | None:
        """ "If that fails" is about the last action's call, not about its output."""
        stems = set(stems_of(claim.words))
        verdict = stems & stem_set("fail error succeed successful work")
        about = (p for p in reversed(self._recent) if all(_is_about(word, p) for word in stems - verdict))
        if len(verdict) != 1 or (profile := next(about, None)) is None:
            return None
        failed = bool(verdict & BAD) != claim.denied
        return Is(Atom("failed", Source(profile.outputs[0], profile)), failed)

    def _sources(self, claim: Claim, carried: Source | None) -> list[Source]:
        stems = stems_of(claim.words)
        positive = [bare for word in claim.words if (bare := without_denial(word.low))]
        near = self._index.nearest([*stems, *positive], 40 if len(self._index.profiles) <= 40 else _SOURCES)
        profiles = dict.fromkeys([*self._recent, *(profile for profile in near if profile.seems_to_read)])
        fields = ((field, profile) for profile in profiles for field in profile.first_outputs if not field.children)
        outputs = (Source(field, profile) for field, profile in fields if self._of_items or field.within is None)
        return list(dict.fromkeys([*([carried] if carried else []), *self._known, *outputs]))

    def _best(self, claim: Claim, carried: Source | None, *, loosely: bool = False) -> Resolution | None:
        sources = self._sources(claim, carried)
        resolved = [
            replace(resolution, score=resolution.score + self._support(claim, source, carried))
            for source in sources
            if (resolution := resolve_claim(claim, source, self._values(source), sources, loosely=loosely))
            if loosely or self._explains(claim, resolution)
        ]
        resolved.sort(key=lambda resolution: -resolution.score)
        if not resolved or resolved[0].score < 1:
            return None
        rivals = [resolution for resolution in resolved[1:] if resolution.score > resolved[0].score - _CLEAR_LEAD]
        same = all(
            resolution.source != resolved[0].source
            and resolution.source.field.stems == resolved[0].source.field.stems
            and self._has_same_subject(resolution.source, resolved[0].source)
            for resolution in rivals
        )
        return resolved[0] if same else None

    @staticmethod
    def _has_same_subject(one: Source, other: Source) -> bool:
        return isinstance(one.owner, str) or isinstance(other.owner, str) or one.owner.subjects == other.owner.subjects

    def _support(self, claim: Claim, source: Source, carried: Source | None) -> float:
        field, owner = source.field, source.owner
        stems = stems_of(claim.words)
        named = Bag(stems).share(field.qualifiers or field.stems)
        score = (named and 0.5 + 1.5 * named) + 0.5 * (field.within is not None)
        score += 0.5 * min(2.0, sum(field.bag.match(word) for word in stems if not field.name_bag.match(word)))
        if isinstance(owner, Profile):
            shared = sum(owner.purpose_bag.match(word) for word in stems)
            score += 0.4 * min(2.0, shared) + 0.3 * (owner in self._recent)
        return score + (1.0 if source == carried and (claim.is_bare or not claim.words) else 0.0)

    def _explains(self, claim: Claim, resolution: Resolution) -> bool:
        """Whether it accounts for every word: "the previous order is late" is not about this order."""
        odd = [token for token in claim.words if not self._is_explained(token, resolution)]
        odd = [token for token in odd if not _is_only_counted(token, claim, resolution)]
        # The name in "it is raining in Bern" may be an input of the read. If it is not, the review will say so.
        is_name = len(odd) == 1 and odd[0].text.istitle() and odd[0] is not claim.tokens[0]
        return not odd or (is_name and isinstance(resolution.source.owner, Profile))

    def _is_explained(self, token: Token, resolution: Resolution) -> bool:
        field, owner, used = resolution.source.field, resolution.source.owner, resolution.used
        words = [alias for word in token.stems for alias in (word, *self._index.aliases_of(word))]
        if token.low in used or token.low in field.description.lower().split() or unit_named(token.low):
            return True
        if any(field.bag.match(w) or w in used or w in _NEUTRAL or w in self._named for w in words):
            return True
        if not isinstance(owner, Profile):
            return not self._index.subjects.isdisjoint(words)
        # A word that names another of its outputs is about that one.
        others = {w for other in owner.outputs if other is not field for w in other.qualifiers}
        others |= owner.states - set(content_stems(" ".join(field.spelled)))
        about = (w for w in words if w not in others or w in owner.subjects or w in owner.nouns)
        return any(owner.bag.match(w) or are_synonyms(w, owner.verb) for w in about)

    def _values(self, source: Source) -> tuple[Any, ...]:
        """Its enum; or for open text, the values that its description and other contracts' `requires` spell out."""
        field = source.field
        if field.choices or field.type not in ("string", "any"):
            return tuple(choice for choice in field.choices if isinstance(choice, str))
        place = f"{source.owner.name}.{'.'.join(field.path)}" if isinstance(source.owner, Profile) else None
        texts = [field.description, *(text for text in self._index.requirements if place and place in text)]
        return tuple(dict.fromkeys(a or b for text in texts for a, b in _QUOTED_VALUE.findall(text)))


def unknown_parts(guard: Guard) -> list[str]:
    return [str(atom.value) for atom in atoms_of(guard) if atom.operator == "unknown"]


def _is_only_counted(token: Token, claim: Claim, resolution: Resolution) -> bool:
    """Whether it is the noun of "500 people are affected" or "a gold member", whose other words tell what is meant."""
    place = claim.tokens.index(token)
    follows = claim.tokens[place - 1]
    is_sorted = not resolution.used.isdisjoint(follows.stems) and word_at(claim.tokens, place - 2) in ("a", "an")
    is_noun = place > 0 and token.text.islower() and not token.low.endswith(("ed", "ing", "ly"))
    return is_noun and (is_sorted or (follows.kind == "number" and has_finite_verb(claim.tokens[place + 1 :][:1])))


def _is_about(word: str, action: Profile) -> bool:
    """Whether a stem is one of the action's own, or its noun: "payment" for "pay"."""
    return bool(action.purpose_bag.match(word)) or word.removesuffix("ment") == action.verb
