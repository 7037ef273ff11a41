"""The pages of a real server, in a real browser."""

import pytest

import acm_runtime
from tests.server.servers import eventually, started
from tests.server.shop import HOSTILE

playwright = pytest.importorskip("playwright.sync_api")
PHONE, DESKTOP = 390, 1400
expect = playwright.expect
expect.set_options(timeout=30_000)


@pytest.fixture
def tab(window):
    """A script error, a breach of the security policy or a request to another site fails the test."""
    trouble, page = [], window.new_page()
    page.set_viewport_size({"width": PHONE, "height": 800})
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda note: "Content Security" in note.text and trouble.append(note.text))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or trouble.append(sent.url))
    yield page
    page.close()
    window.clear_cookies()
    assert trouble == []


@pytest.fixture
def visit(server, tab):
    """Asks for a page, and signs in on the way to it."""

    def open_page(path, user="maria"):
        tab.goto(server.url + path)
        tab.get_by_label("Your token").fill(server.tokens[user])
        with tab.expect_navigation():
            tab.keyboard.press("Enter")
        if not tab.url.endswith(path):
            tab.goto(server.url + path)
        return tab

    return open_page


def card_of(page, run):
    return page.locator(f"article[id^='{run['runId']}']")


def press(page, control, by_keyboard):
    if not by_keyboard:
        return control.click()
    for _ in range(200):
        if control.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail("Tab does not reach it.")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(("width", "by_keyboard"), [(DESKTOP, False), (PHONE, False), (DESKTOP, True)])
def test_from_an_agents_script_through_the_inbox_to_a_verified_bundle(server, tab, visit, width, by_keyboard):
    order = f"W{width}{by_keyboard}"
    tab.set_viewport_size({"width": width, "height": 800})
    script = f'"""Refund {order}."""\nrefund(order="{order}", amount=get_order(order="{order}").total + 2.5)'
    run = server.submit(script=script)
    page = visit("/inbox")
    card = card_of(page, run)
    for words in ("from bot", "1 write", order, "42.5"):
        expect(card).to_contain_text(words)
    approve = card.get_by_role("button", name="Approve")
    assert (fits(page), approve.bounding_box()["height"] >= 44, server.writes(order)) == (True, True, [])
    press(page, approve, by_keyboard)
    expect(page.locator(".receipt")).to_contain_text("Your decision is recorded")
    press(page, page.locator(".receipt a"), by_keyboard)
    for words in ("succeeded", "replay verified", "approved by maria"):
        expect(page.locator("header.top")).to_contain_text(words)
    assert fits(page)
    with page.expect_download() as download:
        press(page, page.get_by_role("link", name="Download the bundle"), by_keyboard)
    download.value.save_as(bundle := server.folder / f"{order}.zip")
    assert acm_runtime.replay(bundle).verified
    assert server.writes(order) == [{"tool": "refund", "order": order, "amount": 42.5}]


def test_a_mistyped_edit_is_kept_for_correction(server, visit):
    run = server.submit(plan="refund", params={"order": "big-edit"})
    page = visit(f"/inbox?run={run['runId']}")
    page.get_by_text("Edit, then approve").click()
    page.get_by_label("amount").fill("1,450")
    page.get_by_role("button", name="Approve as edited").click()
    expect(page.get_by_role("alert")).to_contain_text("amount: this is not a number")
    expect(page.get_by_label("amount")).to_have_value("1,450")
    page.get_by_label("amount").fill("450")
    page.get_by_role("button", name="Approve as edited").click()
    assert eventually(lambda: server.writes("big-edit"))[0]["amount"] == 450


def test_enter_in_the_reason_approves_nothing_and_a_rejection_keeps_it(server, visit):
    run = server.submit(script="refund(order='R1', amount=1)")
    page = visit(f"/runs/{run['runId']}")
    page.get_by_label("Reason").fill("Not ours")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator("header.top")).to_contain_text("Not ours")
    assert (server.listed_status(run), server.writes("R1")) == ("failed", [])


def test_a_question_is_answered_and_a_write_in_doubt_is_settled(server, visit):
    asking, doubtful = server.submit(script="output(go=ask('Go ahead?', bool))"), server.submit(plan="ship", again=True)
    page = visit("/inbox")
    card_of(page, asking).get_by_label("No", exact=True).check()
    card_of(page, asking).get_by_role("button", name="Answer").click()
    expect(page.locator(".receipt")).to_be_visible()
    card_of(page, doubtful).get_by_text("It happened").click()
    card_of(page, doubtful).get_by_label("number").fill("12")
    card_of(page, doubtful).get_by_role("button", name="Record it as done").click()
    expect(card_of(page, doubtful)).to_have_count(0)
    outputs = [server.get(f"/v1/runs/{run['runId']}?wait=30")["outputs"] for run in (asking, doubtful)]
    assert outputs == [{"go": False}, {"receipt": 12}]


def test_buttons_are_only_for_those_who_may_press_them(server, visit):
    run = server.submit(plan="for-managers", again=True)
    page = visit("/inbox", "ben")
    expect(card_of(page, run)).to_contain_text("manager")
    expect(card_of(page, run).get_by_role("button")).to_have_text(["Reject"])
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Your token")).to_be_visible()
    expect(card_of(visit("/inbox", "auditor"), run).get_by_role("button")).to_have_count(0)


def test_the_inbox_is_live_and_moves_nothing_under_the_hand(server, visit):
    first, second = (server.submit(script=f"refund(order='L{n}', amount=1)") for n in (1, 2))
    page = visit("/inbox")
    card_of(page, second).get_by_label("Reason").fill("half typed")
    place = card_of(page, second).bounding_box()
    server.act("ben", first, "reject", task="preview")
    third = server.submit(script="refund(order='L3', amount=1)")
    expect(card_of(page, third)).to_contain_text("L3")
    expect(card_of(page, first).locator(".pill").first).to_have_text("Over")
    expect(card_of(page, second).get_by_label("Reason")).to_have_value("half typed")
    assert card_of(page, second).bounding_box() == place


def test_a_runs_page_is_live_and_can_cancel(server, visit):
    run = server.submit(script="wait_for('first')\nwait_for('second')")
    page = visit(f"/runs/{run['runId']}")
    server.act("hook", run, "signal", name="first")
    expect(page.locator("header.top .wait")).to_contain_text("second")
    page.get_by_text("Cancel the run").click()
    page.get_by_role("button", name="Stop and undo").click()
    expect(page.locator("header.top .pill").first).to_have_text("cancelled")


def test_a_failed_run_is_retried_from_its_page(server, visit):
    run = server.submit(script="output(text=read_note(name='page-note'))")
    (server.folder / "page-note").write_text("now here")
    page = visit(f"/runs/{run['runId']}")
    page.get_by_text("Retry what failed").click()
    page.get_by_role("button", name="Start the retry").click()
    expect(page.locator("header.top .pill").first).to_have_text("succeeded")
    assert page.url.endswith(server.get(f"/v1/runs/{run['runId']}")["retriedBy"])


def test_each_of_many_writes_can_be_seen(server, visit):
    run = server.submit(script="for n in range(120):\n    refund(order=f'many-{n}', amount=1)")
    page = visit(f"/inbox?run={run['runId']}")
    page.get_by_role("link", name="See all 120 writes").click()
    expect(page.locator("ol.writes > li")).to_have_count(120)
    server.act("ben", run, "reject", task="preview")


def test_hostile_text_stays_text(server, visit):
    memo = "get_order(order='hostile').note"
    previewed = server.submit(script=f"{HOSTILE!r}\nrefund(order='H1', amount=1, memo={memo})", key=HOSTILE)
    edited = server.submit(plan="refund", params={"order": f"big{HOSTILE}"})
    asking = server.submit(script=f"ask({memo}, Literal[{HOSTILE!r}, 'no'])")
    doubtful, failed = server.submit(plan="ship", again=True), server.submit(script="get_order(order='missing')")
    page = visit("/runs")
    runs = [previewed, edited, asking, doubtful]
    pages = [f"/inbox?run={run['runId']}" for run in runs] + [f"/runs/{run['runId']}" for run in [*runs, failed]]
    for path in ["/runs", *pages]:
        page.goto(server.url + path)
        assert "<script>window.pwned=1</script>" in page.locator("body").inner_text(), path
        assert page.evaluate("[window.pwned, document.images.length, document.scripts.length]") == [None, 0, 2]
        assert fits(page), path
    page.goto(server.url + pages[1])
    expect(page.locator("textarea")).to_have_value(f"big{HOSTILE}")


def test_the_demo_opens_with_something_waiting(tab, tmp_path):
    with started(tmp_path, "demo", "shop", "--serve") as (_, link):
        tab.goto(link)
        expect(tab.locator("article .pill:first-child")).to_have_text(["Approval", "Approval", "Question"])
        tab.get_by_role("button", name="Approve", exact=True).first.click()
        tab.get_by_role("link", name="Runs").click()
        expect(tab.locator(".runs .pill")).to_have_text(["waiting", "waiting", "succeeded", "succeeded"])
