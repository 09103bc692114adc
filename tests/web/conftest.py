import os
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

FAKE_CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture(scope="session")
def server(root, tmp_path_factory):
    """The address of `python app.py`, started from another folder."""
    folder = tmp_path_factory.mktemp("server")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {"GRADIO_SERVER_PORT": str(port), "GRADIO_TEMP_DIR": str(folder / "files")}
    url, log = f"http://127.0.0.1:{port}", folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-u", root / "app.py"], cwd=folder, env=os.environ | settings,
            stdout=output, stderr=output,
        )  # fmt: skip
    try:
        deadline = time.monotonic() + 180
        while url not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        urllib.request.urlopen(url).close()
        yield url
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def browser(chromium):
    from playwright.sync_api import sync_playwright  # the API's tests do without

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FAKE_CAMERA)


@pytest.fixture
def visit(browser, server):
    """visit(): the page, as a new visitor gets it."""
    contexts = []

    def open_page():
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


@pytest.fixture
def page(visit):
    return visit()


@pytest.fixture
def studio(page, photo_file):
    """The page with a small photo, painted once."""
    page.locator("#photo input[type=file]").set_input_files(photo_file)
    page.locator("#slider img[src$='photo-starry-night-preview.jpg']").wait_for(timeout=90_000)
    return page
