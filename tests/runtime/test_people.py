"""Approvals, settling, cancelling, policy and run keys."""

import asyncio
import json
import time

import pytest

from acm_runtime import FatalError
from acm_runtime.api.admission import Request, admit
from acm_runtime.evaluation import answer
from acm_runtime.machine.commands import Bind, Exchange
from acm_schemas import AcmError, context_ref
from acm_schemas.reading import as_plan_set
from tests.runtime.kit import chain, codes, edge, plan, plan_set, statuses, task

AMOUNT = {"type": "object", "properties": {"amount": {"type": "number", "default": 900}}}


def refusal(action, *arguments, **keywords):
    with pytest.raises(AcmError) as caught:
        action(*arguments, **keywords)
    return codes(caught.value)[0]


def test_policy_and_approver_see_the_input_after_defaults(bench):
    bench.write("pay", input_schema=AMOUNT)
    bench.options["policy"] = {"rules": [{"id": "large", "when": "input.amount > 500", "effect": "require-approval"}]}
    waiting = bench.run(plan(task("pay")))
    assert [(w.task, w.reason, w.input) for w in waiting.waiting] == [("pay", "approval", {"amount": 900})]
    del bench.options["policy"]
    assert codes(bench.do("approve", waiting.run_id, "pay", by="manager")) == ["decision-recorded"]
    assert bench.calls == []
    assert bench.resume(waiting).status == "succeeded"
    (decision,), (start,) = bench.ledger(waiting, "APPROVAL_DECISION"), bench.ledger(waiting, "TASK_START")
    assert (decision["by"], decision["input"]) == ("manager", start["input"])
    assert [entry["action"] for entry in bench.ledger(waiting, "POLICY_DECISION")] == [
        "plan.admit",
        "task.pre",
        "task.post",
    ]


def test_a_rejection_is_a_refusal_that_only_its_own_edge_catches(bench):
    for name in ("pay", "fatal", "refused"):
        bench.write(name)
    edges = [edge("pay", "fatal", onError="FATAL_ERROR"), edge("pay", "refused", onError="REFUSED")]
    waiting = bench.run(plan(task("pay", approval=True), task("fatal"), task("refused"), edges=edges))
    bench.do("reject", waiting.run_id, "pay", by="manager", reason="too much")
    assert refusal(bench.do, "approve", waiting.run_id, "pay") == "already-decided"
    result = bench.resume(waiting)
    assert (result.status, bench.called) == ("recovered", ["refused"])
    assert (result.tasks["pay"].error, result.tasks["pay"].reason) == ("REFUSED", "Rejected by manager: too much")


def test_an_approval_expires_and_waiting_does_not_count_against_the_deadline(bench, monkeypatch):
    bench.write("pay")
    hurried = plan_set(plan(task("pay", approval={"expiresSec": 7200})), constraints={"maxTimeSeconds": 60})
    early, unanswered, late = (bench.run(hurried, key=key) for key in "abc")
    bench.do("approve", late.run_id, "pay")
    real_clock = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: real_clock() + 3600 * 10**9)
    bench.do("approve", early.run_id, "pay")
    assert bench.resume(early).status == "succeeded"
    monkeypatch.setattr(time, "time_ns", lambda: real_clock() + 3 * 3600 * 10**9)
    assert refusal(bench.do, "approve", unanswered.run_id, "pay") == "approval-expired"
    assert [bench.resume(run).tasks["pay"].error for run in (unanswered, late)] == ["REFUSED", "REFUSED"]
    assert bench.called == ["pay"]


def test_resuming_with_no_news_changes_nothing(bench):
    bench.write("pay", approval=True)
    waiting = bench.run(plan(task("pay")))
    before = bench.do("record", waiting.run_id).ledger
    assert bench.resume(waiting).status == "waiting"
    assert bench.do("record", waiting.run_id).ledger == before


def test_a_settled_output_is_checked_recorded_and_passed_on(bench):
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    bench.write("pay", OSError("reset"), output_schema=schema)
    bench.write("tell")
    waiting = bench.run(chain(task("pay"), task("tell", input={"id": "${outputs.pay.id}"})))
    assert refusal(bench.do, "settle", waiting.run_id, "pay", output={"id": 7}) == "bad-output"
    assert refusal(bench.do, "settle", waiting.run_id, "pay") == "bad-option"
    assert refusal(bench.do, "settle", waiting.run_id, "tell", failed=True) == "not-waiting"
    assert refusal(bench.do, "approve", waiting.run_id, "pay") == "not-waiting"
    bench.do("settle", waiting.run_id, "pay", output={"id": "P7"}, by="operator")
    assert bench.resume(waiting).status == "succeeded"
    assert [call[:2] for call in bench.calls] == [("pay", {}), ("tell", {"id": "P7"})]
    assert bench.ledger(waiting, "TASK_SETTLED")[0]["by"] == "operator"


@pytest.mark.parametrize(("decision", "status", "calls"), [("retry", "succeeded", 2), ("failed", "failed", 1)])
def test_settling_a_write_that_never_happened(bench, decision, status, calls):
    bench.write("pay", OSError("reset"), {})
    waiting = bench.run(plan(task("pay")))
    bench.do("settle", waiting.run_id, "pay", **{decision: True})
    assert (bench.resume(waiting).status, len(bench.calls)) == (status, calls)


def test_a_cancel_undoes_writes_once_it_has_the_tools_and_beats_an_approval(bench):
    bench.write("hold", compensation={"capability": "release"})
    bench.write("release")
    bench.write("pay", approval=True)
    waiting = bench.run(chain(task("hold"), task("pay")))
    bench.do("approve", waiting.run_id, "pay")
    bench.options["tools"] = []
    assert bench.do("cancel", waiting.run_id).status == "waiting"
    del bench.options["tools"]
    result = bench.resume(waiting)
    assert (result.status, statuses(result)) == ("cancelled", {"hold": "compensated", "pay": "cancelled"})
    assert bench.called == ["hold", "release"]


def test_a_cancel_with_nothing_to_undo_needs_no_tools_or_policy_but_waits_for_an_unknown(bench):
    bench.write("pay", OSError("reset"))
    bench.options["policy"] = lambda request: True
    asking, unknown = bench.run(plan(task("pay", approval=True))), bench.run(plan(task("pay")))
    bench.options = {"tools": []}
    assert bench.do("cancel", asking.run_id).status == "cancelled"
    assert bench.do("cancel", unknown.run_id).status == "waiting"


def test_a_live_run_takes_approvals_and_cancels_and_has_one_holder(bench):
    async def scenario():
        events, release = asyncio.Queue(), asyncio.Event()

        async def slow(_):
            await release.wait()

        async def until(entry_type):
            while (event := await events.get()).type != entry_type:
                pass
            return event.details

        bench.read("slow", slow)
        bench.write("pay", approval=True)
        bench.write("after")
        runtime, other = bench.runtime(on_event=events.put_nowait), bench.runtime()
        running = asyncio.create_task(
            runtime.run(plan(task("slow"), task("pay"), task("after"), edges=[edge("slow", "after")]))
        )
        run_id = (await until("RUN_STARTED"))["runId"]
        for second in (runtime, other):
            with pytest.raises(AcmError, match="is held by process"):
                await second.resume(run_id)
        await other.approve(run_id, "pay")
        assert (await until("TASK_END"))["task"] == "pay"
        cancelling = asyncio.create_task(other.cancel(run_id))
        await until("RUN_CANCELLED")
        release.set()
        return await running, await cancelling

    for result in asyncio.run(asyncio.wait_for(scenario(), 60)):
        assert (result.status, statuses(result)) == (
            "cancelled",
            {"slow": "cancelled", "pay": "succeeded", "after": "cancelled"},
        )


@pytest.mark.parametrize(
    ("action", "called", "status"),
    [("plan.admit", [], "cancelled"), ("task.pre", [], "failed"), ("task.post", ["pay", "void"], "compensated")],
)
def test_a_denial_is_recorded_with_its_rule_and_the_policy(bench, action, called, status):
    bench.write("pay", compensation={"capability": "void"})
    bench.write("void")
    bench.options["policy"] = {"rules": [{"id": "never", "action": action, "capability": "pay", "effect": "deny"}]}
    result = bench.run(plan(task("pay")))
    assert (result.status, bench.called, result.tasks["pay"].status) == ("failed", called, status)
    (denial,) = (entry for entry in bench.ledger(result, "POLICY_DECISION") if entry["effect"] == "deny")
    assert (denial["action"], denial["rule"], denial["policyDigest"][:7]) == (action, "never", "sha256-")


def test_a_compensation_cannot_carry_a_call_past_policy(bench):
    bench.write("pay", compensation={"capability": "wipe"})
    bench.write("wipe")
    bench.read("bad", FatalError("no"))
    bench.options["policy"] = {"rules": [{"capability": "wipe", "effect": "deny"}]}
    assert (bench.run(chain(task("pay"), task("bad"))).status, bench.called) == ("waiting", ["pay", "bad"])


def test_a_run_keeps_its_policy_and_its_tools(bench):
    bench.write("pay", approval=True)
    bench.options["policy"] = only = lambda request: True
    waiting = bench.run(plan(task("pay")))
    bench.do("approve", waiting.run_id, "pay")
    bench.options = {}
    assert refusal(bench.resume, waiting) == "missing-policy"
    bench.options = {"policy": only, "tools": []}
    assert refusal(bench.resume, waiting) == "missing-tool"
    bench.options, bench.tools = {"policy": only}, []
    bench.write("pay", approval=True, idempotent=True)
    assert "contract" in refusal(bench.resume, waiting)
    assert bench.calls == []


def test_a_goal_may_demand_approvals_and_a_policy(bench):
    bench.write("pay")
    plans = plan_set(plan(task("pay")))
    plans["goal"]["policyContext"] = {"policySheet": "refunds", "approvalsRequired": ["manager"]}
    assert refusal(bench.run, plans) == "missing-policy"
    bench.options["policy"] = {"rules": []}
    assert bench.run(plans).waiting[0].reason == "approval"


def test_a_key_names_one_run(bench):
    bench.write("pay")
    paying = plan_set(plan(task("pay"), parameters={"n": {}}))
    first, same = (bench.run(paying, params={"n": 1}) for _ in range(2))
    assert (first.reused, same.reused, same.run_id, len(bench.calls)) == (False, True, first.run_id, 1)
    assert refusal(bench.run, {**paying, "planner": {"seed": 1}}, params={"n": 1}) == "run-exists"
    assert not bench.run(paying, params={"n": 2}).reused
    again = bench.run(paying, params={"n": 1}, again=True)
    assert bench.run(paying, params={"n": 1}).run_id == again.run_id != first.run_id
    keyed = bench.run(paying, params={"n": 1}, key="ticket-7")
    assert refusal(bench.run, paying, params={"n": 2}, key="ticket-7") == "run-exists"
    assert bench.do("get", "ticket-7").run_id == keyed.run_id
    assert refusal(bench.do, "cancel", keyed.run_id) == "run-ended"
    assert refusal(bench.do, "get", keyed.run_id[:-1]) == "unknown-run"
    assert [summary.status for summary in bench.do("list")] == ["succeeded"] * 4


def test_a_run_that_only_reads_has_no_key(bench):
    bench.read("look")
    assert bench.run(plan(task("look"))).run_id != bench.run(plan(task("look"))).run_id


@pytest.mark.parametrize(
    ("assessed", "tier", "error"),
    [("O1", "LOW", None), ("O1", "HIGH", "REFUSED"), ("O2", "LOW", "REFUSED"), ("O1", None, "REFUSED")],
)
def test_requires_is_tested_again_at_run_time(bench, assessed, tier, error):
    bench.read("risk")
    bench.write("refund", requires=["outputs.risk.tier !== 'HIGH'"])
    tasks = task("t1", "risk", input={"order": "O1"}), task("t2", "refund", input={"order": "O1"})
    guarded = as_plan_set(plan(*tasks, edges=[edge("t1", "t2", guard="outputs.t1.tier !== 'HIGH'")]))
    data = admit(
        Request(plans=guarded, context=None, params={}), {t.contract.name: t.contract for t in bench.tools}
    ).data
    keep = data.values.public.put
    supplier = Exchange(keep({"order": assessed}), tier and keep({"tier": tier}))
    bound = answer(data, Bind(plan="plan-a", job="t2", suppliers={"risk": [supplier]}, undoes=None))
    assert bound.calls[0].error == error


def test_each_item_finds_its_own_supplier(bench):
    bench.read("risk", lambda given: {"tier": "HIGH" if given["order"] == "O2" else "LOW"})
    bench.write("refund", requires=["outputs.risk.tier !== 'HIGH'"])
    each = {"input": {"order": "${item.order}"}, "onItemError": "continue"}
    assess = task("risk", forEach="${[{order: 'O1'}, {order: 'O2'}, {}]}", **each)
    refund = task("refund", forEach="${[{order: 'O3'}, {order: 'O2'}, {order: 'O1'}]}", **each)
    items = bench.run(plan(assess, refund, edges=[edge("risk", "refund")])).tasks["refund"].items
    assert [item.error for item in items] == ["REFUSED", "REFUSED", None]


@pytest.mark.parametrize("name", [None, "", 1, "\udcff"])
def test_what_is_no_name_picks_no_run(bench, name):
    bench.write("pay", approval=True)
    waiting = bench.run(plan(task("pay")))
    with pytest.raises(AcmError, match="its id or its key"):
        bench.do("cancel", name)
    assert bench.resume(waiting).status == "waiting"


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"expect_digest": ""}, "unexpected-digest"),
        ({"params": ["n"]}, "bad-option"),
        ({"params": {"n": json.loads("[" * 220 + "]" * 220)}}, "too-deep"),
        ({"key": "\udcff"}, "bad-option"),
        ({"bundle": "x" * 300}, "unwritable"),
    ],
)
def test_a_bad_option_is_refused_before_any_call(bench, options, code):
    bench.write("pay")
    with pytest.raises(AcmError) as refusal:
        bench.run(plan(task("pay", input={"n": "${params.n}"}), parameters={"n": {"default": 1}}), **options)
    assert (codes(refusal.value), bench.called) == ([code], [])


def test_hints_name_keys_and_missing_tools_together(bench):
    bench.write("pay", approval=True)
    bench.write("mail")
    bench.run(chain(task("pay"), task("mail")), key="five")
    with pytest.raises(AcmError, match="Did you mean 'five'"):
        bench.do("get", "fiv")
    bench.tools = []
    with pytest.raises(AcmError, match="not given: 'pay', 'mail'"):
        bench.do("resume", "five")


def test_a_forgotten_context_is_one_fault(bench):
    bench.write("pay")
    bound = plan(task("pay", input={"n": "${context.facts.n}"}), contextRef=context_ref({"id": "c", "facts": {"n": 1}}))
    with pytest.raises(AcmError) as caught:
        bench.run(bound)
    assert codes(caught.value) == ["stale-context"]
