"""A visitor's own styles, in a real Chromium."""

import dataclasses
from urllib.parse import quote

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect

from styleforge import stylize
from styleforge.media.reading import read_image
from styleforge.styles.store import bundled_styles, find_style
from tests.web.browser import choose_files, download, open_tab, set_slider, upload

pytestmark = pytest.mark.browser

BUNDLED = len(bundled_styles())
NAME = '<b>"x"</b> ../é'
SAVE = "#own-style button:has-text('Download')"


def start_learning(page, painting, steps):
    open_tab(page, "Your own style")
    page.locator("#painting input[type=file]").set_input_files(painting)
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


def test_a_learned_style_is_that_visitors_alone(painted_page, visit, server, photo_file):
    start_learning(painted_page, photo_file, 10)
    expect(painted_page.locator("#lesson-status")).to_contain_text(f"Learned {NAME} in")
    own = painted_page.locator("#styles label").first
    expect(own).to_contain_text(NAME)
    assert "data:image" in own.locator("input").evaluate("e => getComputedStyle(e).backgroundImage")
    expect(painted_page.locator("#card div > p")).to_have_text([NAME, "Yours"])
    expect(painted_page.get_by_label("Enlarge the painting")).to_be_hidden()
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
    expect(painted_page.locator("#styles input")).to_have_count(BUNDLED)
    set_slider(painted_page, "Steps", 10)
    painted_page.locator("#learn").click()  # This would wait if the first job still ran.
    expect(painted_page.locator("#styles input")).to_have_count(BUNDLED + 1)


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
    page.get_by_role("button", name="Remove it").click()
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
    add(painted_page, photo_file)
    expect(painted_page.get_by_text("photo.png is not a StyleForge style file")).to_be_visible()
    add(painted_page, checkpoint)
    expect(painted_page.locator("#styles label").first).to_contain_text("candy")
    assert painted(painted_page, "candy") == stylize(photo_file, checkpoint)
