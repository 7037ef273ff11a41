"""Amounts and moments compare by their meaning, wherever in a run they come from."""

from datetime import datetime
from decimal import Decimal

import pytest
from pydantic import BaseModel

from acm_runtime import Sensitive, capability
from tests.runtime.kit import chain, edge, plan, statuses, task
from tests.runtime.test_values import recording


class Claim(BaseModel):
    amount: Decimal
    limit: Decimal
    filed: datetime


@pytest.fixture
def claims(bench):
    @capability(side_effects=False, invariants="amount > limit")
    def get() -> Claim:
        return Claim(amount="1000.00", limit="250.00", filed="2026-03-01T00:30:00+01:00")

    @capability(side_effects=False)
    def amounts() -> list[Decimal]:
        return [Decimal("90.5"), Decimal("100.50")]

    bench.tools += [get, amounts]


@pytest.mark.parametrize(
    ("guard", "status"),
    [
        ("$get.amount <= $get.limit", "skipped"),
        ("$get.amount - $get.limit === 750 && $get.amount > params.least", "succeeded"),
        ("$get.filed < '2026-02-28T23:45:00Z' && params.least < 100", "succeeded"),
    ],
)
def test_guards_go_by_meaning(bench, claims, guard, status):
    bench.write("pay")
    tasks = task("get", verification=["output.amount > 999"]), task("pay", input={"least": "${params.least}"})
    parameters = {"least": {"type": "string", "format": "decimal"}}
    plans = plan(*tasks, edges=[edge("get", "pay", guard=guard)], parameters=parameters)
    assert statuses(bench.run(plans, params={"least": Decimal("99.9")})) == {"get": "succeeded", "pay": status}


def test_requires_goes_by_meaning(bench, claims):
    received = recording(bench, Decimal, requires="input.value <= outputs.get.limit + 0")
    result = bench.run(chain(task("get"), task("take", input={"value": "${$get.amount}"})))
    assert (result.tasks["take"].error, received) == ("REFUSED", [])


def test_items_go_by_meaning(bench, claims):
    received = recording(bench, Decimal)
    each = task("take", forEach="${$amounts}", input={"value": "${item + item}"}, verification=["item > 90"])
    assert bench.run(chain(task("amounts"), each)).status == "succeeded"
    assert sorted(received) == [181, 201]


def test_items_and_outputs_of_blocks_go_by_meaning(bench, claims):
    received = recording(bench, Decimal)
    large = [{"id": "gate", "block": {"tasks": []}}, task("take", input={"value": "${item}"})]
    body = {"tasks": large, "edges": [edge("gate", "take", guard="item > '95'")], "outputs": {"twice": "${item * 2}"}}
    loop = {"id": "loop", "forEach": "${$amounts.filter(one => one > 0)}", "block": body}
    result = bench.run(chain(task("amounts"), loop, outputs={"over": "${$loop.map(round => round.twice > 200)}"}))
    assert (received, result.outputs) == ([Decimal("100.50")], {"over": [False, True]})


def test_a_loop_carries_an_amount_from_round_to_round(bench, claims):
    left = {"left": "${(previous?.left ?? $get.amount) - $get.limit}"}
    loop = {"id": "loop", "block": {"while": "previous === null || previous.left > '90'", "tasks": [], "outputs": left}}
    result = bench.run(chain(task("get"), loop))
    assert [one["left"] for one in result.tasks["loop"].output] == ["750.00", "500.00", "250.00", "0.00"]


def test_a_computed_amount_goes_by_meaning(bench, claims):
    schema = {"properties": {"rest": {"type": "string", "format": "decimal"}}}
    compute = {"code": "rest = claim.amount - claim.limit", "gives": ["rest"]}
    sums = {"id": "sums", "input": {"claim": "${$get}"}, "compute": compute, "outputSchema": schema}
    result = bench.run(chain(task("get"), sums, outputs={"large": "${$sums.rest > '80'}", "rest": "${$sums.rest}"}))
    assert result.outputs == {"large": True, "rest": "750.00"}


def test_policy_input_goes_by_meaning(bench, claims):
    bench.write("pay")
    rule = {"effect": "deny", "capability": "pay", "when": "policyInput.amount > policyInput.limit"}
    bench.options = {"policy": {"rules": [rule]}}
    result = bench.run(chain(task("get"), task("pay", policyInput={"amount": "${$get.amount}", "limit": "250"})))
    assert "denies" in result.tasks["pay"].reason


def test_an_amount_beside_a_masked_field_replays(bench):
    class Account(BaseModel):
        pin: Sensitive[int]
        balance: Decimal

    @capability(side_effects=False)
    def account() -> Account | None:
        return Account(pin=4321, balance="1000.00")

    bench.tools.append(account)
    bench.write("pay")
    result = bench.run(
        plan(task("account"), task("pay"), edges=[edge("account", "pay", guard="$account.balance > 250")])
    )
    assert result.tasks["pay"].status == "succeeded"


def over_the_limit(request):
    return request["action"] != "task.pre" or not request["input"]["value"] > 100


@pytest.mark.parametrize("policy", [{"rules": [{"effect": "deny", "when": "input.value > '100'"}]}, over_the_limit])
@pytest.mark.parametrize(("amount", "status"), [("99.50", "succeeded"), ("100.01", "failed"), (101, "failed")])
def test_policy_goes_by_meaning(bench, policy, amount, status):
    recording(bench, Decimal)
    bench.options = {"policy": policy}
    assert bench.run(plan(task("take", input={"value": amount}))).status == status
