"""Opens the page of a fresh server in Chromium."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from tools.hosting.server import serving

TIMEOUT_MS = 120_000


@contextlib.contextmanager
def painted_page(width: int, height: int, flags: Sequence[str] = ()) -> Iterator[Page]:
    """Yields the page once it has painted the example. `flags` are Chromium's."""
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    with (
        tempfile.TemporaryDirectory() as folder,
        # An empty home keeps the user's own styles off the page.
        serving(Path(folder), {"STYLEFORGE_HOME": folder}) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.goto(server.url)
        page.locator("#app:not([inert]) #paint").click()
        page.locator("#download-png:enabled").wait_for(timeout=TIMEOUT_MS)
        yield page
