"""The controls, the mask, the sheet and many photos, in a real Chromium."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from styleforge import sheet, stylize
from styleforge.media.reading import read_image
from tests.web.browser import choose_files, download, one_event, open_tab, set_slider, upload

pytestmark = pytest.mark.browser

SHOWN = """() => {
  const image = document.querySelector("#slider img[src$='night.jpg']");
  if (!image?.complete) return null;
  const canvas = document.createElement("canvas");
  canvas.getContext("2d").drawImage(image, 0, 0);
  return canvas.toDataURL();
}"""

HAS_INK = """() => document.querySelector("mask-pad").pen
  .getImageData(0, 0, 1024, 1024).data.some(Boolean)"""


def result_with(page, words):
    expect(page.locator("#timer")).to_contain_text(words)
    return read_image(download(page).path())


def brush(page, *points):
    box = page.get_by_label("Mask", exact=True).and_(page.locator("canvas")).bounding_box()
    for index, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if index == 0:
            page.mouse.down()
    page.mouse.up()


def test_the_first_screen_shows_no_control(page):
    expect(page.locator("input[type=range]:visible, canvas:visible")).to_have_count(0)


def test_the_network_is_a_choice(painted_page, photo_file):
    open_tab(painted_page, "Adjust")
    painted_page.get_by_label("Steady").check()
    expected = stylize(photo_file, "starry-night", network="steady")
    assert result_with(painted_page, "the steady network") == expected


def test_each_control_gives_the_librarys_picture_until_reset(painted_page, photo_file):
    open_tab(painted_page, "Adjust")
    set_slider(painted_page, "Strength", 60)
    expected = stylize(photo_file, "starry-night", strength=0.6)
    assert result_with(painted_page, "strength 60%") == expected
    set_slider(painted_page, "Stroke size", 2)
    expect(painted_page.locator("#timer")).to_contain_text("35×22 and its fine pass at 70×45")
    sharp = stylize(photo_file, "starry-night", strength=0.6, stroke=2, sharp=True)
    assert result_with(painted_page, "strokes ×2") == sharp
    painted_page.get_by_label("Keep large strokes sharp").uncheck()
    expect(painted_page.locator("#timer")).to_contain_text("The network alone at 35×22")
    painted_page.get_by_label("Keep the photo’s colours").check()
    painted_page.get_by_label("Blend with").click()
    painted_page.get_by_role("option", name="The Kiss").click()
    set_slider(painted_page, "Its share", 25)
    assert result_with(painted_page, "75% The Starry Night + 25% The Kiss") == stylize(
        photo_file, {"starry-night": 3, "kiss": 1}, strength=0.6, stroke=2, keep_colors=True
    )
    painted_page.get_by_role("button", name="Reset").click()
    expect(painted_page.locator("#timer")).not_to_contain_text("With")
    assert result_with(painted_page, "70×45") == stylize(photo_file, "starry-night")


def test_the_keyboard_and_a_number_out_of_range(painted_page):
    open_tab(painted_page, "Adjust")
    painted_page.get_by_label("range slider for Strength").press("ArrowLeft")
    expect(painted_page.locator("#timer")).to_contain_text("strength 99%")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        painted_page.get_by_label("Blend with").press(key)
    expect(painted_page.locator("#timer")).to_contain_text("50% The Starry Night + 50%")
    set_slider(painted_page, "Stroke size", 99)
    expect(painted_page.locator("#timer")).to_contain_text("strokes ×4")
    expect(painted_page.locator(".toast-body")).to_have_count(0)


def test_a_drawn_mask(painted_page, photo_file):
    photo, whole = np.array(read_image(photo_file)), np.array(stylize(photo_file, "starry-night"))
    open_tab(painted_page, "Mask")
    painted_page.get_by_label("Brush").fill("30")
    brush(painted_page, (0.2, 0.02), (0.2, 0.98))
    inside = np.array(result_with(painted_page, "a mask"))
    assert np.array_equal(inside[:, 8:20], whole[:, 8:20])
    assert np.array_equal(inside[:, 30:], photo[:, 30:])
    painted_page.get_by_label("Paint the rest").check()
    painted_page.get_by_role("button", name="Clear", exact=True).last.click()
    expect(painted_page.locator("#timer")).not_to_contain_text("a mask")
    unmasked = painted_page.wait_for_function(SHOWN).json_value()
    brush(painted_page, (0.2, 0.02), (0.2, 0.98))
    outside = np.array(result_with(painted_page, "a mask"))
    assert np.array_equal(outside[:, 8:20], photo[:, 8:20])
    assert np.array_equal(outside[:, 30:], whole[:, 30:])
    painted_page.get_by_role("button", name="Erase").click()
    for x in (0.1, 0.3):
        brush(painted_page, (x, 0.02), (x, 0.98))
    painted_page.wait_for_function(
        f"pixels => ({SHOWN})() === pixels", arg=unmasked, timeout=90_000
    )


def test_a_mask_from_a_file_goes_with_its_photo(painted_page, photo_file, photo, tmp_path):
    Image.linear_gradient("L").save(mask := tmp_path / "mask.tif")
    open_tab(painted_page, "Mask")
    button = painted_page.get_by_role("button", name="Use a mask from a file")
    masked = stylize(photo_file, "starry-night", mask=mask)
    with one_event(painted_page):
        choose_files(painted_page, button, mask)
        assert result_with(painted_page, "a mask") == masked
    choose_files(painted_page, button, {"name": "a.png", "mimeType": "image/png", "buffer": b"No"})
    expect(painted_page.get_by_text("Cannot read a.png")).to_be_visible()
    assert result_with(painted_page, "a mask") == masked
    assert painted_page.evaluate(HAS_INK)
    photo(50, 40).save(other := tmp_path / "other.png")
    with one_event(painted_page):
        upload(painted_page, other)
        assert result_with(painted_page, "50×40") == stylize(other, "starry-night")
    assert not painted_page.evaluate(HAS_INK)


def test_a_brush_stroke_is_one_event_and_is_sent_once(painted_page):
    open_tab(painted_page, "Mask")
    with one_event(painted_page) as events:
        brush(painted_page, (0.2, 0.02), (0.2, 0.98))
        expect(painted_page.locator("#timer")).to_contain_text("a mask")
    assert "data:image" in events[0].post_data
    with one_event(painted_page) as events:
        painted_page.locator("#paint").click()
        expect(painted_page.locator("#timer .earlier")).to_have_count(0)
    assert "data:image" not in events[0].post_data
    expect(painted_page.locator("#timer")).to_contain_text("a mask")


def test_the_sheet(painted_page, photo_file):
    open_tab(painted_page, "All styles")
    saved = download(painted_page, "#save-sheet-png")
    assert saved.suggested_filename == "photo-styles.png"
    assert read_image(saved.path()) == sheet(photo_file)


def test_many_photos_of_one_name_and_a_bad_one(page, photo, tmp_path):
    files = [tmp_path / "a.png", tmp_path / "trip/a.png", tmp_path / "._a.jpg", tmp_path / ".jpg"]
    files[1].parent.mkdir()
    photo(30, 20).save(files[0])
    photo(20, 30).save(files[1])
    files[2].write_text("Dear diary")
    photo(30, 20).save(files[3], "JPEG")
    open_tab(page, "Many photos")
    set_slider(page, "JPEG quality", 50)
    page.locator("#many input[type=file]").set_input_files(files)
    expect(page.locator("#many .file-preview tr")).to_have_count(4)
    page.get_by_role("button", name="Paint them all").click()
    with zipfile.ZipFile(download(page, "#save-many").path()) as packed:
        painted = [read_image(io.BytesIO(packed.read(name))) for name in ("a.png", "a-2.png")]
        assert Image.open(packed.open("file.jpg")).quantization[0][0] == 16  # This is quality 50.
    assert painted == [stylize(file, "starry-night") for file in files[:2]]
    expect(page.locator("#many-status")).to_contain_text("._a.jpg: it is not a picture")
