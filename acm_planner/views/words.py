"""Values as text that is safe to display. Every format passes users' text through `plain`."""

import json
import re
from datetime import UTC, datetime
from typing import Any

# Controls, line separators, bidi overrides, invisible characters and lone surrogates. The joiners that scripts
# and emoji need are left alone.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufff9-\ufffb\ufffe\uffff"
    "\U000e0000-\U000e007f]"
)


def plain(text: str) -> str:
    """One line, in which each character that could move, hide or reorder text is spelt as its escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def prose(text: str) -> str:
    """Sentences, whose line breaks mean nothing."""
    return re.sub(r"[ \t\r\n]+", " ", text).strip()


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def binding(value: Any) -> str:
    """An input as its author thinks of it: a lone template bare, anything else as JSON."""
    is_template = isinstance(value, str) and value.startswith("${") and value.endswith("}")
    return value if is_template else compact(value)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def figure(value: Any) -> str:
    return f"{round(value, 3):g}" if is_number(value) else compact(value)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def duration(seconds: float) -> str:
    for unit, size, least in (("d", 86400, 2), ("h", 3600, 2), ("min", 60, 2), ("s", 1, 1)):
        if seconds >= size * least:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1000:.0f} ms"


def moment(timestamp: str) -> str:
    """An ISO 8601 time as people read it."""
    return f"{datetime.fromisoformat(timestamp).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def at_line(line: int | None) -> str:
    return f"line {line}" if line else ""
