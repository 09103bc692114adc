"""A visitor's own styles, in a real Chromium."""

import base64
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
from styleforge.files import slug
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.styles.store import bundled_styles, find_style
from tests.web.browser import cancel, choose_files, download, open_tab, reload, set_slider, upload

pytestmark = pytest.mark.browser

BUNDLED = len(bundled_styles())
NAME = '<b>"x"</b> ../é'
SAVE = "#save-style"


def add_picture(page, file):
    choose_files(page, page.locator("#your-picture"), file)
    expect(page.locator("#refine")).to_be_visible()


def start_learning(page, painting, steps):
    add_picture(page, painting)
    page.locator("#refine").click()
    expect(page.locator("#style-picture[src^='data:']")).to_be_visible()
    page.get_by_label("Name", exact=True).fill(NAME)
    set_slider(page, "Steps", steps)
    page.locator("#learn").click()


def add(page, file):
    open_tab(page, "Your own style")
    choose_files(page, page.locator("#add-style"), file)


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
    tile = painted_page.locator("#styles > :first-child#your-picture")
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
    reload(page)  # The browser keeps the picture too.
    shown = page.locator("#slider img").last
    expect(shown).to_have_attribute("src", re.compile("weave"))
    before = shown.get_attribute("src")
    page.locator("#choose-part").click()
    stage = page.locator("#part .canvas")
    stage.hover(position={"x": 400, "y": 100})
    page.mouse.down()
    page.mouse.move(2000, 2000)
    page.mouse.up()
    stage.press("ArrowUp")
    with page.expect_request("**/page/actions/style") as sent:
        page.get_by_text("Use this part").click()
    expect(shown).not_to_have_attribute("src", before)
    left, top, right, bottom = sent.value.post_data_json["box"]
    assert (left > 0.5, right, bottom) == (True, 1, pytest.approx(0.97))
    part = read_image(weave).crop((int(200 * left), int(120 * top), 200, math.ceil(120 * bottom)))
    assert_painted_in(page, photo_file, part)
    reload(page)
    expect(page.locator("#styles input")).to_have_count(BUNDLED + 1)
    assert_painted_in(page, photo_file, part)


def test_a_learned_style_is_that_visitors_alone(painted_page, visit, server, photo_file):
    start_learning(painted_page, photo_file, 10)
    expect(painted_page.locator("#refining-status")).to_contain_text(f"Made {NAME} in")
    own = painted_page.locator("#styles label").first
    expect(own).to_contain_text(NAME)
    assert "data:image" in own.locator("input").evaluate("e => getComputedStyle(e).backgroundImage")
    expect(painted_page.locator("#card p")).to_have_text([NAME, "Yours, refined"])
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
    expect(painted_page.locator("#refining-status")).to_contain_text("of 2000")
    expect(painted_page.locator("#preview img")).to_be_visible()
    left, right = (each.bounding_box() for each in painted_page.locator("#refining figure").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
    painted_page.get_by_title("The Kiss").click()
    assert painted(painted_page, "kiss") == stylize(photo_file, "kiss")
    open_tab(painted_page, "Your own style")
    cancel(painted_page)
    expect(painted_page.locator("#refining-status")).to_contain_text("Stopped")
    expect(painted_page.locator("#styles input")).to_have_count(BUNDLED + 1)
    expect(painted_page.locator("#learn")).to_be_hidden()  # The Kiss has no picture to refine on.
    painted_page.locator("#styles label").first.click()
    set_slider(painted_page, "Steps", 10)
    painted_page.locator("#learn").click()  # This would wait if the first job still ran.
    expect(painted_page.locator("#styles input")).to_have_count(BUNDLED + 2)


def test_the_browser_keeps_a_style_until_it_is_removed(page, photo_file, tmp_path):
    dataclasses.replace(find_style("violin"), name="kiss").save(file := tmp_path / "a.safetensors")
    add(page, file)
    first = page.locator("#styles label").first
    expect(first).to_contain_text("kiss 2")
    expect(page.locator("#learn-message")).to_contain_text("“kiss 2” and not “kiss”")
    reload(page)
    expect(first).to_contain_text("kiss 2")
    upload(page, photo_file)
    assert painted(page, "kiss-2") == stylize(photo_file, "violin")
    open_tab(page, "Adjust")
    page.get_by_label("Blend with").select_option(label="kiss 2")
    open_tab(page, "Style")
    page.once("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(page.locator("#styles input")).to_have_count(BUNDLED)
    assert painted(page, "starry-night") == stylize(photo_file, "starry-night")
    reload(page)
    expect(page.locator("#styles input")).to_have_count(BUNDLED)


def test_two_open_pages_keep_two_styles_of_one_name(page, server, tmp_path):
    second = page.context.new_page()
    second.goto(server)
    reload(second)
    for each, like in ((page, "violin"), (second, "scream")):
        dataclasses.replace(find_style(like), name="mine").save(tmp_path / like)
        add(each, tmp_path / like)
        expect(each.locator("#own-style")).to_be_visible()
    reload(page)
    expect(page.locator("#styles label:has-text('Yours')")).to_have_text(
        ["mine 2 Yours", "mine Yours"]
    )


def test_a_checkpoint_is_kept_and_a_file_that_is_none_is_refused(
    painted_page, checkpoint, photo_file
):
    page, message = painted_page, painted_page.locator("#learn-message")
    for name in ("candy", "candy 2"):
        add(page, checkpoint)
        expect(page.locator("#card .title")).to_have_text(name)
    (notes := photo_file.with_name("notes.txt")).write_text("no style")
    add(page, notes)
    expect(message).to_have_text(re.compile("^notes.txt is not a StyleForge style file"))
    reload(page)
    assert painted(page, "candy-2") == stylize(photo_file, checkpoint)


def test_a_style_that_the_browser_cannot_keep_is_announced_and_still_paints(
    painted_page, photo_file, weave
):
    page = painted_page
    page.evaluate(
        """() => {
          IDBObjectStore.prototype.put = () => { throw Error("QuotaExceededError"); };
        }"""
    )
    add_picture(page, weave)
    assert_painted_in(page, photo_file, weave)
    expect(page.locator("#storage")).to_contain_text("could not keep the style “weave”")


def test_the_styles_that_the_first_release_stored_open_whole(page, photo_file, root):
    """That release kept each file in localStorage as base64, under the time of its making."""
    file = root / "tests/styles/released/version-1.safetensors"
    stored = base64.b64encode(file.read_bytes()).decode()
    kept = {"01790000000000000001": stored, "01790000000000000002": stored, "0": "damaged"}
    page.evaluate(
        "kept => { for (const key in kept) localStorage['styleforge/style/' + key] = kept[key]; }",
        kept,
    )
    name = find_style(file).name
    for _ in range(2):
        reload(page)
        expect(page.locator("#styles label:has-text('Yours')")).to_have_text(
            [f"{name} 2 Yours", f"{name} Yours"]
        )
    expect(page.locator("#style-message")).to_contain_text("1 of the styles")
    assert page.evaluate("localStorage['styleforge/style/0']") == "damaged"
    upload(page, photo_file)
    page.get_by_title(name, exact=True).click()
    assert painted(page, slug(name, "")) == stylize(photo_file, file)
    assert stylize(photo_file, download(page, SAVE).path()) == stylize(photo_file, file)
