"""The page in a real Chromium."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from styleforge import stylize
from styleforge.media.reading import read_image
from tests.web.browser import (
    asks_only,
    brush,
    download,
    drop,
    has_ink,
    open_tab,
    reload,
    result,
    upload,
)

pytestmark = pytest.mark.browser


def copy(page, png):
    page.evaluate(
        "bytes => navigator.clipboard.write([new ClipboardItem("
        "{'image/png': new Blob([new Uint8Array(bytes)], {type: 'image/png'})})])",
        list(png.read_bytes()),
    )


def test_one_click_paints_on_a_first_visit(page):
    page.locator("#styles input").first.click()
    expect(page.locator("#timer")).to_contain_text("1024×750")
    expect(page.locator("#slider img[src$='bridge-starry-night.jpg']")).to_be_visible()


@pytest.mark.cxx
def test_the_toggle_changes_what_runs(painted_page):
    expect(painted_page.locator(".engine")).to_contain_text("Fused kernels are ready")
    expect(painted_page.locator("#timer")).to_contain_text("Fused kernels on")
    painted_page.locator("#backend").get_by_label("PyTorch").check()
    expect(painted_page.locator("#timer")).to_contain_text("PyTorch fp32 on")


@pytest.mark.quick
def test_upload_paint_and_download(page, photo_file):
    upload(page, photo_file)
    expect(page.locator("#timer")).to_contain_text("70×45")
    page.get_by_title("The Great Wave").click()
    expect(page.locator("#slider img[src$='photo-great-wave.jpg']")).to_be_visible()
    saved = download(page)
    assert saved.suggested_filename == "photo-great-wave.png"
    assert np.array_equal(read_image(saved.path()), stylize(photo_file, "great-wave"))


def test_an_example_at_another_size(page):
    page.get_by_label("Output size").select_option("512")
    expect(page.locator("#timer")).to_contain_text("512×375")
    page.locator("#examples button").nth(2).click()
    expect(page.locator("#slider img[src$='bee-starry-night.jpg']")).to_be_visible()
    assert read_image(download(page).path()).width == 512


def test_a_pasted_photo(page, photo_file):
    copy(page, photo_file)
    page.locator("#paste").click()
    expect(page.locator("#timer")).to_contain_text("70×45")


def test_ctrl_v_pastes_too(page, photo_file):
    copy(page, photo_file)
    page.keyboard.press("Control+V")
    expect(page.locator("#timer")).to_contain_text("70×45")


def test_a_photo_from_the_camera(page):
    page.locator("#camera").click()
    page.get_by_role("button", name="Take the photo").click()
    expect(page.locator("#slider img[src$='camera-starry-night.jpg']")).to_be_visible()
    assert not page.locator("#viewfinder video").evaluate("video => video.srcObject.active")


def test_a_photo_can_be_dropped_on_a_filled_box(painted_page, photo, tmp_path):
    photo(50, 40).save(file := tmp_path / "other.png")
    drop(painted_page.locator("#photo img"), file.name, file.read_bytes())
    assert result(painted_page, "50×40") == stylize(file, "starry-night")


@pytest.mark.cxx
def test_compare_follows_the_style(page, photo_file):
    upload(page, photo_file)
    expect(page.locator("#timer")).to_contain_text("70×45")
    page.get_by_role("tab", name="Compare").click()
    expect(page.locator("#race .bars")).to_contain_text("PyTorch fp32")
    expect(page.locator("#race .figures")).to_contain_text("than PyTorch fp32")
    expect(page.locator("#race .figures")).to_contain_text("from file to file")
    page.get_by_title("The Kiss").click()
    expect(page.locator("#pair img[src*='photo-kiss']").first).to_be_visible()


def test_the_photo_the_mask_and_the_painting_stay_until_a_new_photo_has_arrived(
    painted_page, photo_file
):
    page, message = painted_page, painted_page.locator("#photo-message")
    open_tab(page, "Mask")
    brush(page, (0.2, 0.02), (0.2, 0.98))
    masked = result(page, "a mask")
    with asks_only(page, "photo"):
        page.evaluate("navigator.clipboard.writeText('Dear diary')")
        page.locator("#paste").click()
        expect(message).to_have_text("There is no picture on the clipboard.")
        page.locator("#camera").click()
        page.locator("#viewfinder").get_by_text("Cancel").click()
        upload(page, {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"Dear diary"})
        expect(message).to_contain_text("Cannot read notes.jpg: it is not a picture")
    expect(page.locator("#photo img")).to_have_js_property("naturalWidth", 70)
    assert (result(page, "a mask"), has_ink(page)) == (masked, True)
    upload(page, photo_file)
    expect(page.locator("#timer")).not_to_contain_text("a mask")
    expect(message).to_be_empty()


def test_an_example_sets_the_visitors_photo_and_mask_aside(painted_page):
    page = painted_page
    open_tab(page, "Mask")
    brush(page, (0.2, 0.02), (0.2, 0.98))
    masked = result(page, "a mask")
    for name in ("bee", "cat"):
        page.get_by_alt_text(f"Example: {name}").click()
    expect(page.locator("#slider img[src$='cat-starry-night.jpg']")).to_be_visible()
    assert not has_ink(page)
    reload(page)
    page.get_by_title("Back to your photo").click()
    assert (result(page, "a mask"), has_ink(page)) == (masked, True)
    expect(page.get_by_title("Back to your photo")).to_be_hidden()


def test_an_upload_is_shown_and_painted_as_the_library_reads_it(page, photo, heic, tmp_path):
    cat, exif = photo(64, 48), Image.Exif()
    exif[0x0112] = 6
    grey = np.array(cat.convert("L"))
    kinds = {
        "sideways.JPG": (cat, {"exif": exif}),
        "grey16.tif": (Image.fromarray(grey.astype(np.uint16) * 257), {}),
        "cmyk.jpg": (cat.convert("CMYK"), {}),
        "alpha.webp": (Image.fromarray(np.dstack([cat, grey])), {}),
        "animated.gif": (cat, {"save_all": True, "append_images": [cat.rotate(90)]}),
        "scan": (cat, {"format": "PNG"}),
    }
    # The files share a page. Each has a width of its own, so that none can pass for the last.
    for crop, (name, (image, options)) in enumerate(kinds.items()):
        image.crop((crop, crop, 64, 48)).save(tmp_path / name, **options)
    for file in [*(tmp_path / name for name in kinds), heic]:
        upload(page, file)
        expected = stylize(file, "starry-night")
        expect(page.locator("#timer")).to_contain_text("{}×{}".format(*expected.size))
        shown = page.locator("#photo img[src^='data:']")
        expect(shown).to_have_js_property("naturalWidth", expected.width)
        assert read_image(download(page).path()) == expected, file.name


def test_a_large_result_has_a_small_preview_and_a_whole_download(page, photo, tmp_path):
    photo(2600, 20).save(file := tmp_path / "été wide.png")
    upload(page, file)
    expect(page.locator("#timer")).to_contain_text("1024×8")
    page.get_by_label("Output size").select_option(label="Full size")
    preview = page.locator("#slider img[src$='starry-night-preview.jpg']")
    expect(preview).to_have_js_property("naturalWidth", 1300)
    saved = download(page)
    assert saved.suggested_filename == "été-wide-starry-night.png"
    assert read_image(saved.path()) == stylize(file, "starry-night", stroke="auto", sharp=True)


def test_the_timer_accounts_for_the_whole_request(painted_page):
    expect(painted_page.locator("#timer")).to_contain_text("On the server this request took")
    expect(painted_page.locator("#timer li")).to_contain_text(["Network", "JPEG"])


def test_one_click_is_one_request_and_a_time_that_is_shown_again_says_so(painted_page, photo_file):
    page = painted_page

    def click(target, stem, is_repeat):
        before = page.locator("#slider img").last.get_attribute("src")
        with asks_only(page, "paint"):
            target.click()
            expect(page.locator("#slider img").last).not_to_have_attribute("src", before)
            expect(page.locator("#timer .earlier")).to_have_count(is_repeat)
            assert download(page, "#download-jpeg").suggested_filename == f"photo-{stem}.jpg"

    click(page.locator("#styles input[value=kiss]"), "kiss", 0)
    click(page.locator("#styles input[value=starry-night]"), "starry-night", 1)
    click(page.locator("#paint"), "starry-night", 0)
    open_tab(page, "Adjust")
    click(page.get_by_label("Keep the photo’s colours"), "starry-night", 1)
    click(page.get_by_role("button", name="Reset"), "starry-night", 1)
    assert read_image(download(page).path()) == stylize(photo_file, "starry-night")


def test_an_example_or_an_upload_is_painted_once(page, heic):
    shown = page.locator("#photo img[src^='data:']")
    page.locator("#examples button").first.click()  # It is in the box already.
    expect(page.locator("#slider img[src$='bridge-starry-night.jpg']")).to_be_visible()
    with asks_only(page, "paint"):
        page.locator("#examples button").nth(2).click()
        expect(page.locator("#slider img[src$='bee-starry-night.jpg']")).to_be_visible()
        expect(page.locator("#photo img[src$='bee.jpg']")).to_be_visible()
    with asks_only(page, "photo", "paint"):
        upload(page, heic)
        expect(page.locator("#timer")).to_contain_text("48×64")
        expect(shown).to_have_js_property("naturalWidth", 48)
    expect(page.locator("#timer")).not_to_contain_text("Decoding")  # The check has decoded it.


def test_the_last_of_photos_that_come_during_a_painting_is_painted(page, photo_file):
    for index in (1, 2, 3):
        page.locator("#examples button").nth(index).click()
    upload(page, photo_file)
    expect(page.locator("#timer")).to_contain_text("70×45")
    expect(page.locator("#photo img")).to_have_js_property("naturalWidth", 70)
    assert read_image(download(page).path()) == stylize(photo_file, "starry-night")
