"""And, or and not, over leaves of any kind: first a goal's phrases, then the tests that they come to."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

Leaf = TypeVar("Leaf")
Other = TypeVar("Other")


@dataclass(frozen=True)
class Is(Generic[Leaf]):
    leaf: Leaf
    holds: bool = True


@dataclass(frozen=True)
class Group(Generic[Leaf]):
    """All of `parts`, or any of them. With no parts, the first is true and the second false."""

    every: bool
    parts: "tuple[Formula[Leaf], ...]" = ()


Formula: TypeAlias = Is[Leaf] | Group[Leaf]


def constant(value: bool) -> Formula[Leaf]:
    return Group(value)


def is_constant(formula: Formula[Leaf], value: bool) -> bool:
    return formula == Group(value)


def combine(every: bool, parts: Iterable[Formula[Leaf]]) -> Formula[Leaf]:
    flat: list[Formula[Leaf]] = []
    for part in parts:
        if is_constant(part, not every):
            return part
        for inner in part.parts if isinstance(part, Group) and part.every == every else (part,):
            if inner not in flat:
                flat.append(inner)
    return flat[0] if len(flat) == 1 else Group(every, tuple(flat))


def all_of(*parts: Formula[Leaf]) -> Formula[Leaf]:
    return combine(True, parts)


def negate(formula: Formula[Leaf]) -> Formula[Leaf]:
    if isinstance(formula, Is):
        return Is(formula.leaf, not formula.holds)
    return Group(not formula.every, tuple(map(negate, formula.parts)))


def leaves(formula: Formula[Leaf]) -> Iterator[Is[Leaf]]:
    if isinstance(formula, Is):
        yield formula
    else:
        for part in formula.parts:
            yield from leaves(part)


def atoms_of(formula: Formula[Leaf]) -> list[Leaf]:
    """Its leaves, whether they hold or not."""
    return [part.leaf for part in leaves(formula)]


def rewrite(formula: Formula[Leaf], replace: Callable[[Is[Leaf]], Formula[Other]]) -> Formula[Other]:
    if isinstance(formula, Is):
        return replace(formula)
    return combine(formula.every, (rewrite(part, replace) for part in formula.parts))


def spell(formula: Formula[Leaf], word: Callable[[Is[Leaf]], str], both: str, either: str) -> str:
    if isinstance(formula, Is):
        return word(formula)
    texts = ((spell(part, word, both, either), isinstance(part, Group)) for part in formula.parts)
    return (both if formula.every else either).join(f"({text})" if nested else text for text, nested in texts)
