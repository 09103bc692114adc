from concurrent.futures import ThreadPoolExecutor

import huggingface_hub.constants
import numpy as np
import pytest
import torch
from PIL import Image

from styleforge import StyleForgeError, learn, stylize
from styleforge.styles.store import find_style
from styleforge.training.data import fitting_photos
from styleforge.training.fitter import FitOptions, StyleFitter

pytestmark = pytest.mark.usefixtures("short_schedules")

GREEN = np.random.default_rng(0).integers([0, 120, 0], [40, 220, 40], (96, 96, 3), np.uint8)


@pytest.mark.slow
def test_a_style_takes_on_the_painting_and_survives_its_file(backend, network, photo, tmp_path):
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
    assert reports[-1].loss < reports[0].loss
    first, last = (np.array(stylize(photo(64, 48), each)) for each in (reports[0].style, style))
    colour = GREEN.mean((0, 1))
    assert np.abs(last.mean((0, 1)) - colour).sum() < np.abs(first.mean((0, 1)) - colour).sum() / 2
    style.save(tmp_path / "moss.safetensors")
    assert (tmp_path / "moss.safetensors").stat().st_size < 12_000
    assert np.array_equal(stylize(photo(64, 48), tmp_path / "moss.safetensors"), last)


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
    styles = [learn(GREEN, loss_weights=file, **options) for file in (None, vgg_file)]
    on_resnet, on_vgg = (torch.cat([*each.weights().norms.values()]) for each in styles)
    assert on_vgg.isfinite().all()
    assert not torch.equal(on_resnet, on_vgg)
    for style, bundled in zip(styles, ("kiss-v1", "kiss"), strict=True):
        assert style.weights().convolutions == find_style(bundled).weights().convolutions


def test_it_repeats_and_leaves_the_callers_state_alone():
    before = torch.get_rng_state()
    first = learn(GREEN, name="a", device="cpu").weights().norms
    with torch.inference_mode():
        second = learn(GREEN, name="a", device="cpu").weights().norms
    torch.testing.assert_close(first, second)
    assert torch.equal(torch.get_rng_state(), before)


def test_each_report_may_come_from_another_thread_with_painting_between(backend, photo):
    options = FitOptions(steps=6, backend=backend.name, device=backend.device)
    fitter = iter(StyleFitter(GREEN, "a", options))
    for step in (2, 4, 6):
        with ThreadPoolExecutor(1) as thread:
            report = thread.submit(next, fitter).result()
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


def test_offline_the_way_out_is_named(monkeypatch, tmp_path):
    monkeypatch.delenv("STYLEFORGE_LOSS_NETWORK")
    monkeypatch.setenv("STYLEFORGE_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(StyleForgeError, match=r"Cannot download the loss network .* go online"):
        learn(GREEN, name="a")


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
