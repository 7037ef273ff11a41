"""ARC tasks that a few whole-grid transforms and a recolouring solve. One attempt each; the answers stay here."""

import argparse
import json
import time
from pathlib import Path
from statistics import median

from acm_planner.domains import solve_grids
from benchmarks.shared import print_table, shared_path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="another file in the same form")
    cases = json.loads((parser.parse_args().cases or shared_path("data", "search", "arc", "cases.json")).read_bytes())
    rows, seconds, right = [], [], 0
    for case in cases:
        started = time.process_time()
        solution = solve_grids({"train": case["train"], "test": [{"input": each["input"]} for each in case["test"]]})
        seconds.append(time.process_time() - started)
        correct = solution.outputs == [each["output"] for each in case["test"]]
        right += correct
        verdict = "right" if correct else "fits, but wrong" if solution.solved else "unsolved"
        rows.append([case["id"], verdict, " > ".join(solution.transforms), solution.iterations, seconds[-1]])
    print_table(["Task", "Result", "Transforms", "Iterations", "CPU s"], rows)
    print(f"Right: {right} of {len(cases)}. CPU seconds: median {median(seconds):.2f}, most {max(seconds):.1f}.")


if __name__ == "__main__":
    main()
