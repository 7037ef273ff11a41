"""A retry runs what failed or never ran, and repeats no write that stands."""

import asyncio
import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from acm_runtime.replanning import Replan
from acm_runtime.stores import RunHeld
from tests.runtime.kit import chain, plan, task
from tests.waiting.kit import SECRET, TEXT, takes

BATCH = """
for id in each(listing().ids):
    look(id=id)
    book(id=id)
    send(id=id)
"""


def test_only_the_failed_item_is_done_again_though_the_listing_has_changed(billing):
    billing.broken = {("send", "b")}
    first = billing.start(BATCH)
    assert first.status == "recovered"
    assert ("unbook", "b") in billing.done
    billing.mend()
    billing.ids = ["x"]
    second = billing.retry(first, by="ada")
    assert (second.status, billing.called) == ("succeeded", ["look", "book", "send"])
    assert {id for _, id in billing.done} == {"b"}
    assert second.to_dict()["retryOf"] == first.run_id
    assert billing.do("get", first.run_id).to_dict()["retriedBy"] == second.run_id
    assert billing.ledger(second, "RETRY_STARTED") == [{"previousRunId": first.run_id, "by": "ada"}]


def test_a_retry_of_a_retry_and_then_nothing_is_left(billing):
    billing.broken = {("send", "a"), ("look", "c")}
    first = billing.start(BATCH)
    billing.broken = {("look", "c")}
    second = billing.retry(first)
    assert second.status == "recovered"
    billing.mend()
    third = billing.retry(second)
    assert billing.done == [("look", "c"), ("book", "c"), ("send", "c")]
    assert billing.refusal("retry", third.run_id).code == "nothing-to-retry"


def test_retrying_twice_or_at_once_makes_one_run(billing):
    billing.broken = {("send", "b")}
    first = billing.start(BATCH)
    billing.mend()

    def retry(_):
        try:
            return asyncio.run(billing.runtime().retry(first.run_id)).run_id
        except RunHeld:
            return None

    with ThreadPoolExecutor(3) as pool:
        ids = set(pool.map(retry, range(3))) - {None}
    again = billing.retry(first)
    assert (ids, again.reused, billing.called) == ({again.run_id}, True, ["look", "book", "send"])


def test_equal_writes_stay_as_many_and_keep_their_own_outputs(billing):
    billing.broken = {("look", "a")}
    first = billing.start("""
        for id in each(["a", "b", "b"]):
            look(id=id)
            send(id=book(id="same").ref)
    """)
    billing.mend()
    assert billing.retry(first).status == "succeeded"
    assert billing.done == [("look", "a"), ("book", "same"), ("send", "book-2")]


def test_a_plain_loop_goes_on_where_it_stopped(billing):
    billing.broken = {("send", "b")}
    first = billing.start("for id in listing().ids:\n    send(id=id)\nnote(text='done')")
    assert first.status == "failed"
    billing.mend()
    billing.ids = []
    assert billing.retry(first).status == "succeeded"
    assert (billing.done, billing.notes) == ([("send", "b"), ("send", "c")], ["done"])


def test_undone_writes_are_made_again_and_so_are_the_reads_after_them(billing):
    billing.broken = {("send", "z")}
    first = billing.run(
        chain(*(task(f"t{n}", name, input={"id": "z"}) for n, name in enumerate(["look", "book", "look", "send"])))
    )
    billing.mend()
    assert billing.retry(first).status == "succeeded"
    assert billing.called == ["book", "look", "send"]


def test_a_later_loop_over_what_succeeded_does_only_the_new_items(billing):
    billing.broken = {("book", "a")}
    first = billing.start("""
        booked = []
        for id in each(listing().ids):
            book(id=id)
            booked.append(id)
        for id in booked:
            send(id=id)
        note(text="done")
    """)
    billing.mend()
    assert billing.retry(first).status == "succeeded"
    assert billing.called == ["book", "send"]
    assert billing.done == [("book", "a"), ("send", "a")]


def test_items_that_have_changed_are_known_by_their_writes(billing):
    billing.broken = {("book", "c")}
    first = billing.start("""
        booked = []
        for id in each(listing().ids):
            book(id=id)
            booked.append(id)
        for id, count in [(id, len(booked)) for id in booked]:
            send(id=id)
    """)
    billing.mend()
    assert billing.retry(first).status == "succeeded"
    assert billing.done == [("book", "c"), ("send", "c")]


@pytest.mark.parametrize(("verb", "notes"), [("approve", ["3 booked"]), ("reject", [])])
def test_a_summary_that_would_now_differ_is_asked_about(billing, verb, notes):
    billing.broken = {("book", "b")}
    first = billing.start("""
        count = 0
        for id in each(listing().ids):
            book(id=id)
            count += 1
        note(text=f"{count} booked")
    """)
    billing.mend()
    second = billing.retry(first)
    assert [wait.input for wait in second.waiting] == [{"text": "3 booked"}]
    assert first.run_id in second.waiting[0].message
    assert billing.decide(verb, second).status == "succeeded"
    assert (billing.done, billing.notes) == ([("book", "b")], notes)


def test_a_retry_that_fails_undoes_only_its_own_writes(billing):
    billing.broken = {("book", "b")}
    first = billing.start("""
        count = 0
        for id in each(listing().ids):
            book(id=id)
            count += 1
        if count == 3:
            send(id="all")
    """)
    billing.mend()
    billing.broken = {("send", "all")}
    second = billing.retry(first)
    assert (second.status, billing.done) == ("failed", [("book", "b"), ("unbook", "b")])
    billing.mend()
    billing.retry(second)
    assert billing.done == [("book", "b"), ("send", "all")]


@pytest.mark.parametrize(
    ("handler", "again"),
    [("book(id=id)", []), ("pass", [("send", "b")]), ("note(text=id); raise", [("send", "b")])],
)
def test_a_caught_failure_is_tried_again_unless_the_plan_wrote_on(billing, handler, again):
    billing.broken = {("send", "b"), ("look", "c")}
    first = billing.start(f"""
        for id in each(listing().ids):
            look(id=id)
            try:
                send(id=id)
            except ToolError:
                {handler}
    """)
    billing.mend()
    assert not billing.retry(first).waiting
    assert [call for call in billing.done if call[1] != "c"] == (
        [("look", "b"), *again] if "raise" in handler else again
    )


def test_the_items_of_a_call_task(billing):
    billing.broken = {("send", "b")}
    each = task("t1", "send", forEach="${['a', 'b', 'a']}", input={"id": "${item}"}, onItemError="continue")
    first = billing.run(plan(each))
    billing.mend()
    assert billing.retry(first).status == "succeeded"
    assert billing.done == [("send", "b")]


def test_refusals_are_asked_again_and_an_edited_write_stands(billing):
    billing.add("pay", approval=True)
    first = billing.start("for id in each(['a', 'b']):\n    pay(id=id)")
    billing.do("approve", first.run_id, first.waiting[0].task, input={"id": "edited"})
    first = billing.decide("reject", first, first.waiting[1].task)
    billing.mend()
    second = billing.retry(first)
    assert ([wait.input for wait in second.waiting], billing.done) == ([{"id": "b"}], [])


def test_the_policy_is_kept_unless_another_is_given(billing):
    def sheet(id):
        return {
            "default": "allow",
            "rules": [{"id": "no", "when": f"input.id == '{id}'", "effect": "deny", "capability": "send"}],
        }

    billing.options = {"policy": sheet("b")}
    first = billing.start(BATCH)
    billing.options = {}
    second = billing.retry(first)
    assert second.status == "recovered"
    assert ("send", "b") not in billing.done
    billing.options = {"policy": sheet("z")}
    assert billing.retry(second).status == "succeeded"


def test_an_approved_preview_covers_what_it_has_not_been_used_for(billing):
    plans = billing.compile("""
        for id in each(listing().ids):
            seen = look(id=id)
            send(id=id)
            if id == "b" and seen.ref == "look-1":
                send(id="a")
    """)
    preview = billing.do("preview", plans)
    billing.broken = {("look", "b")}
    first = billing.run(plans, approved=preview, by="ada")
    billing.mend()
    second = billing.retry(first)
    assert billing.done == [("look", "b"), ("send", "b")]
    assert [wait.input for wait in second.waiting] == [{"id": "a"}]


@pytest.mark.parametrize("unattended", [True, False])
def test_a_mark_for_review_holds_as_it_did(billing, unattended):
    billing.broken = {("look", "a")}
    steps = (task("t1", "look", input={"id": "a"}), task("t2", "send", input={"id": "a"}))
    first = billing.run(chain(*steps, needsReview=True), unattended=unattended)
    billing.mend()
    assert billing.retry(first).status == ("succeeded" if unattended else "waiting")


def test_an_unknown_write_must_be_settled_first(billing):
    billing.lost = {("send", "b")}
    first = billing.start(BATCH)
    refusal = billing.refusal("retry", first.run_id)
    assert refusal.code == "unsettled-write"
    assert f"acm settle {first.run_id} '{first.waiting[0].task}'" in refusal.hint
    billing.decide("settle", first, failed=True)
    billing.mend()
    assert billing.retry(first).status == "succeeded"


def test_an_event_that_a_finished_item_took_is_not_waited_for_again(billing):
    billing.broken = {("look", "b")}
    first = billing.start("for id in each(['a', 'b']):\n    look(id=id)\n    send(id=wait_for(id, str))")
    billing.do("signal", first.run_id, "a", "one")
    billing.resume(first)
    billing.mend()
    assert [wait.name for wait in billing.retry(first).waiting] == ["b"]


def test_secrets_stay_masked_and_a_purged_run_is_refused(billing):
    billing.read(
        "card",
        lambda given: {"number": f"4111-{given['id'] * 6}"},
        input_schema=takes(id=TEXT),
        output_schema=takes(number=SECRET),
    )
    billing.broken = {("send", "4111-bbbbbb"), ("send", "4111-cccccc")}
    first = billing.start("for number in each([card(id=id).number for id in listing().ids]):\n    send(id=number)")
    billing.mend()
    billing.broken = {("send", "4111-cccccc")}
    second = billing.retry(first)
    assert (billing.done, billing.called) == ([("send", "4111-bbbbbb")], ["send", "send"])
    files = [path.read_text() for path in second.bundle.rglob("*") if path.is_file()]
    assert "4111-" not in "".join(files) + json.dumps(second.to_dict())
    billing.do("purge", second.run_id)
    assert billing.refusal("retry", second.run_id).code == "run-purged"


def test_a_replan_knows_the_writes_of_a_run_and_of_its_retry(billing):
    billing.broken = {("send", "b"), ("send", "c")}
    first = billing.start("for id in listing().ids:\n    send(id=id)")
    billing.broken = {("send", "c")}
    second = billing.retry(first)
    billing.mend()
    other = billing.start("send(id='b')\nsend(id='a')", follows=Replan(second.run_id, "It failed."))
    assert (other.status, billing.called) == ("succeeded", [])


@pytest.mark.parametrize("seed", range(3))
def test_however_it_fails_the_retries_end_with_the_writes_of_a_run_that_did_not(billing, seed):
    rng = random.Random(seed)
    billing.ids = ["a", "b", "a", "c"]
    plans = billing.compile("""
        book(id="day")
        sent = []
        for id in each(listing().ids, concurrency=3):
            book(id=id)
            for part in (id + "1", id + "2"):
                look(id=part)
                send(id=part)
            sent.append(id)
        for id in sent:
            book(id=id + "!")
    """)
    billing.run(plans)
    wanted, calls = Counter(call for call in billing.done if call[0] != "look"), sorted(set(billing.done))
    billing.mend()
    billing.broken = set(rng.sample(calls, 4))
    result = billing.run(plans, again=True)
    for failures in (2, 1, 0):
        billing.broken = set(rng.sample(calls, failures))
        result = result if result.status == "succeeded" else billing.retry(result)
    standing = Counter(call for call in billing.done if call[0] in ("book", "send"))
    standing.subtract(("book", id) for name, id in billing.done if name == "unbook")
    assert (result.status, standing) == ("succeeded", wanted)
