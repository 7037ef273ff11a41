"""Places for the boxes and lines of a graph, top to bottom, by Sugiyama's method.

Tasks lie on even rows, and the labels of edges on the odd row above their target. Two rules keep 200 tasks readable:
a row holds only a few tasks, and the long edges of one fan-out or fan-in share a trunk.
"""

import math
from bisect import bisect, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from random import Random
from statistics import fmean

Size = tuple[float, float]

_TASKS_IN_A_ROW = 5
_LARGE_FAN = 8
_SLACK = 1.1  # How much wider than its widest row the drawing may be.
_GAP = 22.0
_MARGIN = 20.0
_SWEEPS = 8
_MOST_TRIES, _BOXES_TO_SORT = 40, 4000


@dataclass(eq=False, slots=True)
class Box:
    """A task, a label, or a point that a trunk passes through. `x` and `y` are its centre."""

    row: int
    width: float = 0
    height: float = 0
    x: float = 0
    y: float = 0
    reach: float = 0  # Half the height of its row.
    above: dict["Box", None] = field(default_factory=dict)  # Sets, in a fixed order.
    below: dict["Box", None] = field(default_factory=dict)

    def side(self, above: bool) -> list["Box"]:
        return list(self.above if above else self.below)


@dataclass(frozen=True, slots=True)
class Wire:
    source: int
    target: int
    label: Size | None = None


@dataclass(frozen=True, slots=True)
class Layout:
    """A route is the boxes that a wire passes, with its label last but one.

    In a large fan it covers only what no earlier wire has, so that the drawing stays linear in size.
    """

    tasks: list[Box]
    routes: list[list[Box]]
    width: float
    height: float


def lay_out(sizes: Sequence[Size], wires: Sequence[Wire], row_gap: float = 30) -> Layout:
    levels = _levels(len(sizes), wires)
    tasks = [Box(2 * level, *size) for level, size in zip(levels, sizes, strict=True)]
    routes = _routes(tasks, wires)
    boxes = list(dict.fromkeys([*tasks, *(box for route in routes for box in route)]))
    rows: list[list[Box]] = [[] for _ in range(max((box.row for box in boxes), default=0) + 1)]
    for box in boxes:
        rows[box.row].append(box)
    _arrange(_untangled([row for row in rows if row]))
    height = _stack(rows, row_gap)
    left = min((box.x - box.width / 2 for box in boxes), default=0)
    for box in boxes:
        box.x += _MARGIN - left
    return Layout(tasks, routes, max((box.x + box.width / 2 for box in boxes), default=0) + _MARGIN, height)


def _levels(count: int, wires: Sequence[Wire]) -> list[int]:
    """Depth first, so that a branch stays in one piece when its level is full. A cycle is cut where it is met."""
    children = defaultdict(list)
    for wire in wires:
        children[wire.source].append(wire.target)
    unplaced_parents = Counter(wire.target for wire in wires)
    lowest, levels, filled = [0] * count, dict[int, int](), Counter[int]()
    last_used: dict[int, int] = {}
    stack = [*reversed(range(count)), *(task for task in reversed(range(count)) if not unplaced_parents[task])]
    while stack:
        if (task := stack.pop()) in levels:
            continue
        level = last_used.get(lowest[task], lowest[task])
        while filled[level] == _TASKS_IN_A_ROW:
            level += 1
        levels[task] = last_used[lowest[task]] = level
        filled[level] += 1
        for child in reversed(children[task]):
            lowest[child] = max(lowest[child], level + 1)
            unplaced_parents[child] -= 1
            if not unplaced_parents[child]:
                stack.append(child)
    return [levels[task] for task in range(count)]


def _routes(tasks: list[Box], wires: Sequence[Wire]) -> list[list[Box]]:
    fan_out, fan_in = Counter(wire.source for wire in wires), Counter(wire.target for wire in wires)
    label_rows = {tasks[wire.target].row - 1 for wire in wires if wire.label}
    trunks: defaultdict[Hashable, dict[int, Box]] = defaultdict(dict)
    routes = []
    for wire in wires:
        source, target = tasks[wire.source], tasks[wire.target]
        if target.row <= source.row:
            routes.append([source, target])
            continue
        if wire.label or fan_out[wire.source] >= fan_in[wire.target]:
            tail = [target, Box(target.row - 1, *wire.label)] if wire.label else [target]
            route = _climb(tail, source, trunks["from", wire.source], label_rows, fan_out[wire.source])[::-1]
        else:
            route = _climb([source], target, trunks["to", wire.target], label_rows, fan_in[wire.target])
        for upper, lower in pairwise(route):
            upper.below[lower] = lower.above[upper] = None
        routes.append(route)
    return routes


def _climb(start: list[Box], owner: Box, trunk: dict[int, Box], label_rows: set[int], fan: int) -> list[Box]:
    """From one end of a wire, along the trunk, to the task that owns the trunk."""
    route = list(start)
    direction = 1 if owner.row > route[-1].row else -1
    for row in range(route[-1].row + direction, owner.row, direction):
        if row in trunk and fan > _LARGE_FAN:
            return [*route, trunk[row]]
        if row % 2 == 0 or row in label_rows or fan > _LARGE_FAN:
            route.append(trunk.setdefault(row, Box(row)))
    return [*route, owner]


def _untangled(rows: list[list[Box]]) -> list[list[Box]]:
    """The order with the fewest crossings found by sorting on neighbours' places. A small graph gets many tries."""
    random, best, fewest = Random(0), rows, math.inf
    for attempt in range(max(1, min(_MOST_TRIES, _BOXES_TO_SORT // (sum(map(len, rows)) + 1)))):
        order = [random.sample(row, len(row)) if attempt else list(row) for row in rows]
        places = {box: place for row in order for place, box in enumerate(row)}
        for downwards in (True, False, True, False):
            for row in order if downwards else reversed(order):
                middles = {box: fmean(map(places.__getitem__, box.side(downwards) or [box])) for box in row}
                row.sort(key=middles.__getitem__)
                places.update((box, place) for place, box in enumerate(row))
            if (crossings := sum(_crossings(row, places) for row in order)) < fewest:
                best, fewest = [list(row) for row in order], crossings
    return best


def _crossings(row: list[Box], places: dict[Box, int]) -> int:
    ends: list[int] = []
    total = 0
    for box in row:
        for end in sorted(places[lower] for lower in box.below):
            total += len(ends) - bisect(ends, end)
            insort(ends, end)
    return total


def _arrange(rows: list[list[Box]]) -> None:
    """Draw each box towards its neighbours, down and then up, and last towards both sides at once."""
    room = max((sum(box.width + _GAP for box in row) for row in rows), default=0) * _SLACK
    for row in rows:
        _settle(row, dict.fromkeys(row, room / 2), room)
    for sweep in range(_SWEEPS + 1):
        downwards, both = sweep % 2 == 0, sweep >= _SWEEPS - 2
        for row in rows if downwards else reversed(rows):
            pulls = {box: [*box.above, *box.below] if both else box.side(downwards) for box in row}
            _settle(row, {box: _wish(box, pulls[box]) for box in row}, room)


def _wish(box: Box, neighbours: list[Box]) -> float:
    """A trunk follows itself before its branches, and so stays straight."""
    along = [] if box.width else [other for other in neighbours if not other.width]
    return fmean([other.x for other in along or neighbours or [box]])


def _settle(row: list[Box], wishes: dict[Box, float], room: float) -> None:
    """The places nearest to the wishes at which no boxes overlap: isotonic regression, by pooling violators."""
    offsets = list(accumulate(((a.width + b.width) / 2 + _GAP for a, b in pairwise(row)), initial=0.0))
    pools: list[tuple[float, int]] = []
    for box, offset in zip(row, offsets, strict=False):
        total, size = wishes[box] - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / size:
            earlier_total, earlier_size = pools.pop()
            total, size = total + earlier_total, size + earlier_size
        pools.append((total, size))
    least, most = row[0].width / 2, room - offsets[-1] - row[-1].width / 2
    shifts = (min(max(total / size, least), most) for total, size in pools for _ in range(size))
    for box, offset, shift in zip(row, offsets, shifts, strict=False):
        box.x = offset + shift


def _stack(rows: list[list[Box]], gap: float) -> float:
    top = _MARGIN
    for row in rows:
        reach = max((box.height for box in row), default=0) / 2
        for box in row:
            box.y, box.reach = top + reach, reach
        top += 2 * reach + gap
    return top - gap + _MARGIN
