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


def test_a_comparison_shows_bars_to_scale_and_a_loss_as_a_loss():
    photo, watch = Picture.of(Image.new("RGB", (4, 3))), Stopwatch()
    watch.stages_ms = {"finish": 2, "jpeg": 4, "png": 99}
    times = {"fused": 2.0, "torch": 16.0, "torch-fp16": 1.0, "fuse-fp16": 0.25}
    spreads = {name: Timing(ms, ms, ms, 9, 50) for name, ms in times.items()}
    comparison = Comparison(dict.fromkeys(times, photo), spreads, 61.23, "<GPU>")
    pipeline, pictures = ImagePipeline("kiss", PaintOptions()), {"fused": photo, "torch": photo}
    result = Result(pipeline, "a.png", photo, comparison, watch, pictures, before_network_ms=2)
    html = readouts.comparison_chart(result)
    assert '3.0× faster</strong><p class="note">than PyTorch fp32, from file to file' in html
    for part in ("8.0× faster", "2.0× slower", "61.2 dB", "width:12.5%", "9 runs", "&lt;GPU&gt;"):
        assert part in html
    assert "<b>4.0× faster</b> than PyTorch fp16" in html


def test_without_the_kernels_the_page_says_why_and_has_no_toggle(no_compiler):
    blocks = build_page(Runner(torch.device("cpu"))).blocks.values()
    (toggle,) = (each for each in blocks if each.elem_id == "backend")
    assert (toggle.value, toggle.interactive) == ("torch", False)
    header = next(each.value for each in blocks if isinstance(each, gr.HTML))
    assert "Painting with stock PyTorch.</b> The fused CPU kernels need a C++ compiler" in header
