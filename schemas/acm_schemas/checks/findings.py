"""Where checks put what they find."""

from collections import Counter
from collections.abc import Collection

from acm_schemas.diagnostics import Diagnostic, Severity, Steps, child_path, near_matches

MAX_FINDINGS = 1000
_MAX_NAMES_COMPARED = 100_000


class Findings:
    """Diagnostics without repeats. At most MAX_FINDINGS of each severity are listed; the rest are counted."""

    def __init__(self) -> None:
        self._listed: dict[Diagnostic, None] = {}
        self._unlisted: Counter[Severity] = Counter()
        self._names_compared = 0
        self._warnings = 0
        self.errors = 0

    def error(self, code: str, at: Steps, message: str, hint: str) -> None:
        self.add("error", code, at, message, hint)

    def warn(self, code: str, at: Steps, message: str, hint: str) -> None:
        self.add("warning", code, at, message, hint)

    def add(self, severity: Severity, code: str, at: Steps, message: str, hint: str) -> None:
        if severity == "error":
            count = self.errors = self.errors + 1
        else:
            count = self._warnings = self._warnings + 1
        if count > MAX_FINDINGS:
            self._unlisted[severity] += 1
        else:
            self._listed[Diagnostic(code, message, hint, child_path("", *at), severity)] = None

    def suggest(self, name: object, known: Collection[str]) -> str:
        """Near matches, until a plan with thousands of wrong names has made them too dear."""
        self._names_compared += len(known)
        affordable = self._names_compared <= _MAX_NAMES_COMPARED
        return (affordable and near_matches(str(name), known)) or "Correct the name."

    def diagnostics(self) -> list[Diagnostic]:
        return [*self._listed] + [
            Diagnostic("too-many-faults", f"{count:,} more {kind}s are not listed.", "Mend these first.", "", kind)
            for kind, count in self._unlisted.items()
        ]
