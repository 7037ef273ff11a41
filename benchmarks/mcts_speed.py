"""Iterations a second against OpenSpiel's Python MCTSBot on the same states, and a workflow at 100 iterations."""

import time
from functools import partial
from random import Random
from statistics import mean, median
from typing import Any

import numpy
import pyspiel
from open_spiel.python.algorithms import mcts as open_spiel

from acm_planner.domains import Workflow
from acm_planner.search import MCTSConfig, mcts
from benchmarks.search_problems import Trail, workflow_data
from benchmarks.shared import best_times, print_table

SHAPES = ((4, 8, 1000), (5, 10, 1000), (5, 10, 10_000), (20, 6, 1000), (3, 30, 1000))


class StdlibRollout(open_spiel.Evaluator):
    """OpenSpiel's own rollout draws with numpy, which is several times slower."""

    def __init__(self) -> None:
        self.choice = Random(0).choice
        self.best = 0.0

    def evaluate(self, state: Trail) -> list[float]:
        state = state.clone()
        while not state.is_terminal():
            state.apply_action(self.choice(state.legal_actions()))
        if state.total > self.best:
            self.best = state.total
        return state.returns()

    def prior(self, state: Trail) -> list[tuple[int, float]]:
        actions = state.legal_actions()
        return [(action, 1 / len(actions)) for action in actions]


def with_open_spiel(game: Any, trail: Trail, iterations: int) -> tuple[int, float]:
    rollout = StdlibRollout()
    bot = open_spiel.MCTSBot(game, 2**0.5, iterations, rollout, solve=False, random_state=numpy.random.RandomState(0))
    return bot.mcts_search(trail).explore_count, rollout.best


def with_ours(trail: Trail, iterations: int) -> tuple[int, float]:
    result = mcts(trail, MCTSConfig(iterations=iterations))
    return result.iterations, result.best_value


def compare(width: int, depth: int, iterations: int) -> list[object]:
    trail = Trail.generate(width, depth)
    game = pyspiel.load_game("catch")  # The bot reads only its type: one player, in turns, paid at the end.
    contenders = {
        "ours": partial(with_ours, trail, iterations),
        "theirs": partial(with_open_spiel, game, trail, iterations),
    }
    seconds = best_times(contenders, rounds=15 if iterations <= 1000 else 5, clock=time.process_time)
    rates, steps, values = [], [], []
    for name, search in contenders.items():
        Trail.steps = 0
        done, value = search()
        rates.append(done / seconds[name])
        steps.append(Trail.steps)
        values.append(value)
    return [f"{width} x {depth}", iterations, *rates, rates[0] / rates[1], *steps, *values]


def best_quality(workflow: Workflow, budget: float) -> float:
    """The optimum, by dynamic programming over the money spent."""
    best = {0.0: 0.0}
    for stage in dict.fromkeys(call.stage for call in workflow.calls()):
        before, best = best, {}
        for call in (call for call in workflow.calls() if call.stage == stage):
            for spent, quality in before.items():
                if (cost := spent + call.cost) <= budget:
                    best[cost] = max(best.get(cost, 0), quality + call.gain)
    return max(best.values())


def workflow_row() -> list[object]:
    milliseconds, shares = [], []
    for data in map(workflow_data, range(20)):
        workflow = Workflow(data)
        search = partial(workflow.search, MCTSConfig(iterations=100, discount=1))
        milliseconds.append(1000 * best_times({"": search}, rounds=3, clock=time.process_time)[""])
        shares.append(100 * search().best_state.quality / best_quality(workflow, data["budget"]))
    return [len(shares), median(milliseconds), f"{mean(shares):.2f}", f"{min(shares):.2f}"]


def main() -> None:
    pairs = [f"{side} {what}" for what in ("steps", "best") for side in ("Our", "Their")]
    header = ["Width x depth", "Iterations", "Ours /s", "OpenSpiel /s", "Ratio", *pairs]
    print_table(header, [compare(*shape) for shape in SHAPES])
    print("100 iterations of a workflow with 6 stages, 7 modes and 13 agents")
    print_table(["Workflows", "Median ms", "Mean % of optimum", "Worst %"], [workflow_row()])


if __name__ == "__main__":
    main()
