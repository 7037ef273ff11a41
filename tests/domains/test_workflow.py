import json
import subprocess
import sys
from itertools import product
from shutil import which
from sysconfig import get_path

import pytest

from acm_planner.domains import Workflow
from acm_planner.examples.search.workflow import REPORT
from acm_runtime import capability, run
from tests.domains.kit import faults


def best(**changes):
    return Workflow(REPORT | changes).search().best_state


@pytest.mark.parametrize(("budget", "latency"), [(4, 120), (7, 120), (12, 120), (12, 55), (100, 1000)])
def test_the_best_quality_within_the_limits(budget, latency):
    limits = {"budget": budget, "maxLatencySec": latency}
    calls = Workflow(REPORT | limits).calls()
    workflows = product(*([call for call in calls if call.stage == stage["name"]] for stage in REPORT["stages"]))
    optimum = max(
        sum(call.gain for call in each)
        for each in workflows
        if sum(call.cost for call in each) <= budget and sum(call.latency_sec for call in each) <= latency
    )
    found = best(**limits)
    assert found.quality == pytest.approx(optimum)
    assert found.cost <= budget and found.latency_sec <= latency


def test_skills_bar_agents_and_weights_move_the_money():
    assert [each.agent for each in best(budget=4).assignments] == ["scout", "generalist", "scout"]
    heavy = [{**stage, "weight": 50 if stage["name"] == "review" else 1} for stage in REPORT["stages"]]
    assert best(stages=heavy).assignments[2].agent == "author" != best().assignments[2].agent


def test_the_plan_passes_each_stage_to_the_next():
    @capability(side_effects=False)
    def agent(mode: str, stage: str = "?", previous: str = "", topic: str = "") -> str:
        return f"{previous}{topic}[{stage} {mode}]"

    stages = [{"name": "find-facts", "input": {"topic": "${context.facts.topic}"}}, {"name": "write"}]
    workflow = Workflow({"stages": stages, "agents": [{"name": "a", "capability": "agent", "cost": 1, "quality": 1}]})
    context = {"facts": {"topic": "tides"}}
    plans = workflow.to_plan(workflow.search(), context=context, capabilities=[agent])
    assert run(plans, tools=[agent], context=context, store=None).outputs == {"result": "tides[? direct][write direct]"}


@pytest.mark.parametrize(
    ("example", "tools"), [("workflow", "scout generalist author"), ("expedition", "pitch sail watch dip write")]
)
def test_the_command_line_runs_the_plan_file(tmp_path, example, tools):
    function = "@capability(side_effects=False)\ndef {}(stage='', mode='', previous=''): return 'done'\n"
    source = "from acm_runtime import capability\n" + "".join(map(function.format, tools.split()))
    (tmp_path / "tools.py").write_text(source, encoding="utf-8")
    subprocess.check_output(
        [sys.executable, "-m", f"acm_planner.examples.search.{example}", "-o", "p.json"], cwd=tmp_path
    )
    command = [which("acm", path=get_path("scripts")), "run", "p.json", "--tools", "tools.py", "--json"]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path))["status"] == "succeeded"


def test_impossible_limits_and_skills_are_all_named():
    data = REPORT | {
        "budget": 1,
        "maxLatencySec": 1,
        "stages": [{"name": "a"}, {"name": "b"}, {"name": "c", "skill": "sing"}],
    }
    data["agents"] = [agent for agent in REPORT["agents"] if "skills" in agent]
    assert [path for _, path in faults(Workflow, data)] == ["stages[2].skill", "budget", "maxLatencySec"]


def test_limits_that_clash_give_no_plan():
    agents = [
        {"name": "slow", "cost": 1, "quality": 1, "latencySec": 9},
        {"name": "dear", "cost": 9, "quality": 1, "latencySec": 1},
    ]
    workflow = Workflow({"stages": [{"name": "a"}], "agents": agents, "budget": 5, "maxLatencySec": 5})
    assert faults(workflow.to_plan, workflow.search()) == [("no-solution", "")]
