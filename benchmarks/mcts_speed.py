"""Iterations a second against OpenSpiel's Python MCTSBot on the same states, and a workflow at 100 iterations."""

import json
import time
from collections.abc import Callable
from functools import partial
from random import Random
from statistics import geometric_mean, mean, median
from typing import Any, Self

import numpy
import pyspiel
from open_spiel.python.algorithms import mcts as open_spiel

from acm_planner.domains import Expedition, Workflow
from acm_planner.search import MCTSConfig, mcts
from benchmarks.psplib import as_expedition
from benchmarks.search_problems import Trail, workflow_data
from benchmarks.shared import best_times, print_table, shared_path

GAME = pyspiel.load_game("catch")  # The bot reads only its type: one player, in turns, paid at the end.


class Both:
    """One of our domains with OpenSpiel's methods too, and with no priors. Both searches get this same object."""

    def __init__(self, env: Any, rewards: float = 0.0, done: bool = False) -> None:
        self.env, self.rewards, self.done = env, rewards, done

    def clone(self) -> Self:
        return type(self)(self.env.clone(), self.rewards, self.done)

    def get_state_hash(self) -> Any:
        return self.env.get_state_hash()

    def get_actions(self) -> list[Any]:
        return self.env.get_actions()

    def step(self, action: Any) -> tuple[Any, float, bool]:
        state, reward, self.done = self.env.step(action)
        self.rewards += reward
        return state, reward, self.done

    def evaluate(self) -> float:
        return self.env.evaluate()

    legal_actions = get_actions
    apply_action = step
    is_chance_node = Trail.is_chance_node
    current_player = Trail.current_player

    def is_terminal(self) -> bool:
        return self.done

    def returns(self) -> list[float]:
        return [self.rewards + self.env.evaluate()]


class StdlibRollout(open_spiel.Evaluator):
    """OpenSpiel's own rollout draws with numpy, which is several times slower."""

    def __init__(self) -> None:
        self.choice = Random(0).choice
        self.best = [-float("inf")]

    def evaluate(self, state: Any) -> list[float]:
        state = state.clone()
        while not state.is_terminal():
            state.apply_action(self.choice(state.legal_actions()))
        if (returns := state.returns()) > self.best:
            self.best = returns
        return returns

    def prior(self, state: Any) -> list[tuple[Any, float]]:
        actions = state.legal_actions()
        return [(action, 1 / len(actions)) for action in actions]


def with_open_spiel(state: Any, iterations: int) -> tuple[int, float]:
    rollout = StdlibRollout()
    bot = open_spiel.MCTSBot(GAME, 2**0.5, iterations, rollout, solve=False, random_state=numpy.random.RandomState(0))
    return bot.mcts_search(state).explore_count, rollout.best[0]


def with_ours(state: Any, iterations: int) -> tuple[int, float]:
    result = mcts(state, MCTSConfig(iterations=iterations))
    return result.iterations, result.best_value


def counted(search: Callable[..., tuple[int, float]], state: Any, iterations: int) -> tuple[int, float, int]:
    """Iterations, best value and environment steps, from a run that is not timed."""
    steps = 0

    class Counting(type(state)):
        def step(self, action: Any) -> Any:
            nonlocal steps
            steps += 1
            return super().step(action)

        apply_action = step

    twin = state.clone()
    twin.__class__ = Counting
    return *search(twin, iterations), steps


def compare(name: str, state: Any, iterations: int, rounds: int) -> list[Any]:
    searches = {"ours": with_ours, "theirs": with_open_spiel}
    timed = {side: partial(search, state, iterations) for side, search in searches.items()}
    seconds = best_times(timed, rounds=rounds, clock=time.process_time)
    done, values, steps = zip(*(counted(search, state, iterations) for search in searches.values()), strict=True)
    ours, theirs = done[0] / seconds["ours"], done[1] / seconds["theirs"]
    return [name, iterations, ours, theirs, ours / theirs, *steps, *values]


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
    header = ["Domain", "Iterations", "Ours /s", "OpenSpiel /s", "Ratio", *pairs]
    project = json.loads(shared_path("data", "search", "psplib_j30", "cases.json").read_bytes())[0]
    rows = [
        compare("Workflow", Both(Workflow(workflow_data(0))), 1000, 10),
        compare("PSPLIB j30", Both(Expedition(as_expedition(project), tighten=False)), 1000, 5),
        compare("Trail 5 x 10", Trail.generate(5, 10), 10_000, 7),
        compare("Trail 5 x 10", Trail.generate(5, 10), 1000, 25),
        compare("Trail 20 x 6", Trail.generate(20, 6), 1000, 25),
        compare("Trail 3 x 30", Trail.generate(3, 30), 1000, 25),
    ]
    print_table(header, rows)
    print(f"Geometric mean of the ratios: {geometric_mean(row[4] for row in rows):.2f}\n")
    print("100 iterations of a workflow with 6 stages, 7 modes and 13 agents")
    print_table(["Workflows", "Median ms", "Mean % of optimum", "Worst %"], [workflow_row()])


if __name__ == "__main__":
    main()
