"""Tying a condition's words to data. What cannot be tied beyond doubt stays unknown, and so goes to a person."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Any

from acm_planner.planning.checks import Check, Guard, Source, unknown
from acm_planner.planning.fields import Field
from acm_planner.planning.index import Index, Profile
from acm_planner.planning.known import Known
from acm_planner.planning.language.comparisons import BAD, GOOD, SCALE, Claim, claims
from acm_planner.planning.language.logic import Is, all_of, combine, leaves, negate
from acm_planner.planning.language.quantities import iso_date, unit_named
from acm_planner.planning.language.tokens import Token, Tokens, stems_of
from acm_planner.planning.language.verbs import LIGHT_VERBS, are_synonyms, is_drastic
from acm_planner.planning.language.words import DETERMINERS, Bag, content_stems, pieces, stem, stem_set

_NEUTRAL = LIGHT_VERBS | stem_set(
    "come show say turn find return report consider look seem appear stay remain fall drop rise climb stand sit "
    "worth value level result status state number count amount total current actual rate classify class list check "
    "thing one true yes case many much left cost indeed really fully properly"
)
_MONEY = stem_set("amount price cost total balance fee sum value budget")
_NEGATING_PREFIX = re.compile(r"(?:un|in|im|dis|non-?)(\w{4,})")
_QUOTED_VALUE = re.compile(r"['\"`]([\w -]{1,30})['\"`]|\b([A-Z][A-Z_]{2,})\b")
_ANOTHER = frozenset({"last", "next", "first", "other", "another", "previous", "earlier"})
_CLEAR_LEAD = 0.25
_SOURCES = 12


@dataclass(frozen=True, slots=True)
class _Tie:
    guard: Guard
    source: Source
    score: float
    used: frozenset[str] = frozenset()
    """The words that it accounts for, beyond those of its field."""
    tolerant: bool = False
    """Whether the tie is plain enough to survive one word that nothing explains."""


class Grounder:
    """`recent` are the capabilities that the goal has asked for so far."""

    def __init__(self, index: Index, known: Known, recent: Sequence[Profile], *, of_items: bool) -> None:
        self._index, self._recent, self._named = index, recent, known.meanings
        self._known = [source for source in known.sources if of_items or source.field.within is None]
        self._of_items = of_items

    def ground(self, tokens: Tokens, carried: Source | None) -> Guard:
        """`carried` is what the goal's last condition was about, which "above 30" leaves unsaid."""
        alternatives: list[list[Guard]] = [[]]
        previous: tuple[Claim, _Tie] | None = None
        for claim in claims(tokens):
            tie = self._best(claim, previous[1].source if previous else carried)
            guard = tie.guard if tie else self._outcome(claim) or unknown(claim.text)
            if tie and previous and claim.joint == "or" and claim.is_bare and tie.source == previous[1].source:
                # "is not a or b" denies both.
                spread = previous[0].denied and not claim.denied
                alternatives[-1][-1] = combine(spread, [alternatives[-1][-1], negate(guard) if spread else guard])
                claim = replace(claim, denied=previous[0].denied)
            elif claim.joint == "or":
                unclear = previous is not None and previous[0].denied and claim.is_bare
                alternatives.append([unknown(claim.text) if unclear else guard])
            else:
                alternatives[-1].append(guard)
            previous = (claim, tie) if tie else None
        return combine(False, (all_of(*parts) for parts in alternatives)) if alternatives[0] else unknown("")

    def ground_within(self, tokens: Tokens, ignored: Bag, carried: Source | None) -> Guard | None:
        """The condition in an action's own words, as in "escalate flagged orders". None if there seems to be none."""
        kept = tuple(t for t in tokens if t.kind == "number" or not t.stems or not all(w in ignored for w in t.stems))
        found = (claim if claim.comparison else replace(claim, amounts=()) for claim in claims(kept))
        ties = [tie for claim in found if (tie := self._best(claim, carried, loosely=True))]
        return combine(len({tie.source for tie in ties}) > 1, (tie.guard for tie in ties)) if ties else None

    def _outcome(self, claim: Claim) -> Guard | None:
        """ "If that fails" is about the last action's call, not about its output."""
        stems = set(stems_of(claim.words))
        verdict = stems & stem_set("fail error succeed successful work")
        about = (p for p in reversed(self._recent) if all(p.purpose_bag.match(word) for word in stems - verdict))
        if len(verdict) != 1 or (profile := next(about, None)) is None:
            return None
        failed = bool(verdict & BAD) != claim.denied
        return Is(Check("failed", Source(profile.outputs[0], profile)), failed)

    def _sources(self, claim: Claim, carried: Source | None) -> list[Source]:
        stems = stems_of(claim.words)
        positive = [stem(found[1]) for word in claim.words if (found := _NEGATING_PREFIX.fullmatch(word.low))]
        near = self._index.nearest([*stems, *positive], 40 if len(self._index.profiles) <= 40 else _SOURCES)
        profiles = dict.fromkeys([*self._recent, *(profile for profile in near if profile.seems_to_read)])
        outputs = (
            Source(f, p)
            for p in profiles
            for f in p.outputs[:60]
            if (self._of_items or f.within is None) and not f.children
        )
        return list(dict.fromkeys([*([carried] if carried else []), *self._known, *outputs]))

    def _best(self, claim: Claim, carried: Source | None, *, loosely: bool = False) -> _Tie | None:
        sources = self._sources(claim, carried)
        ties = [
            replace(tie, score=tie.score + self._support(claim, source, carried))
            for source in sources
            for tie in self._ties(claim, source, sources, loosely)
            if loosely or self._explains(claim, tie)
        ]
        ties.sort(key=lambda tie: -tie.score)
        if not ties or ties[0].score < 1:
            return None
        rivals = [tie for tie in ties[1:] if tie.score > ties[0].score - _CLEAR_LEAD]
        same = all(
            tie.source != ties[0].source
            and tie.source.field.stems == ties[0].source.field.stems
            and self._has_same_subject(tie.source, ties[0].source)
            for tie in rivals
        )
        return ties[0] if same else None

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
            score += 0.4 * min(2.0, sum(owner.purpose_bag.match(word) for word in stems)) + 0.3 * (
                owner in self._recent
            )
        return score + (1.0 if source == carried and (claim.is_bare or not claim.words) else 0.0)

    def _explains(self, claim: Claim, tie: _Tie) -> bool:
        """Whether the tie accounts for every word: "the previous order is late" is not about this order."""
        field, owner = tie.source.field, tie.source.owner

        def is_explained(token: Token) -> bool:
            words = [alias for word in token.stems for alias in (word, *self._index.aliases_of(word))]
            own = any(field.bag.match(w) or w in tie.used or w in _NEUTRAL or w in self._named for w in words)
            if isinstance(owner, Profile):
                # A word that names another of its outputs is about that one.
                others = {w for other in owner.outputs if other is not field for w in other.qualifiers}
                about = (w for w in words if w not in others or w in owner.subjects or w in owner.nouns)
                own = own or any(owner.bag.match(w) or are_synonyms(w, owner.verb) for w in about)
            else:
                own = own or any(word in self._index.subjects for word in words)
            return (
                own
                or token.low in tie.used
                or token.low in field.description.lower().split()
                or unit_named(token.low) is not None
            )

        odd = [token for token in claim.words if not is_explained(token)]
        after_determiner = {b for a, b in pairwise(claim.tokens) if a.low in DETERMINERS}
        if any(a.low in _ANOTHER and b.stems and b.stems[0] in self._index.subjects for a, b in pairwise(claim.tokens)):
            return False
        rival = isinstance(owner, Profile) and any(word in owner.output_bag for token in odd for word in token.stems)
        return not odd or (
            not rival and tie.tolerant and len(odd) == 1 and odd[0].kind == "word" and odd[0] not in after_determiner
        )

    def _ties(self, claim: Claim, source: Source, sources: Sequence[Source], loosely: bool) -> Iterator[_Tie]:
        field = source.field
        found: _Tie | None = None
        if values := self._values(source):
            found = _choice(claim, source, values)
        if found is None and (field.is_numeric or field.type == "array") and claim.amounts:
            found = _threshold(claim, source) if claim.comparison or not loosely else None
        elif found is None and field.is_numeric and claim.comparison:
            found = _against_field(claim, source, sources)
        elif found is None and field.type == "boolean" and _compares_nothing(claim, field):
            found = _flag(claim, source, loosely)
        elif found is None and not loosely and not field.choices:
            found = _text(claim, source) if field.type == "string" else _presence(claim, source)
        if found:
            yield replace(found, guard=negate(found.guard) if claim.denied else found.guard)

    def _values(self, source: Source) -> tuple[Any, ...]:
        """Its enum; or for open text, the values that its description and other contracts' `requires` spell out."""
        field = source.field
        if field.choices or field.type not in ("string", "any"):
            return tuple(choice for choice in field.choices if isinstance(choice, str))
        place = f"{source.owner.name}.{'.'.join(field.path)}" if isinstance(source.owner, Profile) else None
        texts = [field.description, *(text for text in self._index.requirements if place and place in text)]
        return tuple(dict.fromkeys(a or b for text in texts for a, b in _QUOTED_VALUE.findall(text)))


def _compare(source: Source, comparison: str, value: Any, other: Source | None = None) -> Guard | None:
    forms: dict[str, Guard] = {
        ">": Is(Check(">", source, value, other)),
        ">=": Is(Check(">=", source, value, other)),
        "===": Is(Check("===", source, value, other)),
    }
    forms |= {"<=": negate(forms[">"]), "<": negate(forms[">="]), "!==": negate(forms["==="])}
    return forms.get(comparison)


def _threshold(claim: Claim, source: Source) -> _Tie | None:
    field, unit = source.field, claim.amounts[-1].unit
    named = Bag(stems_of(claim.words)).share(field.qualifiers or field.stems)
    if unit and field.unit and unit.dimension != field.unit.dimension:
        return None
    priced = unit is not None and unit.dimension == "money" and not _MONEY.isdisjoint(field.gist)
    agrees = priced or (unit is not None and field.unit is not None)
    if unit and not agrees and (unit.dimension in ("time", "money") or not named):
        return None
    if field.type == "array":
        source = replace(source, field=replace(field, path=(*field.path, "length"), type="integer"))
    numbers = [
        replace(a, unit=a.unit or unit).expressed_in(field.unit, as_fraction=field.is_fraction) for a in claim.amounts
    ]
    if claim.comparison == "between" and len(numbers) == 2:
        guard = all_of(Is(Check(">=", source, min(numbers))), Is(Check(">", source, max(numbers)), False))
        return _Tie(guard, source, 0.3 + agrees)
    compared = _compare(source, claim.comparison or "===", numbers[0]) if len(numbers) == 1 else None
    return _Tie(compared, source, 0.3 + agrees, tolerant=named > 0 or agrees) if compared else None


def _against_field(claim: Claim, source: Source, sources: Sequence[Source]) -> _Tie | None:
    left = Bag(stems_of([word for word in claim.words if word.start < claim.compared_at]))
    right = stems_of([word for word in claim.words if word.start > claim.compared_at])
    others = [s for s in sources if s.field.is_numeric and s != source and right and s.field.name_bag.match(right[-1])]
    others.sort(key=lambda other: -other.field.name_bag.share(right) - Bag(right).share(other.field.stems))
    if (
        not others
        or not left.share(source.field.gist)
        or (len(others) > 1 and others[0].field.name_bag.share(right) == others[1].field.name_bag.share(right))
    ):
        return None
    guard = _compare(source, claim.comparison or "", None, others[0])
    return _Tie(guard, source, 1 + left.share(source.field.stems), others[0].field.bag.stems) if guard else None


def _choice(claim: Claim, source: Source, values: Sequence[str]) -> _Tie | None:
    said = Bag(stems_of(claim.words))
    squeezed = "".join(piece for token in claim.tokens for piece in pieces(token.text))
    positive = {stem(found[1]): w for w in claim.words if (found := _NEGATING_PREFIX.fullmatch(w.low))}
    lows = {token.low for token in claim.tokens}

    def is_said(value: str) -> bool:
        stems = content_stems(value)
        if any(map(str.isdigit, value)) or len(pieces(value)) != len(stems):
            return (
                bool(re.search(rf"{''.join(pieces(value))}(?!\d)", squeezed))
                if len(pieces(value)) > 1
                else value.lower() in lows
            )
        return bool(stems) and all(word in said for word in stems)

    found = [value for value in values if is_said(value)]
    found = [value for value in found if not source.field.name_bag.share(content_stems(value)) == 1] or found
    found = [v for v in found if not any(v != w and set(pieces(v)) < set(pieces(w)) for w in found)]
    opposite = not found
    found = found or [value for value in values if content_stems(value)[:1] and content_stems(value)[0] in positive]
    if len(found) != 1 or (claim.amounts and not any(map(str.isdigit, found[0]))):
        return None
    chosen = _ranked(found[0], values, claim.comparison, source.field)
    if chosen is None:
        return None
    if (
        claim.comparison is None
        and not lows.isdisjoint({"already", "yet", "has", "have"})
        and ("been" not in lows or lows & {"already", "yet"})
    ):
        chosen += _later_stages(found[0], source.field)
    guard = combine(False, (Is(Check("===", source, value)) for value in chosen))
    # A denial that is part of the value, as in "no_match", denies nothing.
    denies_itself = claim.denied and not {"no", "not"}.isdisjoint(pieces(found[0]))
    flipped = opposite ^ (claim.comparison == "!==") ^ denies_itself
    used = frozenset((*content_stems(found[0]), *(word.low for word in positive.values())))
    return _Tie(negate(guard) if flipped else guard, source, 1.5, used, tolerant=True)


def _later_stages(value: str, field: Field) -> list[str]:
    """What "has already been sent" is also true of "received", in an enum that lists the stages of a process."""
    stages = [str(choice) for choice in field.choices]
    if value not in stages[1:] or not value.lower().endswith("ed") or stages[0].lower().endswith("ed"):
        return []
    later = takewhile(lambda stage: stage.lower().endswith("ed"), stages[stages.index(value) + 1 :])
    return [stage for stage in later if stem(stage) not in BAD and not is_drastic(stem(stage))]


def _ranked(value: str, values: Sequence[str], comparison: str | None, field: Field) -> list[str] | None:
    """The values meant by "high or above". None where their order is not known."""
    if comparison in (None, "===", "!=="):
        return [value]
    extreme = re.search(r"([\w-]+)\W+(?:being|is) (?:the )?(?:worst|highest|most)", field.description)
    if field.choices and all(one.lower() in SCALE for one in values):
        order = sorted(values, key=lambda one: SCALE.index(one.lower()))
    elif extreme and extreme[1] in (values[0], values[-1]):
        order = list(values)[:: -1 if extreme[1] == values[0] else 1]
    else:
        return None
    at = order.index(value)
    more, less = order[at + 1 :], order[:at]
    return {
        ">": more, ">=": [value, *more], "<": less, "<=": [*less, value],
        "worse": more, "worse or equal": [value, *more], "better": less, "better or equal": [*less, value],
    }.get(comparison or "") or None  # fmt: skip


def _compares_nothing(claim: Claim, field: Field) -> bool:
    """In "is under warranty", "under" belongs to the flag."""
    words = [token.low for token in claim.tokens if token.start == claim.compared_at]
    return claim.comparison in (None, "===") or words[0] in (*pieces(field.name), *pieces(field.description))


def _valence(stems: Sequence[str]) -> bool | None:
    return next((word in GOOD for word in stems if word in GOOD or word in BAD), None)


def _flag(claim: Claim, source: Source, loosely: bool) -> _Tie | None:
    field = source.field
    own = [word for word in field.stems if word not in field.owner] or list(field.stems)
    said = stems_of(claim.words)
    true = Is(Check("===", source, True))
    if claim.amounts or not said:
        return None
    says_false = any(word.low == "false" for word in claim.words)
    opposed = [w.low for w in claim.words if (m := _NEGATING_PREFIX.fullmatch(w.low)) and stem(m[1]) in own]
    inverse = [
        w for w in said for name in pieces(field.name) if (m := _NEGATING_PREFIX.fullmatch(name)) and stem(m[1]) == w
    ]
    switched = {re.sub("^(on|off)", lambda m: "off" if m[0] == "on" else "on", name) for name in pieces(field.name)}
    opposed += [word.low for word in claim.words if word.low in switched - set(pieces(field.name))]
    verdict = _valence([word for word in said if not field.name_bag.match(word)])
    spoiled = [w.low for w in claim.words if (m := _NEGATING_PREFIX.fullmatch(w.low)) and stem(m[1]) in GOOD]
    verdict = False if spoiled else verdict
    valence = _valence((*own, *field.told))
    if opposed or inverse:
        return _Tie(negate(true), source, 2.5, frozenset((*opposed, *inverse)))
    if Bag(said).share(tuple(own)) > 0.5 and verdict in (None, valence):
        return _Tie(negate(true) if says_false else true, source, 0.5, frozenset({"fals"}), tolerant=verdict is None)
    if loosely:
        return None
    if verdict is not None and valence is not None:
        return _Tie(true if verdict == valence else negate(true), source, 0.8, GOOD | BAD | set(spoiled))
    if isinstance(source.owner, Profile) and own[0] in said and own[0] not in source.owner.subjects and not verdict:
        return _Tie(true, source, 0.0, frozenset(source.owner.told)) if verdict is None else None
    described = field.description.lower().startswith(("true", "whether")) and field.bag.match(said[-1])
    is_subject = isinstance(source.owner, Profile) and said[-1] in source.owner.subjects
    return _Tie(true, source, 0.6) if described and not is_subject and verdict in (None, valence) else None


def _text(claim: Claim, source: Source) -> _Tie | None:
    """Open text is compared only with a value that the goal spells exactly: quoted, capitalised or a date."""
    spelled = [w for w in claim.words if w.kind != "word" or not w.text.islower()]
    spelled = [w for w in spelled if not (w.stems and source.field.name_bag.share(w.stems) == 1)]
    if not spelled or not Bag(stems_of(claim.words)).share(source.field.stems) or claim.amounts:
        return None
    last = spelled[-1]
    value = last.text[1:-1] if last.kind == "quote" else (last.kind == "date" and iso_date(last.text)) or last.text
    if len(spelled) > 1 and last.kind == "word":
        return None
    used = frozenset((last.low, *last.stems))
    if any(stem(word.low) in ("contain", "includ", "mention") for word in claim.tokens):
        return _Tie(Is(Check("includes", source, value)), source, 0.3, used | stem_set("contain mention"))
    ordered = claim.comparison not in (None, "===", "!==")
    guard = None if ordered and last.kind != "date" else _compare(source, claim.comparison or "===", value)
    return _Tie(guard, source, 0.3, used) if guard else None


def _presence(claim: Claim, source: Source) -> _Tie | None:
    """ "There are any matches" for a list or a count."""
    lows = {token.low for token in claim.tokens}
    counts = source.field.type == "array" or (source.field.type == "integer" and "count" in source.field.stems)
    if not counts or claim.comparison or lows.isdisjoint({"any", "no", "there", "empty", "some", "found", "finds"}):
        return None
    guard: Guard = Is(Check("any", source) if source.field.type == "array" else Check(">", source, 0))
    return _Tie(negate(guard) if "empty" in lows else guard, source, 0.2, stem_set("empty exist"))


def unknown_parts(guard: Guard) -> list[str]:
    return [str(part.leaf.value) for part in leaves(guard) if part.leaf.operator == "unknown"]
