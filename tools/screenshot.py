"""Retakes the manual's screenshot of the page. `make screenshot` runs this."""

import io
import os
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tools.hosting.server import serving

TIMEOUT_MS = 120_000

if __name__ == "__main__":
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    with (
        tempfile.TemporaryDirectory() as folder,
        # An empty home keeps the user's own styles out of the picture.
        serving(Path(folder), {"STYLEFORGE_HOME": folder}) as server,
        sync_playwright() as playwright,
    ):
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 1440, "height": 860}
        )
        page.goto(server.url)
        page.locator("#paint").click()
        expect(page.locator("#download-png")).to_be_enabled(timeout=TIMEOUT_MS)
        page.wait_for_timeout(2000)  # The pictures fade in.
        shot = Image.open(io.BytesIO(page.screenshot()))
    shot.save(Path(__file__).parents[1] / "assets" / "page.webp", quality=85)
