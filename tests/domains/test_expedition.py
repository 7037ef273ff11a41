import asyncio
import json
from dataclasses import replace
from itertools import combinations

import networkx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acm_planner.domains import Expedition
from acm_planner.examples.search.expedition import SURVEY
from acm_runtime import capability, run
from benchmarks.psplib import checked_makespan, solve
from tests.domains.kit import edges, faults


def methods(**changes):
    return {each.task: each.method for each in Expedition(SURVEY | changes).search().best_state.schedule()}


def test_weights_and_limits_choose_the_methods():
    assert (methods()["map_coast"], methods()["count_birds"]) == ("sail", "watch")
    assert methods(costWeight=9)["map_coast"] == methods(timeWeight=0)["map_coast"] == "walk"
    assert methods(budget=1)["map_coast"] == "walk"
    assert methods(costWeight=9, deadline=9)["map_coast"] == "sail"


def test_a_deadline_that_cannot_be_met_gives_no_plan():
    expedition = Expedition(SURVEY | {"deadline": 3})
    assert faults(expedition.to_plan, expedition.search()) == [("no-solution", "deadline")]


@settings(max_examples=60)
@given(st.randoms(use_true_random=True), st.booleans())
def test_schedules_and_their_plans_keep_every_constraint(random, tighten):
    capacity = {"a": random.randint(1, 8), "b": random.randint(0, 3)}
    tasks = {
        f"t{n}": {
            "name": f"t{n}",
            "after": [f"t{earlier}" for earlier in range(n) if random.random() < 0.2],
            "methods": [
                {
                    "name": "m",
                    "duration": random.choice([0, 0.1, 0.2, 0.3, 1, 2.5]),
                    "uses": {name: random.randint(0, most) for name, most in capacity.items()},
                }
            ],
        }
        for n in range(7)
    }
    expedition = Expedition({"resources": capacity, "tasks": random.sample(list(tasks.values()), 7)}, tighten=tighten)
    result = expedition.search(replace(expedition.config, iterations=4))
    booked = {each.task: each for each in result.best_state.schedule()}

    def fit(group):
        return all(sum(tasks[name]["methods"][0]["uses"][key] for name in group) <= capacity[key] for key in capacity)

    assert result.best_value == pytest.approx(-max(each.end for each in booked.values()))
    for name, booking in booked.items():
        assert all(booked[earlier].end <= booking.start + 1e-9 for earlier in tasks[name]["after"])
        assert fit([other.task for other in booked.values() if other.start <= booking.start + 1e-9 < other.end])
    graph = networkx.DiGraph(list(edges(expedition.to_plan(result))))
    graph.add_nodes_from(tasks)
    assert all(networkx.has_path(graph, earlier, name) for name in tasks for earlier in tasks[name]["after"])
    assert all(map(fit, networkx.antichains(graph)))


def test_a_run_shares_the_boat_however_long_tasks_take():
    spans = {}

    @capability(side_effects=False)
    async def work(name: str) -> str:
        started = asyncio.get_running_loop().time()
        await asyncio.sleep(0.02)
        spans[name] = (started, asyncio.get_running_loop().time())
        return name

    uses = {"a": {"boat": 1}, "b": {"boat": 1}, "c": {"boat": 1}, "ashore": {}}
    tasks = [
        {
            "name": name,
            "methods": [{"name": "m", "capability": "work", "duration": 1, "uses": use, "input": {"name": name}}],
        }
        for name, use in uses.items()
    ]
    expedition = Expedition({"resources": {"boat": 1}, "tasks": tasks})
    plans = expedition.to_plan(expedition.search(), capabilities=[work])
    assert run(plans, tools=[work], store=None).status == "succeeded"
    assert len(edges(plans)) == 2
    assert all(spans[x][1] <= spans[y][0] or spans[y][1] <= spans[x][0] for x, y in combinations("abc", 2))


def test_every_fault_is_named():
    method = {"name": "m", "duration": 1}
    tasks = [
        {"name": "a", "after": ["b", "z"], "methods": [method | {"uses": {"bot": 1}}]},
        {"name": "b", "after": ["a"], "methods": [method | {"uses": {"boat": 2}}]},
    ]
    assert faults(Expedition, {"resources": {"boat": 1}, "tasks": tasks}) == [
        ("unknown-name", "tasks[0].after"),
        ("unknown-name", "tasks[0].methods[0].uses"),
        ("no-solution", "tasks[1]"),
        ("cycle", "tasks"),
    ]


def test_tightening_shortens_real_schedules(shared):
    cases = json.loads((shared / "data/search/psplib_j30/cases.json").read_bytes())[:6]
    tight = [solve(case, schedules=5, seed=0) for case in cases]
    loose = [solve(case, schedules=1, seed=0, tighten=False) for case in cases]
    assert all(case["optimum"] <= one <= other for case, one, other in zip(cases, tight, loose, strict=True))
    assert tight != loose


def test_an_iteration_makes_two_extra_passes_and_no_more(shared, monkeypatch):
    passes, mirrored = [], Expedition._mirrored
    monkeypatch.setattr(Expedition, "_mirrored", lambda *arguments: passes.append(1) or mirrored(*arguments))
    solve(json.loads((shared / "data/search/psplib_j30/cases.json").read_bytes())[0], schedules=300, seed=0)
    assert len(passes) == 200


@pytest.mark.parametrize(("starts", "message"), [((0, 0, 2), "overdrawn"), ((0, 2, 1), "too early")])
def test_the_benchmarks_checker_refuses_a_bad_schedule(starts, message):
    case = {"durations": [2, 2, 1], "successors": [[2], [], []], "demands": [[1], [1], [0]], "capacities": [1]}
    with pytest.raises(ValueError, match=message):
        checked_makespan(case, {f"j{job}": start for job, start in enumerate(starts)})
