import pytest

from acm_planner.views import show


@pytest.fixture
def visit(window, tmp_path):
    """Opens a page as a file with the network off. A script error, a breach of policy or a request fails the test."""
    trouble, pages = [], []

    def open_page(subject, width=1400, color_scheme="light", java_script_enabled=True):
        """`subject` is what `show` takes, or a page."""
        file = tmp_path / "page.html"
        is_page = isinstance(subject, str) and subject.startswith("<!doctype")
        file.write_text(subject if is_page else show(subject, format="html"), encoding="utf-8")
        page = window.new_page() if java_script_enabled else window.browser.new_page(java_script_enabled=False)
        page.context.set_offline(True)
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=color_scheme)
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
