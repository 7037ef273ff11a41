"""What a warm world model saves on a repeated problem, and what workers save with a slow evaluator."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from acm_planner.domains import Expedition, Workflow
from acm_planner.search import Environment, MCTSConfig, WorldModel, mcts
from benchmarks.psplib import as_expedition
from benchmarks.search_problems import Trail, workflow_data
from benchmarks.shared import best_times, print_table, shared_path


class SlowTrail(Trail):
    def evaluate(self) -> float:
        time.sleep(0.01)
        return self.total


def repeated(name: str, problems: list[Environment]) -> list[object]:
    """The second search has another seed, and reads the model from disk."""
    cold, warm, reached = [], [], 0
    for problem in problems:
        with TemporaryDirectory() as folder:
            path, config = Path(folder, "world.json"), MCTSConfig(discount=1)
            first = mcts(problem, config, world_model=WorldModel(path))
            again = replace(config, seed=1, target_value=first.best_value - 1e-9)
            second = mcts(problem, again, world_model=WorldModel(path))
        cold.append(first.best_iteration)
        warm.append(second.iterations)
        reached += second.stop_reason == "target"
    return [name, f"{reached} of {len(problems)}", float(mean(cold)), float(mean(warm)), sum(warm) / sum(cold)]


def main() -> None:
    cases = json.loads(shared_path("data", "search", "psplib_j30", "cases.json").read_bytes())[:6]
    rows = [
        repeated("Trail 5 x 10", [Trail.generate(5, 10, seed) for seed in range(6)]),
        repeated("Workflow", [Workflow(workflow_data(seed)) for seed in range(6)]),
        repeated("PSPLIB j30", [Expedition(as_expedition(case)) for case in cases]),
    ]
    print_table(["Problem", "Same value", "Cold iterations to it", "Warm iterations", "Ratio"], rows)
    slow = SlowTrail.generate(5, 10)
    searches = {str(count): partial(mcts, slow, MCTSConfig(iterations=200, workers=count)) for count in (1, 4, 8)}
    seconds = best_times(searches, rounds=3)
    print("200 iterations with an evaluator that waits 10 ms")
    rows = [[count, seconds[count], seconds["1"] / seconds[count], run().best_value] for count, run in searches.items()]
    print_table(["Workers", "Seconds", "Speed-up", "Best value"], rows)


if __name__ == "__main__":
    main()
