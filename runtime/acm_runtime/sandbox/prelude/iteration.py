"""Iteration as CPython does it: lazily, and over a set of numbers in the order of its hash table."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def in_order(items: Any) -> Any:
    return items


def generate(step: Callable[[Any], list[Any]], items: Iterable[Any]) -> Iterator[Any]:
    return itertools.chain.from_iterable(map(step, items))


def generate_nested(step: Callable[[Any], list[Any]], items: Iterable[Any]) -> Iterator[Any]:
    return itertools.chain.from_iterable(generate(step, items))


def builtin_one(items: Iterable[Any]) -> Any:
    found = list(items)
    if len(found) != 1:
        raise ValueError(f"expected exactly one item, but there are {len(found)}")
    return found[0]
