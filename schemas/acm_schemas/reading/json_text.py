"""JSON, with the comments and trailing commas that editors allow."""

import json
import re
from typing import Any, NoReturn

from acm_schemas.diagnostics import Diagnostic, Segments, UsageError
from acm_schemas.limits import MAX_NESTING
from acm_schemas.reading.text import Spot, Text, whole_number

_BLANK = re.compile(r"(?:[\s\ufeff\u200b]++|(?://|#)[^\n]*+|/\*.*?\*/)*+", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\\n]++|\\.)*+"')
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(\.[0-9]++)?([eE][+-]?[0-9]++)?(?![\w.])")
_WORD = re.compile(r"[\w$.+-]+")
# NaN and the infinities are parsed so that they can be refused with their path.
_WORDS = {"true": True, "false": False, "null": None} | {word: float(word) for word in ("NaN", "Infinity", "-Infinity")}
_MEANT = {"true": "true", "false": "false", "none": "null", "null": "null", "undefined": "null"}
_read_string = json.JSONDecoder(strict=False).decode


def quick_json(content: str) -> tuple[Any] | None:
    """The value, if the text is strict JSON with no key twice. This is the path that clean files take."""
    try:
        return (json.loads(content, object_pairs_hook=_without_repeats),)
    except (ValueError, RecursionError):
        return None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a key appears twice")
    return members


def first_mark(content: str) -> str:
    """The first character that is neither space nor comment."""
    start = _after_blank(content, 0)
    return content[start : start + 1]


def parse_json(text: Text) -> tuple[Any, Spot]:
    return _Parser(text).document()


def _after_blank(content: str, offset: int) -> int:
    blank = _BLANK.match(content, offset)
    return blank.end() if blank else offset


class _Parser:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.content = text.content
        self.at = 0
        self.faults: list[Diagnostic] = []

    def document(self) -> tuple[Any, Spot]:
        parsed = self.value(())
        if self.peek():
            self.fail("There is more after the end of the document.", "Remove it, or check that the brackets pair up.")
        if self.faults:
            raise UsageError(self.faults)
        return parsed

    def peek(self) -> str:
        self.at = _after_blank(self.content, self.at)
        return self.content[self.at : self.at + 1]

    def value(self, segments: Segments) -> tuple[Any, Spot]:
        mark = self.peek()
        start = self.at
        if mark not in ("{", "["):
            return self.string() if mark == '"' else self.bare(), Spot(start)
        if len(segments) >= MAX_NESTING:
            raise self.text.too_deep(start)
        self.at += 1
        spots: dict[str | int, Spot] = {}
        value = self.members(segments, spots) if mark == "{" else self.items(segments, spots)
        return value, Spot(start, children=spots)

    def members(self, segments: Segments, spots: dict[str | int, Spot]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        while self.goes_on("}", first=not members):
            if self.peek() != '"':
                self.unexpected("a key in double quotes")
            start = self.at
            key = self.string()
            if self.peek() != ":":
                self.unexpected("':' after the key", "Put a colon between the key and its value.")
            self.at += 1
            if key in spots:
                self.faults.append(self.text.duplicate((*segments, key), spots[key].key or 0, start))
            members[key], spots[key] = self.value((*segments, key))
            spots[key].key = start
        return members

    def items(self, segments: Segments, spots: dict[str | int, Spot]) -> list[Any]:
        items: list[Any] = []
        while self.goes_on("]", first=not items):
            item, spots[len(items)] = self.value((*segments, len(items)))
            items.append(item)
        return items

    def goes_on(self, closer: str, *, first: bool) -> bool:
        """Pass over the comma before an entry, or over the closing bracket."""
        mark = self.peek()
        if mark == "," and not first:
            self.at += 1
            mark = self.peek()
        elif mark != closer and not first:
            self.unexpected(f"',' or '{closer}'", "A comma or a bracket may be missing before this.")
        if mark == closer:
            self.at += 1
        return mark != closer

    def string(self) -> str:
        match = _STRING.match(self.content, self.at)
        if not match:
            self.fail("The text has no closing quote on its line.", "Close it, and write a line break as \\n.")
        try:
            string: str = _read_string(match[0])
        except json.JSONDecodeError as error:
            self.at += error.pos
            self.fail("The backslash starts no valid escape.", "Write a backslash as \\\\.")
        self.at = match.end()
        return string

    def bare(self) -> Any:
        if number := _NUMBER.match(self.content, self.at):
            self.at = number.end()
            return float(number[0]) if number[1] or number[2] else whole_number(number[0])
        word = _WORD.match(self.content, self.at)
        if not word or word[0] not in _WORDS:
            meant = word and _MEANT.get(word[0].lower())
            self.unexpected("a value", f"JSON spells it {meant}." if meant else "")
        self.at = word.end()
        return _WORDS[word[0]]

    def unexpected(self, expected: str, hint: str = "") -> NoReturn:
        mark = self.peek()
        if not mark:
            self.fail(f"The file ends where {expected} is expected.", "It may be cut short, or lack a bracket.")
        if self.content.startswith("/*", self.at):
            self.fail("The comment is never closed.", "End it with */.")
        if mark in "'`\u2018\u2019\u201c\u201d\u201e":
            hint = 'JSON needs straight double quotes (").'
        word = _WORD.match(self.content, self.at)
        hint = hint or ("Put text in double quotes." if word else "Remove it, or add what is missing.")
        self.fail(f"Expected {expected}, found {word[0][:40] if word else mark!r}.", hint)

    def fail(self, message: str, hint: str) -> NoReturn:
        raise UsageError([*self.faults, self.text.fault(self.at, "syntax", f"Invalid JSON. {message}", hint)]) from None
