"""Renewable resources over time."""

from bisect import bisect_right
from collections.abc import Mapping
from typing import Self


class Packing:
    """Amounts of every resource in one integer, so that one subtraction tests them all.

    Each field has a guard bit above it, which a subtraction borrows exactly when that resource runs short.
    """

    def __init__(self, capacities: Mapping[str, int]) -> None:
        width = max(capacities.values(), default=0).bit_length() + 1
        self._shifts = {name: place * width for place, name in enumerate(capacities)}
        self.guards = self.pack(dict.fromkeys(capacities, 1 << (width - 1)))
        self.all_free = self.guards | self.pack(capacities)

    def pack(self, amounts: Mapping[str, int]) -> int:
        return sum(amount << self._shifts[name] for name, amount in amounts.items())


class Timeline:
    """What is free from each moment in `_times` to the next. After the last, everything is."""

    __slots__ = ("_free", "_guards", "_times")

    def __init__(self, packing: Packing) -> None:
        self._guards = packing.guards
        self._times = [0.0]
        self._free = [packing.all_free]

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin._guards, twin._times, twin._free = self._guards, self._times.copy(), self._free.copy()
        return twin

    def book(self, earliest: float, duration: float, demand: int) -> float:
        """Reserve `demand` for `duration` as soon as it is free, from `earliest` on, and return the start."""
        if not (duration and demand):
            return earliest
        times, free, guards = self._times, self._free, self._guards
        start, first = earliest, bisect_right(times, earliest) - 1
        last, count = first, len(times)
        while last < count and times[last] < start + duration:
            last += 1
            if (free[last - 1] - demand) & guards != guards:
                start, first = times[last], last
        if last == count or times[last] > start + duration:
            times.insert(last, start + duration)
            free.insert(last, free[last - 1])
        if times[first] < start:
            first, last = first + 1, last + 1
            times.insert(first, start)
            free.insert(first, free[first - 1])
        for period in range(first, last):
            free[period] -= demand
        return start
