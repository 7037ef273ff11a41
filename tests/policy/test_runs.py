"""Each kind of policy, through a whole run."""

import asyncio

import pytest

from acm_runtime import Runtime, Verdict, read_bundle, replay, run
from acm_runtime.policy import as_policy
from tests.policy.helpers import PLAN, Shop

SHEET = {
    "rules": [
        {"id": "large", "effect": "require-approval", "capability": "refund", "when": "input.amount > 100"},
        {"id": "too-large", "effect": "deny", "capability": "refund", "when": "input.amount > 1000"},
    ]
}


def function(request):
    amount = request["input"].get("amount", 0) if request["action"] == "task.pre" else 0
    if amount > 1000:
        return Verdict("deny", "Too large.", "too-large")
    return "require-approval" if amount > 100 else True


@pytest.fixture(params=["sheet", "function", "opa"])
def policy(request):
    if request.param == "opa":
        return request.getfixturevalue("opa") + "/decision"
    return SHEET if request.param == "sheet" else function


def test_an_allowed_run(policy, tmp_path):
    shop = Shop()
    result = run(PLAN, tools=shop, params={"amount": 5}, policy=policy, store=tmp_path)
    assert (result.status, shop.paid) == ("succeeded", [5])
    assert replay(result.bundle).verified
    assert not any(b"opa-token-1" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_the_ledger_tells_a_refusal_with_its_rule_and_the_policy_s_digest(policy, tmp_path):
    shop = Shop()
    result = run(PLAN, tools=shop, params={"amount": 5000}, policy=policy, store=tmp_path)
    assert (result.status, result.tasks["t2"].error, shop.paid) == ("failed", "REFUSED", [])
    decisions = [entry["details"] for entry in read_bundle(result.bundle).ledger if entry["type"] == "POLICY_DECISION"]
    assert (decisions[-1]["effect"], decisions[-1]["rule"]) == ("deny", "too-large")
    assert as_policy(policy).digest in decisions[-1].values()
    assert replay(result.bundle).verified


def test_an_approval_is_given_to_a_later_runtime(policy, tmp_path):
    async def approve(run_id):
        runtime = Runtime(tools=shop, store=tmp_path, policy=policy if callable(policy) else None)
        await runtime.approve(run_id, "t2", by="manager")
        return await runtime.resume(run_id)

    shop = Shop()
    result = run(PLAN, tools=shop, params={"amount": 500}, policy=policy, store=tmp_path)
    assert (result.status, result.waiting[0].input, shop.paid) == ("waiting", {"amount": 500}, [])
    result = asyncio.run(approve(result.run_id))
    assert (result.status, shop.paid) == ("succeeded", [500])
    assert replay(result.bundle).verified


@pytest.mark.parametrize(("when", "paid"), [("plan.tasks.length > 1", []), ("output.paid > 1", [5])])
def test_a_denial_of_the_plan_or_of_an_output(when, paid, tmp_path):
    shop, sheet = Shop(), {"rules": [{"effect": "deny", "capability": "refund", "when": when}]}
    result = run(PLAN, tools=shop, params={"amount": 5}, policy=sheet, store=tmp_path)
    assert (result.status, shop.paid) == ("failed", paid)
    assert replay(result.bundle).verified


def test_a_guard_reads_limits_and_a_rule_for_no_tool_is_reported():
    rules = [{"effect": "allow", "limits": {"most": 3}}, {"effect": "deny", "capability": "wire"}]
    plan = PLAN | {"edges": [{"from": "t1", "to": "t2", "guard": "params.amount <= policy.t1.limits.most"}]}
    result = run(plan, tools=Shop(), params={"amount": 5}, policy={"default": "deny", "rules": rules}, store=None)
    assert (result.status, result.tasks["t2"].status) == ("succeeded", "skipped")
    assert "policy-unknown-capability" in [diagnostic.code for diagnostic in result.diagnostics]
