"""Sparing a loop that only appends to a list a trip to the sandbox in every round.

Such code gives nothing. Once it has succeeded, its variable is known to be a list, so until other code has run it can
raise only for a field that an input lacks. Repeats that lack none are held back, and sent before any other code.
"""

import ast
from functools import lru_cache
from typing import Any

from acm_runtime.sandbox.messages import Input, Snippet
from acm_schemas.documents import Compute

MOST_HELD_CHARACTERS = 32_000

_Path = tuple[str, ...]


class Gathering:
    def __init__(self) -> None:
        self._proven: Snippet | None = None
        self._fields: list[_Path] = []
        self._rounds_met: set[str] = set()
        self._held: list[tuple[Any, ...]] = []
        self._size = 0

    def may_hold(self, compute: Compute) -> bool:
        is_like = self._proven is not None and self._proven.compute.code == compute.code and not compute.gives
        return is_like and self._size < MOST_HELD_CHARACTERS

    def is_repeat(self, snippet: Snippet) -> bool:
        """Whether a snippet that it `may_hold` is sure to append to the same list."""
        proven = self._proven
        if proven is None or snippet.inputs.keys() != proven.inputs.keys() or len(snippet.rounds) != len(proven.rounds):
            return False
        if not all(_has(snippet, path) for path in self._fields):
            return False
        if not snippet.rounds:
            return True
        (*around, own), (*proven_around, proven_own) = snippet.rounds, proven.rounds
        return around == proven_around and own.names == proven_own.names and self._is_first_in_round(snippet)

    def hold(self, snippet: Snippet, request: tuple[Any, ...]) -> None:
        self._meet(snippet)
        self._held.append(request)
        self._size += len(repr(request))

    def take_held(self) -> list[tuple[Any, ...]]:
        held, self._held, self._size = self._held, [], 0
        return held

    def has_run(self, snippet: Snippet, *, succeeded: bool) -> None:
        may_repeat = succeeded and not snippet.compute.gives and self._is_first_in_round(snippet)
        fields = _fields_appended(snippet.compute.code, frozenset(snippet.inputs)) if may_repeat else None
        self._proven, self._fields = None if fields is None else snippet, fields or []
        self._meet(snippet)

    def _meet(self, snippet: Snippet) -> None:
        for each in snippet.rounds:
            self._rounds_met.add(each.key)

    def _is_first_in_round(self, snippet: Snippet) -> bool:
        """A round that has run code before may have a list of its own, or something else under that name."""
        return not snippet.rounds or snippet.rounds[-1].key not in self._rounds_met

    def forget(self, key: str) -> None:
        self._rounds_met.discard(key)


def _has(snippet: Snippet, path: _Path) -> bool:
    given = snippet.inputs[path[0]]
    value = given.value if isinstance(given, Input) else None
    for key in path[1:]:
        if not (isinstance(value, dict) and key in value):
            return False
        value = value[key]
    return True


@lru_cache(maxsize=4096)
def _fields_appended(code: str, inputs: frozenset[str]) -> list[_Path] | None:
    """The fields of its inputs that the code reads, if all that it does is to append something made of those."""
    try:
        match ast.parse(code).body if ".append(" in code else []:
            case [ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item], []))] if name not in inputs:
                paths = [_path_of(part) for part in _parts_of(item)]
                return [path for path in paths if path[1:]] if all(path[0] in inputs for path in paths) else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    return None


def _parts_of(item: ast.expr) -> list[ast.expr]:
    """What is neither a constant nor a display that cannot fail."""
    match item:
        case ast.Constant():
            return []
        case ast.Tuple(within) | ast.List(within):
            return [part for one in within for part in _parts_of(one)]
        case ast.Dict(keys, within) if all(isinstance(key, ast.Constant) for key in keys):
            return [part for one in within for part in _parts_of(one)]
    return [item]


def _path_of(part: ast.expr) -> _Path:
    """It begins with an empty name unless the part is a variable, or a field within one."""
    match part:
        case ast.Name(name):
            return (name,)
        case ast.Attribute(owner, key) | ast.Subscript(owner, ast.Constant(str(key))):
            return (*_path_of(owner), key)
    return ("",)
