"""What an approver sees: waits, undos and previews."""

import pytest

from acm_planner.views import show
from acm_planner.views.page.document import page as run_page
from acm_planner.views.page.markup import tag
from acm_planner.views.page.preview_parts import preview_body
from acm_planner.views.page.shell import Extra, html_page
from acm_planner.views.subjects import run_subject
from acm_runtime import Runtime, preview, read_bundle, run
from acm_schemas import UsageError
from acm_schemas.reading import dump
from acm_schemas.system.blocking import wait_for
from tests.views import samples
from tests.views.browsing import LOWEST_CONTRAST, inspected
from tests.views.samples import CHARGE_TOOLS, HOSTILE, waiting_undo
from tests.views.scripts import TOOLS, compiled, remind_run


def previewed(size, **options):
    return preview(compiled(), tools=TOOLS, params={"size": size}, **options)


def test_an_undo_that_waits_shows_its_own_call_and_how_to_decide(visit, tmp_path):
    result = waiting_undo(tmp_path)
    page = visit(show(result.run_id, format="html", store=tmp_path), width=390)
    card = page.locator(".wait").inner_text()
    for expected in ("The undo of t1 waits for approval", "refund, to undo charge", "450", "expires", "UTC"):
        assert expected in card
    assert f"acm approve {result.run_id} t1 --store {tmp_path} --role finance" in card
    assert "500" not in page.locator(".wait .values").inner_text()
    assert page.locator("#canvas .edge.taken").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5


def test_an_undo_that_was_made_shows_its_call_and_result(visit, tmp_path):
    async def finish(run_id):
        async with Runtime(tools=CHARGE_TOOLS, store=tmp_path) as runtime:
            await runtime.approve(run_id, "t1", by="manager", role="finance")
            return await runtime.resume(run_id)

    result = wait_for(finish(waiting_undo(tmp_path).run_id))
    assert result.to_dict()["tasks"]["t1"]["undo"]["output"] == {"refunded": 450}
    assert 'refund({"amount": 450}) gave {"refunded": 450}' in show(result)
    page = visit(result)
    page.locator("#canvas .node").first.click()
    assert '"refunded": 450' in inspected(page).locator(".undo").inner_text()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("sleep(7200)", ["waits for its time", "until", "acm resume --due"]),
        ('wait_for("paid", int, timeout=600)', ["waits for an event", "expires", "acm signal RUN paid --data JSON"]),
        ('ask("Which one?", int)', ["waits for an answer", "Which one?", "acm answer RUN t1 --value JSON"]),
    ],
)
def test_each_kind_of_wait_says_how_it_ends(tmp_path, call, expected):
    result = run(compiled(call), tools=TOOLS, store=tmp_path)
    view = show(result, format="html").replace(result.run_id, "RUN")
    assert [words for words in expected if words not in view] == []
    assert expected[0] in show(result)


def test_a_preview_lists_its_writes_in_order_on_a_phone(visit):
    page = visit(previewed(5), width=390)
    assert page.locator(".writes .call code").all_inner_texts() == ["send_reminder"] * 5 + ["notify_finance"]
    assert page.locator(".writes dd").all_inner_texts()[:2] == ["c0@example.com", "INV-0 is overdue"]
    assert "5 cannot be undone" in page.locator(".preview .pills").inner_text()
    assert "can be undone by withdraw_note" in page.locator(".totals").inner_text()
    assert "not complete" in page.locator(".preview .callout").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5


def test_many_writes_are_grouped_with_totals_and_what_policy_stops_first(visit):
    policy = {
        "rules": [{"id": "large", "when": "input.amount > 1000", "capability": "notify_finance", "effect": "deny"}]
    }
    page = visit(previewed(117, policy=policy | {"default": "allow"}), width=390)
    assert f"amount {13 * (560 + 690 + 820 + 950 + 1080):,}" in page.locator(".totals").inner_text()
    assert "policy denies 13" in page.locator(".preview .pills").inner_text()
    reminders, notes = page.locator(".group").all()
    assert reminders.locator("li").count() == 100
    assert "And 17 more" in reminders.inner_text()
    assert "policy denies it (rule large)" in notes.locator("li").first.inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_preview_is_shown_from_its_file_which_must_be_unedited(tmp_path):
    seen, file = previewed(1), tmp_path / "preview.json"
    file.write_text(dump(seen), encoding="utf-8")
    assert show(file) == show(seen) == show(seen.to_dict())
    file.write_text(dump(seen).replace("c0@", "c9@"), encoding="utf-8")
    assert "has been changed since it was made" in show(file, format="html")
    with pytest.raises(UsageError, match="no graph"):
        show(seen, format="dot")


def test_a_previews_values_stay_text(visit):
    task = {"id": "t1", "capability": "notify", "input": {"orderId": "${params.text}"}}
    seen = preview({"parameters": {"text": {}}, "tasks": [task]}, tools=samples.TOOLS, params={"text": HOSTILE * 3})
    page = visit(html_page("Inbox", preview_body(seen), Extra(header=tag("h1", HOSTILE))), width=390)
    assert "</script><img src=x" in page.locator(".writes dd").inner_text()
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_run_shows_the_preview_that_was_approved_and_by_whom(visit, tmp_path):
    result = remind_run(tmp_path, 2, approved=previewed(2), by="manager")
    assert "Preview 2 writes, approved by manager at " in show(result)
    section = visit(result).locator("#preview").inner_text()
    assert "approved by manager" in section
    assert "c1@example.com" in section


def test_a_preview_that_waits_is_shown_as_writes(tmp_path):
    async def start():
        async with Runtime(tools=TOOLS, store=tmp_path) as runtime:
            return await runtime.run(compiled(), params={"size": 2}, preview=seen)

    seen = previewed(2)
    result = wait_for(start())
    for format in ("text", "html"):
        view = show(result, format=format)
        assert "The preview waits for approval" in view
        assert view.count("c1@example.com") == 1
        assert "planDigest" not in view


def test_a_servers_forms_take_the_place_of_commands(visit, tmp_path):
    forms = tag("form", tag("textarea", id="why"), method="post")
    script = 'const select = "mine"; document.title = select;'
    extra = Extra(tag("p", "Signed in", id="who"), forms, style="#who { height: 77px }", script=script)
    page = visit(run_page(run_subject(read_bundle(waiting_undo(tmp_path).bundle), verify=False), extra))
    assert (page.title(), page.locator("#who").bounding_box()["height"]) == ("mine", 77)
    assert "acm approve" not in page.locator("header.top").inner_text()
    page.locator("#why").press_sequentially("no / 0-n")
    assert page.locator("#why").input_value() == "no / 0-n"
