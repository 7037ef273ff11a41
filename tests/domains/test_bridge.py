import pytest

from acm_planner.domains import Narrative, Workflow
from acm_planner.examples.search.bridge import SUMMARY, assistant, expert
from acm_planner.examples.search.narrative import STORY
from acm_planner.search import WorldModel
from acm_planner.solving.bridge import reason
from acm_runtime import capability, replay
from tests.domains.kit import faults


def working(name, **contract):
    @capability(name=name, **{"side_effects": False} | contract)
    def agent(stage: str, mode: str, previous: str = "") -> str:
        return name

    return agent


def reasoned(tools, data=SUMMARY, **options):
    return reason("Summarise", Workflow(data), tools=tools, **{"store": None} | options)


def agents(done):
    return {action.agent for action in done.search.best_actions}


def test_a_failed_run_teaches_the_next_search(tmp_path):
    path, events = tmp_path / "world.json", []
    first = reasoned([expert, assistant], world_model=WorldModel(path))
    assert (agents(first), first.run.status, first.error) == ({"expert"}, "failed", -1)
    digest = WorldModel(path).digest
    second = reasoned(
        [expert, assistant], world_model=WorldModel(path), store=tmp_path / "store", on_event=events.append
    )
    assert (agents(second), second.run.outputs) == ({"assistant"}, {"result": "outline summarise"})
    assert second.plans.planner["worldModel"] == digest
    assert replay(second.run.bundle).verified
    kinds = [event.type for event in events]
    assert kinds[:3] == ["EFFORT_JUDGED", "MCTS_SEARCH_STARTED", "MCTS_SEARCH_COMPLETE"]
    assert kinds[-2:] == ["RUN_END", "OUTCOME_RECORDED"]


def test_a_measured_outcome_corrects_the_domains_value():
    tools, model = [working("expert"), assistant], WorldModel()
    assert reasoned(tools, world_model=model, measure=lambda run: 0.2).error == pytest.approx(-0.7, abs=1e-4)
    assert "assistant" in agents(reasoned(tools, world_model=model))


def test_only_available_tools_are_chosen():
    assert agents(reasoned([assistant])) == {"assistant"}
    assert faults(reasoned, []) == [("no-solution", "")]


def test_effort_follows_size_writes_and_familiarity():
    large = SUMMARY | {"stages": [{"name": f"s{n}"} for n in range(8)]}
    reads, model = [working("expert"), assistant], WorldModel()
    assert reasoned(reads).effort.level == "quick"
    assert [reasoned(reads, large, world_model=model).effort.level for _ in range(2)] == ["normal", "quick"]
    assert reasoned([working("expert", side_effects=True), assistant], large).effort.level == "deep"
    assert reasoned(reads, effort="deep").effort.iterations == 5000
    assert faults(reasoned, reads, effort="hard") == [("bad-option", "")]


def test_a_run_that_waits_or_is_reused_teaches_nothing(tmp_path):
    waiting = reasoned([working("expert", approval=True)], world_model=WorldModel(), store=tmp_path / "a")
    assert (waiting.run.status, waiting.error) == ("waiting", None)
    writes = [working("expert", side_effects=True)]
    runs = [
        reasoned(writes, world_model=WorldModel(), store=tmp_path / "b", **options)
        for options in ({}, {}, {"again": True}, {"key": "k"})
    ]
    assert [(done.run.reused, done.error) for done in runs] == [(False, 0), (True, None), (False, 0), (False, 0)]


def test_a_policy_applies_to_the_run():
    assert reasoned([assistant], policy=lambda request: request["action"] == "plan.admit").run.status == "failed"


def test_a_domain_that_gives_no_plan_is_refused():
    assert faults(reason, "Tell it", Narrative(STORY), tools=[]) == [("bad-option", "")]
