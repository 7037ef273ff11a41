"""Putting a salted digest where a sensitive value stood, and finding such places again."""

import hmac
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import Steps

MARK = "<sensitive:"

# A shorter value would match ordinary text; one of middling length is matched only as a whole word.
_SHORTEST_ECHO = 3
_SHORTEST_FRAGMENT = 6


class Masker:
    def __init__(self, salt: str) -> None:
        self._salt = salt.encode()

    def token(self, value: Any) -> str:
        return f"{MARK}{hmac.digest(self._salt, canonical_json(value), 'sha256').hex()[:32]}>"

    def mask(self, value: Any, paths: Collection[Steps], known: Iterable[Any] = ()) -> Any:
        """Hide what is at `paths`, and every echo of that or of the `known` values."""
        secrets = [*known, *(reach(value, path)[0] for path in paths)]
        return self.scrub(self.hide(value, paths), secrets)

    def scrub(self, value: Any, secrets: Iterable[Any]) -> Any:
        """Hide each echo of the secrets, as in an error message that quotes its input."""
        scalars = (leaf for secret in secrets for _, leaf in leaves(secret) if not isinstance(leaf, bool | None))
        echoes = (leaf for leaf in scalars if len(str(leaf)) >= _SHORTEST_ECHO and MARK not in str(leaf))
        tokens = {str(leaf): self.token(leaf) for leaf in echoes}
        if not tokens:
            return value
        tokens |= {repr(text)[1:-1]: token for text, token in tokens.items()}
        patterns = map(_echo_pattern, sorted(tokens, key=len, reverse=True))
        return _replace(value, re.compile("|".join([re.escape(MARK) + r"\w+>", *patterns])), tokens)

    def hide(self, value: Any, paths: Collection[Steps]) -> Any:
        if not paths:
            return value
        if () in paths:
            return self.token(value)
        below: dict[str | int, list[Steps]] = {}
        for path in paths:
            below.setdefault(path[0], []).append(path[1:])
        if isinstance(value, dict):
            return {key: self.hide(item, below.get(key, ())) for key, item in value.items()}
        return [self.hide(item, below.get(index, ())) for index, item in enumerate(value)]


def _echo_pattern(text: str) -> str:
    return re.escape(text) if len(text) >= _SHORTEST_FRAGMENT else rf"(?<!\w){re.escape(text)}(?!\w)"


def _replace(value: Any, pattern: re.Pattern[str], tokens: dict[str, str]) -> Any:
    if isinstance(value, str):
        return pattern.sub(lambda found: tokens.get(found[0], found[0]), value)
    if isinstance(value, dict):
        return {_replace(key, pattern, tokens): _replace(item, pattern, tokens) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace(item, pattern, tokens) for item in value]
    return value if isinstance(value, bool | None) else tokens.get(str(value), value)


def leaves(value: Any, path: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, step))
    else:
        yield path, value


def reach(value: Any, path: Steps) -> tuple[Any, Steps]:
    """Follow `path` as far as `value` goes. Returns what is there and the steps taken."""
    taken: list[str | int] = []
    for step in path:
        if isinstance(value, dict) and str(step) in value:
            taken.append(str(step))
        elif isinstance(value, list) and str(step).isdecimal() and int(step) < len(value):
            taken.append(int(step))
        else:
            break
        value = value[taken[-1]]
    return value, tuple(taken)


def hidden_paths(shown: Any, path: Steps = ()) -> Iterator[Steps]:
    if isinstance(shown, str):
        if MARK in shown:
            yield path
    elif _has_hidden_key(shown):
        yield path
    elif isinstance(shown, dict | list):
        for step, item in shown.items() if isinstance(shown, dict) else enumerate(shown):
            yield from hidden_paths(item, (*path, step))


def hides(shown: Any, path: Steps = ()) -> bool:
    """Whether reading `path` meets anything masked."""
    there, taken = reach(shown, path)
    if len(taken) < len(path) and isinstance(there, dict) and not _has_hidden_key(there):
        return False
    return next(hidden_paths(there), None) is not None


def secrets_in(real: Any, shown: Any) -> list[Any]:
    return [reach(real, path)[0] for path in hidden_paths(shown)]


def _has_hidden_key(shown: Any) -> bool:
    return isinstance(shown, dict) and any(MARK in key for key in shown)
