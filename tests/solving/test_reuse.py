"""What a run inherits from the one that it follows, on plans written out by hand."""

import pytest

from acm_runtime import FatalError, replay
from acm_runtime.replanning import Replan
from acm_schemas import AcmError
from tests.runtime.kit import chain, codes, plan, plan_set, statuses, task

PAY = task("pay", input={"amount": 5})
UNDONE = task("pay", input={"amount": 5}, compensation={"capability": "undo", "input": {"id": "${output.id}"}})
SECRET = {"type": "object", "properties": {"card": {"type": "string", "x-sensitive": True}}}


@pytest.fixture
def shop(bench):
    bench.write("pay", {"id": "P1"}, {"id": "P2"}, {"id": "P3"})
    bench.write("undo")
    bench.write("ship")
    bench.read("broken", FatalError("down"))
    return bench


def after(bench, earlier, plans, **keywords):
    follows = Replan(earlier.run_id, "It broke.", {"added": ["ship"]})
    return bench.run(plans, follows=follows, key=f"after-{earlier.run_id}", **keywords)


def bundle_text(result):
    return "".join(file.read_text(encoding="utf-8") for file in result.bundle.rglob("*") if file.is_file())


def test_a_finished_write_is_reused_with_its_output(shop):
    first = shop.run(chain(PAY, task("broken")))
    second = after(
        shop, first, chain(task("t7", "pay", input={"amount": 5.0}), task("ship", input={"for": "${$t7.id}"}))
    )
    assert second.status == "succeeded"
    assert [(name, arguments) for name, arguments, _ in shop.calls[2:]] == [("ship", {"for": "P1"})]
    assert shop.ledger(second, "TASK_REUSED")[0]["fromRun"] == first.run_id
    (triggered,) = shop.ledger(second, "REPLAN_TRIGGERED")
    assert (triggered["previousRunId"], triggered["cause"]) == (first.run_id, "It broke.")


@pytest.mark.parametrize("middle", [chain(PAY, task("broken")), plan(task("broken"))], ids=["reused", "not reached"])
def test_a_write_is_reused_across_two_replans(shop, middle):
    first = shop.run(chain(PAY, task("broken")))
    third = after(shop, after(shop, first, middle), chain(PAY, task("ship")))
    assert (third.status, shop.called.count("pay")) == ("succeeded", 1)
    assert shop.ledger(third, "TASK_REUSED")[0]["fromRun"] == first.run_id


def test_an_undone_write_is_made_again_with_a_new_key(shop):
    second = after(shop, shop.run(chain(UNDONE, task("broken"))), plan(UNDONE))
    assert (shop.called, second.tasks["pay"].output) == (["pay", "broken", "undo", "pay"], {"id": "P2"})
    assert shop.calls[0][2].idempotency_key != shop.calls[3][2].idempotency_key


def test_a_reused_write_that_is_then_undone_is_made_again(shop):
    second = after(shop, shop.run(chain(PAY, task("broken"))), chain(UNDONE, task("broken")))
    assert (second.tasks["pay"].status, shop.calls[-1][:2]) == ("compensated", ("undo", {"id": "P1"}))
    assert after(shop, second, plan(PAY)).tasks["pay"].output == {"id": "P2"}


@pytest.mark.parametrize(("verb", "status", "payments"), [("approve", "succeeded", 2), ("reject", "failed", 1)])
def test_another_input_waits_for_a_person(shop, verb, status, payments):
    second = after(shop, shop.run(chain(PAY, task("broken"))), plan(task("pay", input={"amount": 6})))
    assert [(wait.reason, wait.input) for wait in second.waiting] == [("approval", {"amount": 6})]
    shop.do(verb, second.run_id, "pay", by="manager")
    assert (shop.resume(second).status, shop.called.count("pay")) == (status, payments)


def test_reads_are_made_afresh(bench):
    bench.read("look", 1, 2)
    bench.write("broken", FatalError("down"))
    second = after(bench, bench.run(chain(task("look"), task("broken"))), plan(task("look")))
    assert second.tasks["look"].output == 2


def test_an_approval_is_not_asked_twice(shop):
    approved = PAY | {"approval": True}
    first = shop.run(chain(approved, task("broken")))
    shop.do("approve", first.run_id, "pay")
    assert after(shop, shop.resume(first), plan(approved)).status == "succeeded"


@pytest.mark.parametrize("amounts", [[1, 2, 3], [5, 5, 5]])
def test_only_the_unfinished_items_are_called(bench, amounts):
    bench.write("pay", "first", FatalError("down"), "second", "third")
    each = plan(task("pay", forEach=f"${{{amounts}}}", input={"amount": "${item}"}, concurrency=1))
    second = after(bench, bench.run(each), each)
    assert second.status == "waiting"
    bench.do("approve", second.run_id, "pay")
    assert bench.resume(second).tasks["pay"].output == ["first", "second", "third"]
    assert [arguments["amount"] for _, arguments, _ in bench.calls] == [*amounts[:2], *amounts[1:]]


def test_one_write_does_not_stand_for_two(shop):
    twice = chain(PAY, PAY | {"id": "again"})
    second = after(shop, shop.run(chain(PAY, task("broken"))), twice)
    assert statuses(second) == {"pay": "succeeded", "again": "waiting"}


def test_a_reused_output_faces_the_new_checks(shop):
    second = after(shop, shop.run(chain(PAY, task("broken"))), plan(PAY | {"verification": ["output.id === 'other'"]}))
    assert (second.tasks["pay"].error, shop.called.count("pay")) == ("COMPENSATION_REQUIRED", 1)


def test_an_output_that_its_tool_rejected_is_no_success_when_reused(bench):
    def rejected(_):
        bench.calls[-1][2].reject_output("It is short.")
        return {"paid": 1}

    bench.write("pay", rejected)
    second = after(bench, bench.run(plan(PAY)), plan(PAY))
    assert (second.status, bench.called) == ("failed", ["pay"])


def test_a_write_that_a_person_settled_is_reused(bench):
    bench.write("pay", OSError("line cut"))
    bench.read("broken", FatalError("down"))
    first = bench.run(chain(PAY, task("broken")))
    bench.do("settle", first.run_id, "pay", output={"id": "P9"})
    assert after(bench, bench.resume(first), plan(PAY)).tasks["pay"].output == {"id": "P9"}


def test_a_run_that_has_not_ended_cannot_be_followed(bench):
    bench.write("pay", OSError("line cut"), {})
    with pytest.raises(AcmError):
        after(bench, bench.run(plan(PAY)), plan(PAY))
    assert bench.called == ["pay"]


def test_policy_rules_the_new_calls_and_not_the_reused_one(shop):
    first = shop.run(chain(PAY, task("broken")))
    shop.options["policy"] = {"rules": [{"id": "no", "effect": "deny", "capability": name} for name in ["ship"]]}
    second = after(shop, first, chain(PAY, task("ship")))
    assert (statuses(second), second.tasks["ship"].error) == ({"pay": "succeeded", "ship": "failed"}, "REFUSED")
    asked = [(one["action"], one.get("task")) for one in shop.ledger(second, "POLICY_DECISION")]
    assert ("task.pre", "pay") not in asked and ("task.pre", "ship") in asked


def test_the_budget_is_shared_and_a_reused_write_is_free(bench):
    bench.write("pay", cost=3)
    bench.read("broken", FatalError("down"), cost=1)
    bench.write("cheap", cost=1)
    bench.write("dear", cost=2)
    first = bench.run(plan_set(chain(PAY, task("broken")), constraints={"maxCost": 5}))
    follows = Replan(first.run_id, "It broke.")
    cheap, dear = (
        bench.run(plan_set(chain(PAY, task(name)), constraints={"maxCost": 5}), follows=follows, key=name)
        for name in ("cheap", "dear")
    )
    assert (cheap.status, cheap.cost) == ("succeeded", 1)
    assert "budget-exceeded" in codes(dear)


def test_a_sensitive_write_is_reused_and_stays_masked(bench):
    bench.write("pay", {"card": "tok-55554444"}, input_schema=SECRET, output_schema=SECRET)
    bench.write("ship")
    bench.read("broken", FatalError("down"))
    given = {"context": {"facts": {"card": "4111-1111-9999"}}}
    pay = task("pay", input={"card": "${context.facts.card}"})
    first = bench.run(chain(pay, task("broken")), **given)
    second = after(bench, first, plan(task("broken")), **given)
    third = after(bench, second, chain(pay, task("ship", input={"with": "${outputs.pay.card}"})), **given)
    assert (bench.called.count("pay"), bench.calls[-1][1]) == (1, {"with": "tok-55554444"})
    for result in (first, second, third):
        assert "4111-1111" not in bundle_text(result) and "55554444" not in bundle_text(result)


def test_a_purged_run_is_not_followed_blindly(bench):
    bench.write("pay", input_schema=SECRET)
    bench.read("broken", FatalError("down"))
    pay = task("pay", input={"card": "4111-1111-9999"})
    first = bench.run(chain(pay, task("broken")))
    bench.do("purge", first.run_id)
    try:
        assert after(bench, first, plan(pay)).status == "waiting"
    except AcmError as error:
        assert "purge" in str(error)
    assert bench.called.count("pay") == 1


def test_a_bundle_whose_reused_output_was_edited_does_not_verify(shop):
    second = after(shop, shop.run(chain(PAY, task("broken"))), plan(PAY))
    (holder, *_) = [file for file in second.bundle.rglob("*") if file.is_file() and b'"P1"' in file.read_bytes()]
    holder.write_bytes(holder.read_bytes().replace(b'"P1"', b'"P7"'))
    assert not replay(second.bundle).verified
