import shutil

import pytest

from acm_planner.views import show

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page as a file with the network off. A script error, a breach of policy or a request fails the test."""
    trouble, pages = [], []

    def open_page(subject, width=1400, **options):
        """`subject` is what `show` takes, or a page."""
        file = tmp_path / "page.html"
        is_page = isinstance(subject, str) and subject.startswith("<!doctype")
        file.write_text(subject if is_page else show(subject, format="html"), encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, **options)
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
        page.goto(file.as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not trouble
