"""The Boldness slider, in a real Chromium, on a server whose user has styles of their own."""

import zipfile

import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

from styleforge import stylize
from styleforge.media.reading import read_image
from styleforge.pipeline.styles import find_style, import_style
from tests.styles.dial import BOLD, with_dial
from tests.web.browser import asks_only, download, open_tab, reload, result, set_slider
from tools.hosting.server import serving

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("dials")]

MILD, WILD = with_dial("mild", 0.25), with_dial("wild", 0.75)


@pytest.fixture(scope="module")
def dial_server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STYLEFORGE_HOME", str(home := tmp_path_factory.mktemp("dials")))
        for name, style in {"mild": MILD, "wild": WILD, "plain": find_style(BOLD)}.items():
            import_style(style, name=name)
    with serving(tmp_path_factory.mktemp("server"), {"STYLEFORGE_HOME": str(home)}) as started:
        yield started


@pytest.fixture
def page(visit, dial_server, photo_file):
    page = visit(dial_server.url)
    page.locator("#photo input[type=file]").set_input_files(photo_file)
    page.locator("#slider img[src$='photo-starry-night.jpg']").wait_for(timeout=90_000)
    return page


def choose(page, style):
    open_tab(page, "Style")
    with asks_only(page, "paint"):
        page.locator(f"#styles input[value={style}]").click()
        expect(page.locator(f"#slider img[src$='photo-{style}.jpg']")).to_be_visible()
    open_tab(page, "Adjust")


def slider(page):
    return page.get_by_role("slider", name="Boldness")


def move(page, percent):
    with asks_only(page, "paint"):
        set_slider(page, "Boldness", percent)
        expect(page.locator("#timer")).to_contain_text(f"boldness {percent}%")


def test_each_style_starts_at_its_own_default(page, photo_file, dial_server):
    choose(page, "mild")
    expect(slider(page)).to_have_value("25")
    assert result(page) == stylize(photo_file, MILD)
    move(page, 0)
    assert result(page) == stylize(photo_file, MILD, boldness=0)
    choose(page, "plain")
    expect(slider(page)).to_be_disabled()
    expect(page.locator("#boldness")).to_contain_text("no boldness dial")
    choose(page, "wild")
    expect(slider(page)).to_be_enabled()
    expect(slider(page)).to_have_value("75")
    assert result(page) == stylize(photo_file, WILD)
    slider(page).press("ArrowLeft")
    expect(page.locator("#timer")).to_contain_text("boldness 74%")
    with asks_only(page, "paint"):
        page.get_by_role("button", name="Reset").click()
        expect(page.locator("#timer")).not_to_contain_text("With")
    expect(slider(page)).to_have_value("75")
    assert "no boldness dial" not in dial_server.log


def test_clicks_during_a_painting_end_on_the_last_styles_default(page, photo_file):
    choose(page, "mild")
    open_tab(page, "Style")
    held = []
    page.route("**/page/actions/paint", lambda route: held.append(route), times=1)
    for style in ("wild", "plain", "mild"):
        page.locator(f"#styles input[value={style}]").click()
    held[0].continue_()
    expect(page.locator("#timer .earlier")).to_be_visible()
    open_tab(page, "Adjust")
    expect(slider(page)).to_have_value("25")
    assert result(page) == stylize(photo_file, MILD)


def test_a_blend_carries_it(page, photo_file):
    def blend_with(name):
        page.get_by_label("Blend with").select_option(label=name)

    choose(page, "mild")
    blend_with("wild")
    expect(page.locator("#timer")).to_contain_text("50% mild + 50% wild")
    expect(slider(page)).to_have_value("50")
    assert result(page) == stylize(photo_file, {MILD: 1, WILD: 1})
    move(page, 90)
    assert result(page) == stylize(photo_file, {MILD: 1, WILD: 1}, boldness=0.9)
    blend_with("No other style")
    expect(page.locator("#timer")).to_contain_text("With boldness 90%.")


def test_the_other_tabs_take_it(page, photo_file, dial_server):
    choose(page, "mild")
    move(page, 60)
    open_tab(page, "Compare")
    expect(page.locator("#race")).to_contain_text("boldness 60%")
    open_tab(page, "Many photos")
    page.locator("#many input[type=file]").set_input_files(photo_file)
    expect(page.locator("#many li")).to_have_count(1)
    page.get_by_role("button", name="Paint them all").click()
    expected = stylize(photo_file, MILD, boldness=0.6)
    with zipfile.ZipFile(download(page, "#save-many").path()) as packed:
        assert read_image(packed.open("photo.png")) == expected
    open_tab(page, "All styles")
    sheet = read_image(download(page, "#save-sheet-png").path())
    assert sheet.tobytes().count(expected.crop((0, 0, 70, 1)).tobytes()) == 2  # Both dials agree.
    assert "no boldness dial" not in dial_server.log


def test_the_api_takes_it(dial_server, photo_file, tmp_path):
    client = Client(
        dial_server.url, verbose=False, analytics_enabled=False, download_files=tmp_path
    )
    for options in ({}, {"boldness": 0}):
        file, _ = client.predict(handle_file(photo_file), "wild", **options, api_name="/stylize")
        assert read_image(file) == stylize(photo_file, WILD, **options)


def test_a_moved_slider_outlasts_a_reload(page, photo_file):
    choose(page, "wild")
    move(page, 10)
    reload(page)
    assert result(page, "boldness 10%") == stylize(photo_file, WILD, boldness=0.1)
