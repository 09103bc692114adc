import gradio as gr
import torch
from PIL import Image

from styleforge import Comparison
from styleforge.media.picture import Picture
from styleforge.pipeline.image import ImagePipeline, PaintOptions
from styleforge.timing.measure import Timing
from styleforge.timing.stopwatch import Stopwatch
from styleforge.web import readouts
from styleforge.web.hosting.runner import Runner
from styleforge.web.page import build_page
from styleforge.web.result import Result
from styleforge.web.tabs import speed


def test_a_comparison_shows_bars_to_scale_and_a_loss_as_a_loss():
    photo, watch = Picture.of(Image.new("RGB", (4, 3))), Stopwatch()
    other = Picture.of(Image.new("RGB", (4, 3), (1, 1, 1)))
    watch.stages_ms = {"finish": 2, "jpeg": 4, "png": 99}
    times = {"fused": 2.0, "torch": 16.0, "torch-fp16": 1.0, "fuse-fp16": 0.25}
    spreads = {name: Timing(ms, ms, ms, 9, 50) for name, ms in times.items()}
    comparison = Comparison(dict.fromkeys(times, photo), spreads, 61.23, "<GPU>")
    pipeline, pictures = ImagePipeline("kiss", PaintOptions()), {"fused": photo, "torch": other}
    result = Result(pipeline, "a.png", photo, comparison, watch, pictures, before_network_ms=2)
    html = readouts.comparison_chart(result)
    assert '3.0× faster</strong><p class="note">than PyTorch fp32, from file to file' in html
    for part in ("8.0× faster", "2.0× slower", "48.1 dB", "width:12.5%", "9 runs", "&lt;GPU&gt;"):
        assert part in html
    assert "<b>4.0× faster</b> than PyTorch fp16" in html


def test_without_the_kernels_the_page_says_why_and_has_no_toggle(no_compiler):
    blocks = build_page(Runner(torch.device("cpu"))).blocks.values()
    (markup,) = (each.value for each in blocks if isinstance(each, gr.HTML))
    assert 'name="backend" value="fused" disabled>' in markup
    assert 'name="backend" value="torch" checked>' in markup
    assert "Painting with stock PyTorch.</b> The fused CPU kernels need a C++ compiler" in markup


def test_the_speed_tabs_answer_shows_a_loss_as_a_loss():
    def answer(**ms):
        rows = {name: {"median_ms": each} for name, each in ms.items()}
        size = {"width": 4, "height": 3, "contenders": rows}
        return speed.answer("Here", {"device": "a CPU", "sizes": [size]})

    assert "The kernels did not run" in answer(torch=8)
    lost = answer(torch=8, fused=2, openvino=1)
    assert "4.0× faster" in lost and "2.0× slower" in lost and "OpenVINO" in lost
