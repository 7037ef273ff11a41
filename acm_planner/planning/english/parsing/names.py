"""Names that capitals do not mark: "restart cart-api", "the billing service", "sara lee's plan", "Tom Abe has left"."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from acm_planner.planning.english.parsing.predicates import has_finite_verb
from acm_planner.planning.english.parsing.tokens import Token, Tokens, text_of, word_at
from acm_planner.planning.english.parsing.verbs import BASE_FORMS, PHRASAL
from acm_planner.planning.english.parsing.words import (
    BE,
    DETERMINERS,
    FUNCTION_WORDS,
    NUMBER_WORDS,
    PRONOUNS,
    stem,
    word_set,
)

_INFLECTIONS = ("ed", "en", "ing", "ly", "est")
_PREFIXES = word_set("non pre post re e double")
_GENERAL = word_set(
    "whole entire current new old last previous main right wrong relevant corresponding yesterday tomorrow tonight "
    "week month quarter year later good free"
)


@dataclass(frozen=True, slots=True)
class NameCues:
    """What a catalogue tells of the things that its capabilities take by name."""

    labels: frozenset[str]
    """The stems of those things, such as "service"."""
    verbs: frozenset[str]
    """The stems of what is done to them."""
    takes_slugs: bool
    """Whether any takes a name that might be spelt like cart-api."""
    takes_proper_names: bool
    """Whether it searches by name, or takes the name of a place."""
    knows: Callable[[str], bool]
    """Whether a stem is one of the catalogue's own."""


def mark_names(tokens: Tokens, cues: NameCues) -> Tokens:
    """The tokens with each such word made a `name`, wherever else it stands for itself too."""
    tokens = tuple(_join_full_names(tokens, cues)) if cues.takes_proper_names else tokens
    found: set[str] = set()
    for place, token in enumerate(tokens):
        if token.text.islower() and _is_strange(token, cues) and _is_placed_as_name(tokens, place, cues, found):
            found.add(token.text)
    return tuple(
        replace(token, kind="name", stems=()) if token.text in found and not _takes_object(tokens, place) else token
        for place, token in enumerate(tokens)
    )


def _join_full_names(tokens: Tokens, cues: NameCues) -> Iterator[Token]:
    place, last_name = 0, -2
    while place < len(tokens):
        pair = tokens[place : place + 2]
        is_listed = last_name == place - 2 and word_at(tokens, place - 1) in (",", "and")
        is_strange = len(pair) == 2 and all(_is_strange(token, cues) for token in pair)
        if is_strange and _is_full_name(tokens, place, is_listed=is_listed):
            yield Token("name", text_of(pair), text_of(pair).lower(), pair[0].start, pair[1].end)
            place, last_name = place + 2, place + 1
        else:
            yield tokens[place]
            place += 1


def _is_full_name(tokens: Tokens, place: int, *, is_listed: bool) -> bool:
    first, second = tokens[place : place + 2]
    before, after = word_at(tokens, place - 1), word_at(tokens, place + 2)
    if first.low in BASE_FORMS or before in DETERMINERS:
        return False
    if first.text.islower() and second.text.islower():
        ends_phrase = not after or not tokens[place + 2].is_content
        return after == "'s" or (ends_phrase and (before in ("to", "from") or is_listed))
    is_subject = after == "'s" or after.endswith("ed") or has_finite_verb(tokens[place + 2 : place + 3])
    return before in ("", *".!?:\n") and first.text.istitle() and second.text.istitle() and is_subject


def _is_strange(token: Token, cues: NameCues) -> bool:
    if token.kind != "word" or not token.is_content or token.low in _GENERAL:
        return False
    return token.low.partition("-")[0] not in NUMBER_WORDS and not all(map(cues.knows, token.stems))


def _is_placed_as_name(tokens: Tokens, place: int, cues: NameCues, found: set[str]) -> bool:
    word, before, after = tokens[place].low, word_at(tokens, place - 1), word_at(tokens, place + 1)
    is_compound, is_inflected = "-" in word, word.endswith(_INFLECTIONS)
    if after and stem(after) in cues.labels:
        return before == "the" and (is_compound or not is_inflected)
    ends_phrase = not after or not tokens[place + 1].is_content or tokens[place + 1].kind != "word"
    if not before or not ends_phrase or before in DETERMINERS | PRONOUNS | BE or _takes_object(tokens, place):
        return False
    is_listed = before in ("and", ",") and word_at(tokens, place - 2) in found
    if is_compound or is_inflected:
        parts = word.split("-")
        is_english = parts[0] in _PREFIXES or not FUNCTION_WORDS.isdisjoint(parts) or word.endswith(("ed", "ing"))
        return is_compound and cues.takes_slugs and (is_listed or not is_english)
    verb = PHRASAL.get((word_at(tokens, place - 2), before), before)
    is_party = cues.takes_proper_names and (before in ("to", "from") or (after == "'s" and before in BASE_FORMS))
    # After "the deploy" or "the billing service" comes what they do.
    is_introduced = stem(verb) in cues.verbs | cues.labels and not _is_subject(tokens, place - 1, found)
    return is_introduced or ((is_listed or is_party) and word not in BASE_FORMS)


def _is_subject(tokens: Tokens, place: int, found: set[str]) -> bool:
    before = word_at(tokens, place - 1)
    return before in DETERMINERS or before in found or before in ("if", "when", "unless", "once")


def _takes_object(tokens: Tokens, place: int) -> bool:
    return word_at(tokens, place + 1) in DETERMINERS | PRONOUNS
