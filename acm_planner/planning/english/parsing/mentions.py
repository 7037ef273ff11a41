"""The stretches of a goal that could be the value of an input."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from acm_planner.planning.english.parsing.quantities import Quantity, quantity_at
from acm_planner.planning.english.parsing.tokens import Token, Tokens, stems_of, text_of, word_at
from acm_planner.planning.english.parsing.words import ARTICLES, PREPOSITIONS, word_set
from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import AcmError

_WORDLIKE = ("word", "code", "number")
_NAME_JOINTS = word_set("of and & the for de 's")
_NAMING = word_set("named called titled entitled labeled labelled based located")
_LIST_JOINTS = word_set(", and or &")
_SLUG = re.compile(r"(?!v\d)[a-z][a-z0-9_-]*")
_LONGEST_PHRASE = 4
_LONGEST_PASSAGE = 25


@dataclass(frozen=True, slots=True, eq=False)
class Mention:
    """Tokens `first` to `last`, inclusive. `shape` is a token's kind, or name, phrase, passage or list."""

    first: int
    last: int
    shape: str
    text: str
    stems: tuple[str, ...] = ()
    opens: bool = True
    """Whether it starts where its noun phrase starts; `closes` is the same for its end."""
    closes: bool = True
    quantity: Quantity | None = None
    data: Any = None
    items: "tuple[Mention, ...]" = ()

    @property
    def is_distinct(self) -> bool:
        """Whether its form alone marks it as a value."""
        return self.shape not in ("phrase", "passage", "list")

    @property
    def is_slug(self) -> bool:
        """Whether it is spelt as machines are named: web-01, cart-api."""
        return self.shape in ("code", "name") and bool(_SLUG.fullmatch(self.text))

    def overlaps(self, other: "Mention") -> bool:
        return self.first <= other.last and other.first <= self.last


def find_mentions(tokens: Tokens, verbs: frozenset[int]) -> tuple[Mention, ...]:
    """`verbs` holds the offsets of the clauses' own verbs, which are part of no value."""
    runs = list(_runs(tokens, verbs))
    single = [_single(tokens, place) for place, token in enumerate(tokens) if token.kind not in (*_WORDLIKE, "mark")]
    numbers = [
        Mention(place, place + quantity.length - 1, "number", token.text, quantity=quantity)
        for place, token in enumerate(tokens)
        if (quantity := quantity_at(tokens, place))
    ]
    phrases = [phrase for first, last in runs for phrase in _phrases(tokens, first, last)]
    whole = [_span(tokens, first, last) for first, last in runs]
    found = [*single, *numbers, *phrases, *_long_names(tokens, phrases), *_passages(tokens, runs, verbs)]
    units = sorted([*single, *(_as_number(run, numbers) for run in whole)], key=lambda mention: mention.first)
    return (*found, *_lists(tokens, units))


def _as_number(run: Mention, numbers: Sequence[Mention]) -> Mention:
    return next((number for number in numbers if (number.first, number.last) == (run.first, run.last)), run)


def _single(tokens: Tokens, place: int) -> Mention:
    token = tokens[place]
    if token.kind == "quote":
        text = token.text[1:-1].removesuffix(",")
        inner = next((shape for shape, form in _QUOTED_FORMS.items() if form.fullmatch(text)), "quote")
        return Mention(place, place, inner, text, token.stems)
    return Mention(place, place, token.kind, token.text, data=_data(token.text) if token.kind == "data" else None)


_QUOTED_FORMS = {
    "date": re.compile(r"\d{4}-\d\d-\d\d.{0,15}"),
    "time": re.compile(r"\d\d?:\d\d.{0,6}"),
    "email": re.compile(r"[^\s@]+@[^\s@]+"),
    "url": re.compile(r"(\w+://|www\.)\S+"),
}


def _data(text: str) -> Any:
    """A bracketed value: JSON, or a flat list whose items lack their quotes."""
    for attempt in (text, text.replace("'", '"')):
        try:
            value = json.loads(attempt)
            canonical_json(value)
        except (ValueError, RecursionError, AcmError):
            continue
        return value
    return [item.strip(" '\"") for item in text[1:-1].split(",")] if text[0] == "[" else None


def _is_letter_name(tokens: Tokens, place: int) -> bool:
    """Whether a function word is part of a name, as in "Room A" or "The Weeknd"."""
    token = tokens[place]
    inside = place > 0 and tokens[place - 1].text not in ".!?:\n"
    return inside and token.text[0].isupper() and token.low != "i" and token.kind == "word"


def _runs(tokens: Tokens, verbs: frozenset[int]) -> Iterator[tuple[int, int]]:
    first = None
    for place, token in enumerate((*tokens, None)):
        inside = (
            token is not None
            and token.kind in _WORDLIKE
            and token.start not in verbs
            and token.low not in _NAMING
            and (token.is_content or _is_letter_name(tokens, place))
        )
        if inside and first is None:
            first = place
        elif not inside and first is not None:
            yield first, place - 1
            first = None


def _is_capital(tokens: Tokens, place: int) -> bool:
    if not 0 <= place < len(tokens) or tokens[place].kind not in _WORDLIKE:
        return False
    if tokens[place].kind == "code" or any(letter.isupper() for letter in tokens[place].text[1:]):
        return True
    return _is_letter_name(tokens, place)


def _span(tokens: Tokens, first: int, last: int, *, opens: bool = True, closes: bool = True) -> Mention:
    part = tokens[first : last + 1]
    capitals = [_is_capital(tokens, place) for place in range(first, last + 1)]
    if len(part) == 1 and part[0].kind in ("code", "number") and set(part[0].text).isdisjoint("$€£¥%,"):
        shape = "code"
    elif any(capitals) and all(
        capital or (t.kind == "number" and t.text[0].isdigit()) for capital, t in zip(capitals, part, strict=True)
    ):
        cut = (not opens and _is_capital(tokens, first - 1)) or (not closes and _is_capital(tokens, last + 1))
        shape = "phrase" if cut else "name"
    else:
        shape = "phrase"
    return Mention(first, last, shape, text_of(part), stems_of(part), opens, closes)


def _phrases(tokens: Tokens, first: int, last: int) -> Iterator[Mention]:
    for start in range(first, last + 1):
        for end in range(start, min(last, start + _LONGEST_PHRASE + 1) + 1):
            span = _span(tokens, start, end, opens=start == first, closes=end == last)
            if end - start < _LONGEST_PHRASE or span.shape == "name":
                yield span


def _long_names(tokens: Tokens, phrases: Sequence[Mention]) -> Iterator[Mention]:
    """Names with small words inside, such as "Bank of England", and "Springfield, IL"."""
    names = {phrase.first: phrase for phrase in phrases if phrase.shape == "name"}
    for name in names.values():
        last = name.last
        for _ in range(3):
            gap = next((n for n in (1, 2) if last + n + 1 in names), 0)
            joints = {token.low for token in tokens[last + 1 : last + gap + 1]}
            if not gap or not (joints <= _NAME_JOINTS or joints == {","}):
                break
            last = names[last + gap + 1].last
            part = tokens[name.first : last + 1]
            yield Mention(
                name.first, last, "passage" if joints & _LIST_JOINTS else "name", text_of(part), stems_of(part)
            )


def _passages(tokens: Tokens, runs: Sequence[tuple[int, int]], verbs: frozenset[int]) -> Iterator[Mention]:
    """Free text: from a noun phrase, or from after "that", "saying" or a colon, to the end of its clause."""
    introduced = [at + 1 for at, token in enumerate(tokens[:-1]) if token.low in ("that", "saying", ":")]
    for first in dict.fromkeys([*(first for first, _ in runs), *introduced]):
        last = first
        while last + 1 < len(tokens) and not _ends_passage(tokens[last + 1], verbs):
            last += 1
        while last > first and not tokens[last].is_content:
            last -= 1
        if first < last < first + _LONGEST_PASSAGE and (first, last) not in runs:
            part = tokens[first : last + 1]
            yield Mention(first, last, "passage", text_of(part), stems_of(part))


def _ends_passage(token: Token, verbs: frozenset[int]) -> bool:
    return token.start in verbs or token.text in ".,;!?\n" or token.low in ("if", "unless", "otherwise")


def _lists(tokens: Tokens, units: Sequence[Mention]) -> Iterator[Mention]:
    rows: list[list[Mention]] = []
    closed = False
    for unit in units:
        gap = [token.low for token in tokens[rows[-1][-1].last + 1 : unit.first]] if rows else []
        repeated = word_at(tokens, rows[-1][0].first - 1) if rows else ""
        joints = [word for word in gap if word not in ARTICLES and not (word == repeated and word in PREPOSITIONS)]
        if joints and set(joints) <= _LIST_JOINTS and not closed:
            rows[-1].append(unit)
            closed = joints != [","]
        else:
            rows.append([unit])
            closed = False
    for row in rows:
        for skip in range(min(2, len(row) - 1)):
            items = tuple(row[skip:])
            closes = word_at(tokens, items[-1].last + 1) not in ("of", "'s")
            part = tokens[items[0].first : items[-1].last + 1]
            yield Mention(
                items[0].first, items[-1].last, "list", text_of(part), stems_of(part), not skip, closes, items=items
            )
