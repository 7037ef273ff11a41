"""Names that have no capital to show for it, as in "restart checkout-api" and "the billing service"."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from acm_planner.planning.language.tokens import Token, Tokens, word_at
from acm_planner.planning.language.verbs import BASE_FORMS, PHRASAL
from acm_planner.planning.language.words import BE, DETERMINERS, NUMBER_WORDS, PRONOUNS, stem, word_set

_INFLECTIONS = ("ed", "en", "ing", "ly", "est")
_GENERAL = word_set("whole entire current new old last previous main right wrong relevant corresponding")


@dataclass(frozen=True, slots=True)
class NameCues:
    """What a catalogue tells of the things that its capabilities take by name."""

    labels: frozenset[str]
    """The stems of those things, such as "service"."""
    verbs: frozenset[str]
    """The stems of what is done to them."""
    knows: Callable[[str], bool]
    """Whether a stem is one of the catalogue's own."""


def mark_names(tokens: Tokens, cues: NameCues) -> Tokens:
    """The tokens with each such word made a `name`, wherever else it stands for itself too."""
    found: set[str] = set()
    for place, token in enumerate(tokens if cues.labels else ()):
        if _could_be_name(token, cues) and _is_placed_as_name(tokens, place, cues, found):
            found.add(token.text)
    return tuple(
        replace(token, kind="name", stems=()) if token.text in found and not _takes_object(tokens, place) else token
        for place, token in enumerate(tokens)
    )


def _could_be_name(token: Token, cues: NameCues) -> bool:
    if token.kind != "word" or not token.is_content or not token.text.islower() or token.low in _GENERAL:
        return False
    return token.low.partition("-")[0] not in NUMBER_WORDS and not all(map(cues.knows, token.stems))


def _is_placed_as_name(tokens: Tokens, place: int, cues: NameCues, found: set[str]) -> bool:
    word, before, after = tokens[place].low, word_at(tokens, place - 1), word_at(tokens, place + 1)
    is_compound = "-" in word
    if after and stem(after) in cues.labels:
        return before == "the" and (is_compound or not word.endswith(_INFLECTIONS))
    ends_phrase = not after or not tokens[place + 1].is_content or tokens[place + 1].kind != "word"
    if not before or not ends_phrase or before in DETERMINERS | PRONOUNS | BE or _takes_object(tokens, place):
        return False
    if is_compound:
        return True
    verb = PHRASAL.get((word_at(tokens, place - 2), before), before)
    is_listed = before in ("and", ",") and word_at(tokens, place - 2) in found and word not in BASE_FORMS
    return not word.endswith(_INFLECTIONS) and (stem(verb) in cues.verbs | cues.labels or is_listed)


def _takes_object(tokens: Tokens, place: int) -> bool:
    return word_at(tokens, place + 1) in DETERMINERS | PRONOUNS
