"""The painting that the page opens on, without a browser."""

import io

import pytest

from styleforge import paths
from styleforge.engine.stylizer import Stylizer
from styleforge.media.picture import CPU
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.web import gallery
from styleforge.web.hosting.runner import Runner
from styleforge.web.page import build_page
from tools.pictures import OPENING_FORMAT, paint_opening


def test_it_is_what_the_page_would_paint():
    painting = paint_opening()
    painting.save(encoded := io.BytesIO(), **OPENING_FORMAT)
    shipped_db, fresh_db = (
        psnr(to_batch(painting), to_batch(read_image(each)))
        for each in (paths.OPENING, io.BytesIO(encoded.getvalue()))
    )
    # The shipped picture may differ from the painting only by what its encoding loses.
    assert shipped_db > fresh_db - 0.5, "Run `make pictures`."


def test_a_first_visit_runs_no_network(monkeypatch):
    monkeypatch.setattr(Stylizer, "__init__", lambda *_, **__: pytest.fail("A network was built."))
    assert gallery.asset_url(paths.OPENING) in str(build_page(Runner(CPU)).get_config_file())
    assert all(card["painting"] for card in gallery.cards())
