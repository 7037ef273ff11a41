"""Iteration as CPython does it: lazily, once, and over a set in its order."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from acm_runtime.sandbox.prelude.records import ABSENT, constructor
from acm_runtime.sandbox.prelude.sets import in_order


def generate(step: Callable[[Any], list[Any]], items: Iterable[Any]) -> Iterator[Any]:
    """A generator expression. `step` gives the list of what one item yields."""

    def guarded(item: Any) -> list[Any]:
        try:
            return step(item)
        except StopIteration as error:
            raise RuntimeError("generator raised StopIteration") from error

    return itertools.chain.from_iterable(map(guarded, items))


def generate_nested(step: Callable[[Any], list[Any]], items: Iterable[Any]) -> Iterator[Any]:
    return itertools.chain.from_iterable(generate(step, items))


def call_in_order(function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    return function(*map(in_order, arguments), **named)


def taking_in_order(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(call_in_order, function)


def builtin_iter(*arguments: Any) -> Any:
    return iter(*map(in_order, arguments))


def builtin_map(function: Any, /, *sources: Any) -> Any:
    return map(constructor(function), *map(in_order, sources))


def builtin_filter(function: Any, items: Any, /) -> Any:
    return filter(function, in_order(items))


def as_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def builtin_enumerate(iterable: Any, start: int = 0) -> Any:
    return map(as_tuple, itertools.count(range(start, start + 1)[0]), in_order(iterable))


def builtin_zip(*sources: Any, strict: bool = False) -> Any:
    if not sources:
        return iter(())
    if strict:
        return map(evenly_filled, itertools.zip_longest(*map(in_order, sources), fillvalue=ABSENT))
    return map(as_tuple, *map(in_order, sources))


def evenly_filled(items: tuple[Any, ...]) -> tuple[Any, ...]:
    for index, item in enumerate(items):
        if (item is ABSENT) != (items[0] is ABSENT):
            others = "argument 1" if index == 1 else f"arguments 1-{index}"
            raise ValueError(f"zip() argument {index + 1} is {'shorter' if item is ABSENT else 'longer'} than {others}")
    return items


def builtin_reversed(items: Any, /) -> Any:
    if type(items) is not list and type(items) is not range:
        return iter(reversed(items))
    indexes = itertools.takewhile(lambda index: index < len(items), range(len(items) - 1, -1, -1))
    return map(lambda index: items[index], indexes)  # noqa: C417


def builtin_sorted(items: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    return sorted(items if key is None else in_order(items), key=constructor(key), reverse=reverse)


def builtin_min(*arguments: Any, **named: Any) -> Any:
    return min(in_order(arguments[0]), **named) if named and len(arguments) == 1 else min(*arguments, **named)


def builtin_max(*arguments: Any, **named: Any) -> Any:
    return max(in_order(arguments[0]), **named) if named and len(arguments) == 1 else max(*arguments, **named)


def builtin_sum(items: Any, /, start: Any = 0) -> Any:
    """Monty makes up for the rounding errors of floats, as CPython does only from 3.12 on."""
    terms = list(in_order(items))
    total = sum(terms, start)
    if type(total) is float:
        total = start
        for term in terms:
            total = total + term
    return total


def builtin_one(items: Iterable[Any]) -> Any:
    found = list(items)
    if len(found) != 1:
        raise ValueError(f"expected exactly one item, but there are {len(found)}")
    return found[0]


def method_index(owner: Any, /, *arguments: Any) -> Any:
    try:
        return owner.index(*arguments)
    except ValueError:
        if type(owner) is list:
            raise ValueError(f"{arguments[0]!r} is not in list") from None
        raise


def method_extend(owner: Any, items: Any, /) -> Any:
    if items is owner or type(items) is list or type(owner) is not list:
        return owner.extend(in_order(items))
    for item in in_order(items):  # A generator may read the list as it grows, or fail part of the way.
        owner.append(item)
    return None


def method_fromkeys(owner: Any, keys: Any, /, value: Any = None) -> Any:
    return owner.fromkeys(in_order(keys), value)


def method_elements(owner: Any, /) -> Any:
    return iter(owner.elements())
