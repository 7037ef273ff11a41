"""Sparing a loop that only appends to a list a trip to the sandbox in every round.

Such code gives nothing. Once it has succeeded, its variable is known to be a list, so it cannot raise until other code
has run. Its repeats are therefore held back, and sent together before any other code.
"""

import ast
from functools import lru_cache
from typing import Any

from acm_runtime.sandbox.messages import Step
from acm_schemas.documents import Compute

MOST_HELD_CHARACTERS = 32_000


class Gathering:
    def __init__(self) -> None:
        self._proven: Step | None = None
        self._rounds_met: set[str] = set()
        self._held: list[tuple[Any, ...]] = []
        self._size = 0

    def may_hold(self, compute: Compute) -> bool:
        is_like = self._proven is not None and self._proven.compute.code == compute.code and not compute.gives
        return is_like and self._size < MOST_HELD_CHARACTERS

    def is_repeat(self, step: Step) -> bool:
        """Whether a step that it `may_hold` is sure to append to the same list."""
        proven = self._proven
        if proven is None or step.inputs.keys() != proven.inputs.keys() or len(step.rounds) != len(proven.rounds):
            return False
        if not step.rounds:
            return True
        (*around, own), (*proven_around, proven_own) = step.rounds, proven.rounds
        return around == proven_around and own.names == proven_own.names and self._is_first_in_round(step)

    def hold(self, step: Step, request: tuple[Any, ...]) -> None:
        self._rounds_met.update(each.key for each in step.rounds)
        self._held.append(request)
        self._size += len(repr(request))

    def take_held(self) -> list[tuple[Any, ...]]:
        held, self._held, self._size = self._held, [], 0
        return held

    def has_run(self, step: Step, *, succeeded: bool) -> None:
        compute = step.compute
        appends = succeeded and not compute.gives and _only_appends(compute.code, frozenset(step.inputs))
        self._proven = step if appends and self._is_first_in_round(step) else None
        self._rounds_met.update(each.key for each in step.rounds)

    def _is_first_in_round(self, step: Step) -> bool:
        """A round that has run code before may have a list of its own, or something else under that name."""
        return not step.rounds or step.rounds[-1].key not in self._rounds_met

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
