"""Keeping secrets out of everything that is shown or stored."""

import json
import logging
import re
from typing import Any
from urllib.parse import quote, quote_plus, unquote

# Replacing every "1" or "eu" would corrupt ordinary output. A shorter value is hidden only if its name suggests a
# secret, and only where it stands alone.
_SHORTEST = 6
_SECRET_NAME = re.compile(r"(token|key|secret|passw(or)?d|pass|pin|auth|authorization|cookie|credentials?)$", re.I)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +(\S+)", re.I)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/@]+)@")
_LONGEST_EXCERPT = 1000


def suggests_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


class Secrets(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._names: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None

    def add(self, name: str, value: str) -> None:
        """Hide `value` from now on, also as a URL, JSON or Python would spell it."""
        value = value.strip()
        if not value or (len(value) < _SHORTEST and not suggests_secret(name)):
            return
        for part in (value, *_SCHEME.findall(value), *map(unquote, _URL_PASSWORD.findall(value))):
            raw = part.encode(errors="replace")
            spellings = (part, quote(raw), quote(raw, safe=""), quote_plus(raw), json.dumps(part)[1:-1])
            self._names = dict.fromkeys((*spellings, repr(part)[1:-1]), name) | self._names
        self._pattern = re.compile("|".join(map(_pattern, sorted(self._names, key=len, reverse=True))))

    def redact(self, value: Any) -> Any:
        """Text or any JSON value, with each secret replaced by its variable's name."""
        if self._pattern is None:
            return value
        if isinstance(value, str):
            return self._pattern.sub(lambda found: f"[redacted {self._names[found[0]]}]", value)
        if isinstance(value, dict):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact(item) for item in value]
        if type(value) is int and str(value) in self._names:
            return self.redact(str(value))
        return value

    def excerpt(self, text: str, *, from_end: bool = False) -> str:
        """Part of a long text for a message. It is redacted first, since a cut could split a secret."""
        text = self.redact(text).strip()
        if len(text) <= _LONGEST_EXCERPT:
            return text
        return f"...{text[-_LONGEST_EXCERPT:]}" if from_end else f"{text[:_LONGEST_EXCERPT]}..."

    def filter(self, record: logging.LogRecord) -> bool:
        """httpx logs each URL, and some hold a key."""
        record.msg, record.args = self.redact(record.getMessage()), None
        return True


def _pattern(secret: str) -> str:
    return re.escape(secret) if len(secret) >= _SHORTEST else rf"(?<!\w){re.escape(secret)}(?!\w)"
