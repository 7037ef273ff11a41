"""Sets. Monty keeps their items in the order of insertion, CPython in that of its hash table.

For numbers and tuples of them that order is the same in every process, so we build the table. For text and dates
CPython's order changes from process to process, and any order is right.
"""

import decimal
import math
from typing import Any

from acm_runtime.sandbox.prelude.exceptions import new_exception

MODULUS = 2**61 - 1
WORD = 2**64
LINEAR_PROBES = 9
TUPLE_PRIMES = (11400714785074694791, 14029467366897019727, 2870177450012600261)
POPPING: list[Any] = [None, []]
"""The set that was popped last, and its other items in reverse, so that emptying a set takes linear time."""


def in_order(items: Any) -> Any:
    """What to iterate over in place of `items`."""
    if type(items) is not set and type(items) is not frozenset:
        return items
    table: list[Any] = [None] * 8
    for used, item in enumerate(items, 1):
        code = stable_hash(item)
        if code is None:
            return items
        place(table, (code, item))
        if used * 5 >= (len(table) - 1) * 3:
            entries = [entry for entry in table if entry]
            table = [None] * (1 << (used * (2 if used > 50_000 else 4)).bit_length())
            for entry in entries:
                place(table, entry)
    return unchanged(items, [entry[1] for entry in table if entry])


def unchanged(items: Any, ordered: list[Any]) -> Any:
    """Iterates over `ordered`, and fails as a set does if `items` grows or shrinks meanwhile."""

    def checked(item: Any) -> bool:
        if len(items) != len(ordered):
            raise RuntimeError("Set changed size during iteration")
        return item is not ordered

    return filter(checked, [*ordered, ordered])


def place(table: list[Any], entry: tuple[int, Any]) -> None:
    mask, perturb = len(table) - 1, entry[0]
    slot = perturb & mask
    while table[slot]:
        for near in range(slot + 1, slot + LINEAR_PROBES + 1) if slot + LINEAR_PROBES <= mask else ():
            if not table[near]:
                table[near] = entry
                return
        perturb >>= 5
        slot = (slot * 5 + 1 + perturb) & mask
    table[slot] = entry


def stable_hash(item: Any) -> int | None:
    """CPython's hash without its sign, or None where that depends on the process."""
    if type(item) is int and 0 <= item < MODULUS:
        return item
    if isinstance(item, tuple):
        return tuple_hash([stable_hash(part) for part in item])
    if not isinstance(item, (int, float, decimal.Decimal)) or not (isinstance(item, int) or math.isfinite(item)):
        return None
    top, bottom = item.as_integer_ratio()
    code = abs(top) * pow(bottom, MODULUS - 2, MODULUS) % MODULUS
    return code if top >= 0 else -(2 if code == 1 else code) % WORD


def tuple_hash(codes: list[int | None]) -> int | None:
    first, second, fifth = TUPLE_PRIMES
    total = fifth
    for code in codes:
        if code is None:
            return None
        total = (total + code * second) % WORD
        total = ((total << 31) | (total >> 33)) * first % WORD
    return (total + (len(codes) ^ fifth ^ 3527539)) % WORD


def method_pop(owner: Any, /, *arguments: Any) -> Any:
    if isinstance(owner, dict) and len(arguments) == 1 and arguments[0] not in owner:
        raise new_exception(KeyError, arguments[0])
    if type(owner) is not set or arguments or not owner:
        return owner.pop(*arguments)
    if POPPING[0] is not owner or len(POPPING[1]) != len(owner) or POPPING[1][-1] not in owner:
        POPPING[:] = [owner, list(in_order(owner))[::-1]]
    item = POPPING[1].pop()
    owner.remove(item)
    return item


def method_remove(owner: Any, item: Any, /) -> Any:
    if type(owner) is set and item not in owner:
        raise new_exception(KeyError, item)
    return owner.remove(item)


def method_update(owner: Any, /, *others: Any, **named: Any) -> Any:
    if type(owner) is not set or named:
        return owner.update(*map(in_order, others), **named)
    for other in others:
        owner.update(other)
    return None


def method_union(owner: Any, /, *others: Any) -> Any:
    result = owner.union(())
    for other in others:
        result |= set(other)
    return result


def method_intersection(owner: Any, /, *others: Any) -> Any:
    result = owner.union(())
    for other in others:
        result = result.intersection(other)
    return result


def method_difference(owner: Any, /, *others: Any) -> Any:
    return owner.difference(method_union(set(), *others))


def method_difference_update(owner: Any, /, *others: Any) -> None:
    owner -= method_union(set(), *others)


def method_intersection_update(owner: Any, /, *others: Any) -> None:
    owner &= method_intersection(owner, *others)


def method_symmetric_difference_update(owner: Any, other: Any, /) -> None:
    owner ^= set(other)
