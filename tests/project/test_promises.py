"""What was released keeps working. If one of these fails, mend the code: the fixtures are never written again."""

import asyncio
import runpy
import shutil

import pytest

from acm_planner.hiplan import MilestoneLibrary
from acm_planner.search import MCTSConfig, WorldModel, mcts
from acm_runtime import Runtime, read_bundle, replay, run
from acm_schemas import load, validate
from acm_schemas.reading import read_data
from tests.project import surface


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(surface.RECORD.parent / "format-1", tmp_path / "released")


def test_no_public_name_argument_or_flag_is_gone_or_changed():
    assert surface.broken(surface.recorded(), surface.current()) == []


def test_to_need_less_is_no_break_but_to_need_more_is():
    released = {"f() needs ['a', 'b']"}
    assert surface.broken(released, {"f() needs ['a']"}) == []
    for changed in ("f() needs ['a', 'c']", "f() is async and needs ['a']", "g() needs []"):
        assert surface.broken(released, {changed}) == [*released]


def test_additions_to_the_surface_are_recorded():
    assert sorted(surface.current() - surface.recorded()) == [], "Run: python -m tests.project.surface"


def test_a_plan_file_opens_whole_and_runs(released):
    file, options = released / "plan.json", {"context": released / "context.json"}
    assert load(file).to_dict() == read_data(file)
    assert validate(file, **options).valid
    result = run(file, tools=released / "tools.py", params={"orderId": "O9"}, store=None, **options)
    assert result.tasks["t2"].output == {"refunded": "O9"}


def test_a_signed_bundle_verifies(released):
    audit = replay(released / "bundle.zip", public_key=released / "signer.pub")
    assert (audit.verified, audit.signed) == (True, True)
    result = read_bundle(released / "bundle.zip").result
    assert (result.plan_id, result.status, result.outputs["digits"]) == ("plan-b", "recovered", 19)


def test_a_store_opens_keeps_its_keys_and_its_waiting_run_goes_on(released):
    async def use():
        async with Runtime(tools=released / "tools.py", store=released / "store") as runtime:
            listed = [(summary.key, summary.status) for summary in await runtime.list()]
            options = {"context": released / "context.json", "params": {"orderId": "O1"}, "key": "ended"}
            return listed, await runtime.run(released / "plan.json", **options), await runtime.resume("waiting")

    listed, ended, resumed = asyncio.run(use())
    assert listed == [("ended", "succeeded"), ("waiting", "waiting")]
    assert (ended.reused, ended.tasks["t2"].output) == (True, {"refunded": "O1"})
    assert (resumed.status, resumed.outputs["digits"], resumed.goal_met) == ("recovered", 19, True)
    assert replay(ended.bundle).verified and replay(resumed.bundle).verified


def test_a_world_model_still_knows_the_best_sequence(released):
    stairs = runpy.run_path(released / "tools.py")["Stairs"]()
    result = mcts(stairs, MCTSConfig(iterations=1), world_model=WorldModel(released / "world-model.json"))
    assert sorted(result.best_actions) == [1, 4, 4]


def test_a_milestone_library_still_finds_its_milestone(released):
    (found,) = MilestoneLibrary(released / "milestones").similar("refund the order")
    assert (found.capabilities, found.hints) == (["assess_risk", "refund_order"], ["Assess the risk first."])
