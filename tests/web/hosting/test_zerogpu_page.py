import math
import re

import pytest

from tests.web.browser import choose_files, expect, open_tab, reload, start_batch, upload
from tests.web.proxy import proxying

pytestmark = [pytest.mark.nvrtc, pytest.mark.cxx, pytest.mark.browser]


def test_a_first_visit_shows_a_painting_and_borrows_no_gpu(visit, space, allocations):
    page = visit(space.url)
    for picture in ("#slider img[src$='opening.webp']", "#painting img"):
        assert page.locator(picture).evaluate("e => e.decode().then(() => e.naturalWidth)")
    page.wait_for_timeout(1000)  # An event that follows from loading has time to show.
    expect(page.locator("#timer")).to_contain_text("painted in advance")
    assert allocations() == []


def test_the_page_offers_the_cpu_and_the_way_back(visit, space, allocations, scheduler, photo_file):
    page = visit(space.url)
    expect(page.get_by_role("tab", name="Live")).to_have_count(0)
    scheduler.quota = 3
    page.locator("#photo input[type=file]").set_input_files(photo_file)
    expect(page.locator("#paint-panel .message")).to_contain_text(
        "There is not enough GPU quota left"
    )
    page.get_by_role("button", name="Paint on the CPU instead").click()
    expect(page.locator("#timer")).to_contain_text("CPU")
    expect(page.locator(".engine:visible")).to_contain_text("CPU")
    assert allocations() == []
    scheduler.quota = math.inf
    page.get_by_label("Use the CPU").uncheck()
    expect(page.get_by_text("borrows a GPU")).to_be_visible()
    open_tab(page, "All styles")
    expect(page.locator("#save-sheet-png")).to_be_enabled()
    assert allocations()
    open_tab(page, "Speed")
    expect(page.locator("#speed-panel")).to_contain_text("torch.compile is not run")
    expect(page.get_by_label("Time the compilers too")).to_have_count(0)


def test_the_offer_of_the_cpu_starts_the_job_again(
    visit, space, allocations, scheduler, photo_file
):
    page, scheduler.quota = visit(space.url), 3
    start_batch(page, photo_file)
    page.get_by_role("button", name="Paint on the CPU instead").click()
    expect(page.locator("#save-many")).to_be_enabled()
    assert allocations() == []


def test_a_pictures_style_takes_no_allocation_and_refining_it_one(
    visit, space, allocations, photo_file
):
    page = visit(space.url)
    open_tab(page, "Your own style")
    choose_files(page, page.locator("#your-picture"), photo_file)
    expect(page.locator("#style-picture[src^='data:']")).to_be_visible()
    assert not allocations()
    page.locator("#steps input[type=number]").fill("10")
    page.locator("#learn").click()
    expect(page.locator("#refining-status")).to_contain_text("Made photo refined", timeout=240_000)
    expect(page.get_by_role("radio", name="photo refined")).to_be_checked()
    assert len(allocations()) == 1


def test_a_cut_connection_costs_neither_the_photo_nor_a_second_loan(
    visit, space, allocations, photo_file
):
    with proxying(space.url) as proxy:
        page = visit(proxy.url)
        upload(page, photo_file)
        expect(page.locator("#timer")).to_contain_text("70×45")
        proxy.cut()
        page.get_by_title("The Kiss").click()
        page.wait_for_timeout(3000)
        proxy.connect(space.url)
        expect(page.locator("#slider img[src$='photo-kiss.jpg']")).to_be_visible()
        open_tab(page, "All styles")
        expect(page.locator("#sheet-status")).to_contain_text(re.compile("Getting ready|styles"))
        reload(page)
        expect(page.locator("#save-sheet-png")).to_be_enabled()
    assert len(allocations()) == 2  # One is for the photo in every style, and one for the sheet.
