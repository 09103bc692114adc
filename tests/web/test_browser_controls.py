"""The controls, the mask, the sheet and many photos, in a real Chromium."""

import io
import re
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from styleforge import sheet, stylize
from styleforge.media.reading import read_image
from tests.web.browser import (
    asks_only,
    brush,
    cancel,
    choose_files,
    download,
    drop,
    has_ink,
    open_tab,
    result,
    set_slider,
    start_batch,
    upload,
)

pytestmark = pytest.mark.browser

SHOWN = """() => {
  const image = document.querySelector("#slider img[src$='night.jpg']");
  if (!image?.complete) return null;
  const canvas = document.createElement("canvas");
  canvas.getContext("2d").drawImage(image, 0, 0);
  return canvas.toDataURL();
}"""


def test_the_first_screen_shows_no_control(page):
    expect(page.locator(".slider:visible, canvas:visible")).to_have_count(0)


def test_the_network_is_a_choice(painted_page, photo_file):
    open_tab(painted_page, "Adjust")
    painted_page.locator("#network").get_by_label("Steady").check()
    expected = stylize(photo_file, "starry-night", network="steady")
    assert result(painted_page, "the steady network") == expected


def test_each_control_gives_the_librarys_picture_until_reset(painted_page, photo_file):
    open_tab(painted_page, "Adjust")
    set_slider(painted_page, "Strength", 60)
    expected = stylize(photo_file, "starry-night", strength=0.6)
    assert result(painted_page, "strength 60%") == expected
    set_slider(painted_page, "Stroke size", 2)
    expect(painted_page.locator("#timer")).to_contain_text("35×22 and its fine pass at 70×45")
    sharp = stylize(photo_file, "starry-night", strength=0.6, stroke=2, sharp=True)
    assert result(painted_page, "strokes ×2") == sharp
    painted_page.get_by_label("Keep large strokes sharp").uncheck()
    expect(painted_page.locator("#timer")).to_contain_text("The network alone at 35×22")
    expect(painted_page.locator("#timer")).to_contain_text("The picture is 70×45.")
    painted_page.get_by_label("Keep the photo’s colours").check()
    painted_page.get_by_label("Blend with").select_option(label="The Kiss")
    set_slider(painted_page, "Its share", 25)
    assert result(painted_page, "75% The Starry Night + 25% The Kiss") == stylize(
        photo_file, {"starry-night": 3, "kiss": 1}, strength=0.6, stroke=2, keep_colors=True
    )
    painted_page.get_by_role("button", name="Reset").click()
    expect(painted_page.locator("#timer")).not_to_contain_text("With")
    assert result(painted_page, "70×45") == stylize(photo_file, "starry-night")


def test_the_keyboard_and_a_number_out_of_range(painted_page):
    open_tab(painted_page, "Adjust")
    painted_page.get_by_role("slider", name="Strength").press("ArrowLeft")
    expect(painted_page.locator("#timer")).to_contain_text("strength 99%")
    for key in ("ArrowDown", "ArrowDown"):
        painted_page.get_by_label("Blend with").press(key)
    expect(painted_page.locator("#timer")).to_contain_text("50% The Starry Night + 50%")
    set_slider(painted_page, "Stroke size", 99)
    expect(painted_page.locator("#timer")).to_contain_text("strokes ×4")
    expect(painted_page.get_by_role("spinbutton", name="Stroke size")).to_have_value("4")


def test_a_drawn_mask(painted_page, photo_file):
    photo, whole = np.array(read_image(photo_file)), np.array(stylize(photo_file, "starry-night"))
    open_tab(painted_page, "Mask")
    painted_page.get_by_label("Brush").fill("30")
    brush(painted_page, (0.2, 0.02), (0.2, 0.98))
    inside = np.array(result(painted_page, "a mask"))
    assert np.array_equal(inside[:, 8:20], whole[:, 8:20])
    assert np.array_equal(inside[:, 30:], photo[:, 30:])
    painted_page.get_by_label("Paint the rest").check()
    painted_page.get_by_role("button", name="Erase").click()
    painted_page.get_by_role("button", name="Clear").click()  # It also ends the erasing.
    expect(painted_page.locator("#timer")).not_to_contain_text("a mask")
    unmasked = painted_page.wait_for_function(SHOWN).json_value()
    brush(painted_page, (0.2, 0.02), (0.2, 0.98))
    outside = np.array(result(painted_page, "a mask"))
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
    with asks_only(painted_page, "mask", "paint"):
        choose_files(painted_page, button, mask)
        assert result(painted_page, "a mask") == masked
    choose_files(painted_page, button, {"name": "a.png", "mimeType": "image/png", "buffer": b"No"})
    expect(painted_page.get_by_text("Cannot read a.png")).to_be_visible()
    assert result(painted_page, "a mask") == masked
    assert has_ink(painted_page)
    photo(50, 40).save(other := tmp_path / "other.png")
    with asks_only(painted_page, "photo", "paint"):
        upload(painted_page, other)
        assert result(painted_page, "50×40") == stylize(other, "starry-night")
    assert not has_ink(painted_page)


def test_a_brush_stroke_is_one_painting_and_is_sent_once(painted_page):
    page, uploads = painted_page, []
    page.on("request", lambda request: uploads.append("/gradio_api/upload" in request.url))
    open_tab(page, "Mask")
    with asks_only(page, "paint"):
        brush(page, (0.2, 0.02), (0.2, 0.98))
        expect(page.locator("#timer")).to_contain_text("a mask")
    with asks_only(page, "paint"):
        page.locator("#paint").click()
        expect(page.locator("#timer .earlier")).to_have_count(0)
    expect(page.locator("#timer")).to_contain_text("a mask")
    assert sum(uploads) == 1


def test_the_sheet_is_painted_once_and_states_its_settings(painted_page, photo_file):
    page = painted_page
    with asks_only(page, "sheet"):
        open_tab(page, "All styles")
        saved = download(page, "#save-sheet-png")
        expect(page.locator("#size")).to_be_hidden()
        open_tab(page, "Paint")
        open_tab(page, "All styles")
        page.get_by_title("The Kiss").click()
    assert saved.suggested_filename == "photo-styles.png"
    assert read_image(saved.path()) == sheet(photo_file)
    open_tab(page, "Adjust")
    set_slider(page, "Strength", 50)
    assert read_image(download(page, "#save-sheet-png").path()) == sheet(photo_file, strength=0.5)
    expect(page.locator("#sheet-status")).to_contain_text("With strength 50%.")


def test_the_sheet_holds_no_painting_up_and_is_cancelled(page):
    status = page.locator("#sheet-status")
    open_tab(page, "All styles")
    expect(status).to_contain_text(re.compile(r"Painted [1-9]\d* of"))
    open_tab(page, "Paint")
    page.locator("#paint").click()
    expect(page.locator("#timer")).to_contain_text("Waiting for a turn")
    open_tab(page, "All styles")
    with asks_only(page):
        cancel(page)
        expect(status).to_contain_text("Stopped.")
    expect(page.locator("#save-sheet-png")).to_be_disabled()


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
    expect(page.locator("#many li")).to_have_count(4)
    page.get_by_role("button", name="Paint them all").click()
    with zipfile.ZipFile(download(page, "#save-many").path()) as packed:
        painted = [read_image(io.BytesIO(packed.read(name))) for name in ("a.png", "a-2.png")]
        assert Image.open(packed.open("file.jpg")).quantization[0][0] == 16  # This is quality 50.
    assert painted == [stylize(file, "starry-night") for file in files[:2]]
    expect(page.locator("#many-status")).to_contain_text("._a.jpg: it is not a picture")


def test_a_cancelled_batch_gives_the_photos_that_were_painted(page, photo, tmp_path):
    files = [tmp_path / f"{number}.jpg" for number in range(40)]
    for file in files:
        photo(800, 600).save(file)
    start_batch(page, files)
    expect(page.locator("#many-status")).to_contain_text(re.compile(r"Painted [1-9]\d* of 40"))
    cancel(page)
    with zipfile.ZipFile(download(page, "#save-many").path()) as packed:
        sizes = [read_image(io.BytesIO(packed.read(name))).size for name in packed.namelist()]
    assert set(sizes) == {(800, 600)} and len(sizes) < 40
    expect(page.locator("#many-status")).to_contain_text(f"Stopped. Painted {len(sizes)} of 40")


def test_a_cancelled_rerun_leaves_the_whole_batch(page, photo, tmp_path):
    photo(640, 480).save(file := tmp_path / "a.jpg")
    start_batch(page, [file] * 16)
    expect(page.locator("#save-many")).to_be_enabled()
    page.locator("#paint-many").click()
    expect(page.locator("#many-status .progress")).to_contain_text("Painted")
    cancel(page)
    expect(page.locator("#many-status .message")).to_contain_text("Stopped.")
    assert len(zipfile.ZipFile(download(page, "#save-many").path()).namelist()) == 16


def test_a_file_over_the_limit_leaves_the_good_ones(page, photo_file, tmp_path):
    with (large := tmp_path / "large.png").open("wb") as file:
        file.truncate(201 * 2**20)
    open_tab(page, "Many photos")
    page.locator("#many input").set_input_files([photo_file, large])
    expect(page.locator("#many-message")).to_contain_text("large.png is over")
    drop(page.locator("#many li"), "dropped.png", photo_file.read_bytes())
    expect(page.locator("#many li span")).to_have_text(["photo.png", "dropped.png"])
