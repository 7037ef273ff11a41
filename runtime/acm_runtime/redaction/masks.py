"""Putting a salted digest where a sensitive value stood, and finding such places again."""

import hmac
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from acm_schemas.canonical import canonical_json
from acm_schemas.diagnostics import Segments
from acm_schemas.json_paths import leaves, reach

MARK = "<sensitive:"

Span = tuple[int, int]

# A shorter value would match ordinary text; one of middling length is matched only as a whole word.
_SHORTEST_ECHO = 3
_SHORTEST_FRAGMENT = 6
# Up to this many scans of a text by `str.find` cost less than one by Python.
_MOST_SCANS = 48
_TOKEN = re.compile(f"({re.escape(MARK)}[0-9a-f]{{32}}>)")
_INSIDE_A_WORD = re.compile(r"(?<=\w)")
_WORD_GOES_ON = re.compile(r"\w")


class Echoes:
    """The texts by which secrets may be quoted. A search costs the same however many there are."""

    def __init__(self, secrets: Iterable[Any] = ()) -> None:
        self.texts: set[str] = set()
        self._lengths: dict[str, set[int]] = {}
        self.add(secrets)

    def add(self, secrets: Iterable[Any]) -> None:
        scalars = (str(leaf) for secret in secrets for _, leaf in leaves(secret) if not isinstance(leaf, bool | None))
        for scalar in scalars:
            for text in (scalar, repr(scalar)[1:-1]) if len(scalar) >= _SHORTEST_ECHO and MARK not in scalar else ():
                self.texts.add(text)
                self._lengths.setdefault(text[:_SHORTEST_ECHO], set()).add(len(text))

    def spans(self, text: str) -> Iterator[Span]:
        for start in self._starts(text):
            for length in self._lengths[text[start : start + _SHORTEST_ECHO]]:
                end = start + length
                if end <= len(text) and text[start:end] in self.texts and _stands_out(text, start, end):
                    yield start, end

    def _starts(self, text: str) -> Iterator[int]:
        if len(self._lengths) > _MOST_SCANS:
            yield from (at for at in range(len(text)) if text[at : at + _SHORTEST_ECHO] in self._lengths)
            return
        for head in self._lengths:
            at = -1
            while (at := text.find(head, at + 1)) >= 0:
                yield at


def _stands_out(text: str, start: int, end: int) -> bool:
    return end - start >= _SHORTEST_FRAGMENT or not (
        _INSIDE_A_WORD.match(text, start) or _WORD_GOES_ON.match(text, end)
    )


class Masker:
    """A token stands for exactly what it replaced, so values that differ never share a shown form, or its digest."""

    def __init__(self, salt: str) -> None:
        self._salt = salt.encode()

    def token(self, value: Any) -> str:
        return f"{MARK}{hmac.digest(self._salt, canonical_json(value), 'sha256').hex()[:32]}>"

    def mask(self, value: Any, paths: Collection[Segments], *known: Echoes) -> Any:
        """Hide what is at `paths`, and every echo of that or of the `known` secrets."""
        return self.scrub(self.hide(value, paths), Echoes(reach(value, path)[0] for path in paths), *known)

    def scrub(self, value: Any, *known: Echoes) -> Any:
        """Hide each echo of the secrets, as in an error message that quotes its input."""
        if value is None or isinstance(value, bool) or not any(echoes.texts for echoes in known):
            return value
        if isinstance(value, dict):
            return {self.scrub(key, *known): self.scrub(item, *known) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item, *known) for item in value]
        if not isinstance(value, str):
            return self.token(value) if any(str(value) in echoes.texts for echoes in known) else value
        pieces = _TOKEN.split(value)
        pieces[::2] = [self._scrub_text(piece, known) for piece in pieces[::2]]
        return "".join(pieces)

    def _scrub_text(self, text: str, known: Iterable[Echoes]) -> str:
        merged: list[Span] = []
        for start, end in sorted(span for echoes in known for span in echoes.spans(text)):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        pieces: list[str] = []
        done = 0
        for start, end in merged:
            pieces += text[done:start], self.token(text[start:end])
            done = end
        return "".join(pieces) + text[done:]

    def hide(self, value: Any, paths: Collection[Segments]) -> Any:
        if not paths:
            return value
        if () in paths:
            return self.token(value)
        below: dict[str | int, list[Segments]] = {}
        for path in paths:
            below.setdefault(path[0], []).append(path[1:])
        if isinstance(value, dict):
            return {key: self.hide(item, below.get(key, ())) for key, item in value.items()}
        return [self.hide(item, below.get(index, ())) for index, item in enumerate(value)]


def is_token(text: str) -> bool:
    return _TOKEN.fullmatch(text) is not None


def hidden_paths(shown: Any, path: Segments = ()) -> Iterator[Segments]:
    if isinstance(shown, str):
        if MARK in shown:
            yield path
    elif _has_hidden_key(shown):
        yield path
    elif isinstance(shown, dict | list):
        for segment, item in shown.items() if isinstance(shown, dict) else enumerate(shown):
            yield from hidden_paths(item, (*path, segment))


def hides(shown: Any, path: Segments = ()) -> bool:
    """Whether reading `path` meets anything masked."""
    there, taken = reach(shown, path)
    if len(taken) < len(path) and isinstance(there, dict) and not _has_hidden_key(there):
        return False
    return next(hidden_paths(there), None) is not None


def secrets_in(real: Any, shown: Any) -> list[Any]:
    return [reach(real, path)[0] for path in hidden_paths(shown)]


def _has_hidden_key(shown: Any) -> bool:
    return isinstance(shown, dict) and any(MARK in key for key in shown)
