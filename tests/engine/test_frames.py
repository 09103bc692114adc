"""A clip's frames are normalised by the running moments of their shot."""

import pytest
import torch

from styleforge import Stylizer, paths
from styleforge.engine.frames import FrameStylizer
from styleforge.media.pixels import psnr, to_batch
from styleforge.media.reading import read_image


@pytest.fixture
def film(network, backend):
    def paint(frames, seconds=0.04, cuts=(0,)):
        options = {"backend": backend.name, "device": backend.device}
        stylizer = FrameStylizer("starry-night", network=network, **options)
        painted = []
        for index, frame in enumerate(frames):
            stylizer.advance(seconds, index in cuts)
            painted.append(stylizer(frame))
        return painted

    return paint


@pytest.fixture
def scene():
    return to_batch(read_image(paths.PHOTOS / "bridge.jpg").resize((320, 48)))


@pytest.fixture
def entered(scene, batch):
    """A cat has come in at the left."""
    return torch.cat([batch(80, 48), scene[:, :, 80:]], 2)


def test_after_a_cut_or_a_long_pause_a_frame_is_painted_as_a_photo(
    film, scene, entered, network, backend
):
    alone = Stylizer("starry-night", network=network, backend=backend.name, device=backend.device)
    assert psnr(film([scene, scene, entered], cuts=(0, 2))[2], alone(entered)) > 50
    assert psnr(film([scene, scene, entered], seconds=60)[2], alone(entered)) > 50


def test_what_enters_does_not_repaint_the_rest(film, scene, entered):
    frames = [scene] * 6 + [entered]
    with_memory, without = film(frames), film(frames[-2:], cuts=(0, 1))
    remembered, forgotten = (
        psnr(a[:, :, 220:], b[:, :, 220:]) for *_, a, b in (with_memory, without)
    )
    assert remembered > forgotten + 7


@pytest.mark.slow
def test_two_clips_at_once_do_not_touch_each_other(film, scene, entered, network, backend):
    frames, options = [scene, entered] * 3, {"backend": backend.name, "device": backend.device}
    ours, other = (FrameStylizer("starry-night", network=network, **options) for _ in range(2))
    for index, (frame, expected) in enumerate(zip(frames, film(frames), strict=True)):
        for each in (ours, other):
            each.advance(0.04, index == 0)
        other(255 - frame)
        assert torch.equal(ours(frame), expected)


@pytest.mark.gpu
def test_the_kernels_remember_as_stock_pytorch_does(scene, entered, network):
    fused, stock = (
        FrameStylizer("kiss,scream", network=network, backend=b) for b in ("fused", "torch")
    )
    fade = [(scene * light).byte() for light in (0.3, 0.4, 0.6, 1, 0.5, 0)]
    for index, frame in enumerate([scene, scene, entered, entered, *fade]):
        for each in (fused, stock):
            each.advance(0.04, index in (0, 4))
        assert psnr(fused(frame), stock(frame)) >= 45
