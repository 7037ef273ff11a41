"""A script beside its graph, in a real browser."""

import pytest

from acm_planner.views import show
from tests.views.browsing import LOWEST_CONTRAST, inspected, is_uncovered
from tests.views.scripts import remind_run

# Whether any two tasks in view overlap, and the farthest that an end of an edge lies from its task.
GEOMETRY = """() => {
  const seen = (selector) => [...document.querySelectorAll(`#canvas ${selector}`)]
    .filter((e) => !e.closest(".folded > .inside"));
  const box = (element) => element.getBoundingClientRect();
  const boxes = seen(".node > rect").map(box);
  const overlap = boxes.some((a, i) => boxes.slice(i + 1).some(
    (b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom));
  const place = (key) => box(document.querySelector(`#canvas [data-task="${key}"]`).closest(".place"));
  const gaps = seen(".edge").flatMap((edge) => [box(edge).top - place(edge.dataset.from).bottom,
                                                box(edge).bottom - place(edge.dataset.to).top]);
  return [overlap, Math.max(...gaps.map(Math.abs))];
}"""


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    return show(remind_run(tmp_path_factory.mktemp("store")), format="html")


def line(page, number):
    return page.locator(".script .line").nth(number - 1)


def test_the_script_stands_beside_its_graph_with_the_lines_that_ran(visit, html):
    page = visit(html)
    assert page.locator(".script").bounding_box()["y"] == page.locator("#canvas").bounding_box()["y"]
    states = {number: line(page, number).get_attribute("data-tone") for number in (2, 6, 12, 15, 17)}
    assert states == {2: None, 6: "succeeded", 12: "partly failed", 15: "succeeded", 17: "skipped"}
    assert [line(page, number).locator(".times").inner_text() for number in (12, 15)] == ["×6", "×2"]
    line(page, 15).click()
    assert inspected(page).locator("h3").inner_text() == "notify_finance"
    assert is_uncovered(page.locator("#canvas .node.selected"))
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5


def test_folding_closes_the_gap_and_keeps_edges_on_their_tasks(visit, html):
    page = visit(html)
    graph = page.locator("#canvas .graph")
    heights = [graph.bounding_box()["height"]]
    for control in (page.locator("#canvas .handle").last, page.locator("#canvas .handle").first, page.locator("#fold")):
        control.click()
        overlap, gap = page.evaluate(GEOMETRY)
        assert not overlap
        assert gap < 4
        heights.append(graph.bounding_box()["height"])
    assert heights == sorted(set(heights), reverse=True)
    page.locator("#fold").click()
    assert graph.bounding_box()["height"] == pytest.approx(heights[0])


def test_keys_fold_a_block_and_find_opens_it_and_moves_the_focus(visit, html):
    page = visit(html)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.evaluate("document.activeElement.getAttribute('aria-label')").split(", ")[1]

    page.locator("#canvas .node").first.focus()
    assert press("ArrowDown", "Space") == "while True"
    assert not page.locator("#canvas .node", has_text="list_invoices").is_visible()
    assert press("ArrowDown", "ArrowUp") == "while True"
    assert press("/", *"list_inv", "Enter") == "list_invoices"
    assert is_uncovered(page.locator("#canvas .node.selected"))
    page.get_by_label("Find a task").fill("write")
    assert [press("Enter"), press("n"), press("N")] == ["send_reminder", "notify_finance", "send_reminder"]
    line(page, 11).focus()
    page.keyboard.press("ArrowDown")
    assert inspected(page).locator(".eyebrow").inner_text().endswith("line 12")


def test_on_a_phone_the_script_lies_above_and_the_sheet_covers_no_selection(visit, html):
    page = visit(html, width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for target in (line(page, 15), page.locator("#canvas .node").last):
        target.dispatch_event("click")
        assert is_uncovered(target)
