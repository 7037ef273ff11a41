"""A condition once it is tied to data, and what can be concluded about such conditions."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal

from acm_planner.planning.english.catalogue.environment import Source
from acm_planner.planning.english.catalogue.fields import accessor
from acm_planner.planning.english.parsing.logic import (
    Formula,
    Group,
    Is,
    all_of,
    atoms_of,
    constant,
    rewrite,
    spell,
)

Operator = Literal["===", ">", ">=", "any", "includes", "failed", "unknown"]

_OPPOSITE = {"===": "!==", ">": "<=", ">=": "<"}
_MOST_ATOMS = 8


@dataclass(frozen=True, slots=True)
class Atom:
    """One test in a guard: `source`, compared with `value` or `other`. An unknown one's value is the goal's words."""

    operator: Operator
    source: Source | None = None
    value: Any = None
    other: Source | None = None

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(source for source in (self.source, self.other) if source)

    @property
    def is_of_items(self) -> bool:
        return any(source.field.within is not None for source in self.sources)

    @property
    def suits_an_edge(self) -> bool:
        return self.operator not in ("unknown", "failed") and not self.is_of_items


Guard = Formula[Atom]
Locate = Callable[[Source], str]
"""Gives the expression of a source's owner, such as `outputs.t1`."""


def unknown(words: str) -> Guard:
    return Is(Atom("unknown", value=words))


def sources_of(guard: Guard) -> list[Source]:
    return [source for atom in atoms_of(guard) for source in atom.sources]


def with_sources(guard: Guard, swap: Callable[[Source], Source]) -> Guard:
    def swapped(part: Is[Atom]) -> Guard:
        atom = part.leaf
        source, other = (source and swap(source) for source in (atom.source, atom.other))
        return Is(replace(atom, source=source, other=other), part.holds)

    return rewrite(guard, swapped)


def at_most(guard: Guard) -> Guard:
    """What must hold if the guard does, whatever its unknown parts come to."""
    return rewrite(guard, lambda part: part if part.leaf.suits_an_edge else constant(True))


def item_filter(guard: Guard, locate: Locate) -> str | None:
    """The `forEach` of a guard on the items of one list. None if there is no such guard, or it is mixed with others."""
    parts = guard.parts if isinstance(guard, Group) and guard.every else (guard,)
    about = [part for part in parts if any(atom.is_of_items for atom in atoms_of(part))]
    sources = [atom.source for part in about for atom in atoms_of(part)]
    lists = {
        source and source.field.within is not None and accessor(locate(source), source.field.within)
        for source in sources
    }
    if len(lists) != 1 or not all(lists):
        return None
    test = to_expression(all_of(*about), lambda source: locate(source) if source.field.within is None else "item")
    return f"${{{lists.pop()}.filter(item => {test})}}"


def to_expression(guard: Guard, locate: Locate) -> str:
    def word(part: Is[Atom]) -> str:
        atom = part.leaf
        left, *others = (accessor(locate(source), source.field.path) for source in atom.sources)
        right = others[0] if others else json.dumps(atom.value, ensure_ascii=False)
        if atom.operator == "any":
            return f"{left}.length {'>' if part.holds else '==='} 0"
        if atom.operator == "includes":
            return f"{'' if part.holds else '!'}{left}.includes({right})"
        if isinstance(atom.value, bool):
            return f"{left} === {json.dumps(atom.value == part.holds)}"
        return f"{left} {atom.operator if part.holds else _OPPOSITE[atom.operator]} {right}"

    return spell(guard, word, " && ", " || ") or json.dumps(guard == constant(True))


def holds(guard: Guard, world: Mapping[Atom, bool]) -> bool:
    if isinstance(guard, Is):
        return world[guard.leaf] == guard.holds
    return (all if guard.every else any)(holds(part, world) for part in guard.parts)


def _worlds(*guards: Guard) -> Iterator[dict[Atom, bool]]:
    atoms = list(dict.fromkeys(atom for guard in guards for atom in atoms_of(guard)))
    for values in product((False, True), repeat=len(atoms)):
        world = dict(zip(atoms, values, strict=True))
        if not any(_contradict(one, other, world) for one in atoms for other in atoms if world[one] and one != other):
            yield world


def _contradict(true: Atom, other: Atom, world: Mapping[Atom, bool]) -> bool:
    if true.source is None or true.source != other.source or true.other or other.other:
        return False
    if true.operator == other.operator == "===":
        return world[other]
    ordered = {true.operator, other.operator} <= {">", ">="} and type(true.value) is not str
    if not ordered or world[other]:
        return False
    return bool(true.value > other.value or (true.value == other.value and true.operator == ">"))


def simplify(guard: Guard) -> Guard:
    """Drop the parts of a conjunction that the others imply."""
    if isinstance(guard, Is) or not guard.every:
        return guard
    kept = list(guard.parts)
    for part in guard.parts:
        if len(kept) > 1 and implies(all_of(*(other for other in kept if other is not part)), part):
            kept.remove(part)
    return all_of(*kept)


def implies(one: Guard, other: Guard) -> bool:
    """False also when there are too many atoms to tell."""
    if other == constant(True) or one == other:
        return True
    if len({*atoms_of(one), *atoms_of(other)}) > _MOST_ATOMS:
        return False
    return all(holds(other, world) for world in _worlds(one, other) if holds(one, world))
