import asyncio

import pytest

from acm_planner.search import Judgement, ToTConfig, tree_of_thoughts, tree_of_thoughts_async
from acm_schemas.diagnostics import AcmError, UsageError
from tests.search.spaces import Grid, Table, endless, replayed

# A thought is its path. "a" looks best and leads nowhere; the answer "c1!" lies under the weakest first thought.
SCORES = {"a": 0.9, "b": 0.8, "c": 0.4, "d": 0.1, "a1": 0.85, "a2": 0.5, "b1": 0.6, "c1": 0.9, "c1!": 1.0, "d!": 1.0}


def think(scores=SCORES, **options):
    expanded = []

    def generator(request):
        last = request.path[-1] if request.path else ""
        expanded.append(last)
        return [thought for thought in scores if thought[:-1] == last]

    def evaluator(problem, path):
        return Judgement(scores[path[-1]], terminal=path[-1].endswith("!"))

    return tree_of_thoughts("problem", ToTConfig(**options), generator=generator, evaluator=evaluator), expanded[1:]


@pytest.mark.parametrize(
    ("options", "order"),
    [
        ({"strategy": "bfs"}, "a b c a1 a2 b1 c1"),
        ({"strategy": "dfs"}, "a a1 a2 b b1 c c1"),
        ({"strategy": "beam"}, "a b c a1 c1"),
        ({"strategy": "beam", "beam_width": 1}, "a a1 b b1 a2 c c1"),
    ],
)
def test_each_strategy_has_its_order(options, order):
    result, expanded = think(**options)
    assert expanded == order.split()
    assert (result.best_actions, result.stop_reason, result.finished) == (["c", "c1", "c1!"], "solved", True)


@pytest.mark.parametrize("strategy", ["beam", "bfs", "dfs"])
def test_backtracking_resumes_from_what_was_set_aside(strategy):
    assert think(strategy=strategy, branches=2)[0].finished
    stuck, _ = think(strategy=strategy, branches=2, backtracking=False)
    assert (stuck.finished, stuck.stop_reason, stuck.best_actions) == (False, "exhausted", ["a"])


def test_a_path_is_weighted_by_depth_without_the_root():
    assert think()[0].best_value == pytest.approx((1.5 * 0.4 + 1.5**2 * 0.9 + 1.5**3) / (1.5 + 1.5**2 + 1.5**3))


def test_prune_below():
    assert "d" not in think()[1]
    assert think(prune_below=0.05, strategy="bfs")[0].best_actions == ["d", "d!"]
    assert not think(prune_below=0.5)[0].finished


def test_min_solution_score():
    assert not think(min_solution_score=0.9)[0].finished


def test_budgets():
    assert think(max_depth=2)[0].stop_reason == "depth_limit"
    result, _ = think(iterations=2)
    assert (result.stop_reason, result.iterations, result.tree_size) == ("iterations", 2, 6)


def test_solutions_and_alternatives():
    options = {"prune_below": 0, "strategy": "bfs"}
    assert think(**options)[0].best_actions[-1] == "d!"
    assert [each.actions[-1] for each in think(solutions=None, **options)[0].alternatives] == ["c1!", "d!"]
    assert len(think(solutions=2, alternatives=1, **options)[0].alternatives) == 1


def test_the_tree_shows_each_status():
    statuses = {child["label"]: child["status"] for child in think()[0].tree(1, 9)["children"]}
    assert statuses == {"c": "selected", "a": "evaluated", "b": "evaluated", "d": "pruned"}


def test_the_generator_is_told_the_count_and_temperature():
    result = tree_of_thoughts(
        "p",
        ToTConfig(branches=2, temperature=0.1),
        generator=lambda request: [(request.problem, request.count, request.temperature)],
        evaluator=lambda *_: Judgement(1, terminal=True),
    )
    assert result.best_actions == [("p", 2, 0.1)]


def test_a_time_limit_interrupts_a_slow_generator():
    async def generator(request):
        await asyncio.sleep(60 if request.path else 0)
        return ["first"]

    search = tree_of_thoughts_async("p", ToTConfig(time_limit_sec=0.3), generator=generator, evaluator=lambda *_: 0.5)
    result = asyncio.run(search)
    assert (result.stop_reason, result.best_actions) == ("time_limit", ["first"])


@pytest.mark.parametrize("strategy", ["beam", "bfs", "dfs"])
def test_an_environment_can_be_searched(strategy):
    events = []
    result = tree_of_thoughts(Grid(4), ToTConfig(strategy=strategy, max_depth=20), on_event=events.append)
    assert replayed(Grid(4), result.best_actions) == (result.best_value, True) == (1, True)
    assert [event.type for event in events] == ["TOT_SEARCH_STARTED", "TOT_SEARCH_COMPLETE"]


def test_an_environments_values_need_not_lie_between_0_and_1():
    result = tree_of_thoughts(Grid(3, step_reward=-1))
    assert (result.finished, result.best_value) == (True, -2)


def test_environments_with_no_actions_or_no_end():
    assert tree_of_thoughts(Table({})).stop_reason == "no_actions"
    result = tree_of_thoughts(endless(float))
    assert (result.stop_reason, result.best_actions) == ("depth_limit", [1] * 10)


@pytest.mark.parametrize(
    ("generator", "evaluator", "code"),
    [
        (lambda _: 1 / 0, lambda *_: 1, "generator-failed"),
        (lambda _: "one string", lambda *_: 1, "generator-failed"),
        (lambda _: ["a"], lambda *_: "high", "evaluator-failed"),
        (lambda _: ["a"], lambda *_: float("nan"), "evaluator-failed"),
    ],
)
def test_a_broken_part_is_named(generator, evaluator, code):
    with pytest.raises(AcmError, match=code):
        tree_of_thoughts("p", generator=generator, evaluator=evaluator)


def test_words_alone_are_refused():
    with pytest.raises(UsageError, match="generator= and evaluator="):
        tree_of_thoughts("How?")
