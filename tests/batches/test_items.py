"""An item that fails or is unknown holds up no other, and the plan can tell what became of each."""

import asyncio

import pytest

from tests.runtime.kit import plan, task
from tests.waiting.kit import TEXT, takes


def items_of(kind, capability="send", items="['a', 'b', 'c']", **fields):
    call = {"capability": capability, "input": {"id": "${item}"}}
    body = call if kind == "call" else {"block": {"tasks": [{"id": "t2", **call}]}}
    loop = {"id": "t1", "forEach": f"${{{items}}}", "concurrency": 1, "onItemError": "continue", **body, **fields}
    return plan(loop, outputs={"outcomes": "${outcomes.t1}"})


@pytest.mark.parametrize("kind", ["call", "block"])
def test_each_kind_of_error_stays_with_its_item(billing, kind):
    rule = {"id": "no", "capability": "send", "when": "input.id == 'denied'", "effect": "deny"}
    billing.options = {"policy": {"default": "allow", "rules": [rule]}}
    billing.broken, billing.lost = {("send", "broken")}, {("send", "lost")}
    waiting = billing.run(items_of(kind, items="['lost', 'broken', 7, 'denied', 'fine']"))
    assert (billing.done, [wait.reason for wait in waiting.waiting]) == ([("send", "fine")], ["unknown"])
    outcomes = billing.decide("settle", waiting, output={"ref": "r"}).outputs["outcomes"]
    assert [each["status"] for each in outcomes] == ["succeeded", "failed", "failed", "failed", "succeeded"]
    assert [each["error"] for each in outcomes] == [None, "FATAL_ERROR", "FATAL_ERROR", "REFUSED", None]
    assert "broken is broken" in outcomes[1]["message"]


def test_a_sequence_that_stops_at_a_failure_does_not_run_past_an_unknown_item(billing):
    billing.lost = {("send", "a")}
    assert billing.run(items_of("call", onItemError="fail")).status == "waiting"
    assert billing.done == []


def test_items_that_are_settled_together_keep_to_the_concurrency(billing):
    at_once, lost = [0], [True]

    async def slow(_):
        if lost:
            raise ConnectionError
        at_once.append(at_once[-1] + 1)
        await asyncio.sleep(0.01)
        at_once.append(at_once[-1] - 1)

    billing.write("slow", slow, input_schema=takes(id=TEXT))
    waiting = billing.run(items_of("call", "slow"))
    lost.clear()
    for wait in waiting.waiting:
        billing.do("settle", waiting.run_id, wait.task, retry=True)
    assert (billing.resume(waiting).status, at_once) == ("succeeded", [0, 1, 0, 1, 0, 1, 0])


def test_an_item_whose_undoing_is_stuck_holds_up_no_other(billing):
    billing.broken = {("unbook", "a")}
    waiting = billing.run(items_of("call", "book", verification=["item != 'a'"]))
    assert [wait.reason for wait in waiting.waiting] == ["compensation"]
    assert [id for _, id in billing.done] == ["a", "b", "c"]


def test_an_unknown_item_does_not_keep_the_others_from_being_approved(billing):
    billing.lost = {("send", "a")}
    each = task("t1", "send", forEach="${['a']}", input={"id": "${item}"})
    preview_of_one = plan(each | {"forEach": "${outputs.t0.ids}", "onItemError": "continue"}, task("t0", "listing"))
    preview_of_one["edges"] = [{"from": "t0", "to": "t1"}]
    billing.ids = ["a"]
    preview = billing.do("preview", preview_of_one)
    billing.ids = ["a", "b"]
    waiting = billing.run(preview_of_one, approved=preview, by="ada")
    assert [wait.reason for wait in waiting.waiting] == ["unknown", "approval"]
    assert billing.decide("approve", waiting, "t1").status == "waiting"
    assert billing.done == [("send", "b")]


def test_a_script_reads_each_outcome(billing):
    billing.broken = {("send", "b")}
    first = billing.start("""
        outcomes = []
        for id in each(listing().ids, concurrency=2, outcomes=outcomes):
            book(id=id)
            send(id=id)
        failed = [each_one for each_one in outcomes if each_one.status == "failed"]
        output(all=[one.item for one in outcomes], failed={one.item: [one.error, one.message] for one in failed})
    """)
    (error, message), *others = first.outputs["failed"].values()
    assert (first.outputs["all"], error, others) == (["a", "b", "c"], "FATAL_ERROR", [])
    assert message.endswith("b is broken")
    billing.mend()
    assert billing.retry(first).outputs["failed"] == {}


def test_so_does_a_comprehension_in_a_helper(billing):
    billing.broken = {("send", "a")}
    result = billing.start("""
        def send_all(ids):
            told = []
            refs = [send(id=id).ref for id in each(ids, outcomes=told)]
            return [len(refs), [one.status for one in told]]
        output(first=send_all(["a", "b"]), second=send_all([]))
    """)
    assert result.outputs == {"first": [1, ["failed", "succeeded"]], "second": [0, []]}
