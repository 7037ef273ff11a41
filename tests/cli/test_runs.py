import json
import socket
import sys
import zipfile
from pathlib import Path

import pytest

from acm_schemas import context_ref

RUN = "run plan.json --tools tools.py"


def calls():
    return Path("calls.txt").read_text(encoding="utf-8").split() if Path("calls.txt").exists() else []


def test_a_run_is_made_once_and_reported_afterwards(acm, write_plan):
    write_plan("pay", outputs={"paid": "${outputs.t1.paid}"}, successWhen="outputs.t1.paid")
    first, second = acm(f"{RUN} --json"), acm(f"{RUN} --json")
    assert (first.code, first.json["status"], first.json["goalMet"]) == (0, "succeeded", True)
    assert first.json["outputs"] == {"paid": True}
    assert "t1  started pay" in first.err
    assert (second.json["reused"], second.json["runId"], calls()) == (True, first.json["runId"], ["pay"])
    again = acm(f"{RUN} --again --json").json
    assert calls() == ["pay", "pay"]
    assert acm("runs").out.count("succeeded") == 2
    assert acm(f"diff {first.json['runId']} {again['runId']} --json").json["same"]
    assert acm("purge --older-than 1d --json").json["purged"] == []
    assert acm(f"purge {again['runId']} --json").json["purged"] == [again["runId"]]


@pytest.mark.parametrize(
    ("steps", "fields", "status", "code"),
    [
        (["pay", "refuse"], {}, "failed", 1),
        (["pay", "payy"], {}, None, 1),
        (["refuse", "echo"], {"edges": [{"from": "t1", "to": "t2", "onError": "FATAL_ERROR"}]}, "recovered", 3),
        (["echo"], {"successWhen": "outputs.t1.value === 1"}, "succeeded", 3),
        (["echo"], {"uncovered": ["the rest"]}, "succeeded", 3),
        (["echo"], {"id": "plan-fallback"}, "succeeded", 3),
        (["hang_up"], {}, "waiting", 4),
    ],
)
def test_exit_codes(acm, write_plan, steps, fields, status, code):
    write_plan(*steps, **fields)
    call = acm(f"{RUN} --json")
    assert (call.json["status"], call.code) == (status, code)


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "string"}, "007", "007"),
        ({"type": "string"}, "12", "12"),
        ({"type": "string"}, "a=b,${x}", "a=b,${x}"),
        ({"type": "string"}, "", ""),
        ({"type": "number"}, "49.99", 49.99),
        ({"type": "boolean"}, "False", False),
        ({"type": "array"}, '[1, "a"]', [1, "a"]),
        ({"type": ["string", "null"]}, "null", None),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, "12", "12"),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"$ref": "#/$defs/n", "$defs": {"n": {"type": "integer"}}}, "3", 3),
        ({}, "NaN", "NaN"),
    ],
)
def test_a_parameter_is_read_by_its_schema(acm, write_plan, schema, text, value):
    write_plan({"capability": "echo", "input": {"value": "${params.p}"}}, parameters={"p": schema})
    received = acm(f"{RUN} --param 'p={text}' --json").json["tasks"]["t1"]["output"]["value"]
    assert (received, type(received)) == (value, type(value))


@pytest.mark.parametrize("given", ["--param p=ten", "--param q=1", "--param p=1.5", ""])
def test_a_bad_parameter_stops_the_run_before_any_call(acm, write_plan, given):
    write_plan("pay", parameters={"p": {"type": "integer"}})
    call = acm(f"{RUN} {given} --json")
    assert call.code in (1, 2)
    assert "internal-error" not in call.codes
    assert not calls()


def test_files_that_lie_nearby_are_not_guessed_at(acm, write_plan):
    context = {"facts": {"region": "EU"}}
    Path("context.json").write_text(json.dumps(context), encoding="utf-8")
    Path("policy.yaml").write_text("default: deny", encoding="utf-8")
    write_plan("pay", contextRef=context_ref(context))
    assert set(acm(f"{RUN} --json").codes) == {"stale-context"}
    assert acm(f"{RUN} --context context.json --policy policy.yaml --key denied").code == 1
    assert not calls()
    assert acm(f"{RUN} --context context.json").code == 0


@pytest.mark.parametrize(("decision", "code", "made"), [("approve", 0, ["pay"]), ("reject", 1, [])])
def test_a_waiting_run_prints_commands_that_work(acm, write_plan, decision, code, made):
    write_plan({"capability": "pay", "approval": True})
    waiting = acm(f"{RUN} --store 'my store'")
    assert waiting.code == 4
    assert acm(f"{waiting.offered(decision)[0]} --by manager --reason Checked").code == 0
    assert not calls()
    resumed = acm(f"{waiting.offered('resume')[0]} --json")
    assert (resumed.code, calls()) == (code, made)
    assert "by manager: Checked" in acm(f"show '{resumed.json['bundle']}' --format html").out
    assert acm(resumed.offered("replay")[0]).code == 0


@pytest.mark.parametrize(("choice", "code", "attempts"), [(0, 0, 1), (1, 4, 2), (2, 1, 1)])
def test_an_unknown_write_prints_the_three_ways_to_settle_it(acm, write_plan, choice, code, attempts):
    write_plan("hang_up")
    waiting = acm(RUN)
    assert "may or may not" in waiting.out
    assert acm(waiting.offered("settle")[choice]).code == 0
    assert (acm(waiting.offered("resume")[0]).code, len(calls())) == (code, attempts)


def test_cancel_undoes_now_or_says_how(acm, write_plan):
    write_plan("pay", {"capability": "echo", "approval": True})
    first, second = (acm(f"{RUN} --again --json").json["runId"] for _ in range(2))
    with_tools = acm(f"cancel {first} --tools tools.py --json")
    assert (with_tools.code, with_tools.json["status"], calls().count("unpay")) == (0, "cancelled", 1)
    without = acm(f"cancel {second}")
    acm(without.offered("resume")[0].replace("FILE", "tools.py"))
    assert calls().count("unpay") == 2


def test_a_signed_zip_verifies_only_under_its_key(acm, write_plan):
    write_plan("pay")
    assert acm("keygen team").code == acm("keygen other").code == 0
    assert acm(f"{RUN} --bundle audit.zip --sign team.key --concurrency 1").code == 0
    assert zipfile.is_zipfile("audit.zip")
    good, bad = (acm(f"replay audit.zip --public-key {name}.pub --json") for name in ("team", "other"))
    assert [(call.code, call.json["verified"]) for call in (good, bad)] == [(0, True), (1, False)]
    assert "NOT verified" in acm("show audit.zip --public-key other.pub").out


def test_replay_tells_what_another_policy_would_stop(acm, write_plan):
    write_plan("echo", "pay")
    Path("strict.yaml").write_text("rules: [{id: no-pay, effect: deny, capability: pay}]", encoding="utf-8")
    acm(f"{RUN} --bundle audit")
    (stopped,) = (line for line in acm("replay audit --policy strict.yaml").out.splitlines() if "would stop" in line)
    assert "t2 pay" in stopped
    assert "no-pay" in stopped


def test_simulate_calls_nothing_and_keeps_nothing(acm, write_plan):
    write_plan("pay", {"capability": "echo", "approval": True})
    Path("outputs.yaml").write_text("pay: {paid: true}", encoding="utf-8")
    call = acm("simulate plan.json --outputs outputs.yaml --json")
    assert (call.code, call.json["tasks"]["t1"]["output"]) == (4, {"paid": True})
    assert not call.offered("approve")
    assert not calls()
    assert not Path(".acm").exists()


@pytest.mark.parametrize("command", ["worker --tools tools.py", "run plan.json --engine temporal"])
def test_temporals_address_is_passed_on(acm, write_plan, command):
    pytest.importorskip("temporalio")
    write_plan("pay")
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        call = acm(f"{command} --address {address} --json")
    assert call.codes == ["temporal-unreachable"]
    assert address in call.out


@pytest.mark.parametrize("key", ["ticket", "deploy-2.0", "orders/17"])
def test_a_key_serves_wherever_a_runs_id_does(acm, write_plan, key):
    write_plan("pay")
    run_id = acm(f"{RUN} --key {key} --store kept --json").json["runId"]
    acm(f"{RUN} --store kept")
    assert [row.split()[1] for row in acm("runs --store kept").out.splitlines()] == ["KEY", key, "-"]
    assert run_id in acm(f"show {key} --store kept").out
    assert acm(f"diff {key} {run_id} --store kept --json").json["same"]
    assert acm(f"replay {key} --store kept --json").json["runId"] == run_id
    assert acm("replay audit.zip --store kept --json").codes == ["file-not-found"]


def test_replaying_a_run_whose_bundle_is_lost_says_how_to_get_it(acm, write_plan):
    write_plan("pay")
    acm(f"{RUN} --key paid --bundle audit.zip")
    Path("audit.zip").unlink()
    assert acm("replay paid --json").codes == ["no-bundle"]
    assert acm("resume paid --tools tools.py").code == acm("replay paid").code == 0


def test_showing_a_waiting_run_offers_its_decisions_again(acm, write_plan):
    write_plan({"capability": "pay", "approval": True})
    waiting = acm(f"{RUN} --key held --bundle audit")
    assert waiting.out.count("needs approval") == 1
    assert acm("show held").offered("approve") == waiting.offered("approve") != []
    assert not acm("show audit").offered("approve")


def test_every_format_warns_of_a_bundle_that_does_not_verify(acm, write_plan):
    write_plan("pay")
    acm(f"{RUN} --bundle audit")
    assert acm("show audit --format dot --json").codes == []
    Path("audit/extra.txt").write_text("added later", encoding="utf-8")
    assert acm("show audit --format dot --json").codes == ["not-verified"]


@pytest.mark.parametrize(
    "words",
    [
        "plan.json --tools tools.py more.py --json",
        "plan.json --tools tools.py --tools more.py",
        "--tools tools.py --tools more.py plan.json",
    ],
)
def test_tools_come_from_several_files(acm, write_plan, words):
    write_plan("pay", "thank")
    Path("more.py").write_text("from acm_runtime import capability\n@capability\ndef thank(): ...", encoding="utf-8")
    assert (acm(f"run {words}").code, calls()) == (0, ["pay"])


@pytest.mark.parametrize(("limit", "code", "runs", "reason"), [(0, 1, 1, "max_replans"), (1, 0, 2, "finished")])
def test_solve_plans_again_as_often_as_allowed(acm, limit, code, runs, reason):
    tools = '''
from acm_runtime import FatalError, capability

@capability
def notify_customer() -> None:
    """Notify the customer by email."""
    raise FatalError("The mail server is gone.")

@capability
def notify_by_sms() -> None:
    """Notify the customer by text message."""
'''
    Path("notices.py").write_text(tools, encoding="utf-8")
    call = acm(f"solve 'Notify the customer' --tools notices.py --max-replans {limit} --json")
    assert (call.code, len(call.json["attempts"]), call.json["stopReason"]) == (code, runs, reason)


def test_solve_starts_an_mcp_server_once(acm):
    pytest.importorskip("mcp_server_git")
    start = "import runpy; open('calls.txt', 'a').write('start '); runpy.run_module('mcp_server_git')"
    server = {"command": sys.executable, "args": ["-c", start], "trusted": True}
    Path("mcp.json").write_text(json.dumps({"mcpServers": {"git": server}}), encoding="utf-8")
    pytest.importorskip("git").Repo.init("repo").close()
    call = acm("solve 'Show the working tree status' --tools mcp.json --param repo_path=repo --json")
    assert (call.code, call.json["tasks"]["t1"]["capability"], calls()) == (0, "git_status", ["start"])
