"""The Game of 24 by MCTS and by each Tree of Thoughts strategy. Answers are checked by separate arithmetic."""

import argparse
import json
import operator
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from acm_planner.examples.search.game24 import Game24, judge, propose
from acm_planner.search import MCTSConfig, SearchResult, ToTConfig, mcts, tree_of_thoughts
from benchmarks.shared import print_table, shared_path

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
COLUMNS = ["Solved", "Mean iterations", "Most iterations", "Mean nodes"]


def is_right(case: dict[str, Any], steps: list[Any]) -> bool:
    numbers = Counter(map(Fraction, case["numbers"]))
    for left, sign, right, _ in steps:
        if not Counter([left, right]) <= numbers:
            return False
        numbers = numbers - Counter([left, right]) + Counter([OPERATORS[sign](left, right)])
    return list(numbers.elements()) == [case["target"]]


def measure(cases: list[dict[str, Any]], search: Callable[[Game24], SearchResult]) -> list[object]:
    solved, iterations, nodes = 0, [], []
    for case in cases:
        result = search(Game24(case["numbers"], case["target"]))
        solved += is_right(case, result.best_actions)
        iterations.append(result.iterations)
        nodes.append(result.tree_size)
    return [f"{solved} of {len(cases)}", float(mean(iterations)), max(iterations), float(mean(nodes))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="another file in the same form")
    path = parser.parse_args().cases or shared_path("data", "search", "game24", "cases.json")
    cases = json.loads(path.read_bytes())
    print("MCTS within 2,000 iterations, with rewards only at the end and random rollouts")
    configs = [MCTSConfig(iterations=2000, seed=seed, target_value=1, rollout="random") for seed in range(5)]
    print_table(["Seed", *COLUMNS], [[each.seed, *measure(cases, partial(mcts, config=each))] for each in configs])
    print("Tree of Thoughts, with an evaluator that does not look ahead")
    rows = []
    for strategy in ("beam", "bfs", "dfs"):
        for iterations, backtracking in ((100, False), (100, True), (1000, True)):
            config = ToTConfig(strategy=strategy, iterations=iterations, backtracking=backtracking)
            think = partial(tree_of_thoughts, config=config, generator=propose, evaluator=judge)
            rows.append([strategy, iterations, "on" if backtracking else "off", *measure(cases, think)])
    print_table(["Strategy", "Budget", "Backtracking", *COLUMNS], rows)


if __name__ == "__main__":
    main()
