"""A condition's phrase as simple claims joined by "and" and "or", and what each claim compares."""

from collections.abc import Sequence
from dataclasses import dataclass

from acm_planner.planning.english.parsing.predicates import has_finite_verb
from acm_planner.planning.english.parsing.quantities import Quantity, quantity_at
from acm_planner.planning.english.parsing.tokens import Phrases, Token, Tokens, text_of, word_at
from acm_planner.planning.english.parsing.words import DETERMINERS, NEGATIONS, NUMBER_WORDS, PRONOUNS, stem_set

_MORE = "more|greater|higher|larger|bigger|longer|older|heavier|later"
_LESS = "less|fewer|lower|smaller|shorter|younger|lighter|cheaper|earlier|sooner"


def _each(words: str, form: str) -> str:
    return "|".join(form.format(word) for word in words.split("|"))


_COMPARISONS = {
    ">=": Phrases(
        f">=|≥|at least|at or above|at or over|equal to or above|a minimum of|reaches|reach|reached|hits|meets|"
        f"{_each(_MORE, '{} than or equal to')}|{_each(_MORE + '|above|over|up', 'or {}')}|and up|and above|and over|+|"
        f"{_each(_MORE, 'equal to or {} than')}"
    ),
    "<=": Phrases(
        f"<=|≤|at most|up to|up to and including|within|"
        f"at or below|at or under|a maximum of|{_each(_LESS, '{} than or equal to')}|"
        f"{_each(_LESS + '|below|under', 'or {}')}|and below|and under|{_each(_LESS, 'equal to or {} than')}"
    ),
    ">": Phrases(
        f">|over|above|exceed|exceeds|exceeded|exceeding|beyond|past|tops|in excess of|{_each(_MORE, '{} than')}|"
        "more expensive than|after|north of|upwards of"
    ),
    "<": Phrases(f"<|under|below|beneath|short of|south of|{_each(_LESS, '{} than')}|before"),
    "===": Phrases("=|==|===|exactly|equal to|equals|the same as"),
    "!==": Phrases("!=|!==|other than|anything but|different from|differs from"),
    "worse or equal": Phrases("or worse|or more severe"),
    "better or equal": Phrases("or better|or less severe"),
    "worse": Phrases("worse than"),
    "better": Phrases("better than"),
    "between": Phrases("between"),
}
RELATIVE = frozenset(f"{_MORE}|{_LESS}|over|above|under|below|beyond|worse|better".split("|"))
_LACKING = ("free", "lacks", "lacking")
_DENYING = NEGATIONS | {"without", "non"}

GOOD = stem_set(
    "pass succeed success successful ok okay fine good green clean clear valid healthy safe legitimate legit "
    "available eligible allow verify confirm approve accept correct normal recover stable intact compliant"
)
BAD = stem_set("fail failure red bad broken break error flag suspicious invalid block deny reject wrong analysis")
SCALE = ("none", "minimal", "low", "minor", "small", "normal", "medium", "moderate", "high", "major", "large", "severe",
         "urgent", "critical")  # fmt: skip
"""Degree words, from least to most."""


@dataclass(frozen=True, slots=True)
class Claim:
    """One simple claim. `joint` ties it to the claim before."""

    tokens: Tokens
    joint: str
    words: Tokens
    """Its content, less the comparison and the amounts."""
    denied: bool
    comparison: str | None
    compared_at: int
    """The offset in the goal of the comparison."""
    amounts: tuple[Quantity, ...]

    @property
    def text(self) -> str:
        return text_of(self.tokens)

    @property
    def is_bare(self) -> bool:
        """Whether it has no subject or verb of its own, as the end of "is late or lost"."""
        has_subject = word_at(self.tokens, 0) in PRONOUNS | {"the"}
        return not has_finite_verb(self.tokens) and not has_subject and len(self.words) <= 1


def comparison_at(tokens: Sequence[Token], place: int) -> tuple[str, int]:
    found = ((name, phrases.at(tokens, place)) for name, phrases in _COMPARISONS.items())
    name, length = max(found, key=lambda pair: pair[1])
    is_joint = word_at(tokens, place) in ("or", "and") and (end := place + length) < len(tokens)
    starts_another = is_joint and (word_at(tokens, end) == "than" or quantity_at(tokens, end) is not None)
    return (name, length) if length and not starts_another else ("", 0)


def compares(tokens: Sequence[Token]) -> bool:
    """Whether it holds a comparison with a number."""
    numbers = [at for at, token in enumerate(tokens) if token.kind == "number" or token.low in NUMBER_WORDS]
    places = (at for near in numbers for at in range(max(0, near - 5), min(len(tokens), near + 3)))
    return any(comparison_at(tokens, at)[1] for at in places)


def comparing_words(tokens: Tokens) -> list[Token]:
    return [token for at in range(len(tokens)) for token in tokens[at : at + comparison_at(tokens, at)[1]]]


def is_relative(tokens: Sequence[Token]) -> bool:
    """Whether it means the other side of a threshold just named: "below that", "if it is less"."""
    others = [token for token in tokens if token.low not in RELATIVE]
    return len(others) < len(tokens) and not any(token.is_content or token.low in NEGATIONS for token in others)


def claims(tokens: Tokens) -> list[Claim]:
    parts: list[tuple[str, list[Token]]] = [("", [])]
    place, in_range = 0, False
    while place < len(tokens):
        name, length = comparison_at(tokens, place)
        word = tokens[place].low
        if not length and word in ("and", "or", "but", "nor", ",") and not (in_range and word == "and"):
            joint = "and" if word == "but" else word
            parts = [*(parts if parts[-1][1] or len(parts) == 1 else parts[:-1]), (joint, [])]
        else:
            in_range = name == "between" or (in_range and word != "and")
            parts[-1][1].extend(tokens[place : place + max(1, length)])
        place += max(1, length)
    # The commas of "a, b or c" mean what the last joint does.
    joints = [next((j for j, _ in parts[at:] if j != ","), "and") for at in range(len(parts))]
    return [_claim(tuple(part), joint) for joint, (_, part) in zip(joints, parts, strict=True) if part]


def _claim(tokens: Tokens, joint: str) -> Claim:
    words: list[Token] = []
    amounts: list[Quantity] = []
    comparison, compared_at, place = None, 0, 0
    while place < len(tokens):
        name, length = comparison_at(tokens, place)
        stands_alone = word_at(tokens, place - 1) in DETERMINERS or not (comparison or place + 1 < len(tokens))
        is_pronoun = tokens[place].low == "one" and stands_alone
        amount = None if is_pronoun else quantity_at(tokens, place)
        if length and comparison is None:
            comparison, compared_at = name, tokens[place].start
        elif amount:
            amounts.append(amount)
            length = amount.length
        elif tokens[place].is_content:
            words.append(tokens[place])
        place += max(1, length)
    denials = sum(token.low in _DENYING for token in tokens) + (joint == "nor")
    lacks = [word for word in words if word.low in _LACKING and word is not words[-1]]
    denials, words = denials + len(lacks), [word for word in words if word not in lacks]
    joint = "and" if joint == "nor" else joint
    return Claim(tokens, joint, tuple(words), denials % 2 == 1, comparison, compared_at, tuple(amounts))
