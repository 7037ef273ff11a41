"""Where checks put what they find."""

from collections import Counter
from collections.abc import Callable, Collection

from acm_schemas.diagnostics import Diagnostic, Segments, Severity, child_path, close_names, near_matches

MAX_FINDINGS = 1000
_MAX_NAMES_COMPARED = 300_000


class Findings:
    """Diagnostics without repeats. At most MAX_FINDINGS of each severity are listed; the rest are counted.

    `place` turns the path that a check gives into the one in the document. Warnings with a `muted` code are dropped.
    """

    def __init__(self, muted: Collection[str] = ()) -> None:
        self.place: Callable[[Segments], Segments] = tuple
        self._muted = muted
        self._listed: dict[Diagnostic, None] = {}
        self._unlisted: Counter[Severity] = Counter()
        self._names_compared = 0
        self._warnings = 0
        self.errors = 0

    def error(self, code: str, at: Segments, message: str, hint: str) -> None:
        self.add("error", code, at, message, hint)

    def warn(self, code: str, at: Segments, message: str, hint: str) -> None:
        self.add("warning", code, at, message, hint)

    def add(self, severity: Severity, code: str, at: Segments, message: str, hint: str) -> None:
        if severity == "error":
            count = self.errors = self.errors + 1
        elif code in self._muted:
            return
        else:
            count = self._warnings = self._warnings + 1
        if count > MAX_FINDINGS:
            self._unlisted[severity] += 1
        else:
            self._listed[Diagnostic(code, message, hint, child_path("", *self.place(at)), severity)] = None

    @property
    def count(self) -> int:
        return self.errors + self._warnings

    def suggest(self, name: object, known: Collection[str]) -> str:
        return (self.can_compare(known) and near_matches(str(name), known)) or "Correct the name."

    def closest(self, name: str, known: Collection[str], cutoff: float = 0.6) -> list[str]:
        return close_names(name, known, cutoff) if self.can_compare(known) else []

    def can_compare(self, known: Collection[str]) -> bool:
        """False once a plan with thousands of wrong names has made near matches too dear."""
        self._names_compared += len(known)
        return self._names_compared <= _MAX_NAMES_COMPARED

    def diagnostics(self) -> list[Diagnostic]:
        return [*self._listed] + [
            Diagnostic("too-many-faults", f"{count:,} more {kind}s are not listed.", "Mend these first.", "", kind)
            for kind, count in self._unlisted.items()
        ]
