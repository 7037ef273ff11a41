"""The search for a program of whole-grid transforms, followed by a recolouring."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field

from acm_planner.domains.base import Domain, Source
from acm_planner.domains.grids.geometry import Grid
from acm_planner.domains.grids.library import Shape, Transform, standard_transforms
from acm_planner.search import MCTSConfig
from acm_planner.search.options import check_numbers
from acm_schemas.canonical import digest
from acm_schemas.documents import Document
from acm_schemas.reading import as_document

_LARGEST_SIDE = 30
_TIE_BREAK = 1e-4
_SEARCHED_IN_FULL = 2

UserTransform = Callable[[Grid], Sequence[Sequence[int]]]


def _rectangle(rows: list[list[int]]) -> list[list[int]]:
    if len({len(row) for row in rows}) != 1 or not rows[0]:
        raise ValueError("A grid's rows must all have the same length, of 1 or more")
    return rows


_Rows = Annotated[list[list[Annotated[int, Field(ge=0, le=9)]]], AfterValidator(_rectangle)]


class Pair(Document):
    input: _Rows
    output: _Rows


class Question(Document):
    """An `output` beside the input is dropped here, so the search cannot see it."""

    model_config = ConfigDict(extra="ignore")

    input: _Rows


class PuzzleData(Document):
    model_config = ConfigDict(extra="ignore")

    train: Annotated[list[Pair], Field(min_length=1)]
    test: list[Question] = Field(default_factory=list)


@dataclass(frozen=True, slots=True)
class GridSolution:
    """`solved` tells whether the program gives every training output. `outputs` are its answers to the tests."""

    solved: bool
    transforms: list[str]
    recolouring: dict[int, int]
    outputs: list[list[list[int]]]
    iterations: int


class GridPuzzle(Domain):
    """An action transforms every input. Value: the share of output cells that the best recolouring gets right.

    A program that gets them all earns up to 1 more for being simple, since a recolouring can learn examples by rote.
    """

    config = MCTSConfig(iterations=20_000, rollout_depth=0, discount=1, refinement=0.2)

    def __init__(
        self, data: Source, *, max_transforms: int = 3, transforms: Mapping[str, UserTransform] | None = None
    ) -> None:
        self.max_transforms = max_transforms
        check_numbers(self, "max_transforms", 0, whole=True)
        puzzle = as_document(PuzzleData, data)
        self._id = digest([pair.to_dict() for pair in puzzle.train])
        self._targets = [_frozen(pair.output) for pair in puzzle.train]
        self._grids = tuple(_frozen(each.input) for each in chain[Pair | Question](puzzle.train, puzzle.test))
        self._limit = max(_LARGEST_SIDE, *(max(_shape(grid)) for grid in (*self._grids, *self._targets)))
        shapes = set(map(_shape, self._targets))
        self._library = standard_transforms(shapes.pop() if len(shapes) == 1 else None)
        self._library |= {name: _user_transform(function) for name, function in (transforms or {}).items()}
        self._obscurity = {name: place * _TIE_BREAK / len(self._library) for place, name in enumerate(self._library)}
        self._probe = min(range(len(self._targets)), key=lambda index: _area(self._grids[index]))
        self._by_shape: dict[tuple[Shape, bool], list[tuple[str, Transform]]] = {}
        self._fit = self._recolouring()
        self.program: tuple[str, ...] = ()

    def solution(self, iterations: int = 0) -> GridSolution:
        match, colours = self._fit
        answers = [[[colours.get(cell, cell) for cell in row] for row in grid] for grid in self._grids]
        changes = {old: new for old, new in sorted(colours.items()) if old != new}
        return GridSolution(match == 1, list(self.program), changes, answers[len(self._targets) :], iterations)

    def get_state_hash(self) -> Hashable:
        return self._id, self._grids

    def get_actions(self) -> list[str]:
        """The last transform must give the right size, and for the smallest pair the right picture."""
        left = self.max_transforms - len(self.program)
        if left == 0:
            return []
        grid, target = self._grids[self._probe], self._targets[self._probe]
        offered = self._sized(_shape(grid), last=left == 1)
        return [name for name, transform in offered if left > 1 or _recolours_to(transform.apply(grid), target)]

    def step(self, action: str) -> tuple[Self, float, bool]:
        self._grids = tuple(map(self._library[action].apply, self._grids))
        self.program += (action,)
        fits = all(grid and grid[0] and max(_shape(grid)) <= self._limit for grid in self._grids)
        self._fit = self._recolouring() if fits else (-1, {})
        return self, -self._obscurity[action], self._fit[0] in (1, -1)

    def evaluate(self) -> float:
        match, colours = self._fit
        if match < 1:
            return match if match >= 0 else -float("inf")
        untaught = {cell for grid in self._grids[len(self._targets) :] for row in grid for cell in row} - colours.keys()
        changes = sum(old != new for old, new in colours.items())
        return _simplicity(len(self.program), changes + (2 * len(untaught) if changes else 0))

    def _sized(self, shape: Shape, *, last: bool) -> list[tuple[str, Transform]]:
        """The transforms that size alone does not rule out."""
        if (shape, last) not in self._by_shape:
            wanted = _shape(self._targets[self._probe])

            def possible(result: Shape) -> bool:
                return result == wanted if last else min(result) > 0 and max(result) <= self._limit

            self._by_shape[shape, last] = [
                (name, each)
                for name, each in self._library.items()
                if not each.reshape or possible(each.reshape(*shape))
            ]
        return self._by_shape[shape, last]

    def _recolouring(self) -> tuple[float, dict[int, int]]:
        """The share of cells that match under the best map of colours, and that map."""
        pairs: Counter[tuple[int, int]] = Counter()
        for grid, target in zip(self._grids, self._targets, strict=False):
            if _shape(grid) == _shape(target):
                pairs.update(zip(chain(*grid), chain(*target), strict=True))
        colours = {old: new for (old, new), _ in reversed(pairs.most_common())}
        return sum(pairs[pair] for pair in colours.items()) / sum(map(_area, self._targets)), colours


def solve_grids(
    data: Source,
    *,
    max_transforms: int = 3,
    transforms: Mapping[str, UserTransform] | None = None,
    config: MCTSConfig | None = None,
) -> GridSolution:
    """Solve a task in ARC's form. Short programs are tried first, since they are likelier to hold for the tests."""
    puzzle = best = GridPuzzle(data, max_transforms=max_transforms, transforms=transforms)
    config = config or puzzle.config
    iterations = 0
    for length in range(1, max_transforms + 1):
        ceiling = _simplicity(length, 0)
        settled = best.evaluate() >= ceiling or (best.evaluate() > 1 and length > len(best.program) + 1)
        if settled or iterations >= config.iterations:
            break
        puzzle.max_transforms = length
        target = ceiling - length * _TIE_BREAK if length > _SEARCHED_IN_FULL else None
        result = puzzle.search(replace(config, iterations=config.iterations - iterations, target_value=target))
        iterations += result.iterations
        best = max(best, result.best.env, key=GridPuzzle.evaluate)
    return best.solution(iterations)


def _simplicity(transforms: int, colour_rules: int) -> float:
    return 1 + 1 / (1 + 2 * transforms + colour_rules)


def _user_transform(function: UserTransform) -> Transform:
    return Transform(lambda grid: _frozen(function(grid)))


def _frozen(rows: Any) -> Grid:
    return tuple(map(tuple, rows))


def _shape(grid: Grid) -> Shape:
    return len(grid), len(grid[0]) if grid else 0


def _area(grid: Grid) -> int:
    return len(grid) * len(grid[0])


def _recolours_to(grid: Grid, target: Grid) -> bool:
    if _shape(grid) != _shape(target):
        return False
    pairs = set(zip(chain(*grid), chain(*target), strict=True))
    return len(pairs) == len(dict(pairs))
