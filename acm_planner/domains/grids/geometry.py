"""Transforms that move, repeat or drop cells without looking at their colours."""

from collections.abc import Callable, Sequence
from itertools import chain

Grid = tuple[tuple[int, ...], ...]
"""Rows of colours. An empty grid means that a transform does not apply."""

Move = Callable[[Grid], Grid]


def same(grid: Grid) -> Grid:
    return grid


def flip_across(grid: Grid) -> Grid:
    return tuple(row[::-1] for row in grid)


def flip_down(grid: Grid) -> Grid:
    return grid[::-1]


def transpose(grid: Grid) -> Grid:
    return tuple(zip(*grid, strict=True))


def rotate_right(grid: Grid) -> Grid:
    return transpose(grid[::-1])


def rotate_left(grid: Grid) -> Grid:
    return transpose(grid)[::-1]


def rotate_half(grid: Grid) -> Grid:
    return flip_across(grid[::-1])


def anti_transpose(grid: Grid) -> Grid:
    return rotate_half(transpose(grid))


def arrange(grid: Grid, layout: Sequence[Sequence[Move]]) -> Grid:
    """Lay out moved copies of the grid in rows and columns."""
    copies = [[move(grid) for move in band] for band in layout]
    if len({len(copy) for band in copies for copy in band}) > 1:
        return ()
    return tuple(tuple(chain(*rows)) for band in copies for rows in zip(*band, strict=True))


def enlarge(grid: Grid, down: int, across: int) -> Grid:
    wide = (tuple(cell for cell in row for _ in range(across)) for row in grid)
    return tuple(row for row in wide for _ in range(down))


def shrink(grid: Grid, factor: int) -> Grid:
    return tuple(row[::factor] for row in grid[::factor])


def window(grid: Grid, top: int, left: int, height: int, width: int) -> Grid:
    return tuple(row[left : left + width] for row in grid[top : top + height]) if width > 0 else ()


def corner(grid: Grid, height: int, width: int, bottom: bool, right: bool) -> Grid:
    if height > len(grid) or width > len(grid[0]):
        return ()
    return window(grid, bottom * (len(grid) - height), right * (len(grid[0]) - width), height, width)


def part(grid: Grid, down: int, across: int, bottom: bool, right: bool) -> Grid:
    """The first or last of equal parts. What does not divide, such as a line between them, is left out."""
    return corner(grid, len(grid) // down, len(grid[0]) // across, bottom, right)


def trim_border(grid: Grid) -> Grid:
    return window(grid, 1, 1, len(grid) - 2, len(grid[0]) - 2)


def extend_border(grid: Grid) -> Grid:
    return tuple((row[0], *row, row[-1]) for row in (grid[0], *grid, grid[-1]))


def roll(grid: Grid, down: int, across: int) -> Grid:
    return tuple(row[-across:] + row[:-across] for row in grid[-down:] + grid[:-down])


def both_ways(grid: Grid, move: Move) -> Grid:
    """Apply a transform of rows to the rows and then to the columns."""
    return transpose(move(transpose(rows))) if (rows := move(grid)) else ()


def sideways(grid: Grid, move: Move) -> Grid:
    return transpose(move(transpose(grid)))
