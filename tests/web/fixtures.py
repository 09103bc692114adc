"""Fixtures that open a page in Chromium."""

import pytest

FAKE_CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture(scope="session")
def browser(chromium):
    from playwright.sync_api import sync_playwright  # The API's tests do not need Playwright.

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FAKE_CAMERA)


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
        context.route(lambda url: not url.startswith(server), lambda route: route.abort())
        page = context.new_page()
        page.goto(server)
        page.locator("#styles input").nth(15).wait_for(timeout=90_000)
        return page

    yield open_page
    for context in contexts:
        context.close()
