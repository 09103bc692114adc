import math

import pytest

from tests.web.browser import choose_files, expect, open_tab

pytestmark = [pytest.mark.nvrtc, pytest.mark.cxx, pytest.mark.browser]


def test_a_first_visit_shows_a_painting_and_borrows_no_gpu(visit, space, allocations):
    page = visit(space.url)
    for picture in ("#slider img[src$='opening.webp']", "#card button img"):
        assert page.locator(picture).evaluate("e => e.decode().then(() => e.naturalWidth)")
    page.wait_for_timeout(1000)  # An event that follows from loading has time to show.
    expect(page.locator("#timer")).to_contain_text("painted in advance")
    assert allocations() == []


def test_the_page_offers_the_cpu_and_the_way_back(visit, space, allocations, scheduler, photo_file):
    page = visit(space.url)
    expect(page.get_by_role("tab", name="Live")).to_have_count(0)
    scheduler.quota = 3
    page.locator("#photo input[type=file]").set_input_files(photo_file)
    expect(page.locator("#device-bar")).to_contain_text("There is not enough GPU quota left")
    offer = page.get_by_role("button", name="Paint on the CPU instead")
    button, toast = offer.bounding_box(), page.locator(".toast-body").bounding_box()
    assert button["x"] + button["width"] < toast["x"]
    offer.click()
    expect(page.locator("#timer")).to_contain_text("CPU")
    assert allocations() == []
    scheduler.quota = math.inf
    page.get_by_role("button", name="Use the GPU").click()
    expect(page.locator("#device-bar")).to_contain_text("borrows a GPU")
    open_tab(page, "All styles")
    expect(page.locator("#save-sheet-png")).to_be_enabled()
    assert allocations()
    open_tab(page, "Speed")
    expect(page.locator("#speed-status")).to_contain_text("torch.compile is not run")
    expect(page.get_by_label("Time the compilers too")).to_have_count(0)


def test_a_pictures_style_takes_no_allocation_and_refining_it_one(
    visit, space, allocations, photo_file
):
    page = visit(space.url)
    open_tab(page, "Your own style")
    choose_files(page, page.locator("#your-picture"), photo_file)
    expect(page.locator("#painting img[src^='data:']")).to_be_visible()
    assert not allocations()
    page.locator("#steps input[type=number]").fill("10")
    page.locator("#learn").click()
    expect(page.locator("#lesson-status")).to_contain_text("Made photo refined", timeout=240_000)
    expect(page.locator("#styles input[value='photo refined']")).to_be_checked()
    assert len(allocations()) == 1
