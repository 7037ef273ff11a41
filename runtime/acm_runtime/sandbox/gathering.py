"""Sparing a loop that only appends to a list a trip to the sandbox in every round.

Such code gives nothing. Once it has succeeded, its variable is known to be a list, so it cannot raise until other code
has run. Its repeats are therefore held back, and sent together before any other code.
"""

import ast
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from acm_runtime.sandbox.messages import Round
from acm_schemas.documents import Compute

MOST_HELD_CHARACTERS = 32_000


class Gathering:
    def __init__(self) -> None:
        self._proven: object = None
        self._rounds_met: set[str] = set()
        self._held: list[tuple[Any, ...]] = []
        self._size = 0

    def kind_of(self, compute: Compute, inputs: Collection[str], rounds: Sequence[Round]) -> object:
        """What this has in common with its repeats, or None if it may do more than append. Ask once for each run.

        A round that has run code before may have a list of its own, or something else under that name.
        """
        is_new = not rounds or rounds[-1].key not in self._rounds_met
        self._rounds_met.update(each.key for each in rounds)
        if compute.gives or not is_new or not _only_appends(compute.code, names := frozenset(inputs)):
            return None
        return compute.code, names, rounds[:-1], [each.names for each in rounds]

    def is_proven(self, kind: object) -> bool:
        return kind is not None and kind == self._proven

    def hold(self, request: tuple[Any, ...]) -> bool:
        """False once so much is held that it should be sent."""
        self._held.append(request)
        self._size += len(repr(request))
        return self._size < MOST_HELD_CHARACTERS

    def take_held(self) -> list[tuple[Any, ...]]:
        held, self._held, self._size = self._held, [], 0
        return held

    def has_run(self, kind: object, *, succeeded: bool) -> None:
        self._proven = kind if succeeded else None

    def forget(self, key: str) -> None:
        self._rounds_met.discard(key)


@lru_cache(maxsize=4096)
def _only_appends(code: str, inputs: frozenset[str]) -> bool:
    try:
        body = ast.parse(code).body if ".append(" in code and "\n" not in code else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    match body:
        case [ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item], []))] if name not in inputs:
            parts = item.elts if isinstance(item, ast.Tuple | ast.List) else [item]
            return all(type(part) is ast.Constant or (type(part) is ast.Name and part.id in inputs) for part in parts)
    return False
