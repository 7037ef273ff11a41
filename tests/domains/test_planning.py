from itertools import permutations

import pytest

from acm_planner.domains import Planning
from acm_planner.examples.search.planning import RELEASE
from acm_planner.search import MCTSConfig, ToTConfig, tree_of_thoughts
from acm_runtime import replay, run
from acm_schemas.diagnostics import AcmError
from acm_schemas.reading import dump
from tests.domains.kit import edges, faults, recorders


def planned(data, **options):
    problem = Planning(data)
    return problem.to_plan(problem.search(), **options)


def names(plans):
    return [task.id for task in plans.chosen.tasks]


def test_the_plan_runs_in_a_valid_order_and_replays(tmp_path):
    calls = []
    tools = recorders([step["name"] for step in RELEASE["steps"]], calls)
    context = {"id": "c", "facts": {}}
    plans = planned(RELEASE, goal="Release", context=context, capabilities=tools)
    (tmp_path / "plan.json").write_text(dump(plans), encoding="utf-8")
    result = run(tmp_path / "plan.json", tools=tools, context=context, store=tmp_path / "store")
    assert result.status == "succeeded" and replay(result.bundle).verified
    assert sorted(calls) == ["announce", "back_up", "build", "deploy", "test", "write_notes"]
    assert calls.index("build") < calls.index("test") < calls.index("deploy") < calls.index("announce")
    assert "hot_patch" in [task.id for task in plans.get("plan-b").tasks]
    assert "redesign_logo" not in [contract.name for contract in plans.capabilities]
    assert dump(plans) == dump(planned(RELEASE, goal="Release", context=context, capabilities=tools))


def test_risk_weight():
    assert "hot_patch" in names(planned(RELEASE | {"riskWeight": 0}))


def test_max_steps():
    assert sorted(names(planned(RELEASE | {"maxSteps": 4}))) == ["announce", "build", "hot_patch", "write_notes"]


def test_a_goal_that_must_be_undone_on_the_way():
    """Sussman's anomaly."""
    moves = [
        {
            "name": f"move_{block}_{old}_{new}",
            "requires": [f"{block} on {old}", f"{block} clear"] + [f"{new} clear"] * (new != "table"),
            "adds": [f"{block} on {new}", f"{old} clear"],
            "removes": [f"{block} on {old}", f"{new} clear"],
        }
        for block in "abc"
        for old, new in permutations({*"abc", "table"} - {block}, 2)
    ]
    facts = ["c on a", "a on table", "b on table", "c clear", "b clear"]
    plans = planned({"facts": facts, "goal": ["a on b", "b on c"], "steps": moves})
    assert names(plans) == ["move_c_a_table", "move_b_table_c", "move_a_table_b"]


def test_steps_that_interfere_are_ordered_and_a_step_can_repeat():
    steps = [
        {"name": "charge", "adds": ["power"]},
        {"name": "unlock", "requires": ["power"], "removes": ["power", "locked"]},
        {"name": "enter", "requires": ["power"], "forbids": ["locked"], "adds": ["inside"]},
    ]
    plans = planned({"facts": ["locked"], "goal": ["inside"], "steps": steps})
    assert edges(plans) == {("charge", "unlock"), ("unlock", "charge_2"), ("charge_2", "enter")}


def test_a_step_that_reads_an_output_follows_its_source():
    steps = [
        {"name": "send", "capability": "post", "adds": ["sent"], "input": {"note": "${outputs.look.by} ${params.to}"}},
        {"name": "look"},
    ]
    plans = planned({"goal": ["sent"], "steps": steps}, parameters={"to": {"type": "string"}})
    result = run(plans, tools=recorders(["post", "look"], []), params={"to": "sales"}, store=None)
    assert result.tasks["send"].output["note"] == "look sales"


def test_what_cannot_be_reached_is_reported():
    plans = planned(RELEASE | {"goal": ["built", "anounced"]})
    assert (names(plans), plans.chosen.uncovered) == (["build"], ["anounced"])
    assert "Did you mean 'announced'?" in plans.chosen.rationale


def test_a_goal_that_holds_needs_no_task():
    assert names(planned(RELEASE | {"goal": ["merged"]})) == []


def test_tree_of_thoughts_gives_a_plan_too():
    problem = Planning(RELEASE)
    assert "announce" in names(problem.to_plan(tree_of_thoughts(problem, ToTConfig(iterations=500))))


def test_an_unfinished_search_gives_no_plan():
    problem = Planning(RELEASE)
    assert faults(problem.to_plan, problem.search(MCTSConfig(max_depth=2))) == [("no-solution", "")]


def test_a_plan_that_breaks_its_contracts_is_refused():
    with pytest.raises(AcmError, match="deploy"):
        planned(RELEASE, capabilities=recorders(["build", "test", "back_up", "announce", "write_notes"], []))


def test_faults_in_a_file_have_their_lines(tmp_path):
    path = tmp_path / "steps.yaml"
    path.write_text("goal: [x]\nsteps:\n- name: a\n- name: a\n  input: {v: '${outputs.b}'}\n", encoding="utf-8")
    with pytest.raises(AcmError) as caught:
        Planning(path)
    assert [(fault.code, fault.line) for fault in caught.value.diagnostics] == [
        ("duplicate-name", 2),
        ("unknown-name", 5),
    ]
