"""Fixtures that open a page in Chromium."""

import pytest

FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # The page must work offline.
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    # Emulating a GPU costs more than drawing without one.
    "--disable-gpu",
    "--disable-software-rasterizer",
]


@pytest.fixture(scope="session")
def browser(chromium):
    from playwright.sync_api import sync_playwright  # The API's tests do not need Playwright.

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser, request):
    """visit(url) opens a page, by default that of `server`, as a new visitor."""
    contexts = []

    def open_page(server=None):
        server = server or request.getfixturevalue("server")
        context = browser.new_context(
            viewport={"width": 1366, "height": 768},
            permissions=["clipboard-read", "clipboard-write"],
        )
        contexts.append(context)
        page = context.new_page()
        page.goto(server)
        page.locator("#styles input").nth(15).wait_for(timeout=90_000)
        return page

    yield open_page
    for context in contexts:
        context.close()
