"""Faults as data: a stable code, the place, the cause and the remedy."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from importlib.util import find_spec
from typing import Any, Literal, Self

Severity = Literal["error", "warning", "info"]
Segments = tuple[str | int, ...]

_PLAIN_KEY = re.compile(r"[A-Za-z_$][\w$-]*")
_SEGMENT = re.compile(r'\[([0-9]{1,9})\]|\["((?:[^"\\]|\\.)*)"\]|([^.\[]+)', re.DOTALL)


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One fault. `path` is a place in a document, such as `plans[0].tasks[2].input.amount`."""

    code: str
    message: str
    hint: str = ""
    path: str = ""
    severity: Severity = "error"
    file: str | None = None
    line: int | None = None
    column: int | None = None
    excerpt: str | None = None  # The text of a script's line.

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line, self.column) if part is not None)
        text = ": ".join(part for part in (place, self.path, self.message) if part)
        text = f"{text} [{self.code}] {self.hint}".rstrip()
        return f"{text}\n    {self.excerpt.strip()}" if self.excerpt else text


class AcmError(Exception):
    """Something was refused. `diagnostics` holds every reason."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(self.diagnostics)

    @classmethod
    def of(cls, code: str, message: str, hint: str = "", *, path: str = "", file: str | None = None) -> Self:
        return cls([Diagnostic(code, message, hint, path, file=file)])

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class UsageError(AcmError):
    """A wrong call or an unreadable file. The command line exits with 2."""


def child_path(path: str, *segments: str | int) -> str:
    """Extend a document path: `child_path("tasks", 0, "input")` is `tasks[0].input`."""
    for segment in segments:
        if isinstance(segment, int):
            path += f"[{segment}]"
        elif _PLAIN_KEY.fullmatch(segment):
            path += f".{segment}" if path else segment
        else:
            path += '["' + segment.replace("\\", "\\\\").replace('"', '\\"') + '"]'
    return path


def under(path: str, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The faults of a part of a document, with paths from the whole."""
    return [replace(fault, path=f"{path}.{fault.path}" if fault.path else path) for fault in diagnostics]


def path_segments(path: str) -> Segments:
    """The reverse of `child_path`."""
    return tuple(
        int(index) if index else plain or re.sub(r"\\(.)", r"\1", quoted)
        for index, quoted, plain in _SEGMENT.findall(path)
    )


def kind_in_words(value: Any) -> str:
    """A value's type, in the words that messages use."""
    if value is None:
        return "null"
    kinds = ((bool, "a boolean"), (int | float, "a number"), (str, "text"), (list, "a list"), (dict, "an object"))
    return next((words for kind, words in kinds if isinstance(value, kind)), f"a {type(value).__name__}")


def close_names(name: str, known: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """Up to three of `known` that are spelt like `name`, the closest first."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    return [by_folded[match] for match in get_close_matches(name.casefold(), by_folded, cutoff=cutoff)]


def did_you_mean(close: Sequence[str]) -> str:
    return f"Did you mean {' or '.join(map(repr, close[:3]))}?"


def near_matches(name: str, known: Iterable[str]) -> str:
    """A hint that names the closest of `known`, or lists them when none is close."""
    names = sorted(set(known))
    if close := close_names(name, names):
        return did_you_mean(close)
    if not names:
        return ""
    return "Known: " + ", ".join(map(repr, names[:8])) + (f" and {len(names) - 8} more." if len(names) > 8 else ".")


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise UsageError.of(
            "missing-extra",
            f"This needs the '{extra}' extra, which is not installed.",
            f"In a clone of acm-planner, run: pip install '.[{extra}]'",
        )
