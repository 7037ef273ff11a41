"""A condition once it is tied to data, and what can be concluded about such conditions."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

from acm_planner.planning.fields import Field, accessor
from acm_planner.planning.index import Profile
from acm_planner.planning.language.logic import Formula, Is, constant, leaves, rewrite, spell

Operator = Literal["===", ">", ">=", "any", "includes", "failed", "unknown"]

_OPPOSITE = {"===": "!==", ">": "<=", ">=": "<"}
_MOST_CHECKS = 8


@dataclass(frozen=True, slots=True)
class Source:
    """A field of a capability's output, or else of the facts or the parameters."""

    field: Field
    owner: Profile | str


@dataclass(frozen=True, slots=True)
class Check:
    """`source`, compared with `value` or with `other`. An unknown check keeps the goal's words as its value."""

    operator: Operator
    source: Source | None = None
    value: Any = None
    other: Source | None = None

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(source for source in (self.source, self.other) if source)


Guard = Formula[Check]
Locate = Callable[[Source], str]
"""Gives the expression of a source's owner, such as `outputs.t1`."""


def unknown(words: str) -> Guard:
    return Is(Check("unknown", value=words))


def at_most(guard: Guard) -> Guard:
    """What must hold if the guard does, whatever its unknown parts come to."""
    return rewrite(guard, lambda part: constant(True) if part.leaf.operator in ("unknown", "failed") else part)


def to_expression(guard: Guard, locate: Locate) -> str:
    def word(part: Is[Check]) -> str:
        check = part.leaf
        left, *others = (accessor(locate(source), source.field.path) for source in check.sources)
        right = others[0] if others else json.dumps(check.value, ensure_ascii=False)
        if check.operator == "any":
            return f"{left}.length {'>' if part.holds else '==='} 0"
        if check.operator == "includes":
            return f"{'' if part.holds else '!'}{left}.includes({right})"
        if isinstance(check.value, bool):
            return f"{left} === {json.dumps(check.value == part.holds)}"
        return f"{left} {check.operator if part.holds else _OPPOSITE[check.operator]} {right}"

    return spell(guard, word, " && ", " || ") or json.dumps(guard == constant(True))


def holds(guard: Guard, world: Mapping[Check, bool]) -> bool:
    if isinstance(guard, Is):
        return world[guard.leaf] == guard.holds
    return (all if guard.every else any)(holds(part, world) for part in guard.parts)


def _worlds(*guards: Guard) -> Iterator[dict[Check, bool]]:
    checks = list(dict.fromkeys(part.leaf for guard in guards for part in leaves(guard)))
    for values in product((False, True), repeat=len(checks)):
        world = dict(zip(checks, values, strict=True))
        if not any(_contradict(one, other, world) for one in checks for other in checks if world[one] and one != other):
            yield world


def _contradict(true: Check, other: Check, world: Mapping[Check, bool]) -> bool:
    if true.source is None or true.source != other.source or true.other or other.other:
        return False
    if true.operator == other.operator == "===":
        return world[other]
    ordered = {true.operator, other.operator} <= {">", ">="} and type(true.value) is not str
    return ordered and not world[other] and true.value > other.value


def implies(one: Guard, other: Guard) -> bool:
    """False also when there are too many checks to tell."""
    if other == constant(True) or one == other:
        return True
    if len({part.leaf for guard in (one, other) for part in leaves(guard)}) > _MOST_CHECKS:
        return False
    return all(holds(other, world) for world in _worlds(one, other) if holds(one, world))
