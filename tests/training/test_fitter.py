import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub.constants
import numpy as np
import pytest
import torch
from PIL import Image

from styleforge import StyleForgeError, learn, style_from, stylize
from styleforge.training import fitter
from styleforge.training.data import fitting_photos
from styleforge.training.fitter import FitOptions, StyleFitter

pytestmark = pytest.mark.usefixtures("short_schedules")

GREEN = np.random.default_rng(0).integers([0, 120, 0], [40, 220, 40], (96, 96, 3), np.uint8)


def bold_end(style, network=None):
    norms = style.weights(network, boldness=1).norms
    return torch.cat([norms[name] for name in sorted(norms)])


@pytest.mark.slow
def test_it_refines_the_encoders_style_and_survives_its_file(backend, network, photo, tmp_path):
    reports = []
    style = learn(
        GREEN,
        name="moss",
        steps=41,
        backend=backend.name,
        device=backend.device,
        network=network,
        progress=reports.append,
    )
    assert style.networks == (network,)
    assert [report.step for report in reports] == [*range(2, 41, 2), 41]
    losses = [report.loss for report in reports]
    assert sum(losses[-5:]) < sum(losses[:5])
    start = style_from(GREEN, device="cpu")
    first, last = (bold_end(each) - bold_end(start, network) for each in (reports[0].style, style))
    assert 0 < first.norm() < last.norm() / 3
    ours, theirs = (each.weights(network, boldness=0) for each in (style, start))
    assert ours.convolutions == theirs.convolutions
    torch.testing.assert_close(ours.norms, theirs.norms, rtol=0, atol=0)
    style.save(file := tmp_path / "moss.safetensors")
    assert file.stat().st_size < 20_000
    assert stylize(photo(64, 48), file) == stylize(photo(64, 48), style)


def test_a_fit_that_went_wrong_ends_as_it_began(backend, monkeypatch):
    monkeypatch.setattr(fitter, "RATE", 5.0)
    options = FitOptions(backend=backend.name, device=backend.device)
    halfway, last = (bold_end(each.style) for each in StyleFitter(GREEN, "moss", options))
    start = bold_end(style_from(GREEN, device="cpu"))
    assert not torch.equal(halfway, start)
    assert torch.equal(last, start)


@pytest.mark.gpu
def test_the_kernels_run_backward_and_learn_what_stock_does(network):
    def losses(backend):
        options = FitOptions(network=network, steps=12, backend=backend)
        return [each.loss for each in StyleFitter(GREEN, "moss", options)]

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        fused = losses("fused")
    ours = {event.key for event in profile.key_averages() if event.key.startswith("styleforge::")}
    assert any("backward" in name for name in ours)
    assert fused == pytest.approx(losses("torch"), rel=0.1)


def test_either_loss_network_may_be_named(backend, vgg_file):
    options = {"name": "a", "backend": backend.name, "device": backend.device}
    on_resnet, on_vgg = reports = [], []
    for file, seen in zip((None, vgg_file), reports, strict=True):
        learn(GREEN, loss_weights=file, progress=seen.append, **options)
    assert bold_end(on_vgg[0].style).isfinite().all()
    assert not torch.equal(bold_end(on_resnet[0].style), bold_end(on_vgg[0].style))


def test_it_repeats_and_leaves_the_callers_state_alone():
    before = torch.get_rng_state()
    first = learn(GREEN, name="a", device="cpu").weights().norms
    with torch.inference_mode():
        second = learn(GREEN, name="a", device="cpu").weights().norms
    torch.testing.assert_close(first, second)
    assert torch.equal(torch.get_rng_state(), before)


def test_each_report_may_come_from_another_thread_with_painting_between(backend, photo):
    options = FitOptions(steps=6, backend=backend.name, device=backend.device)
    reports = iter(StyleFitter(GREEN, "a", options))
    for step in (2, 4, 6):
        with ThreadPoolExecutor(1) as thread:
            report = thread.submit(next, reports).result()
        assert (report.step, stylize(photo(20, 20), report.style).size) == (step, (20, 20))


def test_raising_from_progress_cancels():
    seen = []

    def cancel(report):
        seen.append(report.step)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learn(GREEN, name="a", steps=1000, progress=cancel)
    assert seen == [2]


@pytest.mark.parametrize("size", [(1, 1), (3, 5000)])
def test_a_flat_picture_of_any_shape_gives_a_finite_style(size):
    norms = learn(Image.new("RGB", size, "red"), name="red").weights().norms
    assert all(tensor.isfinite().all() for tensor in norms.values())


def test_own_photos_join_the_examples(photo_file):
    counts = [len(fitting_photos(own)) for own in (None, GREEN, [photo_file.parent, photo_file])]
    assert counts == [6, 7, 8]


def test_offline_the_way_out_is_named_or_the_first_releases_download_is_used(
    monkeypatch, tmp_path, caplog
):
    resnet = os.environ["STYLEFORGE_LOSS_NETWORK"]
    monkeypatch.delenv("STYLEFORGE_LOSS_NETWORK")
    monkeypatch.setenv("STYLEFORGE_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(StyleForgeError, match=r"Cannot download the loss network .* go online"):
        learn(GREEN, name="a")
    cached = tmp_path / "models--timm--resnet18.a1_in1k"
    for folder in ("refs", "snapshots/0"):
        (cached / folder).mkdir(parents=True)
    (cached / "refs/main").write_text("0")
    shutil.copy(resnet, cached / "snapshots/0/model.safetensors")
    assert learn(GREEN, name="a", backend="torch").name == "a"
    assert "the ResNet-18 on this machine is used" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": " "}, "1 to 80 printable"),
        ({"steps": 0}, "steps must be"),
        ({"network": "other"}, "must be classic or steady"),
        ({"backend": "fused", "device": "cpu"}, "compiler"),
        ({"photos": ["gone.jpg"]}, "Cannot read gone.jpg"),
        ({"photos": 3}, "photos are pictures or folders"),
        ({"loss_weights": __file__}, "not a VGG-16 or a ResNet-18"),
        ({"painting": Image.new("RGBA", (9, 9))}, "wholly transparent"),
    ],
)
def test_bad_input_is_explained(options, message, no_compiler):
    with pytest.raises(StyleForgeError, match=message):
        learn(**{"painting": GREEN, "name": "a", **options})
