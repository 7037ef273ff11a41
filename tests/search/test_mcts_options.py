"""Each option changes the outcome."""

from statistics import mean

import pytest

from acm_planner.search import MCTSConfig, mcts
from acm_schemas.diagnostics import AcmError, UsageError
from tests.search.spaces import Grid, Table, Word, endless, matching, secret


def search(env, **options):
    return mcts(env, MCTSConfig(**options))


class Hinted(Word):
    def get_priors(self):
        return [50 if n == secret(self.length, self.symbols)[len(self.word)] else 1 for n in range(self.symbols)]


def test_iterations():
    few, many = search(matching(12, 3), iterations=5), search(matching(12, 3), iterations=800)
    assert (few.iterations, many.iterations) == (5, 800)
    assert few.best_value < many.best_value


def test_seed():
    first, again, other = (search(matching(12, 3), iterations=20, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first.best_actions != other.best_actions


def test_a_time_limit_gives_the_best_so_far():
    result = search(matching(40, 4), iterations=10**9, time_limit_sec=0.2)
    assert (result.stop_reason, len(result.best_actions)) == ("time_limit", 40)


def test_target_value():
    result = search(matching(12, 3), target_value=0.75)
    assert (result.stop_reason, result.iterations) == ("target", result.best_iteration)
    assert result.best_value >= 0.75


def test_max_depth():
    assert search(endless(float), max_depth=7).best_value == 7
    assert search(endless(float), max_depth=9).best_value == 9


def test_exploration():
    bold, careful = (search(matching(12, 3), exploration=weight, refinement=0) for weight in (0.05, 20))
    assert bold.confidence > 0.5 > 0.05 > careful.confidence


def test_depth_preference():
    plain, deep = (search(matching(30, 2), depth_preference=alpha, refinement=0) for alpha in (0, 3))
    assert deep.tree_depth > plain.tree_depth + 5


def test_priors_guide_selection_and_rollouts():
    env = matching(10, 6, Hinted)
    options = {"iterations": 40, "refinement": 0}
    assert search(env, **options).best_value == 1
    assert search(env, use_priors=False, **options).best_value < 0.7
    assert search(env, iterations=1, rollout="random").best_value < search(env, iterations=1).best_value
    assert search(env, iterations=1, rollout="random").best_actions[0] == secret(10, 6)[0]


def test_refinement():
    assert search(matching(20, 3), refinement=0).best_value < search(matching(20, 3)).best_value


def test_refinement_varies_an_improved_sequence():
    class Improving(Word):
        def get_improved_actions(self):
            return secret(20, 3)

    assert (
        search(matching(20, 3), iterations=30).best_value
        < 0.9
        < search(matching(20, 3, Improving), iterations=30).best_value
    )


def test_greedy_and_custom_rollouts():
    assert search(endless(float), rollout="greedy", iterations=1, max_depth=30).best_value >= 28
    assert search(endless(float), rollout="random", iterations=1, max_depth=30).best_value < 20
    assert search(matching(9, 3), rollout=lambda env, actions, random: 2, iterations=1).best_actions[1:] == [2] * 8
    with pytest.raises(AcmError, match="not on offer"):
        search(matching(9, 3), rollout=lambda *_: 7)


def test_rollout_depth():
    assert search(matching(30, 2), iterations=3).finished
    assert not search(matching(30, 2), iterations=3, rollout_depth=10).finished
    assert search(matching(30, 2), iterations=3, rollout_depth=0).steps == 3


def test_simulations():
    def best(simulations):
        return mean(search(matching(12, 3), iterations=3, simulations=simulations, seed=n).best_value for n in range(5))

    assert best(20) > best(1)
    assert search(matching(12, 3), iterations=3, simulations=20).root_visits == 60


def test_discount_and_objective():
    late = Table({"start": {"now": ("end", 0.6), "later": (1, 0)}, 1: {"on": (2, 0)}, 2: {"on": ("far", 1)}})
    assert search(late, discount=0.5).best_actions[0] == "later"
    assert search(late, discount=0.5).tree()["children"][1] | {"children": []} == {
        "label": "later",
        "visits": 1,
        "value": 0.25,
        "children": [],
    }
    assert search(late, discount=0.5, objective="discounted").best_actions == ["now"]
    assert search(late, discount=0.9, objective="discounted").best_value == pytest.approx(0.81)


def test_share_states():
    shared, apart = search(Grid(4)), search(Grid(4), share_states=False, iterations=300)
    assert (shared.stop_reason, apart.stop_reason) == ("exhausted", "iterations")
    assert shared.tree_size < 60 < apart.tree_size


def test_values_are_scaled_by_the_range_seen():
    small = matching(12, 3)
    large = Word(12, 3, lambda word: 1024 * small.score(word))
    assert search(small, iterations=150).best_actions == search(large, iterations=150).best_actions


def test_alternatives():
    counting = Word(3, 2, lambda word: int("".join(map(str, word)), 2))
    assert [each.value for each in search(counting, alternatives=3).alternatives] == [7, 6, 5]
    assert len(search(counting, alternatives=1).alternatives) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"iterations": 0},
        {"workers": 1.5},
        {"discount": 2},
        {"rollout": "gredy"},
        {"exploration": float("nan")},
        {"seed": "a"},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(UsageError, match=f"MCTSConfig.{next(iter(options))} cannot be"):
        MCTSConfig(**options)
