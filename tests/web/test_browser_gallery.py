"""The first screen and its gallery, in a real Chromium."""

import dataclasses

import pytest

from styleforge import paths
from styleforge.media.pixels import psnr, to_batch
from styleforge.styles.store import bundled_styles
from tests.web.browser import asks_only, download, expect, open_tab, reload, result, set_slider
from tools.hosting.server import serving
from tools.pictures import paint_opening

pytestmark = pytest.mark.browser

STYLES = bundled_styles()
OPENING = "#slider img[src$='opening.webp']"
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}


def tile(page, style):
    return page.locator(f"#styles input[value='{style.name}']")


def test_a_first_visit_shows_a_painting_with_no_time_and_no_download(page, server):
    page = page.context.new_page()
    with asks_only(page):
        page.goto(server)
        expect(page.locator(OPENING)).to_have_js_property("naturalWidth", 1024)
        page.wait_for_timeout(1000)
    expect(page.locator("#timer")).to_contain_text("painted in advance")
    assert not any(map(str.isdigit, page.locator("#timer").inner_text()))
    for format in ("png", "jpeg"):
        expect(page.locator(f"#download-{format}")).to_be_disabled()


@pytest.mark.parametrize("action", ["Paint", "a control"])
def test_the_opening_picture_gives_way_to_a_real_one(page, action):
    if action == "Paint":
        page.locator("#paint").click()
    else:
        open_tab(page, "Adjust")
        set_slider(page, "Strength", 50)
    expect(page.locator("#timer")).to_contain_text("The network alone")
    expect(page.locator(f"{OPENING}, #timer .earlier")).to_have_count(0)
    assert download(page).suggested_filename == f"bridge-{STYLES[0].name}.png"


def test_the_opening_picture_has_the_settings_that_the_page_starts_with(page):
    page.locator("#paint").click()
    assert psnr(to_batch(result(page, "The network alone")), to_batch(paint_opening())) > 45


def test_the_opening_picture_is_not_shown_for_a_users_style_of_its_name(visit, home, tmp_path):
    mine = dataclasses.replace(STYLES[1], name=STYLES[0].name)
    mine.save(paths.user_styles() / "mine.safetensors")
    with serving(tmp_path / "server") as server:
        page = visit(server.url)
        expect(page.locator("#timer")).to_contain_text("The network alone")
        expect(page.locator(OPENING)).to_have_count(0)


def test_the_opening_picture_is_not_shown_for_other_settings(page):
    open_tab(page, "Video")
    tile(page, STYLES[1]).click()
    reload(page)
    page.route("**/page/actions/paint", lambda route: None)  # No painting comes.
    open_tab(page, "Paint")
    expect(page.locator("#paint-panel.busy")).to_be_visible()
    expect(page.locator("#slider img:visible")).to_have_count(0)


def test_the_card_shows_the_chosen_styles_painting(painted_page):
    page, style = painted_page, STYLES[-1]
    tile(page, style).click()
    expect(page.locator("#card p")).to_have_text([style.title, style.artist])
    page.get_by_label("Enlarge the painting").press("Enter")
    large = page.locator("#large-painting img")
    expect(large).to_be_visible()
    served = page.request.get(large.evaluate("image => image.src")).body()
    assert served == paths.painting(style.name).read_bytes()
    page.keyboard.press("Escape")
    expect(large).to_be_hidden()


@pytest.mark.parametrize(
    ("screen", "right", "down"), [(DESKTOP, 1, 4), (PHONE, 2, 1)], ids=["desktop", "phone"]
)
def test_the_keys_reach_every_style_while_paint_stays_in_view(painted_page, screen, right, down):
    page = painted_page
    page.set_viewport_size(screen)
    page.get_by_label("Enlarge the painting").press("Tab")
    expect(page.locator("#your-picture")).to_be_focused()
    page.keyboard.press("Tab")
    for key, index in (("ArrowRight", right), ("ArrowDown", right + down), ("End", -1)):
        page.keyboard.press(key)
        expect(tile(page, STYLES[index])).to_be_focused()
        expect(page.locator(f"#slider img[src$='photo-{STYLES[index].name}.jpg']")).to_be_visible()
    for part in ("#photo", "#card", "#styles :checked", "#slider", "#paint"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("Shift+Tab")  # All the styles are one stop.
    expect(page.locator("#your-picture")).to_be_focused()


def test_the_gallery_reopens_on_the_chosen_style(painted_page):
    page, last = painted_page, tile(painted_page, STYLES[-1])
    last.click()
    page.locator("#styles").evaluate("list => list.scrollTo(0, 0)")
    expect(last).not_to_be_in_viewport(ratio=0.99)
    open_tab(page, "Adjust")
    page.wait_for_timeout(100)  # The gallery is hidden for a frame.
    open_tab(page, "Style")
    expect(last).to_be_in_viewport(ratio=0.99)
