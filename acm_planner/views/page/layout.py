"""Places for the boxes and lines of a graph, top to bottom, by Sugiyama's method.

Tasks lie on even rows, and the labels of edges on the odd row above their target. Two rules keep 200 tasks readable:
a row holds only a few tasks, and the long edges of one fan-out or fan-in share a trunk.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import fmean

Size = tuple[float, float]

_TASKS_IN_A_ROW = 5
_GAP = 22.0
_ROW_GAP = 26.0
_MARGIN = 20.0
_SWEEPS = 8


@dataclass(eq=False, slots=True)
class Box:
    """A task, a label, or a point that a trunk passes through. `x` and `y` are its centre."""

    row: int
    width: float = 0
    height: float = 0
    x: float = 0
    y: float = 0
    reach: float = 0  # Half the height of its row.
    above: list["Box"] = field(default_factory=list)
    below: list["Box"] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Wire:
    source: int
    target: int
    label: Size | None = None


@dataclass(frozen=True, slots=True)
class Layout:
    """A route is the boxes that a wire passes, with its label last but one. One that closes a cycle has only its ends."""

    tasks: list[Box]
    routes: list[list[Box]]
    width: float
    height: float


def lay_out(sizes: Sequence[Size], wires: Sequence[Wire]) -> Layout:
    levels = _levels(len(sizes), wires)
    tasks = [Box(2 * level, *size) for level, size in zip(levels, sizes, strict=True)]
    routes = _routes(tasks, wires)
    boxes = list(dict.fromkeys([*tasks, *(box for route in routes for box in route)]))
    rows: list[list[Box]] = [[] for _ in range(max((box.row for box in boxes), default=0) + 1)]
    for box in boxes:
        rows[box.row].append(box)
    _arrange(rows)
    height = _stack(rows)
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
    stack = [*reversed(range(count)), *(task for task in reversed(range(count)) if not unplaced_parents[task])]
    while stack:
        if (task := stack.pop()) in levels:
            continue
        level = lowest[task]
        while filled[level] == _TASKS_IN_A_ROW:
            level += 1
        levels[task] = level
        filled[level] += 1
        for child in reversed(children[task]):
            lowest[child] = max(lowest[child], level + 1)
            unplaced_parents[child] -= 1
            if not unplaced_parents[child]:
                stack.append(child)
    return [levels[task] for task in range(count)]


def _routes(tasks: list[Box], wires: Sequence[Wire]) -> list[list[Box]]:
    fan_out, fan_in = Counter(wire.source for wire in wires), Counter(wire.target for wire in wires)
    trunks: dict[Hashable, Box] = {}
    routes = []
    for wire in wires:
        source, target = tasks[wire.source], tasks[wire.target]
        by_source = wire.label is not None or fan_out[wire.source] >= fan_in[wire.target]
        owner = ("from", wire.source) if by_source else ("to", wire.target)
        rows = range(source.row + 1, target.row)
        route = [source, *(trunks.get((owner, r)) or trunks.setdefault((owner, r), Box(r)) for r in rows), target]
        if rows and wire.label:
            route[-2] = Box(rows[-1], *wire.label)
        for upper, lower in pairwise(route if rows else ()):
            if upper not in lower.above:
                upper.below.append(lower)
                lower.above.append(upper)
        routes.append(route)
    return routes


def _arrange(rows: list[list[Box]]) -> None:
    """Draw each box towards its neighbours, down and then up, and last towards both sides at once."""
    for row in rows:
        _settle(row, dict.fromkeys(row, 0.0))
    for sweep in range(_SWEEPS + 1):
        downwards = sweep % 2 == 0
        for row in rows if downwards else reversed(rows):
            both = sweep >= _SWEEPS - 2
            pulls = {box: box.above + box.below if both else box.above if downwards else box.below for box in row}
            wishes = {box: fmean([other.x for other in pulls[box] or [box]]) for box in row}
            row.sort(key=wishes.__getitem__)
            _settle(row, wishes)


def _settle(row: list[Box], wishes: dict[Box, float]) -> None:
    """The places nearest to the wishes at which no boxes overlap: isotonic regression, by pooling violators."""
    offsets = list(accumulate(((a.width + b.width) / 2 + _GAP for a, b in pairwise(row)), initial=0.0))
    pools: list[tuple[float, int]] = []
    for box, offset in zip(row, offsets, strict=False):
        total, size = wishes[box] - offset, 1
        while pools and pools[-1][0] / pools[-1][1] > total / size:
            earlier_total, earlier_size = pools.pop()
            total, size = total + earlier_total, size + earlier_size
        pools.append((total, size))
    shifts = (total / size for total, size in pools for _ in range(size))
    for box, offset, shift in zip(row, offsets, shifts, strict=False):
        box.x = offset + shift


def _stack(rows: list[list[Box]]) -> float:
    top = _MARGIN
    for row in rows:
        reach = max((box.height for box in row), default=0) / 2
        for box in row:
            box.y, box.reach = top + reach, reach
        top += 2 * reach + _ROW_GAP
    return top - _ROW_GAP + _MARGIN
