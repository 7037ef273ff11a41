"""Find the transforms behind a task in ARC's form, and answer its tests."""

from acm_planner.domains import solve_grids
from acm_planner.examples.search.common import arguments, data_or, start

TASK = {
    "train": [
        {"input": [[0, 0, 0], [0, 1, 2], [0, 0, 1]], "output": [[3, 2, 2, 3], [0, 3, 3, 0]]},
        {"input": [[2, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0]], "output": [[2, 3, 3, 3, 3, 2], [3, 0, 0, 0, 0, 3]]},
    ],
    "test": [{"input": [[0, 0, 0], [2, 2, 0], [1, 0, 0]]}],
}


def main() -> None:
    solution = solve_grids(data_or(TASK, arguments(__doc__)))
    print("Solved:" if solution.solved else "Not solved. The nearest:", " > ".join(solution.transforms) or "no change")
    print("Recolouring:", solution.recolouring)
    for grid in solution.outputs:
        print("", *(" ".join(map(str, row)) for row in grid), sep="\n")


if __name__ == "__main__":
    start(main)
