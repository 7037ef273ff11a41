"""Numbers, their units, dates and times of day."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from acm_planner.planning.english.parsing.tokens import MONTHS, Token, word_at
from acm_planner.planning.english.parsing.words import MULTIPLIERS, NUMBER_WORDS, pieces

_UNITS = {
    "time": {
        "ms millisecond millis": "0.001",
        "s sec second": "1",
        "min minute": "60",
        "h hr hour": "3600",
        "day": "86400",
        "week": "604800",
    },
    "calendar": {"month": "1", "yr year": "12"},
    "money": {"cent": "0.01", "$ € £ ¥ dollar usd euro eur gbp buck": "1"},
    "share": {"% percent percentage pct": "1"},
    "celsius": {"°c celsius": "1"},
    "fahrenheit": {"°f fahrenheit": "1"},
    "mass": {"mg milligram": "0.001", "g gram": "1", "kg kilogram kilo": "1000", "tonne ton": "1000000"},
    "length": {"mm millimeter": "0.001", "cm centimeter": "0.01", "m meter metre": "1", "km kilometer": "1000"},
    "data": {"kb kilobyte": "1", "mb megabyte": "1024", "gb gigabyte": "1048576", "tb terabyte": "1073741824"},
}
_NUMBER = re.compile(r"(-?)([$€£¥]?)([\d,]+(?:\.\d+)?(?:e-?\d{1,2})?)-?(.*)")
_LARGEST = 2**53


@dataclass(frozen=True, slots=True)
class Unit:
    dimension: str
    size: Decimal


_UNIT_OF = {
    name: Unit(dimension, Decimal(size))
    for dimension, sizes in _UNITS.items()
    for names, size in sizes.items()
    for name in names.split()
}


def unit_named(word: str) -> Unit | None:
    return _UNIT_OF.get(word) or (_UNIT_OF.get(word[:-1]) if len(word) > 2 and word.endswith("s") else None)


def unit_of_field(name: str, description: str) -> Unit | None:
    """The unit that a field's name ends in, or that its description gives."""
    stated = re.findall(r"(?:\bin degrees|\bin|\bunit:?|number of|\()\s*([\w%]+)", description.lower())
    words: Iterable[str] = (*(word for word in reversed(pieces(name)) if word != "min" and len(word) > 1), *stated)
    return next(filter(None, map(unit_named, words)), None)


@dataclass(frozen=True, slots=True)
class Quantity:
    amount: Decimal
    unit: Unit | None
    length: int
    """How many tokens spell the amount."""

    def expressed_in(self, unit: Unit | None, *, as_fraction: bool = False) -> int | float:
        amount = self.amount
        if self.unit and unit and self.unit.dimension == unit.dimension:
            amount = amount * self.unit.size / unit.size
        if as_fraction and self.unit and self.unit.dimension == "share":
            amount /= 100
        return int(amount) if amount == amount.to_integral_value() and abs(amount) < _LARGEST else float(amount)


def quantity_at(tokens: Sequence[Token], place: int) -> Quantity | None:
    token, after = tokens[place], word_at(tokens, place + 1)
    head, _, suffix = token.low.partition("-")
    if token.kind == "number" and (found := _NUMBER.fullmatch(token.low)):
        amount, sign, suffix = Decimal(found[1] + found[3].replace(",", "")), found[2], found[4]
    elif token.kind == "word" and head in NUMBER_WORDS and not _is_pronoun(tokens, place):
        amount, sign = Decimal(NUMBER_WORDS[head]), ""
        if suffix in NUMBER_WORDS:
            amount, suffix = amount + NUMBER_WORDS[suffix], ""
    elif token.low in ("a", "an") and (after in MULTIPLIERS or (len(after) > 2 and _is_duration(after))):
        amount, sign, suffix = Decimal(1), "", ""
    else:
        return None
    length = 1
    if suffix == "k" or (suffix == "m" and sign):
        amount, suffix = amount * (1000 if suffix == "k" else 10**6), ""
    while word_at(tokens, place + length) in MULTIPLIERS:
        amount, length = amount * MULTIPLIERS[tokens[place + length].low], length + 1
    unit = unit_named(sign or suffix.partition("-")[0] or word_at(tokens, place + length))
    return Quantity(amount, unit, length) if abs(amount) < _LARGEST else None


def _is_pronoun(tokens: Sequence[Token], place: int) -> bool:
    """The "one" of "the new one" counts nothing."""
    ends_phrase = place + 1 == len(tokens) or not tokens[place + 1].is_content
    is_described = place > 1 and tokens[place - 1].is_content and word_at(tokens, place - 2) in ("the", "a", "an")
    is_pointed_at = word_at(tokens, place - 1) in ("this", "that", "each", "which")
    return tokens[place].low == "one" and ends_phrase and (is_described or is_pointed_at)


def _is_duration(word: str) -> bool:
    unit = unit_named(word)
    return unit is not None and unit.dimension in ("time", "calendar") and word != "second"


def iso_date(text: str) -> str | None:
    """A date with its month in words and a year, as YYYY-MM-DD."""
    month = next((at for at, name in enumerate(MONTHS, 1) if name[:3] in text.lower()), None)
    numbers = sorted(map(int, re.findall(r"\d+", text)))
    if month is None or len(numbers) != 2:
        return None
    try:
        return date(numbers[1], month, numbers[0]).isoformat()
    except ValueError:
        return None


def clock_time(text: str) -> str:
    """A time of day on the 24-hour clock."""
    found = re.fullmatch(r"(\d\d?)((?::\d\d)*) ?([ap])m", text.lower())
    if found is None:
        return text
    return f"{int(found[1]) % 12 + 12 * (found[3] == 'p'):02}{found[2] or ':00'}"
