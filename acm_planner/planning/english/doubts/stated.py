"""Whether a value that a model gave is in the goal. A small model invents a value sooner than admit that none is."""

import re
from collections.abc import Iterable
from typing import Any

from acm_planner.planning.english.analysis import Analysis
from acm_planner.planning.english.parsing.mentions import Mention
from acm_planner.planning.english.parsing.quantities import clock_time, iso_date
from acm_planner.planning.english.parsing.tokens import Token
from acm_planner.planning.english.parsing.words import FUNCTION_WORDS, Bag, stem

_WORD = re.compile(r"[^\W_]+")
_PARTS = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+")


class StatedValues:
    """The words of the request of this index, and those of the whole goal. Negated requests are in neither."""

    def __init__(self, analysis: Analysis, index: int | None) -> None:
        parsed = analysis.parsed
        banned = {token for request in analysis.requests if request.negated for token in request.tokens}
        own = {token for request in analysis.requests if request.index == index for token in parsed.scope(request)}
        self._goal = _Words(analysis, [token for token in parsed.tokens if token not in banned])
        self._request = _Words(analysis, [token for token in parsed.tokens if token in own - banned])

    def states(self, value: Any) -> bool:
        """Whether the request itself spells it out. Its conditions do not count: a threshold is not an amount."""
        return self._request.hold(value, verbatim=True)

    def suggests(self, value: Any) -> bool:
        """Whether all its words and numbers are somewhere in the goal, in any form."""
        return self._goal.hold(value, verbatim=False)


class _Words:
    def __init__(self, analysis: Analysis, tokens: list[Token]) -> None:
        parsed, kept = analysis.parsed, set(tokens)
        mentions = [mention for mention in parsed.mentions if parsed.tokens[mention.first] in kept]
        self._text = " ".join(token.text for token in tokens).lower()
        self._phrase = _phrase(self._text)
        self._stems = Bag(map(stem, _PARTS.findall(self._text)))
        self._numbers = {float(mention.quantity.amount) for mention in mentions if mention.quantity}
        self._forms = set(_standard_forms(mentions))

    def hold(self, value: Any, *, verbatim: bool) -> bool:
        if isinstance(value, dict | list):
            items = list(value.values() if isinstance(value, dict) else value)
            return bool(items) and all(self.hold(item, verbatim=verbatim) for item in items)
        if isinstance(value, bool) or value is None:
            return False
        if isinstance(value, int | float):
            return value in self._numbers or (not verbatim and f"{value:g}" in self._stems)
        text = str(value).lower().strip()
        if text in self._forms:
            return True
        if verbatim:
            return bool(_WORD.search(text)) and _phrase(text) in self._phrase and _marks(text) <= _marks(self._text)
        words = [stem(part) for part in _PARTS.findall(text) if part not in FUNCTION_WORDS or part == text]
        return bool(words) and all(
            word in self._stems or (word.isalpha() and self._stems.match(word)) for word in words
        )


def _phrase(text: str) -> str:
    return f" {' '.join(_WORD.findall(text))} "


def _marks(text: str) -> set[str]:
    return {character for character in text if not character.isalnum() and not character.isspace()}


def _standard_forms(mentions: Iterable[Mention]) -> Iterable[str]:
    for mention in mentions:
        if mention.shape == "date":
            yield iso_date(mention.text) or mention.text.lower()
        elif mention.shape == "time":
            yield clock_time(mention.text)
