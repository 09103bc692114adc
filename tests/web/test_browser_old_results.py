"""No result is shown or offered as if it belonged to other inputs."""

import zipfile

import pytest
from playwright.sync_api import expect

from styleforge import stylize
from tests.clips import write_clip
from tests.web.browser import (
    asks_only,
    choose_files,
    download,
    number_box,
    open_tab,
    paint_clip,
    result,
    set_slider,
    start_batch,
)

pytestmark = pytest.mark.browser

OLD = "This result is old"


@pytest.mark.parametrize(
    ("tab", "button", "time"),
    [
        ("Paint", "#download-png", "#timer"),
        ("Compare", "#save-torch", "#race"),
        ("All styles", "#save-sheet-png", "#sheet-status .status"),
    ],
)
def test_the_first_key_withdraws_the_download_and_the_time(painted_page, tab, button, time):
    page = painted_page
    open_tab(page, tab)
    open_tab(page, "Adjust")
    expect(page.locator(button)).to_be_enabled()
    with asks_only(page):
        number_box(page, "Strength").fill("50")
        assert page.locator(button).is_disabled() and page.locator(time).is_hidden()
        number_box(page, "Strength").fill("100")
        assert page.locator(button).is_enabled() and page.locator(time).is_visible()


@pytest.mark.cxx
def test_an_answer_that_comes_late_is_not_taken_for_the_new_choice(painted_page, photo_file):
    page, held = painted_page, []
    page.route("**/page/actions/paint", lambda route: held.append(route))
    page.get_by_title("The Kiss").click()
    page.locator("#backend").get_by_label("PyTorch").check()
    with page.expect_request("**/page/actions/paint"):
        held[0].continue_()
    expect(page.locator("#timer")).to_contain_text("Fused kernels")
    assert page.locator("#timer").is_hidden() and page.locator("#download-png").is_disabled()
    page.unroute_all()
    assert result(page, "PyTorch fp32") == stylize(photo_file, "kiss", backend="torch")


def test_an_error_stays_until_it_no_longer_applies(painted_page, checkpoint):
    page, message = painted_page, painted_page.locator("#paint-panel .message")
    choose_files(page, page.locator("#your-picture"), checkpoint)
    expect(page.locator("#slider img[src$='candy.jpg']")).to_be_visible()
    open_tab(page, "Adjust")
    page.locator("#network").get_by_label("Steady").check()
    expect(message).to_contain_text("candy has no network 'steady'")
    open_tab(page, "Video")
    open_tab(page, "Paint")
    expect(message).to_contain_text("candy has no network 'steady'")
    expect(page.locator("#download-png")).to_be_disabled()
    page.locator("#network").get_by_label("Automatic").check()
    assert not message.inner_text() and page.locator("#download-png").is_enabled()


def test_a_clip_that_is_replaced_marks_its_result_as_old(page, photo, tmp_path):
    first, second = (write_clip(tmp_path / f"{n}.mp4", [photo(160, 120)] * 60) for n in "ab")
    status = page.locator("#film-status")
    paint_clip(page, first)
    page.locator("#clip input").set_input_files(second)
    expect(status.get_by_text("The job goes on with the files")).to_be_visible()
    expect(status.get_by_text(OLD)).to_be_visible()
    expect(status).to_contain_text("a.mp4 in The Starry Night")
    expect(page.locator("#save-film")).to_have_text("Download earlier MP4", use_inner_text=True)
    assert download(page, "#save-film").suggested_filename == "a-starry-night.mp4"
    page.locator("#paint-clip").click()
    expect(status).to_contain_text("b.mp4 in The Starry Night")
    expect(status.get_by_text(OLD)).to_be_hidden()
    page.get_by_title("The Kiss").click()
    assert status.get_by_text(OLD).is_visible()


def test_a_batch_is_old_once_its_list_or_its_quality_changes(page, photo_file):
    old = page.locator("#many-status").get_by_text(OLD)
    start_batch(page, photo_file)
    expect(page.locator("#save-many")).to_be_enabled()
    quality = number_box(page, "JPEG quality").input_value()
    for value, is_old in ((10, True), (quality, False)):
        set_slider(page, "JPEG quality", value)
        assert old.is_visible() == is_old
    page.get_by_label("Remove photo.png").click()
    assert old.is_visible()
    assert zipfile.ZipFile(download(page, "#save-many").path()).namelist() == ["photo.png"]
