"""The HTTP API of a real server."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

import acm_runtime
from tests.server.servers import eventually, refusal


def ledger_of(server, run):
    return asyncio.run(acm_runtime.Runtime(store=server.folder / ".acm").record(run["runId"])).ledger


def test_a_reviewed_plan_runs_once_for_its_key(server):
    body, key = {"plan": "refund", "params": {"order": "A1"}}, {"Idempotency-Key": "ticket-1"}
    first = server.call("bot", "POST", "/v1/runs?wait=30", body, key)
    assert (first.status_code, first.json()["status"], first.json()["reused"]) == (200, "succeeded", False)
    assert server.get(first.headers["location"]) == first.json() == server.get("/v1/runs/ticket-1")
    repeat = server.submit(**body, key="ticket-1")
    assert (repeat["runId"], repeat["reused"]) == (first.json()["runId"], True)
    assert refusal(server.call("bot", "POST", "/v1/runs", body | {"params": {"order": "A2"}}, key)) == (
        409,
        "run-exists",
    )
    assert refusal(server.call("bot", "POST", "/v1/runs", body | {"key": "other"}, key)) == (422, "bad-request")
    assert server.writes("A1") == [{"tool": "refund", "order": "A1", "amount": 40}]
    assert not server.writes("A2")


def test_a_script_waits_with_its_preview_and_the_audit_names_who_signed_in(server, tmp_path):
    script = "refund(order='B1', amount=get_order(order='B1').total)"
    seen = server.call("bot", "POST", "/v1/previews", {"script": script}).json()
    run = server.submit(script=script)
    (wait,) = run["waiting"]
    assert (wait["task"], wait["input"]["writes"], server.writes("B1")) == ("preview", seen["writes"], [])
    assert "salt" not in seen | wait["input"]
    assert refusal(server.act("maria", run, "approve", task="preview", by="someone")) == (422, "bad-request")
    assert server.act("maria", run, "approve", task="preview", reason="Fine").json()["status"] == "succeeded"
    assert refusal(server.act("ben", run, "reject", task="preview")) == (409, "not-waiting")
    (decision,) = (entry["details"] for entry in ledger_of(server, run) if entry["type"] == "PREVIEW_DECISION")
    assert (decision["by"], decision["reason"], len(server.writes("B1"))) == ("maria", "Fine", 1)
    (tmp_path / "run.zip").write_bytes(server.call("auditor", "GET", f"/v1/runs/{run['runId']}/bundle").content)
    assert acm_runtime.replay(tmp_path / "run.zip").verified


def test_a_client_cannot_lift_the_review(server):
    script = "with options(approval=False):\n    refund(order='C1', amount=1)"
    for extra in ({"unattended": True}, {"approved": {}}, {"plan": {"tasks": []}}):
        assert server.call("bot", "POST", "/v1/runs", {"script": script} | extra).status_code == 422
    server.call("bot", "POST", "/v1/runs?wait=30&unattended=true", {"script": script})
    assert not server.writes("C1")


def test_an_edited_approval_is_checked_and_then_made(server):
    run = server.submit(plan="refund", params={"order": "big-1"})
    (wait,) = (wait for wait in server.get("/v1/waits")["waits"] if wait["runId"] == run["runId"])
    assert (wait["capability"], wait["requester"], wait["input"]["amount"]) == ("refund", "bot", 900)
    named = {"task": wait["task"], "ticket": wait["ticket"]}
    assert refusal(server.act("ben", run, "approve", **named | {"ticket": 99})) == (409, "not-waiting")
    assert refusal(server.act("ben", run, "approve", **named, input={"order": "big-1"})) == (422, "bad-input")
    assert server.act("ben", run, "approve", **named, input={"order": "big-1", "amount": 450}).status_code == 200
    assert [write["amount"] for write in server.writes("big-1")] == [450]


def test_roles_come_from_the_sign_in(server):
    run = server.submit("chief", plan="for-managers")
    task = run["waiting"][0]["task"]
    assert refusal(server.act("ben", run, "approve", task=task)) == (403, "role-required")
    assert refusal(server.act("ben", run, "approve", task=task, role="manager")) == (422, "bad-request")
    assert refusal(server.act("chief", run, "approve", task=task)) == (403, "own-request")
    assert server.act("maria", run, "approve", task=task).json()["status"] == "succeeded"


def test_events_and_answers(server):
    run = server.submit(script="output(paid=wait_for('paid', int), sure=ask('Sure?', bool))")
    assert refusal(server.act("hook", run, "signal", name="paid", data="much")) == (422, "bad-event")
    sent = [server.act("hook", run, "signal", name="paid", data=5, id="e1").json() for _ in range(2)]
    assert sent == [{"runId": run["runId"], "reused": reused, "diagnostics": []} for reused in (False, True)]
    (question,) = server.get(f"/v1/runs/{run['runId']}?wait=30")["waiting"]
    assert refusal(server.act("ben", run, "answer", task=question["task"], value="yes")) == (422, "bad-answer")
    assert server.act("ben", run, "answer", task=question["task"], value=False).json()["outputs"] == {
        "paid": 5,
        "sure": False,
    }


def test_a_write_in_doubt_is_settled(server):
    run = server.submit(plan="ship", again=True)
    task = run["waiting"][0]["task"]
    assert refusal(server.act("ben", run, "settle", task=task)) == (422, "bad-option")
    assert server.act("ben", run, "settle", task=task, output={"number": 3}).json()["outputs"] == {"receipt": 3}


def test_a_submitter_cancels_only_their_own_run_and_its_writes_are_undone(server):
    run = server.submit(script="refund(order='D1', amount=1)\nwait_for('never')")
    server.act("ben", run, "approve", task="preview")
    for user in ("other-bot", "auditor", "hook"):
        assert refusal(server.act(user, run, "cancel")) == (403, "forbidden")
    assert server.act("bot", run, "cancel").json()["status"] == "cancelled"
    assert [write["tool"] for write in server.writes("D1")] == ["refund", "void"]


def test_a_retry_repeats_no_write_that_stands(server):
    run = server.submit(script="set_pin(order='E1', pin='1234')\noutput(text=read_note(name='api-note'))")
    assert refusal(server.act("bot", run, "retry")) == (409, "run-not-ended")
    assert server.act("ben", run, "approve", task="preview").json()["status"] == "failed"
    (server.folder / "api-note").write_text("now here")
    first, second = (server.act("bot", run, "retry").json() for _ in range(2))
    assert (first["retryOf"], first["outputs"], len(server.writes("E1"))) == (run["runId"], {"text": "now here"}, 1)
    assert (second["runId"], second["reused"]) == (first["runId"], True)


def test_a_decision_of_another_process_is_acted_on_unasked(server):
    run = server.submit(plan="refund", params={"order": "big-2"})
    runtime = acm_runtime.Runtime(store=server.folder / ".acm")
    asyncio.run(runtime.approve(run["runId"], run["waiting"][0]["task"], by="elsewhere"))
    eventually(lambda: server.listed_status(run) == "succeeded")


def test_a_deadline_fires_unasked(server):
    run = server.submit(script="try:\n    wait_for('never', timeout=1)\nexcept TimeoutError:\n    output(late=True)")
    eventually(lambda: server.listed_status(run) == "succeeded")
    assert server.get(f"/v1/runs/{run['runId']}")["outputs"] == {"late": True}


def test_a_run_that_cannot_go_on_says_why_and_harms_no_other(server):
    @acm_runtime.capability(side_effects=False)
    def elsewhere() -> int:
        """A tool that the server lacks."""
        return 1

    plan = {"tasks": [{"id": "a", "capability": "elsewhere", "approval": True}]}
    stranger = acm_runtime.run(plan, tools=[elsewhere], store=server.folder / ".acm").to_dict()
    stuck = server.act("ben", stranger, "approve", task="a").json()
    assert (stuck["status"], stuck["diagnostics"][-1]["code"]) == ("waiting", "missing-tool")
    assert server.submit(script="output(n=1)")["outputs"] == {"n": 1}
    assert server.act("ben", stranger, "cancel").json()["status"] == "cancelled"


def test_a_damaged_run_does_not_close_the_inbox(server):
    damaged, whole = (server.submit(script="ask('Well?', str)")["runId"] for _ in range(2))
    file = server.folder / ".acm/store.sqlite3"
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("DELETE FROM acm_specs WHERE run_id = ?", [damaged])
    assert {damaged, whole} & {wait["runId"] for wait in server.get("/v1/waits")["waits"]} == {whole}
    assert damaged in server.log
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("DELETE FROM acm_waits WHERE run_id = ?", [damaged])


def test_runs_and_waits_are_filtered_and_paged(server):
    made = [server.submit(script="ask('Well?', str)", key=f"page-{n}")["runId"] for n in range(3)]
    first = server.get("/v1/runs?key=page-*&status=waiting&limit=2")
    second = server.get(f"/v1/runs?key=page-*&limit=2&after={first['next']}")
    assert ([run["runId"] for run in first["runs"] + second["runs"]], second["next"]) == (made[::-1], None)
    assert server.get("/v1/runs?key=page-*&status=failed")["runs"] == []
    found, after = [], 0
    while after is not None:
        page = server.get(f"/v1/waits?limit=2&after={after}")
        found, after = found + page["waits"], page["next"]
    assert found == server.get("/v1/waits")["waits"]
    assert [wait["runId"] for wait in found][-3:] == made


def test_a_sensitive_value_is_shown_nowhere(server):
    run = server.submit(script="pin: str\nset_pin(order='P1', pin=pin)", params={"pin": "hush-4711"})
    for path in ("/v1/waits", "/v1/runs", f"/v1/runs/{run['runId']}", "/inbox", f"/runs/{run['runId']}"):
        response = server.call("maria", "GET", path)
        assert response.status_code == 200
        assert "hush-4711" not in response.text
    server.act("maria", run, "approve", task="preview")
    assert server.writes("P1")[0]["pin"] == "hush-4711"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("{}", (422, "bad-request")),
        ("[1]", (422, "bad-request")),
        ('{"plan": "refund"', (422, "bad-request")),
        ('{"plan": "refund"}', (422, "missing-parameter")),
        ('{"plan": "refund", "params": {"order": 5}}', (422, "bad-parameter")),
        ('{"plan": "refund", "params": {"order": NaN}}', (422, "not-json")),
        ('{"plan": "refund", "key": ""}', (422, "bad-option")),
        ('{"plan": "refund", "key": "retry:run-1"}', (422, "bad-option")),
        ('{"script": "output(a=\'\\ud800\')"}', (422, "script-syntax")),
        ('{"plan": "../policy"}', (404, "unknown-plan")),
        ('{"script": "refnd(order=1)"}', (422, "unknown-tool")),
        ("[" * 100_000, (400, "bad-request")),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_submission_names_its_fault(server, body, expected):
    headers = {"Authorization": f"Bearer {server.tokens['bot']}", "Content-Type": "application/json"}
    assert refusal(server.http.post("/v1/runs", content=body, headers=headers)) == expected


def test_the_description_and_the_catalogues(server):
    description = server.get("/openapi.json")
    assert description["paths"]["/v1/runs"]["post"]["security"] == [{"token": ["submit"]}]
    described = description["components"]["schemas"]["Run"]["required"]
    assert set(described) <= server.submit(script="output(n=2)").keys()
    plans = {plan["name"]: plan for plan in server.get("/v1/plans")["plans"]}
    assert plans["refund"]["parameters"] == {"order": {"type": "string"}}
    assert "refund" in [tool["name"] for tool in server.get("/v1/tools")["capabilities"]]
    assert server.get("/v1/me", "maria") == {
        "name": "maria",
        "kind": "person",
        "rights": ["approve"],
        "roles": ["manager"],
    }
    missing = server.call("auditor", "GET", "/v1/runs/run-0")
    assert (refusal(missing), ".acm" in missing.text) == ((404, "unknown-run"), False)
