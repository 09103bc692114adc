"""The painting that the page opens on, without a browser."""

import dataclasses
import io
import os
from pathlib import Path

import gradio as gr
import pytest

from styleforge import paths
from styleforge.engine.stylizer import Stylizer
from styleforge.media.picture import CPU
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.styles.store import bundled_styles
from styleforge.web import readouts
from styleforge.web.device_bar import DeviceBar
from styleforge.web.hosting.janitor import Janitor
from styleforge.web.hosting.runner import Runner
from styleforge.web.input_panel import InputPanel
from styleforge.web.memo import Cache, Memo
from styleforge.web.page import build_page
from styleforge.web.tabs import paint
from tools.pictures import OPENING_FORMAT


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "served"))
    return tmp_path / "served"


def paint_tab():
    with gr.Blocks(analytics_enabled=False):
        runner = Runner(CPU)
        panel = InputPanel(runner, DeviceBar(runner), Memo())
        return panel, paint.build(panel)


def test_it_is_what_the_page_would_paint():
    panel, tab = paint_tab()
    first_photo, first_painting = (read_image(each["path"]) for each in tab.outputs[0].value)
    values = {each: each.value for each in (*panel.inputs, *tab.inputs)}
    (((photo, _), _, png, _),) = tab.render(values, False)
    assert first_photo == read_image(photo)
    painting = read_image(png["value"])
    painting.save(encoded := io.BytesIO(), **OPENING_FORMAT)
    shipped_db, fresh_db = (
        psnr(to_batch(painting), to_batch(each))
        for each in (first_painting, read_image(io.BytesIO(encoded.getvalue())))
    )
    # The shipped picture may differ from the painting only by what its encoding loses.
    assert shipped_db > fresh_db - 0.5, "Run `make pictures`."


def test_building_the_page_runs_no_network(monkeypatch):
    monkeypatch.setattr(Stylizer, "__init__", lambda *_, **__: pytest.fail("A network was built."))
    parts = {each.elem_id: each for each in build_page(Runner(CPU)).blocks.values()}
    assert Path(parts["slider"].value[1]["path"]).read_bytes() == paths.OPENING.read_bytes()


def test_the_janitor_leaves_it_and_the_styles_paintings(served):
    page = build_page(Runner(CPU))
    for file in served.rglob("*"):
        os.utime(file, (0, 0))
    Janitor(page, True, Cache(CPU, 1)).delete_old_files()
    paintings = {paths.painting(style.name).name for style in bundled_styles()}
    assert {"photo-preview.jpg", paths.OPENING.name, *paintings} <= {
        file.name for file in served.rglob("*")
    }


def test_it_is_not_shown_for_a_users_style_of_the_same_name(home):
    first, other, *_ = bundled_styles()
    dataclasses.replace(other, name=first.name).save(paths.user_styles() / "mine.safetensors")
    slider, timer, *_ = paint_tab()[1].outputs
    assert (slider.value, timer.value) == (None, readouts.NOTHING)
