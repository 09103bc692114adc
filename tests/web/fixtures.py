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
    """visit(url) opens a page, by default `server`'s, as a new visitor. No script may fail."""
    contexts, errors = [], []

    def open_page(server=None, **options):
        server = server or request.getfixturevalue("server")
        context = browser.new_context(
            permissions=["clipboard-read", "clipboard-write"],
            **{"viewport": {"width": 1366, "height": 768}, **options},
        )
        context.on("weberror", lambda error: errors.append(error.error.stack))
        contexts.append(context)
        page = context.new_page()
        page.goto(server)
        page.locator("#app:not([inert])").wait_for(timeout=90_000)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
