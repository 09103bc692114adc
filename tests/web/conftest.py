import pytest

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
