import json
import re
import socket
from contextlib import closing
from pathlib import Path

import pytest

import acm_planner
from acm_planner.cli.options import PlanOptions
from acm_planner.cli.values import goal_source
from acm_planner.hiplan import MilestoneLibrary
from tests.models.server import ModelServer, emit_plan

SOURCES = "--tools tools.py --context context.yaml"
PLAN = f"plan goal.yaml {SOURCES} --param claimId:string"


@pytest.fixture
def starter(folder):
    acm_planner.init(folder)


def test_the_file_the_pipe_and_the_json_hold_the_same_plan(acm, starter):
    written = acm(f"{PLAN} -o plan.json")
    text = Path("plan.json").read_text(encoding="utf-8")
    assert (written.code, "WRITE" in written.out) == (0, True)
    assert acm(PLAN).out == acm(f"{PLAN} -o -").out == text
    assert acm(f"{PLAN} --json").json["planSet"] == json.loads(text)


def test_the_digest_shown_is_the_one_that_run_expects(acm, starter):
    digest = re.search(r"Digest +(\S+)", acm(f"{PLAN} -o plan.json").out)[1]
    run = f"run plan.json {SOURCES} --param claimId=C1 --expect-digest"
    assert acm(f"{run} sha256-{'0' * 64}").code == 1
    assert acm(f"{run} {digest}").code == 0


def test_options_reach_the_plan_file(acm, starter):
    plans = acm(f"{PLAN} --strategy tot --seed 7 --capability-map-version v9 --json").json["planSet"]
    assert (plans["planner"]["strategy"], plans["planner"]["seed"]) == ("tot", 7)
    assert plans["plans"][0]["capabilityMapVersion"] == "v9"


def test_a_goal_that_nothing_serves_is_degraded(acm, starter):
    call = acm(f"plan 'Water the geraniums' {SOURCES} -o plan.json --json")
    assert (call.code, call.json["degraded"]) == (3, True)
    assert {"goal-not-covered", "fallback-chosen"} & set(call.codes)
    assert acm("validate plan.json").code == 0


@pytest.mark.parametrize("name", ["gaol.yaml", "goals/refund", "./my goal.json", "goal.ymal", "goal.yaml/x.json"])
def test_a_mistyped_goal_file_is_not_planned_for(acm, starter, name):
    call = acm(f"plan '{name}' {SOURCES} --json")
    assert call.code == 2
    assert "planSet" not in call.json


@pytest.mark.parametrize("words", ["refund", "Summarise report.json", "Copy a/b to c/d.txt", "Pay it. " * 999])
def test_words_stay_words(words):
    assert goal_source(words) == words


def test_validate_reports_every_fault_with_its_line(acm, write_plan):
    write_plan("payy", {"capability": "echo", "input": {"valeu": 1}})
    as_text, as_json = acm("validate plan.json --tools tools.py"), acm("validate plan.json --tools tools.py --json")
    assert (as_text.code, as_json.code, as_json.json["valid"]) == (1, 1, False)
    assert as_text.err.count("--> plan.json:1:") == as_text.err.count("^") == len(as_json.codes) >= 2
    assert "Did you mean 'pay'" in as_text.err


def test_show_warns_of_a_changed_context_and_run_refuses(acm, starter):
    acm(f"{PLAN} -o plan.json")
    Path("changed.yaml").write_text("id: finance\nfacts: {currency: USD, approvalLimit: 100}", encoding="utf-8")
    shown = acm("show plan.json --context changed.yaml")
    assert (shown.code, "pay_claim" in shown.out, "warning[stale-context]" in shown.err) == (0, True, True)
    assert acm("run plan.json --tools tools.py --context changed.yaml --param claimId=C1").code == 1
    assert '~ facts.currency\n    - "EUR"\n    + "USD"' in acm("diff context.yaml changed.yaml").out


@pytest.mark.parametrize(("file", "start"), [("a.html", "<!doctype"), ("a.mmd", "flowchart"), ("a.dot", "digraph")])
def test_the_format_follows_the_files_suffix(acm, write_plan, file, start):
    write_plan("pay")
    assert acm(f"show plan.json -o {file}").code == 0
    assert Path(file).read_text(encoding="utf-8").startswith(start)


@pytest.fixture
def silent_server():
    """Accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"


def test_a_model_that_times_out_gives_the_fallback_and_its_record_gives_it_again(acm, starter, silent_server):
    direct = f"{PLAN} --strategy direct"
    asked = acm(f"{direct} --model openai:slow --base-url {silent_server} --model-timeout 0.2 -o plan.json --json")
    assert (asked.code, asked.json["planId"]) == (3, "plan-fallback")
    assert "0.2" in asked.json["planSet"]["selection"]["rationale"]
    assert acm(f"{direct} --model record:plan.json").out == Path("plan.json").read_text(encoding="utf-8")


def test_the_limits_of_a_model_reach_it():
    model = PlanOptions(model="ollama:small", token_budget=99, model_cache=Path("replies")).keywords()["model"]
    assert (model.spec, model.token_budget, model.cache) == ("ollama:small", 99, Path("replies"))


def test_a_misspelt_parameter_is_reported_while_planning(acm, starter):
    assert acm(f"{PLAN} --json").codes == []
    call = acm(f"{PLAN} --param claimld --json")
    assert (call.code, call.codes) == (0, ["unused-parameter"])


@pytest.mark.parametrize("sources", ["", SOURCES])
@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("pay_claim", "pay_clam", "policy-unknown-capability"),
        ("input.amount", "input.amonut", "policy-unknown-field"),
        ("when:", "wehn:", "unknown-field"),
    ],
)
def test_validate_finds_a_misspelt_policy_rule(acm, starter, sources, right, wrong, fault):
    acm(f"{PLAN} -o plan.json")
    check, sheet = f"validate plan.json {sources} --policy policy.yaml --json", Path("policy.yaml")
    assert fault not in acm(check).codes
    sheet.write_text(sheet.read_text(encoding="utf-8").replace(right, wrong), encoding="utf-8")
    call = acm(check)
    (found,) = (each for each in call.json["diagnostics"] if each["code"] == fault)
    assert (found["file"], call.json["valid"]) == ("policy.yaml", found["severity"] != "error")


@pytest.fixture
def stores():
    """The flag for two reads that a goal's words cannot tell apart."""
    names = ["count_north_store", "count_south_store"]
    contracts = [{"name": name, "description": "Count a store.", "sideEffects": False} for name in names]
    Path("stores.json").write_text(json.dumps({"capabilities": contracts}), encoding="utf-8")
    return "--capabilities stores.json"


@pytest.fixture
def server():
    with closing(ModelServer()) as started:
        yield started


def called(call):
    return [task["capability"] for task in call.json["planSet"]["plans"][0]["tasks"]]


def test_iterations_bound_the_search(acm, starter):
    assert "searched for 1 iteration\n" in acm(f"{PLAN} --iterations 1").err
    assert "searched for 1 iteration\n" not in acm(PLAN).err


@pytest.mark.parametrize("side", ["north", "south"])
def test_embeddings_tip_the_choice(acm, stores, server, side):
    server.meanings = [["wine", side]]
    call = acm(f"plan 'Count the wine store' {stores} --embed ollama:small --base-url {server.url} --json")
    assert called(call) == [f"count_{side}_store"]


@pytest.mark.parametrize("candidates", [1, 2])
def test_candidates_are_asked_for_until_there_are_enough(acm, stores, server, candidates):
    server.will(*(emit_plan(f"count_{side}_store()") for side in ("north", "south")))
    model = f"--strategy direct --model ollama:small --base-url {server.url}"
    call = acm(f"plan 'Count a store' {stores} {model} --candidates {candidates} --json")
    assert (call.code, len(server.seen)) == (0, candidates)


def test_a_library_recalls_what_served_a_milestone(acm, stores):
    MilestoneLibrary("known").add("inspect the cellar", ["count_south_store"])
    line = f"plan 'Inspect the cellar' {stores} --strategy hiplan --json"
    assert (called(acm(line)), called(acm(f"{line} --library known"))) == ([], ["count_south_store"])
