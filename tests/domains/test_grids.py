from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acm_planner.domains import GridPuzzle, solve_grids
from acm_planner.domains.grids.library import standard_transforms
from acm_planner.examples.search.grids import TASK
from tests.domains.kit import faults

LIBRARY = standard_transforms((2, 2))
INPUTS = ["120 034 500", "607 810 002", "340 506 071"]


def grid(text):
    return tuple(tuple(int(cell, 11) for cell in row) for row in text.split())


def task(rule):
    train = [{"input": grid(text), "output": rule(grid(text))} for text in INPUTS]
    return {"train": train[:2], "test": train[2:]}


@settings(max_examples=60)
@given(st.randoms(use_true_random=True))
def test_every_transform_gives_a_rectangle_of_the_size_it_promises(random):
    height, width, palette = (
        random.randint(1, 6),
        random.randint(1, 6),
        random.choice([[0], [5], [0, 0, 1], [0, 1, 2, 3]]),
    )
    given_grid = tuple(tuple(random.choices(palette, k=width)) for _ in range(height))
    for name, transform in LIBRARY.items():
        if result := transform.apply(given_grid):
            assert len({len(row) for row in result}) == 1 and result[0], name
            assert not transform.reshape or transform.reshape(height, width) == (len(result), len(result[0])), name


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("rotate_right", "12 34", "31 42"),
        ("anti_transpose", "12 34", "42 31"),
        ("pinwheel", "12 34", "1231 3442 2443 1321"),
        ("self_tile_filled", "10 01", "1000 0100 0010 0001"),
        ("crop_largest_object", "1002 0022", "02 22"),
        ("fill_holes", "111 101 111", "111 1a1 111"),
        ("one_filled_of_panels", "10502 10520", "aa 00"),
        ("first_filled_of_2x1", "10 22", "12"),
        ("fall_down", "12 00 30", "00 10 32"),
        ("one_period", "12121 12121", "12"),
        ("odd_pattern_of_panels", "1121", "2"),
        ("remove_specks", "110 002", "110 000"),
        ("swap_colours", "102", "201"),
    ],
)
def test_transforms(name, before, after):
    assert LIBRARY[name].apply(grid(before)) == grid(after)


def test_a_program_and_a_recolouring_answer_the_test():
    solution = solve_grids(TASK)
    assert (solution.solved, solution.transforms, solution.recolouring) == (True, ["crop", "mirror_right"], {1: 3})
    assert solution.outputs == [[[2, 2, 2, 2], [3, 0, 0, 3]]]


def test_max_transforms_and_the_budget():
    assert not solve_grids(TASK, max_transforms=1).solved
    assert solve_grids(TASK, config=replace(GridPuzzle.config, iterations=1)).iterations == 1


def test_a_hidden_answer_makes_no_difference():
    misleading = TASK | {"test": [TASK["test"][0] | {"output": [[9]]}]}
    assert solve_grids(misleading) == solve_grids(TASK)


def test_a_transform_of_ones_own():
    def diagonal(rows):
        return [[row[place] for place, row in enumerate(rows)] * 5]

    assert solve_grids(task(diagonal), transforms={"diagonal": diagonal}, max_transforms=1).outputs == [[[3, 0, 1] * 5]]
    assert not solve_grids(task(diagonal), max_transforms=1).solved


def test_a_ragged_grid_is_refused():
    assert faults(solve_grids, {"train": [{"input": [[1], [1, 2]], "output": [[1]]}]}) == [("schema", "train[0].input")]
