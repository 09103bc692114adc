"""What a visitor does, for the tests that drive the page."""

import contextlib

from playwright.sync_api import TimeoutError, expect

expect.set_options(timeout=90_000)


def choose_files(page, opener, files):
    with page.expect_file_chooser() as opened:
        opener.click()
    opened.value.set_files(files)


def upload(page, file):
    choose_files(page, page.locator("#photo").get_by_label("Upload file"), file)


def download(page, button="#download-png", tries=5):
    """A click is lost if one more repaint takes the button away just then."""
    expect(page.locator(button)).to_be_enabled()
    try:
        with page.expect_download(timeout=10_000) as started:
            page.locator(button).click()
    except TimeoutError:
        if tries == 1:
            raise
        return download(page, button, tries - 1)
    return started.value


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()
    # Gradio mounts a tab as it opens, and for a few frames overwrites whatever is typed into it.
    for _ in range(15):
        page.evaluate("new Promise(requestAnimationFrame)")


@contextlib.contextmanager
def one_event(page):
    """Checks that the block sends the server one event, whether queued or not."""
    events = []

    def note(request):
        if request.method == "POST" and "/gradio_api/upload" not in request.url:
            events.append(request)

    page.on("request", note)
    yield events
    page.wait_for_timeout(500)  # An event that follows from the first has time to show.
    page.remove_listener("request", note)
    assert len(events) == 1, [each.post_data[-200:] for each in events]


def set_slider(page, label, value):
    box = page.get_by_label(f"number input for {label}").first
    box.fill(str(value))
    box.press("Enter")
