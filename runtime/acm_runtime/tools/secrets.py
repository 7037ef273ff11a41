"""Keeping secrets out of everything that is shown or stored."""

import json
import logging
import os
import re
from base64 import b64encode
from typing import Any
from urllib.parse import unquote

# Replacing every "1" or "eu" would corrupt ordinary output. A shorter value is hidden only if its name suggests a
# secret, and only where it stands alone.
_SHORTEST = 6
_SECRET_NAME = re.compile(r"(token|key|secret|passw(or)?d|pass|pin|auth|authorization|cookie|credentials?)$", re.I)
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) +(\S+)", re.I)
_URL_PASSWORD = re.compile(r"://([^/:@]*):([^/@]+)@")
_LONGEST_EXCERPT = 1000


def looks_secret(name: str, value: str) -> bool:
    """For a value that nobody has declared a secret."""
    return len(value) > _SHORTEST and bool(_SECRET_NAME.search(name))


class Secrets(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._names: dict[str, str] = {}
        self._longest_first: list[str] = []
        self._pattern: re.Pattern[str] | None = None

    def add(self, name: str, value: str) -> None:
        """Hide `value` from now on, also as a URL, JSON or Python would spell it."""
        value = value.strip()
        if not value or (len(value) < _SHORTEST and not _SECRET_NAME.search(name)):
            return
        self._names = dict.fromkeys((value, *_SCHEME.findall(value)), name) | self._names
        self._longest_first = sorted(self._names, key=len, reverse=True)
        # The empty group at the end tells which secret matched, and leaves `re` its fast scan for a first character.
        self._pattern = re.compile("|".join(f"{_pattern(secret)}()" for secret in self._longest_first))
        self.add_url_password(name, value)

    def add_url_password(self, name: str, url: str) -> None:
        for user, password in _URL_PASSWORD.findall(url):
            self.add(name, unquote(password))
            self.add(name, b64encode(unquote(f"{user}:{password}").encode(errors="replace")).decode())

    def redact(self, value: Any) -> Any:
        """Text or any JSON value, with each secret replaced by its variable's name."""
        if self._pattern is None:
            return value
        if isinstance(value, str):
            return self._pattern.sub(self._replacement, value)
        if isinstance(value, dict):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact(item) for item in value]
        if type(value) is int and str(value) in self._names:
            return self.redact(str(value))
        return value

    def excerpt(self, text: str, *, from_end: bool = False) -> str:
        """Part of a long text for a message. It is redacted first, since a cut could split a secret."""
        text = str(self.redact(text)).strip()
        if len(text) <= _LONGEST_EXCERPT:
            return text
        return f"...{text[-_LONGEST_EXCERPT:]}" if from_end else f"{text[:_LONGEST_EXCERPT]}..."

    def filter(self, record: logging.LogRecord) -> bool:
        """httpx logs each URL, and some hold a key."""
        record.msg, record.args = self.redact(record.getMessage()), None
        return True

    def _replacement(self, found: re.Match[str]) -> str:
        assert found.lastindex
        return f"[redacted {self._names[self._longest_first[found.lastindex - 1]]}]"


def redact_environment(message: str) -> str:
    """Hide each variable that is named like a secret. Python code reads what it likes, and its errors may quote it."""
    secrets = Secrets()
    for name, value in os.environ.items():
        if looks_secret(name, value):
            secrets.add(name, value)
    redacted: str = secrets.redact(message)
    return redacted


def _pattern(secret: str) -> str:
    spelt = "".join(map(_spellings, secret))
    return spelt if len(secret) >= _SHORTEST else rf"(?<!\w){spelt}(?!\w)"


def _spellings(character: str) -> str:
    """Encoders disagree on which characters to escape, so each one may come in any of its forms."""
    if character.isascii() and character.isalnum():
        return character
    percent = "".join(f"%{byte:02X}" for byte in character.encode(errors="replace"))
    escapes = (json.dumps(character)[1:-1], repr(character)[1:-1], f"\\u{ord(character):04x}", f"\\{character}")
    forms = {character, percent, percent.lower(), *escapes, "+" if character == " " else character}
    return f"(?:{'|'.join(map(re.escape, sorted(forms, key=len, reverse=True)))})"
