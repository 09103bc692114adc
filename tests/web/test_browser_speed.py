import json
import re

import pytest
from playwright.sync_api import expect

from styleforge import paths
from tests.web.browser import cancel, download, open_tab

pytestmark = pytest.mark.browser


def test_it_opens_with_the_answer_and_no_empty_box(page):
    (size,) = (
        each["contenders"]
        for each in json.loads((paths.BENCHMARKS / "h200.json").read_bytes())["sizes"]
        if each["height"] == 1080
    )
    speedup = size["torch"]["median_ms"] / size["fused"]["median_ms"]
    open_tab(page, "Speed")
    first = page.locator("#speed-classic .figures > div").first
    expect(first).to_have_text(f"{speedup:.1f}× fasterthan stock PyTorch")
    expect(first).to_be_in_viewport()
    expect(page.locator("#speed-classic .cards > div")).to_have_count(5)
    expect(page.locator("#speed-classic .cards > div:has(svg)")).to_have_count(5)


@pytest.mark.cxx
def test_measured_results_stand_beside_the_recorded_ones_until_there_are_new_ones(page):
    open_tab(page, "Speed")
    board, status = page.locator("#speed-classic .details"), page.locator("#classic-status")
    expect(board.get_by_text("Recorded:")).to_have_count(5)
    expect(board.get_by_text("Measured here:")).to_have_count(0)
    page.locator("#measure-classic").click()
    expect(status).to_contain_text("Measured here, on", timeout=300_000)
    results = json.loads(download(page, "#save-classic").path().read_bytes())
    expect(board.locator(".cards").first).to_contain_text(results["device"])
    assert {"torch", "fused"} <= set(results["sizes"][0]["contenders"])
    assert all(all(each["peak_mb"].values()) for each in results["sizes"])
    expect(board.get_by_text("Measured here:")).to_have_count(5)

    page.locator("#measure-classic").click()
    expect(status.locator(".progress")).to_contain_text(re.compile(r"\d×"))
    cancel(page)
    expect(status).to_contain_text("Stopped.")
    expect(board.get_by_text("Measured here:")).to_have_count(5)

    page.locator("#speed-network").get_by_label("Steady").check()
    expect(page.locator("#speed-steady")).to_contain_text("blocks.1.conv2")
    expect(page.get_by_text("Measured here:").locator("visible=true")).to_have_count(0)
    expect(page.locator("#save-steady")).to_be_disabled()
