"""Transforms that depend on what a grid shows. Colour 0 is empty."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain, groupby

from acm_planner.domains.grids.geometry import Grid, Move, enlarge, flip_across, part, transpose, window

Cell = tuple[int, int]

_SIDES = ((0, 1), (1, 0), (0, -1), (-1, 0))
_AROUND = (*_SIDES, (1, 1), (1, -1), (-1, 1), (-1, -1))
_MARK = 10
"""A colour that no input has, for cells that a transform paints. The final recolouring gives it its real one."""


def commonest(grid: Grid) -> int:
    return Counter(chain(*grid)).most_common(1)[0][0]


def colours(grid: Grid) -> list[int]:
    """The colours other than 0, commonest first."""
    return [colour for colour, _ in Counter(chain(*grid)).most_common() if colour]


def cells(grid: Grid, wanted: Callable[[int], object]) -> list[Cell]:
    return [(y, x) for y, row in enumerate(grid) for x, colour in enumerate(row) if wanted(colour)]


def box(grid: Grid, around: Iterable[Cell]) -> Grid:
    if not (places := list(around)):
        return ()
    ys, xs = zip(*places, strict=True)
    return window(grid, min(ys), min(xs), max(ys) - min(ys) + 1, max(xs) - min(xs) + 1)


def paint(grid: Grid, places: Iterable[Cell], colour: int) -> Grid:
    rows = [list(row) for row in grid]
    for y, x in places:
        rows[y][x] = colour
    return tuple(map(tuple, rows))


def crop(grid: Grid) -> Grid:
    return box(grid, cells(grid, bool))


def crop_background(grid: Grid) -> Grid:
    return box(grid, cells(grid, commonest(grid).__ne__))


def crop_colour(grid: Grid, place: int) -> Grid:
    return box(grid, cells(grid, ranked[place].__eq__)) if (ranked := colours(grid)) else ()


def keep_colour(grid: Grid, place: int, keep: bool) -> Grid:
    if not (ranked := colours(grid)):
        return ()
    return tuple(tuple(cell if (cell == ranked[place]) == keep else 0 for cell in row) for row in grid)


def flood(grid: Grid, place: int) -> Grid:
    return enlarge(((ranked[place],),), len(grid), len(grid[0])) if (ranked := colours(grid)) else ()


def swap_colours(grid: Grid) -> Grid:
    """Exchange the only two colours, counting 0 where there would otherwise be one."""
    pair = ranked if len(ranked := colours(grid)) == 2 else [*ranked, 0]
    swapped = dict(zip(pair, reversed(pair), strict=True))
    return tuple(tuple(swapped.get(cell, cell) for cell in row) for row in grid) if len(pair) == 2 else ()


def silhouette(grid: Grid) -> Grid:
    return paint(grid, cells(grid, bool), _MARK)


@lru_cache(maxsize=64)
def regions(grid: Grid, diagonal: bool, by_colour: bool) -> list[list[Cell]]:
    """Connected groups of filled cells."""
    left = dict.fromkeys(cells(grid, bool))
    found = []
    while left:
        region = [left.popitem()[0]]
        for y, x in region:
            for dy, dx in _AROUND if diagonal else _SIDES:
                if (near := (y + dy, x + dx)) in left and not (by_colour and grid[near[0]][near[1]] != grid[y][x]):
                    del left[near]
                    region.append(near)
        found.append(region)
    return found[::-1]


def crop_object(grid: Grid, pick: Callable[..., list[Cell]], diagonal: bool, by_colour: bool) -> Grid:
    return box(grid, pick(found, key=len)) if (found := regions(grid, diagonal, by_colour)) else ()


def keep_largest(grid: Grid) -> Grid:
    return paint(grid, chain(*sorted(regions(grid, True, False), key=len)[:-1]), 0)


def remove_specks(grid: Grid) -> Grid:
    return paint(grid, (region[0] for region in regions(grid, False, True) if len(region) == 1), 0)


def fill_holes(grid: Grid) -> Grid:
    gaps = regions(tuple(tuple(int(not cell) for cell in row) for row in grid), False, False)
    inner = (gap for gap in gaps if all(0 < y < len(grid) - 1 and 0 < x < len(grid[0]) - 1 for y, x in gap))
    return paint(grid, chain(*inner), _MARK)


def odd_one_out(pieces: Sequence[Grid], likeness: Callable[[Grid], object], pick: Callable[..., Grid]) -> Grid:
    counts = Counter(map(likeness, pieces))
    return pick(pieces, key=lambda piece: counts[likeness(piece)]) if len(counts) > 1 else ()


def objects(grid: Grid) -> list[Grid]:
    return [box(grid, region) for region in regions(grid, True, False)]


def panels(grid: Grid) -> list[Grid]:
    """The equal parts between lines of one colour, or else the squares that a strip is made of."""
    lines = [{row[0] for row in rows if len(set(row)) == 1} for rows in (grid, transpose(grid))]
    for colour in sorted(lines[0] | lines[1], reverse=True):
        parts = [transpose(piece) for band in _between(grid, colour) for piece in _between(transpose(band), colour)]
        if len(parts) > 1 and len({(len(piece), len(piece[0])) for piece in parts}) == 1:
            return parts
    height, width = len(grid), len(grid[0])
    side = min(height, width)
    if height % side or width % side:
        return []
    return [window(grid, y, x, side, side) for y in range(0, height, side) for x in range(0, width, side)]


def _between(grid: Grid, colour: int) -> list[Grid]:
    return [tuple(rows) for is_line, rows in groupby(grid, lambda row: set(row) == {colour}) if not is_line]


def split(grid: Grid, down: int, across: int) -> list[Grid]:
    """Halves or quarters."""
    return [part(grid, down, across, bool(y), bool(x)) for y in range(down) for x in range(across)]


def merge(pieces: Sequence[Grid], rule: Callable[[Sequence[int]], int]) -> Grid:
    """Lay equal pieces over each other, and let `rule` decide each cell."""
    if len(pieces) < 2:
        return ()
    return tuple(tuple(map(rule, zip(*rows, strict=True))) for rows in zip(*pieces, strict=True))


def first_filled(stack: Sequence[int]) -> int:
    return next(filter(None, stack), 0)


def last_filled(stack: Sequence[int]) -> int:
    return first_filled(stack[::-1])


def all_filled(stack: Sequence[int]) -> int:
    return _MARK * all(stack)


def any_filled(stack: Sequence[int]) -> int:
    return _MARK * any(stack)


def one_filled(stack: Sequence[int]) -> int:
    return _MARK * (stack.count(0) == len(stack) - 1)


def symmetrise(grid: Grid, move: Move) -> Grid:
    return merge([grid, moved], first_filled) if len(moved := move(grid)) == len(grid) else ()


def is_symmetric(grid: Grid) -> bool:
    return grid in (flip_across(grid), transpose(grid))


def self_tile(grid: Grid, where_filled: bool) -> Grid:
    """A copy of the grid in place of each filled (or empty) cell."""
    return tuple(
        tuple(cell if bool(outer) == where_filled else 0 for outer in outer_row for cell in row)
        for outer_row in grid
        for row in grid
    )


def enlarge_by_colours(grid: Grid) -> Grid:
    return enlarge(grid, count := len(colours(grid)), count)


def fall(grid: Grid, to_start: bool) -> Grid:
    """Slide the filled cells of each row to one end."""
    return tuple(tuple(sorted(row, key=lambda cell: bool(cell) != to_start)) for row in grid)


def drop_repeats(grid: Grid) -> Grid:
    return tuple(row for row, _ in groupby(grid))


def drop_empty(grid: Grid) -> Grid:
    return tuple(filter(any, grid))


def drop_lines(grid: Grid) -> Grid:
    return tuple(row for row in grid if len(set(row)) > 1)


def one_period(grid: Grid) -> Grid:
    return next(grid[:period] for period in range(1, len(grid) + 1) if grid[period:] == grid[:-period])
