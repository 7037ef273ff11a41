"""Policy can limit what a run's calls add up to."""

import asyncio
import json
from decimal import Decimal

import pytest

from acm_runtime import Verdict, replay
from acm_runtime.policy import as_policy
from acm_runtime.replanning import Replan
from tests.runtime.kit import plan, task
from tests.waiting.kit import NUMBER, TEXT, takes

DECIMAL = {"type": "string", "format": "decimal"}


def sheet(when="totals.refund.sum.amount > 200", effect="deny"):
    return {"rules": [{"id": "cap", "effect": effect, "capability": "refund", "when": when}]}


async def slow_function(request):
    await asyncio.sleep(0.002)
    is_refund = request["action"] == "task.pre" and request["capability"] == "refund"
    total = request["totals"]["refund"]["sum"]["amount"]
    return Verdict("deny", f"That makes {total}.") if is_refund and total > 200 else True


def refunds(billing, amounts, schema=NUMBER, policy=None, **contract):
    billing.add("refund", input_schema=takes(id=TEXT, amount=schema), **contract)
    billing.options = {"policy": policy or sheet()}
    items = [{"id": str(at), "amount": amount} for at, amount in enumerate(amounts)]
    given = {"id": "${item.id}", "amount": "${item.amount}"}
    return plan(task("t1", "refund", forEach=f"${{{json.dumps(items)}}}", input=given, onItemError="continue"))


def paid(billing):
    return sorted(id for name, id in billing.done if name == "refund")


@pytest.mark.parametrize("policy", [sheet(), slow_function])
def test_concurrent_items_cannot_slip_past_and_a_denied_one_does_not_count(billing, policy):
    plans = refunds(billing, [180, 180, 180, 20, 1], policy=policy)
    effects = [write.policy.effect for write in billing.do("preview", plans).writes]
    assert effects == ["allow", "deny", "deny", "allow", "deny"]
    assert (billing.run(plans).status, paid(billing)) == ("recovered", ["0", "3"])


@pytest.mark.parametrize(("schema", "kind"), [(DECIMAL, str), (NUMBER, float)])
def test_sums_are_exact(billing, schema, kind):
    amounts = [kind(Decimal(text)) for text in ("0.1", "0.2", "0.000001")]
    billing.run(refunds(billing, amounts, schema, sheet("totals.refund.sum.amount > 0.3")))
    assert paid(billing) == ["0", "1"]


def test_lists_and_nested_fields_are_summed_and_other_tools_count_from_zero(billing):
    lines = {"type": "array", "items": takes(price=NUMBER)}
    when = "totals.refund.sum.amount.price + totals.send.sum.fee + totals.send.count > 5 || totals.refund.count > 2"
    billing.run(refunds(billing, [[{"price": 2}, {"price": 3}], [{"price": 1}], [], []], lines, sheet(when)))
    assert paid(billing) == ["0", "2"]


SCRIPT = """
for id in each(["a", "b", "c", "d"], concurrency=1):
    refund(id=id, amount=100)
    send(id=id)
"""


def test_what_failed_or_was_undone_is_taken_out_and_a_retry_and_a_replan_carry_the_rest(billing):
    refunds(billing, [], compensation={"capability": "unbook", "input": {"id": "${input.id}"}})
    billing.broken = {("refund", "a"), ("send", "b")}
    first = billing.start(SCRIPT)
    assert paid(billing) == ["b", "c", "d"]
    assert replay(first.bundle, policy=sheet()).stopped == []
    stricter = replay(first.bundle, policy=sheet("totals.refund.sum.amount > 100")).stopped
    assert [call["task"].partition(".")[0][-3:] for call in stricter] == ["[3]"]
    billing.mend()
    second = billing.retry(first)
    assert (second.status, paid(billing)) == ("recovered", [])
    replanned = billing.start("refund(id='e', amount=1)", follows=Replan(second.run_id, "It was refused."))
    assert (replanned.status, paid(billing)) == ("failed", [])


def test_another_policy_gets_the_totals_of_a_run_that_kept_none(billing):
    plans = refunds(billing, [180, 180, 20])
    billing.options = {}
    assert [call["task"] for call in replay(billing.run(plans).bundle, policy=sheet()).stopped] == ["t1[1]"]


def test_an_edit_takes_the_place_of_the_call_that_it_changes(billing):
    refunds(billing, [], approval=True)
    waiting = billing.start("refund(id='a', amount=150)\nrefund(id='b', amount=10)\nrefund(id='c', amount=1)")
    waiting = billing.decide("approve", waiting, input={"id": "a", "amount": 201})
    assert paid(billing) == []
    waiting = billing.decide("approve", waiting, input={"id": "a", "amount": 190})
    assert (billing.decide("approve", waiting).status, paid(billing)) == ("failed", ["a", "b"])


@pytest.mark.parametrize("policy", [sheet(), slow_function])
def test_a_sum_of_sensitive_amounts_is_judged_and_never_shown(billing, policy):
    refunds(billing, [], NUMBER | {"x-sensitive": True}, policy)
    given = [{"id": "a", "amount": "${params.a}"}, {"id": "b", "amount": "${params.b}"}]
    plans = plan(*(task(f"t{at}", "refund", input=one) for at, one in enumerate(given)), onFailure="continue")
    result = billing.run(plans | {"parameters": {"a": NUMBER, "b": NUMBER}}, params={"a": 111.125, "b": 111.5})
    assert paid(billing) == ["a"]
    assert "222.625" not in "".join(path.read_text() for path in result.bundle.rglob("*") if path.is_file())
    assert replay(result.bundle).unverified


def test_a_preview_cannot_judge_a_sum_that_is_known_later(billing):
    refunds(billing, [])
    billing.write("quote", {"amount": 1}, output_schema=takes(amount=NUMBER), input_schema=takes())
    plans = billing.compile("refund(id='a', amount=quote().amount)\nrefund(id='b', amount=5)")
    assert [write.policy.effect for write in billing.do("preview", plans).writes[1:]] == ["known-later"] * 2


@pytest.mark.parametrize(
    ("when", "code", "severity"),
    [
        ("totals.refunds.count > 1", "policy-unknown-capability", "error"),
        ("totals.refund.sum.amont > 1", "policy-unknown-field", "warning"),
        ("totals.refund.amount > 1", "policy-unknown-field", "warning"),
    ],
)
def test_a_slip_in_a_rule_is_reported_and_lets_nothing_through(billing, when, code, severity):
    plans = refunds(billing, [1], policy=sheet(when))
    (found,) = as_policy(sheet(when)).check([tool.contract for tool in billing.tools])
    assert (found.code, found.severity) == (code, severity)
    if severity == "warning":
        assert (billing.run(plans).status, paid(billing)) == ("recovered", [])
