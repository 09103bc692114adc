"""What the tabs show on a GPU, where a browser may not be at hand."""

import gradio as gr
import pytest
import torch

from styleforge import paths
from styleforge.runtime.devices import choose_device
from styleforge.web.device_bar import DeviceBar
from styleforge.web.hosting.runner import Runner
from styleforge.web.input_panel import InputPanel
from styleforge.web.tabs import compare, paint

pytestmark = pytest.mark.gpu

CAT = str(paths.PHOTOS / "cat.jpg")


@pytest.fixture
def panel(tmp_path, monkeypatch, network):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    with gr.Blocks(analytics_enabled=False):
        runner = Runner(choose_device(None))
        panel = InputPanel(runner, DeviceBar(runner))
        panel._adjust.network.value = network
        yield panel


def shown(panel, tab, *own):
    values = {each: each.value for each in panel.inputs} | {panel.gallery.choice: "kiss"}
    early, late = tab.render(CAT, values | dict(zip(tab.inputs, own, strict=True)))
    return [a if b == gr.skip() else b for a, b in zip(early, late, strict=True)]


@pytest.mark.parametrize(
    ("backend", "label"), [("fused", "Fused kernels"), ("torch", "PyTorch fp32")]
)
def test_the_timer_names_what_the_toggle_chose(panel, backend, label):
    tab = paint.build(panel)
    assert (tab.inputs[0].value, tab.inputs[0].interactive) == ("fused", True)
    _, timer, _ = shown(panel, tab, backend)
    assert f"<b>{label}</b> on {torch.cuda.get_device_name()}" in timer


def test_compare_shows_two_pictures_and_the_chart(panel):
    fused, stock, chart = shown(panel, compare.build(panel))
    assert fused.endswith("cat-kiss-fused.png")
    assert stock.endswith("cat-kiss-torch.png")
    for part in ("than PyTorch fp32", "than PyTorch fp16", "PSNR", "fp16 + fuse()"):
        assert part in chart
