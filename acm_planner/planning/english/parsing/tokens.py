"""A goal's text as tokens. A quotation, an address, a date or a bracketed value is one token, whatever it holds."""

import re
from collections.abc import Iterable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Literal, cast

from acm_planner.planning.english.parsing.words import FUNCTION_WORDS, content_stems, pieces

Kind = Literal[
    "word", "mark", "quote", "data", "url", "email", "path", "date", "time", "phone", "number", "code", "name"
]

MONTHS = tuple(pieces("january february march april may june july august september october november december"))
_MONTH = "(?:" + "|".join(f"{name[:3].title()}(?:{name[3:]})?" for name in MONTHS) + r"|Sept)\b"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?\b"
_END = r"(?![\w@]|[-./:]\w)"
_PATTERNS = {
    "quote": r"\"[^\"]*\"|“[^”]*”|`[^`]*`|(?<!\w)['‘](?:[^'’]|(?<=\w)['’](?=\w))+['’](?!\w)",
    "url": r"(?:[a-z][a-z0-9+]{1,15}://|www\.)[^\s\"'<>]*[^\s\"'<>.,;:!?)]",
    "email": r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "path": r"(?<![\w)])(?:~|\.{1,2}|[A-Z]:)?[/\\][\w./\\-]*[\w/]",
    "date": rf"\d{{4}}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:Z|[+-]\d\d:\d\d)?)?|\d{{1,4}}/\d\d?/\d{{2,4}}"
    rf"|{_MONTH}\.? {_DAY}(?:,? \d{{4}})?|{_DAY} (?:of )?{_MONTH}(?:,? \d{{4}})?",
    "time": r"\d\d?(?::\d\d){1,2}(?: ?(?i:[ap]m)\b)?|\d\d? ?(?i:[ap]m)\b",
    "phone": rf"(?:\+\d[\d-]{{6,}}\d|(?:\(\d{{3}}\) ?|\d{{3}}-)?\d{{3}}-\d{{4}}){_END}",
    "number": rf"(?:(?<![\w)])-)?[$€£¥]?(?:\d{{1,3}}(?:,\d{{3}})+|\d+)(?:\.\d+)?(?:e-?\d+)?"
    rf"(?:%|°[CF]?|(?:-[a-z]+)+\b|[A-Za-z]{{1,4}}(?:/[a-z]+)?{_END}|{_END})",
    "clitic": r"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))\b",
    "abbreviation": r"(?:Mr|Mrs|Ms|Dr|Prof|St|vs|No(?=\. \d)|e\.g|i\.e|(?:Inc|Ltd|Corp|Co|etc)(?=\.,? [a-z]))\.",
    "word": r"#?\w+?(?=(?i:n['’]t)\b)|#?\w+(?:[-./:&+]\w+|['’](?!(?i:s|re|ve|ll|d|m)\b)\w+)*(?:\+\+|#)?",
    "mark": r"[<>!=]=+|\n|\S",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_CLIPPED = {"ca": "can", "wo": "will", "sha": "shall"}
_RUN_TOGETHER = re.compile(r"(?i)(do|does|did|is|are|was|has|have|should|ca|wo)nt|(can)not")
_CODE = re.compile(r"[\d_#]|\w[./:]\w")
_CLOSERS = {"[": "]", "{": "}"}


@dataclass(frozen=True, slots=True)
class Token:
    kind: Kind
    text: str
    low: str
    start: int
    end: int
    stems: tuple[str, ...] = ()

    @property
    def is_content(self) -> bool:
        return self.kind != "mark" and self.low not in FUNCTION_WORDS


Tokens = tuple[Token, ...]


def tokenize(text: str) -> Tokens:
    return tuple(_scan(text))


def _scan(text: str) -> Iterator[Token]:
    position = 0
    while found := _TOKEN.search(text, position):
        start, position = found.span()
        kind, raw = found.lastgroup, found[0]
        low = raw.lower().replace("’", "'")
        if raw in _CLOSERS and (end := _closing(text, start)):
            position = end
            yield Token("data", text[start:end], text[start:end].lower(), start, end)
        elif kind == "clitic":
            yield Token("word", raw, "not" if low == "n't" else low, start, position)
        elif kind == "word" and (joined := _RUN_TOGETHER.fullmatch(low)):
            verb = joined[1] or joined[2]
            yield Token("word", raw[: len(verb)], _CLIPPED.get(verb, verb), start, start + len(verb))
            yield Token("word", raw[len(verb) :], "not", start + len(verb), position)
        elif kind in ("word", "abbreviation"):
            if text[position : position + 3].lower() in ("n't", "n’t"):
                low = _CLIPPED.get(low, low)
            stems = () if low in FUNCTION_WORDS else content_stems(raw)
            yield Token("code" if kind == "word" and _CODE.search(raw) else "word", raw, low, start, position, stems)
        else:
            stems = content_stems(raw) if kind in ("quote", "number") else ()
            yield Token(cast(Kind, kind), raw, low, start, position, stems)


def _closing(text: str, start: int) -> int | None:
    opener, depth = text[start], 0
    for position in range(start, min(len(text), start + 4000)):
        depth += (text[position] == opener) - (text[position] == _CLOSERS[opener])
        if depth == 0:
            return position + 1
    return None


def stems_of(tokens: Sequence[Token]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(stem for token in tokens for stem in token.stems))


def text_of(tokens: Sequence[Token]) -> str:
    """The tokens as they were written, with runs of white space closed up."""
    return "".join(
        (" " if place and token.start > tokens[place - 1].end else "") + token.text
        for place, token in enumerate(tokens)
    )


def word_at(tokens: Sequence[Token], place: int) -> str:
    return tokens[place].low if 0 <= place < len(tokens) else ""


def has_any(tokens: Iterable[Token], words: AbstractSet[str]) -> bool:
    return any(token.low in words for token in tokens)


class Phrases:
    """Fixed phrases, written between bars."""

    def __init__(self, phrases: str) -> None:
        self._by_first: dict[str, list[list[str]]] = {}
        for words in sorted((phrase.split() for phrase in phrases.split("|")), key=len, reverse=True):
            self._by_first.setdefault(words[0], []).append(words)

    def at(self, tokens: Sequence[Token], place: int = 0) -> int:
        """The length of the longest phrase that starts at `place`, or 0."""
        for words in self._by_first.get(word_at(tokens, place), ()):
            if [token.low for token in tokens[place : place + len(words)]] == words:
                return len(words)
        return 0

    def within(self, tokens: Sequence[Token]) -> bool:
        return any(self.at(tokens, place) for place in range(len(tokens)))
