"""The page in a real Chromium."""

import numpy as np
import pytest
import torch
from playwright.sync_api import expect, sync_playwright

from styleforge import stylize
from styleforge.media.reading import read_image

pytestmark = pytest.mark.browser

expect.set_options(timeout=90_000)
FAKE_CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FAKE_CAMERA)


@pytest.fixture
def page(browser, server):
    page = browser.new_page(
        viewport={"width": 1366, "height": 768}, permissions=["clipboard-read", "clipboard-write"]
    )
    page.route(lambda url: not url.startswith(server), lambda route: route.abort())
    page.goto(server)
    expect(page.locator("#styles input")).to_have_count(16)
    yield page
    page.close()


def upload(page, file):
    with page.expect_file_chooser() as opened:
        page.get_by_label("Upload file").click()
    opened.value.set_files(file)


def copy(page, png):
    page.evaluate(
        "bytes => navigator.clipboard.write([new ClipboardItem("
        "{'image/png': new Blob([new Uint8Array(bytes)], {type: 'image/png'})})])",
        list(png.read_bytes()),
    )


def download(page):
    with page.expect_download() as started:
        page.locator("#download").click()
    return started.value


def test_one_click_paints_on_a_first_visit(page):
    page.locator("#styles input").first.click()
    expect(page.locator("#timer")).to_contain_text("1024×750")
    expect(page.locator("#slider img[src$='bridge-starry-night.png']")).to_be_visible()
    if not torch.cuda.is_available():
        expect(page.locator(".status")).to_contain_text("Painting with stock PyTorch")
        expect(page.locator("#timer")).to_contain_text("PyTorch fp32 on")
        expect(page.locator("#backend input").first).to_be_disabled()


def test_upload_paint_and_download(page, photo_file):
    upload(page, photo_file)
    expect(page.locator("#timer")).to_contain_text("70×45")
    page.get_by_text("The Great Wave").click()
    expect(page.locator("#slider img[src$='photo-great-wave.png']")).to_be_visible()
    saved = download(page)
    assert saved.suggested_filename == "photo-great-wave.png"
    assert np.array_equal(read_image(saved.path()), stylize(photo_file, "great-wave"))


def test_an_example_at_another_size(page):
    page.get_by_label("Output size").click()
    page.get_by_role("option", name="512 px").click()
    expect(page.locator("#timer")).to_contain_text("512×375")
    page.locator("#examples button").nth(2).click()
    expect(page.locator("#slider img[src$='bee-starry-night.png']")).to_be_visible()
    assert read_image(download(page).path()).width == 512


def test_a_pasted_photo(page, photo_file):
    copy(page, photo_file)
    page.get_by_label("Paste from clipboard").click()
    expect(page.locator("#timer")).to_contain_text("70×45")


def test_ctrl_v_pastes_too(page, photo_file):
    copy(page, photo_file)
    page.keyboard.press("Control+V")
    expect(page.locator("#timer")).to_contain_text("70×45")


def test_a_photo_from_the_camera(page):
    page.get_by_label("Capture from camera").click()
    page.get_by_text("Click to Access Webcam").click()
    page.wait_for_function("document.querySelector('#photo video').currentTime > 0")
    page.get_by_label("capture photo").click()
    expect(page.locator("#slider img[src$='-starry-night.png']")).to_be_visible()


def test_compare_follows_the_style(page, photo_file):
    upload(page, photo_file)
    expect(page.locator("#timer")).to_contain_text("70×45")
    page.get_by_role("tab", name="Compare").click()
    expect(page.locator("#race .bars")).to_contain_text("PyTorch fp32")
    page.get_by_text("The Kiss").click()
    expect(page.locator("#pair img[src*='photo-kiss']").first).to_be_visible()


def test_a_bad_file_gets_one_sentence_and_the_page_goes_on(page, photo_file):
    upload(page, {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"Dear diary"})
    expect(page.get_by_text("Cannot read notes.jpg: it is not a picture").first).to_be_visible()
    expect(page.locator("#timer")).to_contain_text("Upload a photo")
    assert page.get_by_text("Cannot read notes.jpg").count() == 1
    upload(page, photo_file)
    expect(page.locator("#timer")).to_contain_text("70×45")


def test_nothing_sticks_out_on_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 740})
    for part in ("header", "#photo", "#styles", "#slider", "#backend", "#download"):
        box = page.locator(part).first.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 375, part
