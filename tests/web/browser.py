"""What a visitor does, for the tests that drive the page."""

import contextlib

from playwright.sync_api import expect

from styleforge.media.reading import read_image

expect.set_options(timeout=90_000)


def choose_files(page, opener, files):
    with page.expect_file_chooser() as opened:
        opener.click()
    opened.value.set_files(files)


def upload(page, file):
    choose_files(page, page.locator("#upload"), file)


def drop(target, name, data):
    target.evaluate(
        """(target, [name, bytes]) => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
          target.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer }));
        }""",
        [name, list(data)],
    )


def download(page, button="#download-png"):
    expect(page.locator(button)).to_be_enabled()
    with page.expect_download(timeout=90_000) as started:
        page.locator(button).click()
    return started.value


def result(page, words="×"):
    """Returns the painting, once the timer has these words."""
    expect(page.locator("#timer")).to_contain_text(words)
    return read_image(download(page).path())


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def reload(page):
    page.reload()
    page.locator("#app:not([inert])").wait_for(timeout=30_000)


def brush(page, *points):
    box = page.locator("#pad canvas").bounding_box()
    for index, (x, y) in enumerate(points):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if index == 0:
            page.mouse.down()
    page.mouse.up()


def has_ink(page):
    return page.locator("#pad canvas").evaluate(
        "pad => pad.getContext('2d').getImageData(0, 0, 1024, 1024).data.some(Boolean)"
    )


def paint_clip(page, file):
    open_tab(page, "Video")
    page.locator("#clip input").set_input_files(file)
    page.locator("#paint-clip").click()


def start_batch(page, files):
    open_tab(page, "Many photos")
    page.locator("#many input").set_input_files(files)
    page.locator("#paint-many").click()


def cancel(page):
    page.locator(".cancel:enabled:visible").click()


@contextlib.contextmanager
def asks_only(page, *actions):
    """Checks that, besides uploads, the block sends the server these actions and no more."""
    sent = []

    def note(request):
        if request.method == "POST" and "/gradio_api/upload" not in request.url:
            sent.append(request.url.rpartition("/")[2])

    page.on("request", note)
    yield
    page.wait_for_timeout(500)  # A request that follows from the last has time to show.
    page.remove_listener("request", note)
    assert sent == list(actions)


def number_box(page, label):
    return page.get_by_role("spinbutton", name=label).first


def set_slider(page, label, value):
    number_box(page, label).fill(str(value))
    number_box(page, label).press("Enter")
