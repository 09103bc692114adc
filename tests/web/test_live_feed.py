import io

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from styleforge import stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.timing.contenders import LABELS
from styleforge.web import live_feed


@pytest.fixture
def post():
    client = TestClient(Starlette(routes=[live_feed.route()]))
    return lambda token, data: client.post(f"/live/{token}", content=data)


def test_a_frame_comes_back_painted_by_the_chosen_backend(post, photo_file, backend):
    options = PaintOptions(backend=backend.name, device=backend.device, max_side=64)
    feed = live_feed.Feed(ImagePipeline("kiss", options))
    expected = to_batch(stylize(photo_file, "kiss", network="steady", max_side=64))
    for _ in range(4):
        answer = post(feed.token, photo_file.read_bytes())
        assert answer.headers["X-Painted-By"] == f"{LABELS[backend.name]}, steady network"
        assert psnr(to_batch(read_image(io.BytesIO(answer.content))), expected) > 30


def test_bad_frames_and_forgotten_feeds_are_refused(post):
    feed = live_feed.Feed(ImagePipeline("kiss", PaintOptions()))
    assert "not a picture" in post(token := feed.token, b"text").text
    assert post(token, bytes(live_feed.MAX_FRAME_BYTES + 1)).status_code == 413
    other = live_feed.Feed(ImagePipeline("kiss", PaintOptions())).token
    assert post(other, b"").status_code == 404
