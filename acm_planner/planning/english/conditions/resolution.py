"""One claim read as a test of one field: a threshold, a choice, a flag, a text or a list's presence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from acm_planner.planning.english.catalogue.environment import Source
from acm_planner.planning.english.catalogue.fields import Field
from acm_planner.planning.english.catalogue.profiles import Profile
from acm_planner.planning.english.conditions.guards import Atom, Guard, Operator
from acm_planner.planning.english.parsing.comparisons import BAD, GOOD, SCALE, Claim
from acm_planner.planning.english.parsing.logic import Is, all_of, combine, negate
from acm_planner.planning.english.parsing.quantities import iso_date
from acm_planner.planning.english.parsing.tokens import has_any, stems_of, word_at
from acm_planner.planning.english.parsing.verbs import is_drastic
from acm_planner.planning.english.parsing.words import Bag, content_stems, pieces, stem, stem_set, without_denial

_MONEY = stem_set("amount price cost total balance fee sum value budget")


@dataclass(frozen=True, slots=True)
class Resolution:
    guard: Guard
    source: Source
    score: float
    used: frozenset[str] = frozenset()
    """The words that it accounts for, beyond those of its field."""


def resolve_claim(
    claim: Claim, source: Source, values: Sequence[str], sources: Sequence[Source], *, loosely: bool
) -> Resolution | None:
    """`values` are those that the field is known to take. `loosely`, the claim is only part of an action's words."""
    field = source.field
    found: Resolution | None = None
    if values:
        found = _choice(claim, source, values)
    if found is None and (field.is_numeric or field.type == "array") and claim.amounts:
        found = _threshold(claim, source) if claim.comparison or not loosely else None
    elif found is None and field.is_numeric and claim.comparison:
        found = _against_field(claim, source, sources)
    elif found is None and field.type == "boolean" and _compares_nothing(claim, field):
        found = _flag(claim, source, loosely)
    elif found is None and not loosely and not field.choices:
        found = _text(claim, source) if field.type == "string" else _presence(claim, source)
    return found and replace(found, guard=negate(found.guard) if claim.denied else found.guard)


def _compare(source: Source, comparison: str, value: Any, other: Source | None = None) -> Guard | None:
    stated: tuple[Operator, ...] = (">", ">=", "===")
    forms: dict[str, Guard] = {operator: Is(Atom(operator, source, value, other)) for operator in stated}
    forms |= {"<=": negate(forms[">"]), "<": negate(forms[">="]), "!==": negate(forms["==="])}
    return forms.get(comparison)


def _threshold(claim: Claim, source: Source) -> Resolution | None:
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
    amounts = (replace(amount, unit=amount.unit or unit) for amount in claim.amounts)
    numbers = [amount.expressed_in(field.unit, as_fraction=field.is_fraction) for amount in amounts]
    if claim.comparison == "between" and len(numbers) == 2:
        guard = all_of(Is(Atom(">=", source, min(numbers))), Is(Atom(">", source, max(numbers)), False))
        return Resolution(guard, source, 0.3 + agrees)
    compared = _compare(source, claim.comparison or "===", numbers[0]) if len(numbers) == 1 else None
    return Resolution(compared, source, 0.3 + agrees) if compared else None


def _against_field(claim: Claim, source: Source, sources: Sequence[Source]) -> Resolution | None:
    left = Bag(stems_of([word for word in claim.words if word.start < claim.compared_at]))
    right = stems_of([word for word in claim.words if word.start > claim.compared_at])
    others = [s for s in sources if s.field.is_numeric and s != source and right and s.field.name_bag.match(right[-1])]
    others.sort(key=lambda other: -other.field.name_bag.share(right) - Bag(right).share(other.field.stems))
    is_tied = len(others) > 1 and others[0].field.name_bag.share(right) == others[1].field.name_bag.share(right)
    if not others or is_tied or not left.share(source.field.gist):
        return None
    guard = _compare(source, claim.comparison or "", None, others[0])
    return Resolution(guard, source, 1 + left.share(source.field.stems), others[0].field.bag.stems) if guard else None


def _choice(claim: Claim, source: Source, values: Sequence[str]) -> Resolution | None:
    said = Bag(stems_of(claim.words))
    squeezed = "".join(piece for token in claim.tokens for piece in pieces(token.text))
    positive = {bare: word for word in claim.words if (bare := without_denial(word.low))}
    lows = {token.low for token in claim.tokens}

    def is_said(value: str) -> bool:
        stems = content_stems(value)
        if any(map(str.isdigit, value)) or len(pieces(value)) != len(stems):
            parts = pieces(value)
            return bool(re.search(rf"{''.join(parts)}(?!\d)", squeezed)) if len(parts) > 1 else value.lower() in lows
        return bool(stems) and all(word in said for word in stems)

    found = [value for value in values if is_said(value)]
    found = [value for value in found if source.field.name_bag.share(content_stems(value)) != 1] or found
    found = [v for v in found if not any(v != w and set(pieces(v)) < set(pieces(w)) for w in found)]
    opposite = not found
    found = found or [value for value in values if content_stems(value)[:1] and content_stems(value)[0] in positive]
    if len(found) != 1 or (claim.amounts and not any(map(str.isdigit, found[0]))):
        return None
    chosen = _ranked(found[0], values, claim.comparison, source.field)
    if chosen is None:
        return None
    if claim.comparison is None and _tells_of_an_event(claim):
        chosen += _later_stages(found[0], source.field)
    guard = combine(False, (Is(Atom("===", source, value)) for value in chosen))
    # A denial that is part of the value, as in "no_match", denies nothing.
    denies_itself = claim.denied and not {"no", "not"}.isdisjoint(pieces(found[0]))
    flipped = opposite ^ (claim.comparison == "!==") ^ denies_itself
    used = frozenset((*content_stems(found[0]), *(word.low for word in positive.values())))
    return Resolution(negate(guard) if flipped else guard, source, 1.5, used)


def _tells_of_an_event(claim: Claim) -> bool:
    """As "it has shipped" and "it ships" do, where "it is shipped" tells of a state."""
    lows = {token.low for token in claim.tokens}
    has_verb = not lows.isdisjoint({"has", "have"}) or word_at(claim.tokens, len(claim.tokens) - 2) in ("it", "they")
    return not lows.isdisjoint({"already", "yet"}) or (has_verb and "been" not in lows)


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


def _flag(claim: Claim, source: Source, loosely: bool) -> Resolution | None:
    field, said = source.field, stems_of(claim.words)
    own = [word for word in field.stems if word not in field.owner] or list(field.stems)
    true = Is(Atom("===", source, True))
    if claim.amounts or not said:
        return None
    if opposites := _opposites(claim, field, own):
        return Resolution(negate(true), source, 2.5, opposites)
    spoiled = {word.low for word in claim.words if without_denial(word.low) in GOOD}
    verdict = False if spoiled else _valence([word for word in said if not field.name_bag.match(word)])
    valence = _valence((*own, *field.told))
    if Bag(said).share(tuple(own)) > 0.5 and verdict in (None, valence):
        says_false = has_any(claim.words, {"false"})
        return Resolution(negate(true) if says_false else true, source, 0.5, frozenset({"fals"}))
    if loosely:
        return None
    if verdict is not None and valence is not None:
        return Resolution(true if verdict == valence else negate(true), source, 0.8, GOOD | BAD | spoiled)
    subjects = source.owner.subjects if isinstance(source.owner, Profile) else ()
    if isinstance(source.owner, Profile) and own[0] in said and own[0] not in subjects and not verdict:
        return Resolution(true, source, 0.0, frozenset(source.owner.told)) if verdict is None else None
    described = field.description.lower().startswith(("true", "whether")) and field.bag.match(said[-1])
    return Resolution(true, source, 0.6) if described and said[-1] not in subjects and verdict is None else None


def _opposites(claim: Claim, field: Field, own: Sequence[str]) -> frozenset[str]:
    """The words that are a flag's opposite: "unpaid" for `paid`, "paid" for `unpaid`, "offline" for `online`."""
    names = set(pieces(field.name))
    switched = {re.sub("^(on|off)", lambda m: "off" if m[0] == "on" else "on", name) for name in names} - names
    opposed = (word.low for word in claim.words if word.low in switched or without_denial(word.low) in own)
    return frozenset((*opposed, *(word for word in stems_of(claim.words) if word in map(without_denial, names))))


def _text(claim: Claim, source: Source) -> Resolution | None:
    """Open text is compared only with a value that the goal spells exactly: quoted, capitalised or a date."""
    spelled = [w for w in claim.words if w.kind != "word" or not w.text.islower()]
    spelled = [w for w in spelled if not (w.stems and source.field.name_bag.share(w.stems) == 1)]
    if not spelled or not Bag(stems_of(claim.words)).share(source.field.stems) or claim.amounts:
        return None
    last = spelled[-1]
    value = last.text[1:-1] if last.kind == "quote" else (last.kind == "date" and iso_date(last.text)) or last.text
    # In "a VIP customer", the capitals do not make "VIP" a customer's id.
    if last.kind == "word" and (len(spelled) > 1 or Bag(stems_of(claim.words)).share(source.field.stems) < 1):
        return None
    used = frozenset((last.low, *last.stems))
    if any(stem(word.low) in ("contain", "includ", "mention") for word in claim.tokens):
        return Resolution(Is(Atom("includes", source, value)), source, 0.3, used | stem_set("contain mention"))
    ordered = claim.comparison not in (None, "===", "!==")
    guard = None if ordered and last.kind != "date" else _compare(source, claim.comparison or "===", value)
    return Resolution(guard, source, 0.3, used) if guard else None


def _presence(claim: Claim, source: Source) -> Resolution | None:
    """ "There are any matches" for a list or a count."""
    lows = {token.low for token in claim.tokens}
    is_count = source.field.type == "integer" and not {"count", "number"}.isdisjoint(source.field.gist)
    counts = source.field.type == "array" or is_count
    if not counts or claim.comparison or lows.isdisjoint({"any", "no", "there", "empty", "some", "found", "finds"}):
        return None
    guard: Guard = Is(Atom("any", source)) if source.field.type == "array" else Is(Atom("===", source, 0), False)
    return Resolution(negate(guard) if "empty" in lows else guard, source, 0.2, stem_set("empty exist"))
