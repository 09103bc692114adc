"""The page on a phone, by keyboard, and as axe-core sees it."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.clips import write_clip
from tests.web.browser import choose_files, number_box, open_tab, paint_clip, upload

pytestmark = pytest.mark.browser

SHOWS_FOCUS = """() => {
  const focused = document.activeElement;
  if (!focused.closest("#app")) return null;
  const ring = (element, part) => getComputedStyle(element, part).outlineStyle !== "none";
  const isClear = getComputedStyle(focused).opacity === "0";  // It lies over what shows its focus.
  const { parentElement: parent } = focused, { width, height } = focused.getBoundingClientRect();
  const shows = isClear ? ring(parent) || ring(parent, "::after") : ring(focused);
  return [focused.outerHTML.slice(0, 80), shows && width * height > 0];
}"""


def tabs(page):
    return page.get_by_role("tab").all()


@pytest.mark.parametrize("height", [720, 560])
def test_a_tap_on_a_style_has_the_painting_in_view(visit, height):
    page = visit(viewport={"width": 390, "height": height}, has_touch=True, is_mobile=True)
    page.get_by_title("The Great Wave").tap()
    for part in ("#slider", "#styles :checked"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_on_a_phone_a_slider_has_the_painting_in_view_too(visit):
    page = visit(viewport={"width": 390, "height": 720}, has_touch=True, is_mobile=True)
    open_tab(page, "Adjust")
    (slider := page.get_by_role("slider", name="Strength")).tap()
    for part in (slider, page.locator("#slider")):
        expect(part).to_be_in_viewport(ratio=0.99)


def test_nothing_sticks_out_on_a_phone(painted_page):
    page = painted_page
    page.set_viewport_size({"width": 340, "height": 740})
    assert len(tabs(page)) == 3 + 8
    for tab in tabs(page):
        tab.click()
        beyond = page.locator("#app *:visible:not(#styles *, .frame input, svg *)").evaluate_all(
            "all => all.filter(e => e.getBoundingClientRect().right > 340).map(e => e.outerHTML)"
        )
        assert not beyond


def test_the_focus_is_visible_at_every_stop(painted_page):
    page, stops = painted_page, {}
    for tab in tabs(page):
        tab.click()
        page.locator("#upload").focus()
        page.keyboard.press("Tab")
        while stop := page.evaluate(SHOWS_FOCUS):
            stops.update([stop])
            page.keyboard.press("Tab")
    assert len(stops) > 40
    assert [each for each, shows in stops.items() if not shows] == []


@pytest.mark.cxx
def test_arrow_keys_move_the_toggle_the_tabs_and_the_line(painted_page):
    page = painted_page
    page.locator("#backend").get_by_label("Fused").press("ArrowRight")
    expect(page.locator("#timer")).to_contain_text("PyTorch fp32 on")
    page.get_by_label("The line between before and after").press("End")
    expect(page.locator("#slider .after")).to_have_css("clip-path", "inset(0px 0px 0px 100%)")
    page.get_by_role("tab", name="Paint").press("ArrowLeft")
    page.keyboard.press("Enter")
    expect(page.locator("#speed-panel")).to_be_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_nothing_serious(visit, scheme, photo_file, photo, tmp_path):
    page, found = visit(color_scheme=scheme), set()
    assert page.locator("body.dark").count() == (scheme == "dark")

    def check():
        page.mouse.move(0, 0)
        for each in Axe().run(page, "#app").response["violations"]:
            if each["impact"] in ("serious", "critical"):
                found.update((each["id"], node["html"]) for node in each["nodes"])

    check()
    upload(page, photo_file)
    choose_files(page, page.locator("#your-picture"), photo_file)
    page.locator("#choose-part").click()
    check()
    page.keyboard.press("Escape")
    upload(page, {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"Dear diary"})
    paint_clip(page, write_clip(tmp_path / "a.mp4", [photo(32, 32)] * 2))
    expect(page.locator("#save-film")).to_be_enabled()
    open_tab(page, "Adjust")
    number_box(page, "Strength").fill("50")  # The clip is now marked as old.
    for tab in tabs(page):
        tab.click()
        expect(page.locator("section.busy:visible")).to_have_count(0)
        check()
    assert not found
