"""What the tabs show and what they compute, without a browser, which a GPU may not have."""

import copy
import re

import gradio as gr
import pytest
import torch

from styleforge import stylize
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image
from styleforge.runtime.devices import device_name
from styleforge.web import memo, photos, service
from styleforge.web.device_bar import DeviceBar
from styleforge.web.hosting.runner import Runner
from styleforge.web.input_panel import InputPanel
from styleforge.web.tabs import compare, paint
from tests.styles.dial import BOLD, with_dial

pytestmark = pytest.mark.cxx


@pytest.fixture
def file(device, photo, tmp_path):
    """A GPU gets a JPEG that is large enough for its own decoder."""
    photo(*((800, 600) if device.type == "cuda" else (70, 45))).save(tmp_path / "cat.jpg")
    return str(tmp_path / "cat.jpg")


@pytest.fixture
def panel(tmp_path, monkeypatch, device):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    with gr.Blocks(analytics_enabled=False):
        runner = Runner(device)
        yield InputPanel(runner, DeviceBar(runner), memo.Memo(memo.Cache(device, 600)))


@pytest.fixture
def show(panel, file):
    """show(tab, **choices): the tab's outputs, with components chosen by their elem_id or label."""

    def shown(tab, afresh=False, visitor=panel.memo.value, **choices):
        choices = {"styles": "kiss", "backend": "fused", **choices}
        values = {
            each: choices.get(re.sub("[- ]", "_", str(each.elem_id or each.label)), each.value)
            for each in (*panel.inputs, *tab.inputs)
        }
        values |= {panel.photo.upload: file, panel.memo: visitor}
        first, *_, last = 2 * list(tab.render(values, afresh))
        return [a if b == gr.skip() else b for a, b in zip(first, last, strict=True)]

    return shown


@pytest.mark.parametrize(
    ("backend", "label"), [("fused", "Fused kernels"), ("torch", "PyTorch fp32")]
)
def test_the_timer_names_what_the_toggle_chose(panel, show, network, backend, label):
    tab = paint.build(panel)
    assert (tab.inputs[0].value, tab.inputs[0].interactive) == ("fused", True)
    _, timer, *_ = show(tab, backend=backend, network=network)
    assert f"<b>{label}</b> on {device_name(panel.device)}" in timer


def test_compare_shows_two_pictures_and_the_chart(panel, show, network):
    fused, stock, chart = show(compare.build(panel), network=network)
    assert fused.endswith("cat-kiss-fused.png")
    assert stock.endswith("cat-kiss-torch.png")
    on_gpu = ["than PyTorch fp16", "fp16 + fuse()"] * (panel.device.type == "cuda")
    for part in ("than PyTorch fp32", "pictures", "from file to file", *on_gpu):
        assert part in chart


def test_nothing_is_done_twice(panel, show, file, monkeypatch):
    done = []
    for module, name in ((photos, "read_picture"), (service, "time_network")):
        work = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda *a, n=name, f=work, **k: done.append(n) or f(*a, **k)
        )
    tab = paint.build(panel)

    def work_for(**choices):
        done.clear()
        (before, _), timer, png, _ = show(tab, **choices)
        assert ("earlier run" in timer) == ("time_network" not in done)
        return done, before, read_image(png["value"])

    work, before, _ = work_for()
    assert work == ["read_picture", "time_network"]
    for choices in ({"styles": "scream"}, {"stroke": 2}, {"network": "steady"}, {"afresh": True}):
        assert work_for(**choices)[:2] == (["time_network"], before)
    assert work_for(sharp=False)[0] == []
    assert work_for(stroke=2, sharp=False)[0] == ["time_network"]
    adjusted = stylize(file, "kiss", strength=0.5, keep_colors=True, device=panel.device)
    assert work_for(strength=50, keep_colors=True) == ([], before, adjusted)
    assert work_for(strength=0)[2] == read_image(file)
    another = copy.deepcopy(panel.memo.value)
    assert work_for(visitor=another)[0] == ["read_picture", "time_network"]


def test_a_larger_output_size_keeps_the_strokes_and_adds_a_fine_pass(panel, show, file, photo):
    photo(2048, 32).save(file)
    _, timer, png, _ = show(paint.build(panel), size=2048)
    assert "at 1024×16 and its fine pass at 2048×32" in timer
    assert "With" not in timer
    expected = stylize(file, "kiss", stroke="auto", sharp=True, device=panel.device)
    assert psnr(to_batch(read_image(png["value"])), to_batch(expected)) > 45


def test_boldness_is_in_the_memos_key_and_goes_with_its_style(panel, show, file, caplog):
    panel.gallery.own.value = {"dial": (dial := with_dial("dial"))}
    tab = paint.build(panel)

    def painted(**choices):
        _, timer, png, _ = show(tab, **{"styles": "dial", "boldness_start": "25", **choices})
        return read_image(png["value"]), "earlier run" in timer, "boldness" in timer

    def expected(style, **options):
        return stylize(file, style, device=panel.device, **options)

    assert painted(boldness=25, boldness_style="dial") == (expected(dial), False, False)
    bolder = expected(dial, boldness=0.8)
    for is_repeat in (False, True):
        assert painted(boldness=80, boldness_style="dial") == (bolder, is_repeat, True)
    assert painted(boldness=80, boldness_style="kiss") == (expected(dial), True, False)
    plain = painted(styles=BOLD, boldness=80, boldness_style=BOLD)
    assert plain == (expected(BOLD), False, False)
    assert "no boldness dial" not in caplog.text


def test_the_cache_is_bounded_and_forgets(monkeypatch):
    monkeypatch.setattr(memo, "MAX_BYTES", 2**21)
    kept = memo.Memo(memo.Cache(torch.device("cpu"), 600))
    for key, size in (("used", 2**20), ("unused", 2**20), ("too large", 2**22), ("new", 2**20)):
        kept.put(key, True, size)
        kept.get("used")
    assert [key for key in ("used", "unused", "too large", "new") if kept.get(key)] == [
        "used",
        "new",
    ]
    brief = memo.Memo(memo.Cache(torch.device("cpu"), 0))
    brief.put("key", True)
    assert brief.get("key") is None
