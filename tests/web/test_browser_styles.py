"""A visitor's own styles, in a real Chromium."""

import dataclasses
import math
import re
from urllib.parse import quote

import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect

from styleforge import stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.styles.store import bundled_styles, find_style
from tests.web.browser import choose_files, download, open_tab, set_slider, upload

pytestmark = pytest.mark.browser

BUNDLED = len(bundled_styles())
NAME = '<b>"x"</b> ../é'
SAVE = "#own-style button:has-text('Download')"


def add_picture(page, file):
    choose_files(page, page.locator("#your-picture"), file)
    expect(page.locator("#refine")).to_be_visible()


def start_learning(page, painting, steps):
    add_picture(page, painting)
    page.locator("#refine").click()
    expect(page.locator("#painting img[src^='data:']")).to_be_visible()
    page.get_by_label("Name").fill(NAME)
    set_slider(page, "Steps", steps)
    page.locator("#learn").click()


def add(page, file):
    open_tab(page, "Your own style")
    choose_files(page, page.get_by_role("button", name="Add a style file"), file)


def painted(page, name):
    open_tab(page, "Paint")
    expect(page.locator(f"#slider img[src$='photo-{quote(name)}.jpg']")).to_be_visible()
    return read_image(download(page).path())


SEND = """(tile, [how, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "weave.png", { type: "image/png" }));
  const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
  tile.dispatchEvent(new (how === "drop" ? DragEvent : ClipboardEvent)(how, options));
}"""


@pytest.fixture
def weave(tmp_path):
    """Red stripes on the left, and blue ones on the right."""
    pixels = np.full((120, 200, 3), 240, np.uint8)
    pixels[::4, :100], pixels[::4, 100:] = (200, 0, 0), (0, 0, 200)
    Image.fromarray(pixels).save(file := tmp_path / "weave.png")
    return file


def assert_painted_in(page, photo_file, picture):
    """A GPU's encoder and a CPU's differ in their last bits."""
    ours, theirs = painted(page, "weave"), stylize(photo_file, picture)
    assert psnr(to_batch(ours), to_batch(theirs)) > 35


@pytest.mark.parametrize("how", ["click", "drop", "paste"])
def test_the_first_tile_paints_in_a_picture_at_once(painted_page, photo_file, weave, how):
    tile = painted_page.locator("#styles .wrap > :first-child#your-picture")
    if how == "click":
        choose_files(painted_page, tile, weave)
    else:
        tile.hover()
        tile.evaluate(SEND, [how, list(weave.read_bytes())])
    assert_painted_in(painted_page, photo_file, weave)
    expect(painted_page.get_by_label("Enlarge the painting")).to_be_visible()


def test_a_part_of_the_picture_replaces_the_style_in_the_browser_too(
    painted_page, photo_file, weave
):
    page = painted_page
    add_picture(page, weave)
    page.wait_for_function("Object.keys(styleforge.storedStyles()).length")
    whole, shown = page.evaluate("styleforge.storedStyles()"), page.locator("#slider img").last
    expect(shown).to_have_attribute("src", re.compile("weave"))
    before = shown.get_attribute("src")
    page.locator("#choose-part").click()
    stage = page.locator("style-picture .stage")
    stage.hover(position={"x": 400, "y": 100})
    page.mouse.down()
    page.mouse.move(2000, 2000)
    page.mouse.up()
    stage.press("ArrowUp")
    page.get_by_text("Use this part").click()
    expect(shown).not_to_have_attribute("src", before)
    left, top, right, bottom = page.locator("style-picture").evaluate("e => e.choice.box")
    assert (left > 0.5, right, bottom) == (True, 1, pytest.approx(0.97))
    part = read_image(weave).crop((int(200 * left), int(120 * top), 200, math.ceil(120 * bottom)))
    assert_painted_in(page, photo_file, part)
    stored = page.evaluate("styleforge.storedStyles()")
    assert stored.keys() == whole.keys()
    assert stored != whole
    page.reload()
    upload(page, photo_file)
    page.locator("#styles label:has-text('weave')").click()
    assert_painted_in(page, photo_file, part)
    expect(page.locator("#refine")).to_be_hidden()


def test_a_learned_style_is_that_visitors_alone(painted_page, visit, server, photo_file):
    start_learning(painted_page, photo_file, 10)
    expect(painted_page.locator("#lesson-status")).to_contain_text(f"Made {NAME} in")
    own = painted_page.locator("#styles label").first
    expect(own).to_contain_text(NAME)
    assert "data:image" in own.locator("input").evaluate("e => getComputedStyle(e).backgroundImage")
    expect(painted_page.locator("#card div > p")).to_have_text([NAME, "Yours, refined"])
    file = download(painted_page, SAVE)
    assert file.suggested_filename == "b-x-b-é.safetensors"
    assert painted(painted_page, "b-x-b-é") == stylize(photo_file, file.path())

    other = visit()
    expect(other.locator("#styles input")).to_have_count(BUNDLED)
    with pytest.raises(AppError, match="There is no style"):
        Client(server, verbose=False).predict(handle_file(photo_file), NAME, api_name="/stylize")
    add(other, file.path())
    expect(other.locator("#styles label").first).to_contain_text(NAME)


def test_learning_shows_its_progress_holds_nobody_up_and_is_cancelled(painted_page, photo_file):
    start_learning(painted_page, photo_file, 2000)
    expect(painted_page.locator("#lesson-status")).to_contain_text("of 2000")
    expect(painted_page.locator("#preview img")).to_be_visible()
    painted_page.get_by_text("The Kiss").first.click()
    assert painted(painted_page, "kiss") == stylize(photo_file, "kiss")
    open_tab(painted_page, "Your own style")
    painted_page.locator("#cancel").click()
    expect(painted_page.locator("#lesson-status")).to_contain_text("Stopped")
    expect(painted_page.locator("#styles input")).to_have_count(BUNDLED + 1)
    painted_page.locator("#learn").click()
    expect(painted_page.locator(".toast-body")).to_contain_text("Add a picture first")
    painted_page.locator("#styles label").first.click()
    set_slider(painted_page, "Steps", 10)
    painted_page.locator("#learn").click()  # This would wait if the first job still ran.
    expect(painted_page.locator("#styles input")).to_have_count(BUNDLED + 2)


def test_the_browser_keeps_a_style_until_it_is_removed(page, photo_file, tmp_path):
    dataclasses.replace(find_style("violin"), name="kiss").save(file := tmp_path / "a.safetensors")
    add(page, file)
    first = page.locator("#styles label").first
    expect(first).to_contain_text("kiss 2")
    page.wait_for_function("Object.keys(styleforge.storedStyles()).length")
    page.reload()
    expect(first).to_contain_text("kiss 2")
    upload(page, photo_file)
    expect(page.locator("#timer")).to_contain_text("70×45")
    first.click()
    open_tab(page, "Adjust")
    page.get_by_label("Blend with").click()
    page.get_by_role("option", name="kiss 2").click()
    open_tab(page, "Style")
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.locator("#styles input")).to_have_count(BUNDLED)
    page.wait_for_function("!Object.keys(styleforge.storedStyles()).length")
    assert painted(page, "starry-night") == stylize(photo_file, "starry-night")
    expect(page.locator(".toast-body")).to_have_count(0)


def test_two_open_pages_keep_two_styles_of_one_name(page, server, tmp_path):
    second = page.context.new_page()
    second.goto(server)
    for count, (each, like) in enumerate(((page, "violin"), (second, "scream")), 1):
        dataclasses.replace(find_style(like), name="mine").save(tmp_path / like)
        add(each, tmp_path / like)
        each.wait_for_function(f"Object.keys(styleforge.storedStyles()).length == {count}")
    page.reload()
    expect(page.locator("#styles label:has-text('Yours')")).to_have_text(
        ["mine 2 Yours", "mine Yours"]
    )


def test_a_checkpoint_and_a_file_that_is_none(painted_page, checkpoint, photo_file):
    (notes := photo_file.with_name("notes.txt")).write_text("no style")
    add(painted_page, notes)
    expect(painted_page.get_by_text("notes.txt is not a StyleForge style file")).to_be_visible()
    add(painted_page, checkpoint)
    expect(painted_page.locator("#styles label").first).to_contain_text("candy")
    assert painted(painted_page, "candy") == stylize(photo_file, checkpoint)
