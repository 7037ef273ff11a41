"""Values from the environment, and keeping them out of everything that is shown or stored."""

import json
import re
from typing import Any
from urllib.parse import quote, quote_plus

# Replacing a value as short as "1" or "eu" would corrupt ordinary output, and would hide nothing.
SHORTEST_SECRET = 6


class Secrets:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._pattern: re.Pattern[str] | None = None

    def add(self, name: str, value: str) -> None:
        """Hide `value` from now on, also as a URL, JSON or Python would spell it."""
        if len(value := value.strip()) < SHORTEST_SECRET:
            return
        spellings = (value, quote(value), quote(value, safe=""), quote_plus(value), json.dumps(value)[1:-1])
        self._names |= dict.fromkeys((*spellings, repr(value)[1:-1]), name)
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._names, key=len, reverse=True))))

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
        return value
