"""What the tabs show on a GPU, where a browser may not be at hand."""

import gradio as gr
import pytest
import torch

from styleforge import paths
from styleforge.runtime.devices import choose_device
from styleforge.web import compare_tab, paint_tab

pytestmark = pytest.mark.gpu

CAT = str(paths.PHOTOS / "cat.jpg")


@pytest.fixture(autouse=True)
def _in_a_page(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    with gr.Blocks(analytics_enabled=False):
        yield


@pytest.mark.parametrize(
    ("backend", "label"), [("fused", "Fused kernels"), ("torch", "PyTorch fp32")]
)
def test_the_timer_names_what_the_toggle_chose(backend, label):
    tab = paint_tab.build(choose_device(None), CAT)
    assert (tab.inputs[0].value, tab.inputs[0].interactive) == ("fused", True)
    _, timer, _ = tab.render(CAT, "kiss", 1024, backend)
    assert f"<b>{label}</b> on {torch.cuda.get_device_name()}" in timer


def test_compare_shows_two_pictures_and_the_race():
    fused, stock, race = compare_tab.build(choose_device(None)).render(CAT, "kiss", 1024)
    assert fused.endswith("cat-kiss-fused.png")
    assert stock.endswith("cat-kiss-torch.png")
    for part in ("than PyTorch fp32", "than PyTorch fp16", "PSNR", "fp16 + fuse()"):
        assert part in race
