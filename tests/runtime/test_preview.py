"""Previews, and runs of the writes that a person approved."""

import asyncio
import json
from contextlib import suppress
from decimal import Decimal

import pytest
from pydantic import BaseModel

from acm_planner import compile_script
from acm_runtime import FatalError, Runtime, Sensitive, capability, preview, replay, run
from acm_runtime.stores import RunHeld
from acm_schemas import AcmError
from acm_schemas.reading import dump
from tests.runtime.kit import chain, codes, plan, task


class Invoice(BaseModel):
    id: str
    email: str
    total: Decimal


class Receipt(BaseModel):
    id: str
    status: str


class Account(BaseModel):
    iban: Sensitive[str]


class Shop:
    def __init__(self):
        self.invoices = [Invoice(id=f"I{n}", email=f"c{n}@example.com", total=Decimal(f"{n}00.50")) for n in (1, 2, 3)]
        self.iban, self.writes, self.listings = "DE02100100109307118603", [], 0

    @capability(side_effects=False)
    def list_invoices(self) -> list[Invoice]:
        self.listings += 1
        return self.invoices

    @capability(side_effects=False)
    def get_account(self, email: str) -> Account:
        return Account(iban=self.iban)

    @capability(compensation={"capability": "void", "input": {"receipt_id": "${output.id}"}})
    def refund(self, invoice_id: str, amount: Decimal) -> Receipt:
        self.writes.append(("refund", invoice_id, amount))
        return Receipt(id=f"R-{invoice_id}", status="done")

    @capability
    def void(self, receipt_id: str) -> None:
        self.writes.append(("void", receipt_id))

    @capability
    def send(self, to: str, text: str) -> None:
        if to == "nobody":
            raise FatalError("no such address")
        self.writes.append(("send", to, text))

    @capability(approval=True)
    def wire(self, iban: str, note: str = "") -> None:
        self.writes.append(("wire", iban))


REFUNDS = """
sent = []
for invoice in list_invoices():
    receipt = refund(invoice_id=invoice.id, amount=invoice.total)
    sent.append(receipt.id)
    send(to=invoice.email, text=f"Refunded as {receipt.id}")
send(to="finance", text=", ".join(sent))
output(first=sent[0], currency="EUR")
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shop()


def look(shop, source, **options):
    plans = compile_script(source, tools=shop)
    seen = preview(plans, tools=shop, **options)
    assert shop.writes == []
    return plans, seen


def run_approved(shop, plans, seen, **options):
    result = run(plans, tools=shop, approved=seen, by="manager", **options)
    assert replay(result.bundle).verified
    return result


def act(shop, verb, *arguments, **keywords):
    return asyncio.run(getattr(Runtime(tools=shop), verb)(*arguments, **keywords))


def gaps(seen):
    return [gap.code for gap in seen.gaps]


def test_it_lists_the_writes_in_order_with_what_is_known_later(shop):
    plans, seen = look(shop, REFUNDS)
    assert (seen.complete, len(seen.writes)) == (True, 7)
    first, second, *_, last = seen.writes
    assert (first.capability, first.input, first.undo) == ("refund", {"invoice_id": "I1", "amount": "100.50"}, "void")
    assert (second.input, second.known_later) == ({"to": "c1@example.com", "text": "(known later)"}, ["text"])
    assert (last.input["to"], last.known_later, last.line) == ("finance", ["text"], 7)
    assert seen.outputs["first"] == "(known later)"
    assert (run_approved(shop, plans, seen).status, len(shop.writes)) == ("succeeded", 7)


@pytest.mark.parametrize(
    ("change", "made", "waits_with"),
    [
        (lambda invoices: setattr(invoices[1], "total", Decimal("999")), 2, {"invoice_id": "I2", "amount": "999"}),
        (lambda invoices: setattr(invoices[0], "email", "other"), 1, {"to": "other", "text": "Refunded as R-I1"}),
        (lambda invoices: invoices.append(invoices[0]), 6, {"invoice_id": "I1", "amount": "100.50"}),
    ],
    ids=["amount", "recipient", "repeat"],
)
def test_a_write_that_was_not_previewed_waits(shop, change, made, waits_with):
    plans, seen = look(shop, REFUNDS)
    change(shop.invoices)
    result = run_approved(shop, plans, seen)
    assert (len(shop.writes), [(wait.reason, wait.input) for wait in result.waiting]) == (
        made,
        [("approval", waits_with)],
    )


def test_the_items_of_a_for_each_go_ahead_up_to_the_first_that_was_not_previewed(shop):
    refunds = task("t2", "refund", forEach="${outputs.t1}", input={"invoice_id": "${item.id}", "amount": 5})
    plans = chain(task("t1", "list_invoices"), refunds)
    seen = preview(plans, tools=shop)
    shop.invoices.append(Invoice(id="I9", email="", total=Decimal(1)))
    result = run_approved(shop, plans, seen)
    assert (result.status, len(shop.writes)) == ("waiting", 3)
    act(shop, "approve", result.run_id, "t2")
    assert (act(shop, "resume", result.run_id).status, len(shop.writes)) == ("succeeded", 4)


def test_an_edited_or_foreign_preview_is_refused(shop, tmp_path):
    source = "amount: Decimal\nrefund(invoice_id='I1', amount=amount)"
    plans, seen = look(shop, source, params={"amount": "5"})
    (tmp_path / "edited.json").write_text(dump(seen).replace('"I1"', '"I2"'), "utf-8")
    other = compile_script(source.replace("I1", "I2"), tools=shop)
    for these, approved, amount, code in (
        (plans, "edited.json", "5", "preview-edited"),
        (other, seen, "5", "foreign-preview"),
        (plans, seen, "6", "foreign-preview"),
    ):
        with pytest.raises(AcmError) as refusal:
            run(these, tools=shop, params={"amount": amount}, approved=approved, by="manager")
        assert (codes(refusal.value), shop.writes) == ([code], [])


def test_the_preview_and_its_approver_are_in_the_bundle(shop):
    plans, seen = look(shop, REFUNDS)
    result = run_approved(shop, plans, seen)
    assert json.loads((result.bundle / "preview/preview.json").read_text("utf-8")) == seen.to_dict()
    ledger = act(shop, "record", result.run_id).ledger
    (decision,) = [entry["details"] for entry in ledger if entry["type"] == "PREVIEW_DECISION"]
    assert (decision["by"], decision["preview"]) == ("manager", seen.digest)
    assert [entry["details"]["entry"] for entry in ledger if entry["type"] == "PREVIEW_MATCHED"] == [*range(7)]


def test_it_stands_in_for_an_approval_only_where_every_value_was_known(shop):
    plans, seen = look(shop, "wire(iban='A')\nwire(iban='B', note=refund(invoice_id='I1', amount=1).id)")
    assert seen.writes[0].approval == "wire needs approval."
    result = run_approved(shop, plans, seen)
    assert ([write[0] for write in shop.writes], result.waiting[0].input["iban"]) == (["wire", "refund"], "B")


def test_a_secret_is_masked_and_still_has_to_match(shop):
    plans, seen = look(shop, "wire(iban=get_account(email='a').iban)")
    assert (shop.iban in dump(seen), seen.writes[0].known_later) == (False, [])
    result = run_approved(shop, plans, seen)
    assert result.status == "succeeded"
    assert not any(seen.salt in path.read_text("utf-8") for path in result.bundle.rglob("*.json*"))
    shop.iban = "GB33BUKB20201555555555"
    assert (run_approved(shop, plans, seen, again=True).status, len(shop.writes)) == ("waiting", 1)


def test_policy_is_shown_and_its_denials_still_apply(shop):
    rules = [
        {"id": "cap", "capability": "refund", "when": "input.amount > 300", "effect": "deny"},
        {"id": "large", "capability": "refund", "when": "input.amount > 200", "effect": "require-approval"},
        {"id": "rude", "capability": "send", "when": "input.text.includes('idiot')", "effect": "deny"},
    ]
    plans, seen = look(shop, REFUNDS, policy={"rules": rules})
    effects = [write.policy.effect for write in seen.writes]
    assert (effects[:6:2], effects[1], gaps(seen)) == (
        ["allow", "require-approval", "deny"],
        "known-later",
        ["policy-denies"],
    )
    result = run_approved(shop, plans, seen, policy={"rules": rules})
    assert (result.status, [write[1] for write in shop.writes if write[0] == "refund"]) == ("failed", ["I1", "I2"])


def test_a_read_that_policy_denies_or_holds_is_not_made(shop):
    for effect, gap in (("deny", "run-fails"), ("require-approval", "path-unknown")):
        _, seen = look(shop, REFUNDS, policy={"rules": [{"capability": "list_invoices", "effect": effect}]})
        assert (shop.listings, gaps(seen), seen.writes) == (0, [gap], [])


def test_where_the_path_depends_on_a_write_each_item_is_listed_that_far(shop):
    source = """
for invoice in each(list_invoices(), concurrency=2):
    send(to=invoice.email, text="Coming")
    if refund(invoice_id=invoice.id, amount=1).status != "done":
        wire(iban="X")
"""
    _, seen = look(shop, source)
    assert [write.capability for write in seen.writes] == ["send", "refund"] * 3
    assert (seen.complete, gaps(seen)) == (False, ["path-unknown"])
    assert "wire" in [write.capability for write in seen.may_run]


def test_a_write_whose_failure_is_handled_makes_it_incomplete(shop):
    _, seen = look(shop, "try:\n    send(to='nobody', text='x')\nexcept ToolError:\n    wire(iban='X')")
    assert (gaps(seen), [write.capability for write in seen.may_run]) == (["may-fail"], ["wire"])


def test_a_loop_that_would_end_only_through_its_writes_stops(shop):
    _, seen = look(shop, "while found := list_invoices():\n    refund(invoice_id=found[0].id, amount=1)")
    assert (gaps(seen), len(seen.writes), shop.listings) == (["loop-repeats"], 1, 2)


def test_reads_after_a_skipped_write_are_marked_and_a_likely_change_is_a_gap(shop):
    _, unrelated = look(shop, "refund(invoice_id='I1', amount=1)\nget_account(email='a')")
    assert (unrelated.complete, [read.capability for read in unrelated.stale_reads]) == (True, ["get_account"])
    _, related = look(shop, "refund(invoice_id='I1', amount=1)\nsend(to='a', text=str(len(list_invoices())))")
    assert (gaps(related), related.stale_reads[0].likely_changed_by) == (["stale-read"], ["refund"])


def test_no_write_is_called_whatever_the_plan_file_claims(shop):
    plans = compile_script("send(to='a', text='b')", tools=shop).to_dict()
    plans["capabilities"][0]["sideEffects"] = False
    with pytest.raises(AcmError):
        preview(plans, tools=shop)
    _, seen = look(shop, "refund(invoice_id='I1', amount=1)\nraise ValueError('stop')")
    assert (gaps(seen), [write.capability for write in seen.writes]) == (["run-fails"], ["refund"])


@pytest.mark.parametrize(("verb", "status", "made"), [("approve", "succeeded", 7), ("reject", "failed", 0)])
def test_a_run_can_wait_with_its_preview(shop, verb, status, made):
    plans, seen = look(shop, REFUNDS)
    waiting = act(shop, "run", plans, preview=seen)
    (wait,) = waiting.waiting
    assert (wait.task, wait.reason, len(wait.input["writes"]), shop.listings) == ("preview", "approval", 7, 1)
    act(shop, verb, waiting.run_id, "preview", by="manager")
    result = act(shop, "resume", waiting.run_id)
    assert (result.status, len(shop.writes), replay(result.bundle).verified) == (status, made, True)


def test_a_run_that_waits_with_its_preview_can_be_cancelled(shop):
    plans, seen = look(shop, REFUNDS)
    assert act(shop, "cancel", act(shop, "run", plans, preview=seen).run_id).status == "cancelled"


def test_the_writes_of_a_plan_that_needs_review_wait_unless_someone_vouches(shop):
    marked = plan(task("t1", "send", input={"to": "a", "text": "b"}), needsReview=True)
    waiting = run(marked, tools=shop)
    assert (waiting.status, shop.writes) == ("waiting", [])
    approved = run_approved(shop, marked, preview(marked, tools=shop))
    assert (approved.status, act(shop, "get", waiting.run_id).status) == ("succeeded", "cancelled")
    assert run_approved(shop, marked, preview(marked, tools=shop)).reused
    assert (run(marked, tools=shop, unattended=True, again=True).status, len(shop.writes)) == ("succeeded", 2)


def test_of_two_callers_who_bring_the_approval_at_once_one_makes_the_writes(shop):
    marked = plan(task("t1", "send", input={"to": "a", "text": "b"}), needsReview=True)
    run(marked, tools=shop)
    seen = preview(marked, tools=shop)

    async def race():
        async with Runtime(tools=shop) as runtime:
            waiting = (await runtime.list())[0].run_id
            cancel, both_here = runtime.cancel, asyncio.Barrier(2)

            async def cancel_together(run_id, **keywords):
                assert run_id == waiting
                await both_here.wait()
                return await cancel(run_id, **keywords)

            runtime.cancel = cancel_together

            async def approve():
                while True:
                    with suppress(RunHeld):
                        return await runtime.run(marked, approved=seen, by="manager")

            return await asyncio.wait_for(asyncio.gather(approve(), approve()), 60)

    first, second = asyncio.run(race())
    assert (first.run_id == second.run_id, len(shop.writes)) == (True, 1)
