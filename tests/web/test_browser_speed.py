import json

import pytest
from playwright.sync_api import expect

from tests.web.browser import download, open_tab

pytestmark = pytest.mark.browser


@pytest.mark.cxx
def test_measured_results_stand_beside_the_recorded_ones(page):
    open_tab(page, "Speed")
    expect(page.locator("#results").get_by_role("tab")).to_have_count(8)
    board = page.locator("#speed")
    expect(board.get_by_text("Recorded:")).to_have_count(5)
    expect(board.get_by_text("Measured here:")).to_have_count(0)
    page.locator("#measure").click()
    expect(page.locator("#speed-status")).to_contain_text("Measured.", timeout=300_000)
    results = json.loads(download(page, "#speed-json").path().read_bytes())
    expect(board.locator(".pair").first).to_contain_text(results["device"])
    assert {"torch", "fused"} <= set(results["sizes"][0]["contenders"])
    expect(board.get_by_text("Measured here:")).to_have_count(5)

    page.locator("#speed-network").get_by_text("steady").click()
    expect(board).to_contain_text("blocks.1.conv2")
    expect(board.get_by_text("Measured here:")).to_have_count(0)
    expect(page.locator("#speed-json")).to_be_disabled()


def test_measuring_can_be_cancelled(page):
    open_tab(page, "Speed")
    page.locator("#measure").click()
    expect(page.locator("#speed-status")).to_contain_text("×")
    page.locator("#stop-measuring").click()
    expect(page.locator("#speed-status")).to_contain_text("Stopped.")
    expect(page.locator("#speed-network input").first).to_be_enabled()
