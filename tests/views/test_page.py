"""The page, in a real browser."""

import re

import pytest

from acm_planner.views import show
from acm_planner.views.words import plain, prose
from acm_runtime import Runtime, run
from acm_schemas.system.blocking import wait_for
from tests.views.browsing import LOWEST_CONTRAST, inspected, is_uncovered, labels
from tests.views.samples import CONTEXT, HOSTILE, TOOLS, chain, fan, hostile_plans, ladder, refund_plans, refund_run


def test_a_plan_shows_guards_rival_scores_and_the_search(visit):
    page = visit(refund_plans())
    assert page.locator("#canvas g.guard text").all_text_contents() == [
        'if outputs.t1.tier === "HIGH"',
        'if outputs.t1.tier !== "HIGH"',
    ]
    assert labels(page.locator("#canvas .node.write")) == ["t2", "t3", "t4"]
    a, b = (page.locator(".plan").nth(number) for number in (0, 1))
    assert a.bounding_box()["y"] == b.bounding_box()["y"]
    assert [plan.locator(".total").inner_text().split() for plan in (a, b)] == [["total", "0.91"], ["total", "0.55"]]
    assert page.get_by_text("then notify").is_visible()
    assert not page.get_by_text("dead end").is_visible()
    page.get_by_text("use void_refund").click()
    assert page.get_by_text("dead end").is_visible()


def test_a_run_shows_its_path_attempts_ledger_and_verdict(visit, tmp_path):
    page = visit(refund_run(tmp_path))
    assert page.locator("#canvas g.guard.taken text").all_text_contents() == ['if outputs.t1.tier !== "HIGH"']
    assert page.locator("#canvas .edge.taken").count() == 2
    assert labels(page.locator('#canvas .node[data-tone="skipped"]')) == ["t3"]
    assert "replay verified" in page.locator("#verdict").inner_text()

    page.locator("#canvas .node").first.click()
    for expected in ('"orderId": "O1"', '"tier": "LOW"', "attempt 1", "The scoring service is busy.", "attempt 2"):
        assert expected in inspected(page).inner_text()
    page.locator("button.lane", has_text="create_refund").click()
    assert '"refundId": "R-O1"' in inspected(page).inner_text()
    starts = [bar.bounding_box()["x"] for bar in page.locator(".lane rect").all()]
    assert len(starts) == 4
    assert starts == sorted(starts)

    page.get_by_label("Filter the ledger").fill("guard_eval")
    entries = page.locator(".ledger details:visible")
    assert entries.count() == 2
    entries.first.click()
    assert '"prevHash": "sha256-' in entries.first.inner_text()


def test_a_failed_run_shows_what_was_undone(visit, tmp_path):
    page = visit(refund_run(tmp_path, "O-bounce"))
    assert "The mailbox is full." in page.locator("header.top").inner_text()
    page.locator('#canvas .node[data-tone="compensated"]').click()
    assert inspected(page).locator(".attempts .pill").all_inner_texts() == ["succeeded", "compensated"]


def test_everything_is_reached_by_keyboard(visit, tmp_path):
    page = visit(refund_run(tmp_path))

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return inspected(page).locator("h3").inner_text()

    assert press("/", *["Tab"] * 4, "Enter") == "assess_risk"
    assert {press("ArrowDown", "ArrowLeft"), press("ArrowRight")} == {"create_refund", "escalate"}
    assert press("ArrowDown") == "notify"
    assert press("Escape") == "plan-a"
    assert press("Tab", "ArrowDown") == "create_refund"  # One Tab leaves the graph, for the timeline.
    assert press("/", *"escal") == "escalate"


@pytest.mark.parametrize("shape", [chain, fan, ladder])
def test_two_hundred_tasks_are_readable(visit, shape):
    page = visit(shape(200))
    canvas = page.locator("#canvas")
    assert canvas.locator(".node").count() == 200
    assert canvas.evaluate("canvas => canvas.scrollWidth <= canvas.clientWidth")
    assert canvas.locator(".node .name").first.bounding_box()["height"] >= 12
    page.get_by_label("Find a task").fill("t177,")
    found, frame = canvas.locator(".selected").bounding_box(), canvas.bounding_box()
    assert labels(canvas.locator(".selected")) == ["t177"]
    assert frame["y"] <= found["y"] < frame["y"] + frame["height"]
    page.get_by_label("Show the whole graph").click()
    assert canvas.evaluate("canvas => canvas.scrollHeight <= canvas.clientHeight")


def test_light_and_dark_follow_the_system_and_keep_their_contrast(visit, tmp_path):
    page = visit(refund_run(tmp_path, "O-bounce"), color_scheme="dark")
    page.locator("#canvas .node").first.click()
    backgrounds = []
    for _ in ("dark", "light"):
        backgrounds.append(page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"))
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        page.locator("#theme").click()
    assert backgrounds[0] < 50 < 200 < backgrounds[1]


def test_a_phone_needs_no_sideways_scrolling(visit, tmp_path):
    page = visit(refund_run(tmp_path), width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.locator("#canvas .node").first.click()
    assert is_uncovered(inspected(page).locator("h3"))
    page.locator("#canvas .node").last.dispatch_event("click")
    assert is_uncovered(page.locator("#canvas .node.selected"))
    assert all(
        words.bounding_box()["x"] + words.bounding_box()["width"] <= 390 for words in page.locator(".words").all()
    )


def test_without_scripts_every_task_is_listed(visit):
    assert inspected(visit(refund_plans(), java_script_enabled=False)).count() == 1 + 4 + 2 + 1


def test_users_text_stays_text(visit):
    page = visit(hostile_plans())
    page.locator("#canvas .node").first.click()
    assert page.locator("h1").text_content() == plain(prose(HOSTILE))
    assert inspected(page).locator("h3").text_content() == plain(HOSTILE)
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1


@pytest.fixture
def hostile_run(tmp_path):
    """Approved by a hostile name, with hostile items, inputs and outputs."""
    each = {"id": "t1", "capability": "echo", "forEach": "${params.texts}", "input": {"text": "${item}"}}
    plan = {"parameters": {"texts": {}}, "tasks": [each | {"approval": True}]}
    waiting = run(plan, tools=TOOLS, params={"texts": [HOSTILE, "second"]}, store=tmp_path)

    async def finish():
        runtime = Runtime(tools=TOOLS, store=tmp_path)
        await runtime.approve(waiting.run_id, "t1", by="<img src=x>", reason=HOSTILE)
        return await runtime.resume(waiting.run_id)

    return wait_for(finish())


def test_values_of_a_run_stay_text(visit, hostile_run):
    page = visit(hostile_run)
    assert [lane.split()[0] for lane in page.locator("button.lane").all_inner_texts()] == ["t1", "t1[0]", "t1[1]"]
    page.locator("button.lane").last.click()
    assert "</script><img src=x" in inspected(page).inner_text()
    assert "approved by <img src=x>" in page.locator(".ledger").inner_text()
    assert page.locator("img").count() == 0


def test_a_skipped_task_shows_the_value_that_decided_it(visit, tmp_path):
    page = visit(refund_run(tmp_path))
    page.locator('#canvas .node[data-tone="skipped"]').click()
    assert 'outputs.t1.tier = "LOW"' in inspected(page).inner_text()


def test_after_a_failover_the_first_plan_shows_what_it_did(visit, tmp_path):
    plans = refund_plans()
    plans["plans"][1]["tasks"][1]["approval"] = False
    result = run(plans, tools=TOOLS, context=CONTEXT, params={"orderId": "O-bounce"}, store=tmp_path, failover=True)
    assert re.search(r"plan-a  failed.*t2 +create_refund +compensated", show(result), re.DOTALL)
    page = visit(result)
    first = page.locator(".plan").first
    statuses = [node.get_attribute("data-tone") for node in first.locator(".node").all()]
    assert statuses == ["succeeded", "compensated", "skipped", "failed"]
    assert first.locator(".edge.taken").count() == 2
    first.locator(".node").nth(1).click()
    assert '"refundId": "R-O-bounce"' in inspected(page).locator(".undo").inner_text()
    assert "coverage: the share of the goal" in page.locator("#plans .legend").inner_text()


def test_find_reads_titles_and_the_ledger_keeps_ids_whole(visit, tmp_path):
    name = "look_up_the_customer_first"
    tasks = [{"id": "t0", "capability": "echo"}, {"id": name, "capability": "echo", "title": "Greet the guest"}]
    page = visit(run({"tasks": tasks}, tools=TOOLS, store=tmp_path))
    page.get_by_label("Find a task").fill("guest")
    assert labels(page.locator("#canvas .selected")) == [name]
    assert page.locator(".ledger .path", has_text=name).first.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
