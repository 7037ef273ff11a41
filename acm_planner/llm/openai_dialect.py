"""Which of the optional fields of OpenAI's chat API one server takes.

Hosted models differ, and change with each release, so no list of them is kept. A request starts with the usual fields,
and the server's own complaints say what to leave out and how long a reply may be. That is kept for the session.
"""

import re
from collections.abc import Mapping
from typing import Any

_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
_LEAST_CEILING = 1024
_LIMIT_TOO_LOW = re.compile(r"higher|minimum|at least|greater than|too (small|low)|limit was reached|increase", re.I)
_LIMIT_TOO_HIGH = re.compile(r"too (large|high|big)|at most|less than|maximum|valid range|exceed", re.I)


class Dialect:
    def __init__(self, options: Mapping[str, Any]) -> None:
        """A field among the user's `options` is theirs: it is neither added here nor taken away."""
        self.reasons = False  # Whether the reply's limit also has to hold the model's hidden reasoning.
        self._left_out = set(options) | set(_LIMIT_NAMES if options.keys() & _LIMIT_NAMES else ())
        self._ceiling: int | None = None

    def fields(self, wanted: Mapping[str, Any], answer_tokens: int, room: int) -> dict[str, Any]:
        """Those of `wanted` that the server takes, and the reply's limit. `room` is the most that it may be."""
        fields = {name: value for name, value in wanted.items() if name not in self._left_out}
        if name := next((name for name in _LIMIT_NAMES if name not in self._left_out), None):
            limit = max(room, answer_tokens) if self.reasons else answer_tokens
            fields[name] = min(limit, self._ceiling or limit)
        return fields

    def learn(self, complaint: str, sent: Mapping[str, Any]) -> None:
        """Take in why the server refused a request with the fields `sent`."""
        words = set(re.findall(r"\w+", complaint))
        limit = next((sent[name] for name in _LIMIT_NAMES if name in sent), None)
        about_limit = limit is not None and not words.isdisjoint((*_LIMIT_NAMES, "max_output_tokens", str(limit)))
        if limit is not None and about_limit and _LIMIT_TOO_HIGH.search(complaint) and limit > _LEAST_CEILING:
            self._ceiling = max(limit // 2, _LEAST_CEILING)
        elif about_limit and _LIMIT_TOO_LOW.search(complaint):
            self.reasons = True
        elif not (about_limit and _LIMIT_TOO_HIGH.search(complaint)):
            self._left_out |= words & sent.keys()
            self.reasons |= "max_tokens" in words & sent.keys()  # It is reasoning models that want the newer name.
