import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from styleforge.web.actions import Actions
from styleforge.web.hosting.runner import Runner
from styleforge.web.memo import Cache
from tools.hosting.server import serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The address of `python app.py`, started from another folder."""
    with serving(tmp_path_factory.mktemp("server")) as started:
        yield started.url


@pytest.fixture
def page(visit):
    return visit()


@pytest.fixture
def painted_page(page, photo_file):
    """The page with a small photo, painted once."""
    page.locator("#photo input[type=file]").set_input_files(photo_file)
    page.locator("#slider img[src$='photo-starry-night.jpg']").wait_for(timeout=90_000)
    return page


@pytest.fixture
def uploads(tmp_path, monkeypatch):
    """Gradio's folder, for a server in this process."""
    (folder := tmp_path / "uploads").mkdir()
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(folder))
    return folder


@pytest.fixture
def ask(uploads, device):
    """ask(action, **form) returns the reply that the page would get, without a server."""
    actions = Actions(Runner(device), Cache(device, 600))

    def reply(action, **form):
        body = json.dumps({"visitor": "a visitor", "blend": [["kiss", 1]], **form})
        with ThreadPoolExecutor(1) as pool:  # Playwright may have an event loop on this thread.
            return pool.submit(asyncio.run, actions.answer(action, body, "an address")).result()

    return reply
