"""The visitor's work outlasts a cut connection, a reload, a restart and the expiry of files."""

import dataclasses
import re
import zipfile

import pytest
from playwright.sync_api import expect

from styleforge import stylize
from styleforge.media.reading import read_image
from styleforge.styles.store import find_style
from tests.clips import read_clip, write_clip
from tests.web.browser import (
    asks_only,
    brush,
    cancel,
    choose_files,
    download,
    has_ink,
    open_tab,
    paint_clip,
    reload,
    result,
    set_slider,
    start_batch,
    upload,
)
from tests.web.proxy import proxying
from tools.hosting.server import serving

pytestmark = pytest.mark.browser

UNDER_WAY = re.compile(r"Painted [\d.]+ of")


@pytest.fixture
def proxy(server):
    with proxying(server) as started:
        yield started


@pytest.fixture
def page(visit, proxy):
    return visit(proxy.url)


@pytest.fixture
def clip(photo, tmp_path):
    return write_clip(tmp_path / "trip.mp4", [photo(320, 240)] * 100)


def interrupt(page, proxy, url, meanwhile=lambda: None):
    proxy.cut()
    meanwhile()
    expect(page.locator("#connection")).to_contain_text("no connection")
    proxy.connect(url)
    expect(page.locator("#connection")).to_be_empty()


def make_choices(page, photo_file):
    """Gives the page a photo, a style of the visitor's, a mask and settings. Returns the result."""
    dataclasses.replace(find_style("violin"), name="mine").save(mine := photo_file.with_name("a"))
    upload(page, photo_file)
    choose_files(page, page.locator("#your-picture"), mine)
    expect(page.locator("#slider img[src$='photo-mine.jpg']")).to_be_visible()
    open_tab(page, "Mask")
    brush(page, (0.2, 0.02), (0.2, 0.98))
    page.get_by_label("Paint the rest").check()
    open_tab(page, "Adjust")
    page.get_by_label("Blend with").select_option(label="The Kiss")
    set_slider(page, "Strength", 70)
    return result(page, "strength 70%, a mask")


def test_a_clip_outlasts_a_cut_and_a_reload_and_so_does_its_result(page, proxy, server, clip):
    status = page.locator("#film-status")
    with asks_only(page, "video"):
        paint_clip(page, clip)
        expect(status).to_contain_text(UNDER_WAY)
        interrupt(page, proxy, server)
        reload(page)
        expect(status).to_contain_text("100 frames")
        reload(page)
    expect(page.locator("#clip li")).to_contain_text("trip.mp4")
    expect(page.locator("#save-film")).to_have_text("Download MP4", use_inner_text=True)
    assert len(read_clip(download(page, "#save-film").path()).pictures) == 100


def test_cancel_is_found_again_and_gets_through_after_a_cut(page, proxy, server, photo, tmp_path):
    status = page.locator("#film-status")
    paint_clip(page, write_clip(tmp_path / "slow.mp4", [photo(640, 480)] * 300))
    expect(status).to_contain_text(UNDER_WAY)
    reload(page)
    expect(status).to_contain_text(UNDER_WAY)
    interrupt(page, proxy, server, lambda: cancel(page))
    expect(status).to_contain_text("Stopped.")


def test_a_start_whose_answer_is_lost_is_one_job(page, photo_file):
    tokens = []

    def lose_the_first_answer(route):
        tokens.append(route.request.post_data_json["token"])
        answer = route.fetch()
        route.abort() if len(tokens) == 1 else route.fulfill(response=answer)

    page.route("**/page/actions/many", lose_the_first_answer)
    start_batch(page, photo_file)
    assert zipfile.ZipFile(download(page, "#save-many").path()).namelist() == ["photo.png"]
    assert tokens == [tokens[0]] * 2


def test_refining_outlasts_a_cut_and_a_reload(page, proxy, server, photo_file):
    upload(page, photo_file)
    choose_files(page, page.locator("#your-picture"), photo_file)
    page.locator("#refine").click()
    set_slider(page, "Steps", 10)
    page.locator("#learn").click()
    expect(page.locator("#refining-status progress")).to_be_visible()
    interrupt(page, proxy, server)
    reload(page)
    expect(page.locator("#refining-status")).to_contain_text("Made photo refined")
    expect(page.locator("#card p")).to_have_text(["photo refined", "Yours, refined"])


def test_a_click_and_an_upload_during_a_cut_are_painted(page, proxy, server, photo_file):
    interrupt(page, proxy, server, lambda: upload(page, photo_file))
    expect(page.locator("#timer")).to_contain_text("70×45")
    interrupt(page, proxy, server, page.get_by_title("The Kiss").click)
    assert result(page) == stylize(photo_file, "kiss")


def test_the_camera_goes_on_after_a_cut(page, proxy, server):
    open_tab(page, "Live")
    page.locator("#live-start").click()
    expect(page.locator("#live-readout")).to_contain_text("fps")
    interrupt(page, proxy, server)
    expect(page.locator("#live-readout")).to_contain_text("fps")


def test_a_reload_and_a_new_page_restore_all_until_it_is_forgotten(page, proxy, photo_file):
    before = make_choices(page, photo_file)
    reload(page)
    assert (result(page), has_ink(page)) == (before, True)
    expect(page.locator("#timer .earlier")).to_be_visible()  # On ZeroGPU this takes no loan.
    expect(page.locator("#photo img")).to_have_js_property("naturalWidth", 70)
    later = page.context.new_page()
    page.close()
    later.goto(proxy.url)
    assert result(later) == before
    later.once("dialog", lambda question: question.accept())
    later.get_by_role("button", name="Forget them").click()
    expect(later.locator("#timer")).to_contain_text("painted in advance")
    kept = later.context.storage_state(indexed_db=True)["origins"]
    assert not [each for origin in kept for each in origin["localStorage"]]
    tables = [each for origin in kept for base in origin["indexedDB"] for each in base["stores"]]
    assert [each["records"] for each in tables] == [[], []]


@pytest.mark.parametrize("changed", [0, 1])
def test_two_open_pages_each_keep_their_own_photo(
    painted_page, proxy, photo_file, photo, tmp_path, changed
):
    pages = [painted_page, painted_page.context.new_page()]
    pages[1].goto(proxy.url)
    expect(pages[1].locator("#timer")).to_contain_text("70×45")
    photo(50, 40).save(other := tmp_path / "other.png")
    upload(pages[changed], other)
    expect(pages[changed].locator("#timer")).to_contain_text("50×40")
    reload(unchanged := pages[1 - changed])
    assert result(unchanged) == stylize(photo_file, "starry-night")
    expect(unchanged.locator("#photo img")).to_have_js_property("naturalWidth", 70)


def test_a_proxys_own_answer_does_not_end_a_job(page, photo_file):
    for status in (429, 500):
        page.route("**/page/jobs/*", lambda route, _, s=status: route.fulfill(status=s), times=1)
    start_batch(page, photo_file)
    assert zipfile.ZipFile(download(page, "#save-many").path()).namelist() == ["photo.png"]


def test_a_job_keeps_the_files_that_it_has_still_to_upload(page, proxy, server, photo_file):
    def start_and_remove():
        start_batch(page, [photo_file] * 2)
        page.get_by_role("button", name="Remove all").click()

    interrupt(page, proxy, server, start_and_remove)
    assert len(zipfile.ZipFile(download(page, "#save-many").path()).namelist()) == 2


def test_cancel_ends_the_uploads(page, photo_file):
    page.route("**/gradio_api/upload", lambda route: None)  # The upload never ends.
    with asks_only(page):
        start_batch(page, photo_file)
        cancel(page)
        expect(page.locator("#many-status")).to_contain_text("Stopped.")


def test_after_a_restart_the_visitors_own_photo_is_painted(page, proxy, photo_file, clip, tmp_path):
    before = make_choices(page, photo_file)
    paint_clip(page, clip)
    expect(page.locator("#film-status")).to_contain_text(UNDER_WAY)
    proxy.cut()
    with serving(tmp_path / "restarted") as restarted:
        proxy.connect(restarted.url)
        expect(page.locator("#film-status")).to_contain_text("no longer has this job")
        open_tab(page, "Paint")
        assert result(page) == before  # The download has gone with the server, and is made again.
        page.locator("#paint").click()
        expect(page.locator("#timer .earlier")).to_have_count(0)
        assert result(page) == before
        open_tab(page, "Video")
        page.locator("#paint-clip").click()
        expect(page.locator("#film-status")).to_contain_text(UNDER_WAY)


def test_a_photo_that_is_lost_on_both_sides_is_asked_for_and_never_replaced(painted_page):
    page = painted_page
    page.evaluate(
        """() => {
          const key = "styleforge/page/1";
          sessionStorage[key] = JSON.stringify({ ...JSON.parse(sessionStorage[key]), uploads: {} });
          indexedDB.deleteDatabase("styleforge");
        }"""
    )
    reload(page)
    expect(page.locator("#paint-panel .message")).to_contain_text("has photo.png any more")
    expect(page.locator("#photo img:visible, #slider img:visible")).to_have_count(0)
    expect(page.locator("#download-png")).to_be_disabled()


def test_expired_files_are_made_again_or_the_page_says_why_not(visit, photo_file, tmp_path):
    with serving(tmp_path / "server", {"STYLEFORGE_KEEP_SECONDS": "4"}) as server:
        page = visit(server.url)
        before = make_choices(page, photo_file)
        start_batch(page, photo_file)
        expect(page.locator("#save-many")).to_be_enabled()
        while any(each.is_file() for each in (server.folder / "temporary/gradio").rglob("*")):
            page.wait_for_timeout(200)
        page.locator("#save-many").click()
        expect(page.locator("#many-status")).to_contain_text("has deleted this result")
        expect(page.locator("#save-many")).to_be_disabled()
        page.locator("#paint-many").click()
        assert zipfile.ZipFile(download(page, "#save-many").path()).namelist() == ["photo.png"]
        open_tab(page, "Paint")
        assert read_image(download(page).path()) == before
