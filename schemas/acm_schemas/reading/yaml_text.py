"""YAML 1.2's core schema over PyYAML's events, so that `NO`, `on` and `2026-01-02` stay text and no tag builds code."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn

import yaml

from acm_schemas.diagnostics import Diagnostic, Segments, UsageError
from acm_schemas.limits import MAX_ALIAS_VALUES, MAX_NESTING
from acm_schemas.reading.text import Spot, Text, whole_number

_WORDS: dict[str, Any] = (
    dict.fromkeys(("", "~", "null", "Null", "NULL"))
    | dict.fromkeys(("true", "True", "TRUE"), True)
    | dict.fromkeys(("false", "False", "FALSE"), False)
    | {sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")}
    | dict.fromkeys((".nan", ".NaN", ".NAN"), float("nan"))
)
_NUMBER = re.compile(
    r"([-+]?[0-9]++)|(0o[0-7]++|0x[0-9a-fA-F]++)|[-+]?(?:\.[0-9]++|[0-9]++(?:\.[0-9]*+)?)(?:[eE][-+]?[0-9]++)?"
)
_CORE = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"null": (type(None),), "bool": (bool,), "int": (int,), "float": (int, float)}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
# Where only a space will do: in indentation, or after a key's colon.
_FALSE_SPACE = re.compile(r"^[ -]*+(?:[\w$-]++:)?([\xa0\u2000-\u200b\u202f\u3000])", re.MULTILINE)
_OLD_LINE_BREAKS = "\x85\u2028\u2029"
_QUOTE_IT = "Put text in quotes if it holds ': ', ' #' or braces, or starts with a sign such as ! * & @ or a quote."
_CHARACTERS_A_VALUE = 64


def parse_yaml(text: Text) -> tuple[Any, Spot]:
    return _Parser(text).document()


def _plain_scalar(word: str) -> Any:
    if word in _WORDS:
        return _WORDS[word]
    if number := _NUMBER.fullmatch(word):
        return whole_number(word) if number[1] else int(word, 0) if number[2] else float(word)
    return word


class _Parser:
    def __init__(self, text: Text) -> None:
        self.text = text
        self.faults: list[Diagnostic] = []
        self.anchors: dict[str, tuple[Any, Spot, int]] = {}
        self.size = 0  # Values so far, as if aliases were written out.
        self.aliased = 0
        content = text.content
        self.restore: dict[int, str] = {}
        if any(character in content for character in _OLD_LINE_BREAKS):
            # These are text in 1.2, but the scanner follows 1.1 and would fold them: it sees stand-ins.
            unused = (point for point in range(0xF0000, 0x10FFFE) if chr(point) not in content)
            self.restore = dict(zip(islice(unused, 3), _OLD_LINE_BREAKS, strict=False))
            content = content.translate({ord(old): point for point, old in self.restore.items()})
        self.events: Iterator[Any] = yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))

    def document(self) -> tuple[Any, Spot]:
        if control := _UNPRINTABLE.search(self.text.content):
            self.fail(control.start(), f"It holds the control character U+{ord(control[0]):04X}.", "Remove it.")
        try:
            starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
            documents = [parsed for _ in starts if (parsed := self.value(next(self.events), ()))[0] is not None]
        except yaml.MarkedYAMLError as error:
            self.explain(error)
        if len(documents) > 1:
            self.fail(documents[1][1].value, "The file holds more than one document.", "Give each a file of its own.")
        if self.faults:
            raise UsageError(self.faults)
        return documents[0] if documents else (None, Spot(0))

    def value(self, event: Any, segments: Segments) -> tuple[Any, Spot]:
        kind, start = type(event), event.start_mark.index
        if kind is yaml.AliasEvent:
            return self.alias(event.anchor, start)
        before = self.size
        self.size += 1
        if kind is yaml.ScalarEvent:
            value, spot = self.scalar(event), Spot(start)
        else:
            if len(segments) >= MAX_NESTING:
                raise self.text.too_deep(start)
            if event.tag not in (None, _CORE + "map", _CORE + "seq"):
                self.refuse_tag(event)
            spots: dict[str | int, Spot] = {}
            value = self.members(segments, spots) if kind is yaml.MappingStartEvent else self.items(segments, spots)
            spot = Spot(start, children=spots)
        if event.anchor:
            self.anchors[event.anchor] = value, spot, self.size - before
        return value, spot

    def scalar(self, event: Any) -> Any:
        word = event.value.translate(self.restore) if self.restore else event.value
        self.size += len(word) // _CHARACTERS_A_VALUE
        if not event.style and not word.isascii() and self.starts_line(event.start_mark.index):
            self.refuse_false_space(event.start_mark.index, event.end_mark.index)
        if event.tag is None:
            return word if event.style else _plain_scalar(word)
        if event.tag in (_CORE + "str", _CORE + "timestamp"):
            return word
        value = _plain_scalar(word)
        if type(value) not in _TAGGED_TYPES.get(event.tag.removeprefix(_CORE), ()):
            self.refuse_tag(event)
        return value

    def alias(self, anchor: str, start: int) -> tuple[Any, Spot]:
        if anchor not in self.anchors:
            self.fail(start, f"The alias *{anchor} has no finished anchor before it.", f"Define it first. {_QUOTE_IT}")
        value, spot, size = self.anchors[anchor]
        self.size += size
        self.aliased += size
        if self.aliased > MAX_ALIAS_VALUES:
            message = f"The aliases expand to more than the limit of {MAX_ALIAS_VALUES:,} values."
            raise UsageError([self.text.fault(start, "too-large", message, "Use fewer aliases of aliases.")])
        return value, Spot(start, children=spot.children)

    def items(self, segments: Segments, spots: dict[str | int, Spot]) -> list[Any]:
        items: list[Any] = []
        while type(event := next(self.events)) is not yaml.SequenceEndEvent:
            item, spots[len(items)] = self.value(event, (*segments, len(items)))
            items.append(item)
        return items

    def members(self, segments: Segments, spots: dict[str | int, Spot]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        written: dict[str, int] = {}
        while type(event := next(self.events)) is not yaml.MappingEndEvent:
            key, start = self.key(event, segments), event.start_mark.index
            if key in written:
                self.faults.append(self.text.duplicate((*segments, key), written[key], start))
            written[key] = start
            value, spot = self.value(next(self.events), (*segments, key))
            if key == "<<" and not getattr(event, "style", None):
                self.merge(value, spot, members, spots)
            else:
                members[key], spots[key] = value, Spot(spot.value, start, spot.children)
        return members

    def key(self, event: Any, segments: Segments) -> str:
        """JSON's keys are text, so `200:` and `true:` are kept as they were typed."""
        key, spot = self.value(event, (*segments, ""))
        if isinstance(key, str):
            return key
        if type(event) is not yaml.ScalarEvent:
            self.fail(spot.value, "A key must be text.", _QUOTE_IT)
        return str(event.value)

    def merge(self, value: Any, spot: Spot, members: dict[str, Any], spots: dict[str | int, Spot]) -> None:
        inner = spot.children or {}
        for base, base_spot in zip(value, inner.values(), strict=True) if isinstance(value, list) else [(value, spot)]:
            if not isinstance(base, dict):
                self.fail(spot.value, "Only mappings can be merged with <<.", "Give it an alias of a mapping.")
            for key, key_spot in (base_spot.children or {}).items():
                members.setdefault(str(key), base[key])
                spots.setdefault(key, key_spot)

    def starts_line(self, offset: int) -> bool:
        before = self.text.content[max(offset - 200, 0) : offset]
        return not before.rpartition("\n")[2].strip(" -")

    def refuse_false_space(self, start: int, end: int) -> None:
        """Text copied from a web page has no-break spaces, which YAML would take as part of a key or a value."""
        if found := _FALSE_SPACE.search(self.text.content[start:end]):
            message = f"A no-break or other special space (U+{ord(found[1]):04X}) stands where a plain one must."
            self.fail(start + found.start(1), message, "Type it again as an ordinary space.")

    def refuse_tag(self, event: Any) -> NoReturn:
        tag = event.tag.replace(_CORE, "!!")
        self.fail(event.start_mark.index, f"The tag {tag} is not allowed here.", f"Remove it. {_QUOTE_IT}")

    def explain(self, error: yaml.MarkedYAMLError) -> NoReturn:
        content = self.text.content
        offset = min(error.problem_mark.index if error.problem_mark else 0, len(content))
        message = str(error.problem)
        if "nesting depth" in message:  # The scanner reads ahead, and may meet its own limit before we meet ours.
            raise self.text.too_deep(offset) from None
        self.refuse_false_space(0, offset + 1)
        if error.context and error.context_mark:
            message += f", {error.context} from line {self.text.position(error.context_mark.index)[0]}"
        if "\t" in content[content.rfind("\n", 0, offset) + 1 : offset + 1]:
            self.fail(offset, "A tab is used for indentation.", "Indent with spaces.")
        self.fail(offset, f"{message[:1].upper()}{message[1:]}.", f"Check the indentation. {_QUOTE_IT}")

    def fail(self, offset: int, message: str, hint: str) -> NoReturn:
        raise UsageError([*self.faults, self.text.fault(offset, "syntax", f"Invalid YAML. {message}", hint)]) from None
