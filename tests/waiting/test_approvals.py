"""Roles, the requester, edited inputs and deadlines of approvals."""

import dataclasses
import getpass
import json
import pickle

import pytest
from pydantic import BaseModel, field_validator

from acm_runtime import capability, preview
from acm_runtime.machine.events import Reviewed
from acm_runtime.results import RunResult
from acm_runtime.stores import Signal, now_ms, open_store
from acm_schemas.documents import Approval
from tests.runtime.kit import chain, codes, plan, plan_set, task
from tests.waiting.kit import NUMBER, SECRET, TEXT, takes

MANAGER = {"roles": ["manager", "owner"]}
PAY = plan(task("pay", input={"amount": 50}))
LIMIT = {"rules": [{"id": "cap", "when": "input.amount > 500", "effect": "deny"}]}


def paid(shop):
    return [dict(arguments) for name, arguments, _ in shop.calls if name == "pay"]


def for_goal(plans, *roles):
    whole = plan_set(plans)
    whole["goal"]["policyContext"] = {"approvalsRequired": list(roles)}
    return whole


def test_the_approver_needs_a_role_and_is_not_the_requester(shop):
    shop.write("pay", approval=MANAGER | {"expiresSec": 60})
    run = shop.run(PAY, requester="ana")
    assert (run.waiting[0].roles, bool(run.waiting[0].until)) == (["manager", "owner"], True)
    for said, code in (
        ({"by": "bo"}, "role-required"),
        ({"by": "bo", "roles": ["intern"]}, "role-required"),
        ({"by": " Ana", "role": "manager"}, "own-request"),
        ({"by": "bo", "roles": [7]}, "bad-option"),
    ):
        assert shop.refusal("approve", run.run_id, "pay", **said).code == code
    shop.do("approve", run.run_id, "pay", by="bo", roles=["intern", "owner"])
    assert (shop.resume(run).status, paid(shop)) == ("succeeded", [{"amount": 50}])
    assert shop.ledger(run, "APPROVAL_DECISION")[0]["roles"] == ["intern", "owner"]


@pytest.mark.parametrize(("started", "barred"), [({}, getpass.getuser()), ({"by": "ana"}, "ana")])
def test_the_requester_is_the_login_name_or_by(shop, started, barred):
    shop.write("pay", input_schema=takes(amount=NUMBER))
    run = shop.start('with options(approval={"roles": ["manager"]}):\n    now()\n    pay(amount=5)', **started)
    assert run.waiting[0].input == {"amount": 5}
    assert shop.refusal("approve", run.run_id, run.waiting[0].task, by=barred, role="manager").code == "own-request"


def test_the_task_cannot_loosen_the_roles_of_its_contract(shop):
    shop.write("pay", approval=MANAGER)
    run = shop.run(plan(task("pay", approval={"roles": ["intern"]})))
    assert shop.refusal("approve", run.run_id, "pay", by="bo", role="intern").code == "role-required"
    shop.do("approve", run.run_id, "pay", by="bo", roles=["intern", "manager"])
    assert shop.resume(run).status == "succeeded"


@pytest.mark.parametrize(("by", "roles"), [("bo", None), ("ana", ["manager"])])
def test_the_machine_drops_an_approval_that_went_round_the_check(shop, by, roles):
    shop.write("pay", approval=MANAGER)
    run, store = shop.run(PAY, requester="ana"), open_store(shop.store)
    (wait,) = store.waits(run.run_id)
    said = Reviewed(
        ticket=wait.ticket, by=by, roles=roles, decided=now_ms(), approved=True, input=wait.command["input"]
    )
    store.send(run.run_id, Signal(said))
    store.close()
    assert (shop.resume(run).status, shop.called) == ("waiting", [])


def test_a_role_must_agree_with_the_goal_and_none_need_be_named(shop):
    shop.write("pay")
    contradicting = for_goal(plan(task("pay", approval={"roles": ["intern"]})), "manager")
    assert shop.refusal("run", contradicting).code == "role-contradicts-goal"
    plans = for_goal(PAY, {"role": "manager"})
    seen = preview(plans, tools=shop.tools)
    assert shop.refusal("run", plans, approved=seen, by="bo", role="intern").code == "role-contradicts-goal"
    run = shop.run(plans)
    for roles in (["intern"], []):
        assert shop.refusal("approve", run.run_id, "pay", roles=roles).code == "role-contradicts-goal"
    shop.do("approve", run.run_id, "pay")
    assert shop.resume(run).status == "succeeded"


@pytest.mark.parametrize("waits_first", [False, True])
@pytest.mark.parametrize(
    ("by", "role", "status"), [("bo", "manager", "succeeded"), ("bo", None, "waiting"), ("ana", "manager", "waiting")]
)
def test_a_preview_stands_in_only_for_an_approval_that_its_approver_could_give(shop, waits_first, by, role, status):
    shop.write("pay", approval=MANAGER)
    seen = preview(PAY, tools=shop.tools)
    if waits_first:
        run = shop.run(PAY, preview=seen, requester="ana")
        assert shop.refusal("approve", run.run_id, "preview", input={}).code == "bad-input"
        shop.do("approve", run.run_id, "preview", by=by, role=role)
        run = shop.resume(run)
    else:
        run = shop.run(PAY, approved=seen, by=by, role=role, requester="ana")
    assert (run.status, [wait.task for wait in run.waiting]) == (status, ["pay"] * (status == "waiting"))


def test_the_tool_and_its_undo_get_the_edited_input(shop):
    undo = {"capability": "note", "input": {"text": "back ${input.amount}"}}
    shop.write("pay", approval=True, input_schema=takes(amount=NUMBER), compensation=undo)
    run = shop.run(chain(*PAY["tasks"], task("t2", "acm:ask", input={"question": "Keep it?"})))
    for bad in ({"amount": "ten"}, {"amount": 10, "more": 1}, {}, [10], None):
        assert shop.refusal("approve", run.run_id, "pay", input=bad).code == "bad-input"
    shop.do("approve", run.run_id, "pay", input={"amount": 10})
    assert (shop.resume(run).tasks["pay"].input, paid(shop)) == ({"amount": 10}, [{"amount": 10}])
    assert (shop.do("cancel", run.run_id).status, shop.notes) == ("cancelled", ["back 10"])


@pytest.mark.parametrize(("amount", "cause"), [(501, "Policy denied it"), (-1, "input.amount > 0")])
def test_an_edit_that_policy_or_requires_refuses_leaves_the_request_open(shop, amount, cause):
    shop.write("pay", approval={"expiresSec": 600}, requires=["input.amount > 0"])
    shop.options["policy"] = LIMIT
    run = shop.run(PAY)
    shop.do("approve", run.run_id, "pay", input={"amount": amount})
    (wait,) = shop.resume(run).waiting
    assert (wait.input, wait.until, cause in wait.message) == ({"amount": 50}, run.waiting[0].until, True)
    shop.do("approve", run.run_id, "pay")
    assert (shop.resume(run).status, paid(shop)) == ("succeeded", [{"amount": 50}])


def test_an_edit_meets_the_tools_validators(shop):
    class Payee(BaseModel):
        name: str

        @field_validator("name")
        @classmethod
        def known(cls, name):
            if name.lower() not in ("ana", "bo"):
                raise ValueError("no such payee")
            return name.lower()

    got = []

    @capability(approval=True)
    def pay(payee: Payee) -> None:
        got.append(payee.name)

    shop.tools = [pay]
    run = shop.run(plan(task("pay", input={"payee": {"name": "Ana"}})))
    shop.do("approve", run.run_id, "pay", input={"payee": {"name": "eve"}})
    assert "no such payee" in shop.resume(run).waiting[0].message
    shop.do("approve", run.run_id, "pay", input={"payee": {"name": "BO"}})
    assert (shop.resume(run).tasks["pay"].input, got) == ({"payee": {"name": "bo"}}, ["bo"])


def test_an_edit_that_calls_for_a_role_waits_for_it(shop):
    shop.write("pay", approval={"when": "input.amount > 100", "roles": ["owner"]})
    run = shop.run(plan(task("pay", input={"amount": 50}, approval=True)))
    shop.do("approve", run.run_id, "pay", by="bo", input={"amount": 200})
    (wait,) = shop.resume(run).waiting
    assert (run.waiting[0].roles, wait.roles, wait.input, shop.called) == (None, ["owner"], {"amount": 200}, [])
    shop.do("approve", run.run_id, "pay", by="cy", role="owner")
    assert (shop.resume(run).status, paid(shop)) == ("succeeded", [{"amount": 200}])


def test_an_edit_of_several_items_changes_only_those_not_yet_made(shop):
    shop.write("pay", input_schema=takes(amount=NUMBER))
    shop.options["policy"] = LIMIT
    run = shop.run(plan(task("pay", forEach="${[1, 2]}", input={"amount": "${item}"}, approval=True, concurrency=1)))
    assert shop.refusal("approve", run.run_id, "pay", input={"amount": 1}).code == "bad-input"
    shop.do("approve", run.run_id, "pay", input=[{"amount": 1}])
    assert "list of 2" in shop.resume(run).waiting[0].message
    shop.do("approve", run.run_id, "pay", input=[{"amount": 1}, {"amount": 9}])
    assert (shop.resume(run).status, paid(shop)) == ("succeeded", [{"amount": 1}, {"amount": 9}])


@pytest.mark.parametrize("card", [None, "SECRET-NEW"])
def test_an_edit_may_keep_a_mask_or_replace_it(shop, card):
    shop.write("pay", approval=True, input_schema=takes(card=SECRET | {"pattern": "^SECRET"}, memo=TEXT))
    run = shop.run(plan(task("pay", input={"card": "SECRET-OLD", "memo": "a"})))
    edited = run.waiting[0].input | {"memo": "was SECRET-OLD"} | ({"card": card} if card else {})
    shop.do("approve", run.run_id, "pay", input=edited)
    done = shop.resume(run)
    assert paid(shop) == [{"card": card or "SECRET-OLD", "memo": "was SECRET-OLD"}]
    files = [path.read_text() for path in done.bundle.rglob("*") if path.is_file()]
    assert not any(secret in "".join([*files, json.dumps(done.to_dict())]) for secret in ("SECRET-OLD", "SECRET-NEW"))


def test_approvals_can_be_hashed():
    assert len({Approval(roles=["a"]), Approval(roles=["a"]), Approval()}) == 2


def test_a_deadline_makes_the_run_due(shop, clock):
    shop.write("pay", approval={"expiresSec": 3600})
    shop.run(PAY)
    assert shop.do("resume_due") == []
    clock(3601)
    assert [(run.status, codes(run)) for run in shop.do("resume_due")] == [("failed", ["task-refused"])]


def test_the_result_of_a_large_run_is_read_late_and_is_the_run_as_it_stood(shop, monkeypatch):
    shop.write("pay", approval=True)
    run = shop.run(
        plan(task("pay", forEach="${context.facts.ids}", input={"id": "${item}"})),
        context={"facts": {"ids": list(range(500))}},
    )
    with monkeypatch.context() as patch:
        patch.setattr("acm_runtime.stores.store.Store.commits", lambda *_: pytest.fail("It loaded the history."))
        result = shop.do("approve", run.run_id, "pay", by="bo")
        assert (isinstance(result, RunResult), result.run_id, result.status) == (True, run.run_id, "waiting")
    expected = shop.do("get", run.run_id)
    assert shop.do("cancel", run.run_id).status == "cancelled"
    assert (result.waiting, codes(result)) == (run.waiting, ["decision-recorded"])
    assert expected == result == dataclasses.replace(result) == pickle.loads(pickle.dumps(result))
    assert (result.to_dict(), repr(result)) == (expected.to_dict(), repr(expected))
