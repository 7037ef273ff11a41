import asyncio
import json
import math
import os
import subprocess
import sys
import threading
from itertools import pairwise, permutations, product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acm_planner.search import FunctionEnvironment, MCTSConfig, mcts, mcts_async
from acm_schemas.diagnostics import AcmError, UsageError
from tests.search.spaces import Grid, Table, Word, endless, matching, replayed, secret


@pytest.mark.parametrize("seed", range(3))
def test_the_best_leaf_under_a_weak_first_move_is_found(seed):
    needle = (2, 1, 0, 2, 2, 1)
    result = mcts(Word(6, 3, lambda word: 1.0 if word == needle else 0.6 * (word[0] == 0)), MCTSConfig(seed=seed))
    assert (result.best_actions, result.best_value) == (list(needle), 1)
    assert (result.stop_reason, result.iterations) == ("exhausted", 3**6)


def test_a_weak_opening_is_refined_once_the_strong_one_stalls():
    wanted = secret(12, 2)

    def score(word):
        return (sum(map(int.__eq__, word[1:], wanted)) / 12) ** 6 if word[0] else 0.7

    assert mcts(Word(13, 2, score)).best_value == 1


def test_a_deep_word_is_spelled_from_end_scores_alone():
    assert mcts(matching(30, 2)).best_value == 1


def test_a_distant_reward_beats_a_nearly_as_good_exit():
    states = ["start", *range(1, 60)]
    edges = {
        state: {"exit": (f"out{n}", (59 - n) / 60), "on": (n + 1, float(n == 59))} for n, state in enumerate(states)
    }
    result = mcts(Table(edges))
    assert (result.best_actions, result.best_value) == (["on"] * 60, 1)


@pytest.mark.parametrize("grid", [Grid(8), Grid(8, step_reward=-1), Grid(8, limit=15)])
def test_the_shortest_way_through_cycles_is_found(grid):
    result = mcts(grid)
    assert len(result.best_actions) == 14
    assert replayed(grid, result.best_actions) == (result.best_value, True)
    assert grid.at == (0, 0)


def test_an_ordering_is_improved():
    places = [complex(Random(n).random(), Random(n + 50).random()) for n in range(8)]

    def value(order):
        return -sum(abs(places[one] - places[other]) for one, other in pairwise(order))

    tour = FunctionEnvironment(
        (),
        get_actions=lambda order: [n for n in range(8) if n not in order],
        apply_action=lambda order, place: (*order, place),
        evaluate=value,
    )
    assert mcts(tour).best_value == pytest.approx(max(map(value, permutations(range(8)))))


@settings(max_examples=150)
@given(st.randoms(use_true_random=True), st.integers(1, 3), st.booleans())
def test_an_exhausted_search_is_optimal(random, workers, with_priors):
    states = ["start", *range(1, 9)]
    edges = {
        state: {n: (random.randint(place + 1, 11), random.randint(-3, 3)) for n in range(random.randint(1, 3))}
        for place, state in enumerate(states)
    }
    env = Table(edges, {end: random.randint(-3, 3) for end in range(9, 12)})
    if with_priors:
        env.__class__ = type("Weighted", (Table,), {"get_priors": lambda self: list(self.get_actions())})

    def optimum(state):
        return max(reward + optimum(to) for to, reward in edges[state].values()) if state in edges else env.worth[state]

    result = mcts(env, MCTSConfig(workers=workers, seed=random.randrange(99)))
    assert (result.stop_reason, result.best_value) == ("exhausted", optimum("start"))
    for candidate in result.alternatives:
        assert replayed(env, candidate.actions) == (candidate.value, True)


@settings(max_examples=100)
@given(st.randoms(use_true_random=True), st.integers(1, 3))
def test_an_environment_that_changes_at_random_still_gives_a_result(random, workers):
    env = FunctionEnvironment(
        0,
        get_actions=lambda _: list(range(random.choice([0, 1, 2, 2, 3, 3]))),
        apply_action=lambda *_: random.randrange(40),
        evaluate=lambda _: random.random(),
        is_terminal=lambda state: state > 33,
    )
    assert 0 <= mcts(env, MCTSConfig(iterations=60, workers=workers)).best_value < 1


class Opaque:
    """Like an array, it has neither a hash nor a plain equality."""

    __hash__ = None

    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        raise ValueError("ambiguous")


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda: [{"n": 0}, {"n": 1}], lambda action: action["n"]),
        (lambda: [Opaque(0), Opaque(1)], lambda action: action.value),
        (lambda: {"0", "1"}, int),
        (lambda: (each for each in (None, True)), lambda action: int(bool(action))),
    ],
)
def test_actions_may_be_of_any_kind(wrap, unwrap):
    class Wrapped(Word):
        def get_actions(self):
            return wrap()

        def step(self, action):
            return super().step(unwrap(action))

    assert tuple(map(unwrap, mcts(matching(16, 2, Wrapped)).best_actions)) == secret(16, 2)


@pytest.mark.parametrize("state_hash", [lambda self: "same", lambda self: (1, list(self.word))])
def test_a_constant_or_unhashable_hash_does_no_harm(state_hash):
    assert mcts(matching(5, 2, type("Odd", (Word,), {"get_state_hash": state_hash}))).best_value == 1


def test_stopping_is_not_confused_with_the_state_that_it_stops_in():
    class Stoppable(Word):
        def step(self, action):
            return (self.word, 0.0, True) if action == 2 else (*super().step(action)[:2], False)

        def evaluate(self):
            return float(self.word == (1, 0))

    assert mcts(Stoppable(9, 3, None), MCTSConfig(max_depth=4)).best_actions == [1, 0, 2]


def test_no_actions():
    result = mcts(Table({}, {"start": 0.3}))
    assert (result.stop_reason, result.best_actions, result.best_value) == ("no_actions", [], 0.3)
    assert (result.iterations, result.confidence, result.tree()["children"]) == (0, 0, [])


def test_a_problem_that_never_ends_gives_its_best_state():
    result = mcts(endless(lambda at: -abs(at - 37)))
    assert (result.best_actions, result.finished, result.alternatives) == ([1] * 37, False, [])
    assert result.stop_reason == "depth_limit"


def test_a_rewarding_loop_is_cut_at_the_depth_limit():
    result = mcts(Table({"start": {"again": ("start", 1)}}))
    assert (result.best_value, result.stop_reason) == (200, "depth_limit")


def test_minus_infinity_rules_a_state_out():
    result = mcts(Word(4, 3, lambda word: -5.0 if word == (1, 2, 1, 2) else -math.inf))
    assert (result.best_actions, len(result.alternatives)) == ([1, 2, 1, 2], 1)
    json.dumps(result.tree(), allow_nan=False)


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("method", ["get_state_hash", "get_actions", "step", "evaluate", "clone"])
def test_an_exception_is_an_error_that_names_the_method(method, workers):
    def broken(*_):
        raise KeyError("boom")

    broken.__code__ = broken.__code__.replace(co_name=method)
    with pytest.raises(AcmError, match=rf"{method}\(\) raised KeyError: 'boom'.*test_mcts.py") as caught:
        mcts(matching(3, 2, type("Broken", (Word,), {method: broken})), MCTSConfig(workers=workers))
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"step": lambda self, action: 1.0}, r"returns \(state, reward, done\)"),
        ({"evaluate": lambda self: None}, "returns a number"),
        ({"evaluate": lambda self: math.nan}, "add up to nan"),
        ({"clone": lambda self: self}, "did not return a new object"),
        ({"clone": None}, "lacks clone"),
        ({"get_priors": lambda self: [1]}, "for 2 actions"),
    ],
)
def test_a_broken_protocol_is_explained(overrides, message):
    with pytest.raises(AcmError, match=message):
        mcts(matching(3, 2, type("Broken", (Word,), overrides)))


def test_a_config_of_the_wrong_kind_is_refused():
    with pytest.raises(UsageError, match="MCTSConfig"):
        mcts(matching(3, 2), {"iterations": 5})


def test_the_result_and_the_events_describe_the_search():
    events = []
    result = mcts(matching(10, 3), MCTSConfig(iterations=200), on_event=events.append)
    assert (result.iterations, result.root_visits, result.stop_reason) == (200, 200, "iterations")
    assert result.best_state == result.best.env.word == tuple(result.best_actions)
    visits = [child["visits"] for child in result.tree(1, 9)["children"]]
    entropy = -sum(count / 200 * math.log(count / 200) for count in visits)
    assert result.confidence == pytest.approx(1 - entropy / math.log(3))
    started, complete = events
    assert (started.type, started.details["domain"], started.details["iterations"]) == (
        "MCTS_SEARCH_STARTED",
        "Word",
        200,
    )
    assert complete.type == "MCTS_SEARCH_COMPLETE"
    assert complete.details["bestAction"] == str(result.best_actions[0])
    assert (complete.details["pathLength"], complete.details["depth"]) == (10, result.tree_depth)


def test_every_step_is_counted_and_no_sequence_is_scored_twice():
    steps, scored = [], []

    class Counting(Word):
        def step(self, action):
            steps.append(action)
            return super().step(action)

    result = mcts(Counting(4, 3, lambda word: scored.append(word) or sum(word)))
    assert sorted(scored) == list(product(range(3), repeat=4))
    assert result.steps == len(steps)


def test_the_same_seed_gives_the_same_result_in_another_process():
    program = """
from acm_planner.search import *
env = FunctionEnvironment(frozenset(), get_actions=lambda s: set("abcdefghijkl") - s if len(s) < 5 else set(),
    apply_action=lambda s, a: s | {a}, evaluate=lambda s: sum(map(ord, s)) % 17)
for result in [mcts(env, MCTSConfig(iterations=80, workers=n)) for n in (1, 4)] + [tree_of_thoughts(env)]:
    print(result.best_actions, result.tree())
"""
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1


def test_workers_evaluate_different_leaves_at_once():
    together, words = threading.Barrier(4, timeout=20), []

    def score(word):
        words.append(word[0])
        together.wait()
        return 0.0

    assert mcts(Word(3, 4, score), MCTSConfig(iterations=8, workers=4)).iterations == 8
    assert sorted(words) == [0, 0, 1, 1, 2, 2, 3, 3]


class Awaited(Word):
    async def evaluate(self):
        await asyncio.sleep(0)
        return super().evaluate()


def test_an_async_evaluator_gives_the_same_result():
    config = MCTSConfig(iterations=40, workers=2)
    expected = mcts(matching(8, 2), config)
    assert asyncio.run(mcts_async(matching(8, 2, Awaited), config)) == expected
    assert mcts(matching(8, 2, Awaited), config) == expected


def test_cancelling_stops_the_search():
    async def cancel_soon():
        search = asyncio.create_task(mcts_async(matching(60, 4), MCTSConfig(iterations=10**9, time_limit_sec=None)))
        await asyncio.sleep(0.02)
        search.cancel()
        return await asyncio.gather(search, return_exceptions=True)

    # asyncio.run returns only once the search's thread has ended.
    assert isinstance(asyncio.run(cancel_soon())[0], asyncio.CancelledError)
