"""A batch of any size is told in a screenful, and on a small page."""

import io
import re

import pytest

from acm_planner.views import Progress, print_result, progress, show
from acm_planner.views.commands import commands_sheet, decision_commands
from acm_runtime import run
from tests.views.browsing import inspected
from tests.views.samples import TOOLS, batch_run
from tests.views.scripts import REMIND, remind_run
from tests.views.test_text import COLOURS, Terminal


def told(start, file):
    """All that the command line would print of a run."""
    with Progress(file=file) as on_event:
        result = start(on_event)
    print_result(result, file=file)
    commands_sheet(decision_commands(result)).print(file)
    return COLOURS.sub("", file.getvalue())


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
def test_a_loop_is_summed_up_and_its_failures_are_named_by_their_items(tmp_path, monkeypatch, stream):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    text = told(lambda on_event: remind_run(tmp_path, 70, on_event=on_event), stream())
    assert text.count("\n") <= 40
    assert text.count("70 items: 10 failed, 60 succeeded") >= 2
    assert re.search(r'\[3\] +\{.*"INV-3".*\}  send_reminder, line 12: The mailbox\s+is\s+full', text)
    assert "and 5 more" in text


def test_show_lists_every_failed_item(tmp_path):
    text = show(batch_run(tmp_path, ["O-bounce", "O1"] * 8))
    assert "partly failed  16 items: 8 failed, 8 succeeded" in text
    assert text.count('{"orderId": "O-bounce"}  The mailbox is full.') == 8


def test_a_rare_cause_is_not_lost_among_a_common_one(tmp_path):
    text = told(lambda _: batch_run(tmp_path, ["O-bounce"] * 20 + [7]), io.StringIO())
    assert "t1[20]" in text


def test_many_waits_take_a_screenful(tmp_path):
    source = REMIND.replace("    send_reminder(", "    with options(approval=True):\n        send_reminder(")
    text = told(lambda on_event: remind_run(tmp_path, 50, source, on_event=on_event), io.StringIO())
    assert text.count("\n") <= 48
    assert "50 items: 50 waiting" in text
    assert re.search(r'item +\{.*"id": "INV-0"', text)
    assert text.count("acm approve") == 1
    assert "(and likewise 49 others)" in text


def test_one_approval_of_many_inputs_says_how_many_it_covers(tmp_path):
    result = batch_run(tmp_path, [f"O{n}" for n in range(30)], approval=True)
    assert "and 25 more, which the decision covers too" in told(lambda _: result, io.StringIO())
    assert 'input  {"orderId": "O29"}' in show(result)


def test_a_pipe_hears_of_a_long_batch_ever_more_rarely(monkeypatch):
    pipe, clock = io.StringIO(), [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    with Progress(file=pipe) as on_event:
        for clock[0] in range(3600):
            on_event({"type": "TASK_END", "details": {"task": f"t1[{clock[0]}]", "status": "succeeded"}})
    lines = pipe.getvalue().splitlines()
    assert lines[0] == "t1  after 10.0 s, 11 items succeeded"
    assert lines[-1] == "t1  3,600 items succeeded (counted from the resume)"
    assert len(lines) == 10


def test_ids_that_look_like_paths_are_not_taken_for_them(tmp_path):
    tasks = [{"id": name, "capability": "echo"} for name in ("a", "a.b", "c")]
    result = run({"tasks": tasks, "edges": [{"from": "a.b", "to": "c"}]}, tools=TOOLS, store=tmp_path)
    assert re.search(r"\n  a\.b +echo +succeeded", show(result))
    assert "n1 ==> n2" in show(result, format="mermaid")


def test_the_page_does_not_grow_with_the_items(tmp_path):
    small, large = (show(batch_run(tmp_path, ["O1", "O-bounce"] * pairs), format="html") for pairs in (100, 400))
    assert len(large) < 1.25 * len(small)


def test_failed_items_are_counted_in_the_header_on_the_node_and_first_in_the_panel(visit, tmp_path):
    page = visit(batch_run(tmp_path, ["O-bounce"] * 200))
    node = page.locator("#canvas .node")
    assert (node.get_attribute("data-tone"), node.locator(".mark").text_content()) == ("failed", "✗")
    assert node.locator(".trouble").text_content() == "200 of 200 items failed"
    page.locator("header.top").get_by_text("200 of 200 items failed").click()
    assert inspected(page).locator(".callout").first.inner_text() == "200 of 200 items failed"
    assert inspected(page).bounding_box()["height"] < 2200


def test_failures_come_first_in_the_panel_and_stay_in_a_cut_ledger(visit, tmp_path):
    page = visit(batch_run(tmp_path, [*["O1"] * 250, "O-bounce"]))
    page.locator("#canvas .node").click()
    assert inspected(page).locator("summary").first.inner_text().split()[:2] == ["t1[250]", "failed"]
    assert page.locator(".ledger .path", has_text="t1[250]").count() == 3
    assert "entries left out" in page.locator(".ledger").inner_text()
    assert page.locator("button.lane").count() == 1
